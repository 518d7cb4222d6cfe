/* The tile is a function of its own, so that nothing which the packing or the epilogue keeps in
 * registers can push a sum out of them. */
#include "codegen/cpu/register_tile.h"

enum {
    MAX_OPERANDS = MAX_TILE_ROWS + 9
};

typedef struct {
    const Builder *b;
    RegisterTile is; /* in terms of the function's parameters */
    IrType vector;
    /* One row has too few sums to hide their latency, so it has several sets. */
    int set_count;
    Ir sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];
} TileBody;

static Ir element_at(const Builder *b, tj_dtype dtype, Ir base, Ir index) {
    return ir_offset(b, ir_memory_type(b, dtype), base, index);
}

static int64_t step_bytes(const RegisterTile *tile) {
    return (int64_t)tj_dtype_size(tile->panel_dtype) * tile->lanes * tile->vectors;
}

static void fetch_bytes(const Builder *b, Ir start, int64_t bytes) {
    for (int64_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES) {
        ir_prefetch(b, element_at(b, TJ_U8, start, ir_index(b, offset)));
    }
}

static void add_outer_product(const TileBody *body, Ir step, int set) {
    const Builder *b = body->b;
    const RegisterTile *tile = &body->is;
    IrType stored = LLVMVectorType(ir_memory_type(b, tile->panel_dtype), (unsigned)tile->lanes);
    Ir start = element_at(b, TJ_U8, tile->panel, ir_mul(b, step, tile->panel_step));
    Ir line[MAX_TILE_VECTORS] = {NULL};
    for (int v = 0; v < tile->vectors; v++) {
        Ir loaded = ir_load(b, stored, ir_offset(b, stored, start, ir_index(b, v)), 1);
        line[v] = emit_cast(b, loaded, tile->panel_dtype, tile->dtype);
    }
    Ir offset = ir_mul(b, step, tile->row_step);
    for (int r = 0; r < tile->row_count; r++) {
        Ir row = tile->rows[r] ? tile->rows[r]
                               : element_at(b, tile->row_dtype, tile->rows[0], ir_index(b, r));
        Ir pointer = element_at(b, tile->row_dtype, row, offset);
        Ir loaded = ir_load(b, ir_memory_type(b, tile->row_dtype), pointer, 1);
        Ir factor = emit_cast(b, ir_splat(b, loaded, tile->lanes), tile->row_dtype, tile->dtype);
        for (int v = 0; v < tile->vectors; v++) {
            Ir sum = body->sums[r + set][v];
            LLVMBuildStore(b->at, ir_fma(b, factor, line[v], ir_get(b, sum)), sum);
        }
    }
}

/* Widening takes so many instructions that the processor no longer looks far enough ahead. */
static void fetch_narrow_steps(const TileBody *body, Ir step) {
    enum {
        BYTES_AHEAD = 1024
    };
    const Builder *b = body->b;
    const RegisterTile *tile = &body->is;
    Ir start = element_at(b, TJ_U8, tile->panel, ir_mul(b, step, tile->panel_step));
    fetch_bytes(b, element_at(b, TJ_U8, start, ir_index(b, BYTES_AHEAD)),
                TILE_TURN / 2 * step_bytes(tile));
}

/* One row waits on memory, which gives two streams faster than one, and gains nothing from
 * fetching the next panel. So it walks both halves of the panel at once. Gives the steps that it
 * took. */
static Ir emit_streams(const TileBody *body) {
    const Builder *b = body->b;
    Ir end = ir_and(b, body->is.depth, ir_index(b, -TILE_TURN));
    Ir half = LLVMBuildLShr(b->at, end, ir_index(b, 1), "");
    Loop turn = ir_loop(b, ir_index(b, 0), half, ir_index(b, TILE_TURN / 2));
    for (int set = 0; set < TILE_TURN; set++) {
        Ir step = ir_add(b, turn.index, ir_index(b, set / 2));
        step = set % 2 ? ir_add(b, step, half) : step;
        if (set < 2 && body->is.panel_dtype != body->is.dtype) {
            fetch_narrow_steps(body, step);
        }
        add_outer_product(body, step, set);
    }
    ir_end_loop(b, turn);
    return end;
}

