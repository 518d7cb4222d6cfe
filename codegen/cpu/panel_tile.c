/* The innermost loops of a convolution over packed weights. Each row has a pointer into the image,
 * from which it broadcasts, and at a tap in the padding that pointer leads to zeros. */
#include "codegen/cpu/panels.h"

typedef struct {
    const Builder *b;
    const Kernel *kernel;
    const Value *image;
    IrType element;
    IrType vector;
    int rows;
    Scope at_row[MAX_TILE_ROWS];
    Ir origins[MAX_TILE_ROWS]; /* at the first tap */
    Ir origin_address;         /* that of a row whose coordinates are all 0 */
    Ir sums[MAX_TILE_ROWS];    /* this and the next two are variables */
    Ir weights;
    Ir ahead;
} Tile;

static int64_t block_channels(const Kernel *kernel) {
    return kernel_value(kernel, kernel->extent_values[kernel->axis_count - 1])->word;
}

int panel_turn_channels(const Kernel *kernel) {
    int64_t channels = block_channels(kernel);
    int turn = 4;
    while (channels % turn != 0) {
        turn--;
    }
    return turn;
}

/* Half of what it reads, since two tiles or more nearly always share a block. */
int64_t panel_turn_prefetch(const Kernel *kernel) {
    tj_dtype dtype = kernel_value(kernel, kernel_find(kernel, OP_DOT))->dtype;
    return (int64_t)panel_turn_channels(kernel) * kernel->schedule.lanes *
           (int64_t)tj_dtype_size(dtype) / 2;
}

static Ir parameter(const Tile *tile, int position) {
    return LLVMGetParam(tile->b->function, (unsigned)position);
}

static Ir new_variable(const Builder *b, Ir first_value) {
    Ir variable = ir_variable(b, LLVMTypeOf(first_value));
    LLVMBuildStore(b->at, first_value, variable);
    return variable;
}

static void fetch_ahead(const Tile *tile) {
    const Builder *b = tile->b;
    IrType byte = ir_memory_type(b, TJ_U8);
    Ir ahead = ir_get(b, tile->ahead);
    for (int64_t offset = 0; offset < panel_turn_prefetch(tile->kernel);
         offset += CACHE_LINE_BYTES) {
        ir_prefetch(b, ir_offset(b, byte, ahead, ir_index(b, offset)));
    }
    LLVMBuildStore(b->at, ir_offset(b, byte, ahead, parameter(tile, PANEL_AHEAD_STEP)),
                   tile->ahead);
}

static void add_outer_product(const Tile *tile, const Ir *pointers, Ir offset) {
    const Builder *b = tile->b;
    Ir weights = ir_get(b, tile->weights);
    Ir line = ir_load(b, tile->vector, weights, 1);
    LLVMBuildStore(b->at, ir_offset(b, tile->vector, weights, ir_index(b, 1)), tile->weights);
    for (int r = 0; r < tile->rows; r++) {
        Ir loaded = ir_load(b, tile->element, ir_offset(b, tile->element, pointers[r], offset), 1);
        Ir factor = ir_splat(b, loaded, ir_lanes(line));
        LLVMBuildStore(b->at, ir_fma(b, factor, line, ir_get(b, tile->sums[r])), tile->sums[r]);
    }
}

/* How far the scope's tap and channel lie from the first. It is the same for all rows. */
static Ir offset_at(const Tile *tile, const Scope *tap, Ir channel) {
    Scope element = scope_at(tap, tile->kernel->axis_count - 1, channel);
    return ir_sub(tile->b, emit_scalar(&element, tile->image->args[0]), tile->origin_address);
}

static Ir pointer_or_zeros(const Tile *tile, const Scope *tap, int row) {
    const Builder *b = tile->b;
    Scope scope = tile->at_row[row];
    for (int axis = tile->kernel->outer_count + 1; axis < tile->kernel->axis_count - 1; axis++) {
        scope = scope_at(&scope, axis, tap->axes[axis]);
    }
    Ir inside =
        ir_offset(b, tile->element, tile->origins[row], offset_at(tile, tap, ir_index(b, 0)));
    return ir_select(b, emit_scalar(&scope, tile->image->args[2]), inside, address_of_zeros(b));
}

static void multiply_channels(const Tile *tile, const Scope *tap) {
    const Builder *b = tile->b;
    bool is_padded = tile->image->args[2] != NO_VALUE;
    Ir pointers[MAX_TILE_ROWS] = {NULL};
    for (int r = 0; r < tile->rows; r++) {
        pointers[r] = is_padded ? pointer_or_zeros(tile, tap, r) : tile->origins[r];
    }
    int turn = panel_turn_channels(tile->kernel);
    Ir channels = ir_index(b, block_channels(tile->kernel));
    Loop first = ir_loop(b, ir_index(b, 0), channels, ir_index(b, turn));
    fetch_ahead(tile);
    for (int i = 0; i < turn; i++) {
        Ir channel = ir_add(b, first.index, ir_index(b, i));
        add_outer_product(tile, pointers, is_padded ? channel : offset_at(tile, tap, channel));
    }
    ir_end_loop(b, first);
}