/* Gives the number of steps that it took. */
static Ir emit_turns(const TileBody *body) {
    const Builder *b = body->b;
    const RegisterTile *tile = &body->is;
    Ir ahead = ir_variable(b, ir_pointer_type(b));
    LLVMBuildStore(b->at, tile->ahead, ahead);
    Ir end = ir_and(b, tile->depth, ir_index(b, -TILE_TURN));
    Loop turn = ir_loop(b, ir_index(b, 0), end, ir_index(b, TILE_TURN));
    fetch_bytes(b, ir_get(b, ahead), step_bytes(tile));
    LLVMBuildStore(b->at, element_at(b, TJ_U8, ir_get(b, ahead), tile->ahead_step), ahead);
    for (int i = 0; i < TILE_TURN; i++) {
        add_outer_product(body, ir_add(b, turn.index, ir_index(b, i)), 0);
    }
    ir_end_loop(b, turn);
    return end;
}

static void write_sums(const TileBody *body, bool adds) {
    const Builder *b = body->b;
    const RegisterTile *tile = &body->is;
    for (int r = 0; r < tile->row_count; r++) {
        Ir row =
            element_at(b, tile->dtype, tile->sums, ir_mul(b, ir_index(b, r), tile->sums_pitch));
        for (int v = 0; v < tile->vectors; v++) {
            Ir slot = ir_offset(b, body->vector, row, ir_index(b, v));
            Ir sum = ir_get(b, body->sums[r][v]);
            for (int set = 1; set < body->set_count; set++) {
                sum = ir_add(b, sum, ir_get(b, body->sums[set][v]));
            }
            sum = adds ? ir_add(b, LLVMBuildLoad2(b->at, body->vector, slot, ""), sum) : sum;
            LLVMBuildStore(b->at, sum, slot);
        }
    }
}

static void emit_body(const Builder *b, const RegisterTile *tile) {
    TileBody body = {b, *tile,
                     LLVMVectorType(ir_register_type(b, tile->dtype), (unsigned)tile->lanes),
                     .set_count = tile->row_count == 1 && tile->ahead ? TILE_TURN : 1};
    for (int r = 0; r < tile->row_count * body.set_count; r++) {
        for (int v = 0; v < tile->vectors; v++) {
            body.sums[r][v] = ir_variable(b, body.vector);
            LLVMBuildStore(b->at, LLVMConstNull(body.vector), body.sums[r][v]);
        }
    }
    Ir done = ir_index(b, 0);
    if (tile->ahead) {
        done = body.set_count > 1 ? emit_streams(&body) : emit_turns(&body);
    }
    if (!tile->has_whole_turns) {
        Loop step = ir_loop(b, done, tile->depth, ir_index(b, 1));
        add_outer_product(&body, step.index, 0);
        ir_end_loop(b, step);
    }
    Branch adds = ir_if(b, tile->adds);
    write_sums(&body, true);
    ir_else(b, &adds);
    write_sums(&body, false);
    ir_end_if(b, adds);
    LLVMBuildRetVoid(b->at);
}

/* Lists the operands that have to be passed, and gives their number. */
static unsigned find_operands(RegisterTile *tile, Ir **operands) {
    Ir *all[MAX_OPERANDS] = {&tile->depth, &tile->panel,      &tile->panel_step,
                             &tile->ahead, &tile->ahead_step, &tile->row_step,
                             &tile->sums,  &tile->sums_pitch, &tile->adds};
    unsigned count = 0;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        Ir *operand = all[i] ? all[i] : &tile->rows[MAX_OPERANDS - 1 - i];
        if (*operand && !LLVMIsConstant(*operand)) {
            operands[count++] = operand;
        }
    }
    return count;
}

void emit_register_tile(const Builder *caller, RegisterTile tile) {
    Ir *operands[MAX_OPERANDS];
    Ir arguments[MAX_OPERANDS];
    IrType types[MAX_OPERANDS];
    unsigned count = find_operands(&tile, operands);
    for (unsigned i = 0; i < count; i++) {
        arguments[i] = *operands[i];
        types[i] = LLVMTypeOf(arguments[i]);
    }
    Builder b = *caller;
    IrType type = LLVMFunctionType(LLVMVoidTypeInContext(b.context), types, count, false);
    b.function = LLVMAddFunction(b.module, "register_tile", type);
    LLVMSetLinkage(b.function, LLVMInternalLinkage);
    ir_add_attribute(&b, b.function, "nounwind", 0);
    LLVMBuildCall2(b.at, type, b.function, arguments, count, "");

    LLVMBasicBlockRef after_call = LLVMGetInsertBlock(b.at);
    LLVMPositionBuilderAtEnd(b.at, LLVMAppendBasicBlockInContext(b.context, b.function, ""));
    for (unsigned i = 0; i < count; i++) {
        *operands[i] = LLVMGetParam(b.function, i);
    }
    emit_body(&b, &tile);
    LLVMPositionBuilderAtEnd(b.at, after_call);
}