static void multiply_taps(const Tile *tile, Scope *scope, int axis) {
    const Builder *b = tile->b;
    if (axis == tile->kernel->axis_count - 1) {
        multiply_channels(tile, scope);
        return;
    }
    Range taps = {parameter(tile, PANEL_FIRST_TAP), parameter(tile, PANEL_END_TAP)};
    if (axis != panel_slab_axis(tile->kernel)) {
        taps = (Range){ir_index(b, 0), emit_volume(scope, BIT(axis))};
    }
    Loop tap = ir_loop(b, taps.begin, taps.end, ir_index(b, 1));
    Scope inner = scope_at(scope, axis, tap.index);
    multiply_taps(tile, &inner, axis + 1);
    ir_end_loop(b, tap);
}

static void write_sums(const Tile *tile, bool adds) {
    const Builder *b = tile->b;
    for (int r = 0; r < tile->rows; r++) {
        Ir slot = ir_offset(b, tile->vector, parameter(tile, PANEL_SUMS), ir_index(b, r));
        Ir sum = ir_get(b, tile->sums[r]);
        ir_store(b, adds ? ir_add(b, ir_load(b, tile->vector, slot, 1), sum) : sum, slot, 1);
    }
}

static void emit_body(Tile *tile, const Scope *empty, const Value *weight) {
    const Builder *b = tile->b;
    const Kernel *kernel = tile->kernel;
    Scope origin = *empty;
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        origin = scope_at(&origin, axis, ir_index(b, 0));
    }
    Scope start = scope_at(&origin, kernel->schedule.vector_axis, parameter(tile, PANEL_FILTER));
    start = scope_at(&start, kernel->outer_count, parameter(tile, PANEL_BLOCK_INDEX));
    tile->origin_address = emit_scalar(&origin, tile->image->args[0]);
    Scope slab = panel_scope_at_slab(&start, parameter(tile, PANEL_FIRST_TAP));
    tile->weights = new_variable(b, emit_pointer(&slab, weight));
    tile->ahead = new_variable(b, parameter(tile, PANEL_AHEAD));
    for (int r = 0; r < tile->rows; r++) {
        tile->at_row[r] = scope_at_row(&start, parameter(tile, PANEL_COORDINATES), ir_index(b, r));
        tile->origins[r] = emit_pointer(&tile->at_row[r], tile->image);
        tile->sums[r] = new_variable(b, LLVMConstNull(tile->vector));
    }
    multiply_taps(tile, &origin, kernel->outer_count + 1);

    Ir earlier = ir_add(b, parameter(tile, PANEL_BLOCK_INDEX), parameter(tile, PANEL_FIRST_TAP));
    Branch adds = ir_if(b, ir_less(b, ir_index(b, 0), earlier));
    write_sums(tile, true);
    ir_else(b, &adds);
    write_sums(tile, false);
    ir_end_if(b, adds);
}

/* It is a function of its own, so that nothing of the epilogue can push a sum out of a register. */
Ir define_panel_tile(const Scope *scope, int rows) {
    Emitter emitter = *scope->emitter;
    Builder *b = &emitter.builder;
    IrType pointer = ir_pointer_type(b);
    IrType word = ir_register_type(b, TJ_I64);
    IrType parameters[PANEL_PARAMETERS] = {pointer, pointer, word,    word, word,
                                           word,    pointer, pointer, word};
    IrType type =
        LLVMFunctionType(LLVMVoidTypeInContext(b->context), parameters, PANEL_PARAMETERS, false);
    b->function = LLVMAddFunction(b->module, "panel_tile", type);
    LLVMSetLinkage(b->function, LLVMInternalLinkage);
    ir_add_attribute(b, b->function, "nounwind", 0);

    LLVMBasicBlockRef caller = LLVMGetInsertBlock(b->at);
    LLVMPositionBuilderAtEnd(b->at, LLVMAppendBasicBlockInContext(b->context, b->function, ""));
    const Kernel *kernel = emitter.kernel;
    const Value *dot = kernel_value(kernel, kernel_find(kernel, OP_DOT));
    Tile tile = {b, kernel, kernel_value(kernel, dot->args[1]), ir_register_type(b, dot->dtype),
                 .rows = rows};
    tile.vector = LLVMVectorType(tile.element, (unsigned)kernel->schedule.lanes);
    Scope empty = scope_of_function(&emitter);
    emit_body(&tile, &empty, kernel_value(kernel, dot->args[0]));
    LLVMBuildRetVoid(b->at);
    LLVMPositionBuilderAtEnd(b->at, caller);
    return b->function;
}
