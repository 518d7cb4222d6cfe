/* The innermost loop of a product. It is a function of its own, so that nothing which the packing
 * or the epilogue keeps in registers can push a sum out of them. */
#include "codegen/cpu/product.h"

enum {
    MAX_TILE_ROWS = 8
};

/* The last is followed by a pointer into each row of the row factor. */
enum {
    PANEL,
    DEPTH,
    SUMS,
    ADDS, /* to the sums that are there */
    STRIDE,
    FIRST_ROW
};

typedef struct {
    Product product; /* with the builder of this function */
    int vectors;
    Ir sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];
} Tile;

static Ir parameter(const Tile *tile, int position) {
    return LLVMGetParam(tile->product.b->function, (unsigned)position);
}

static void add_outer_product(const Tile *tile, Ir step) {
    const Product *p = &tile->product;
    const Builder *b = p->b;
    Ir line[MAX_TILE_VECTORS] = {NULL};
    for (int v = 0; v < tile->vectors; v++) {
        Ir slot = product_vector_at(p, parameter(tile, PANEL), step, ir_index(b, v));
        line[v] = LLVMBuildLoad2(b->at, p->vector, slot, "");
    }
    IrType element = ir_memory_type(b, p->row_factor->dtype);
    bool is_contiguous = p->row_factor->unit_axes & BIT(p->depth_axis);
    Ir offset = is_contiguous ? step : ir_mul(b, step, parameter(tile, STRIDE));
    for (int r = 0; r < p->schedule->items; r++) {
        Ir loaded =
            ir_load(b, element, ir_offset(b, element, parameter(tile, FIRST_ROW + r), offset), 1);
        Ir factor =
            emit_cast(b, ir_splat(b, loaded, p->schedule->lanes), p->row_factor->dtype, p->dtype);
        for (int v = 0; v < tile->vectors; v++) {
            Ir sum = tile->sums[r][v];
            LLVMBuildStore(b->at, ir_fma(b, factor, line[v], ir_get(b, sum)), sum);
        }
    }
}

static void write_sums(const Tile *tile, bool adds) {
    const Product *p = &tile->product;
    const Builder *b = p->b;
    for (int r = 0; r < p->schedule->items; r++) {
        for (int v = 0; v < tile->vectors; v++) {
            Ir slot = product_vector_at(p, parameter(tile, SUMS), ir_index(b, r), ir_index(b, v));
            Ir sum = ir_get(b, tile->sums[r][v]);
            sum = adds ? ir_add(b, LLVMBuildLoad2(b->at, p->vector, slot, ""), sum) : sum;
            LLVMBuildStore(b->at, sum, slot);
        }
    }
}

static void emit_body(Tile *tile) {
    const Product *p = &tile->product;
    const Builder *b = p->b;
    for (int r = 0; r < p->schedule->items; r++) {
        for (int v = 0; v < tile->vectors; v++) {
            tile->sums[r][v] = ir_variable(b, p->vector);
            LLVMBuildStore(b->at, LLVMConstNull(p->vector), tile->sums[r][v]);
        }
    }
    Loop step = ir_loop(b, ir_index(b, 0), parameter(tile, DEPTH), ir_index(b, 1));
    add_outer_product(tile, step.index);
    ir_end_loop(b, step);
    Branch adds = ir_if(b, parameter(tile, ADDS));
    write_sums(tile, true);
    ir_else(b, &adds);
    write_sums(tile, false);
    ir_end_if(b, adds);
    LLVMBuildRetVoid(b->at);
}

/* Calls a new function that fills the first `vectors` of each row of sums. */
static void call_tile(const Product *p, int vectors, Ir *arguments) {
    unsigned count = FIRST_ROW + (unsigned)p->schedule->items;
    IrType parameters[FIRST_ROW + MAX_TILE_ROWS];
    for (unsigned i = 0; i < count; i++) {
        parameters[i] = LLVMTypeOf(arguments[i]);
    }
    Builder b = *p->b;
    IrType type = LLVMFunctionType(LLVMVoidTypeInContext(b.context), parameters, count, false);
    b.function = LLVMAddFunction(b.module, "register_tile", type);
    LLVMSetLinkage(b.function, LLVMInternalLinkage);
    ir_add_attribute(&b, b.function, "nounwind", 0);
    LLVMBuildCall2(b.at, type, b.function, arguments, count, "");

    LLVMBasicBlockRef caller = LLVMGetInsertBlock(b.at);
    LLVMPositionBuilderAtEnd(b.at, LLVMAppendBasicBlockInContext(b.context, b.function, ""));
    Tile tile = {.product = *p, .vectors = vectors};
    tile.product.b = &b;
    emit_body(&tile);
    LLVMPositionBuilderAtEnd(b.at, caller);
}

static Ir address_of_row(const Scope *scope, const Product *p, Ir row, Ir step) {
    Scope at = scope_at(scope, p->schedule->row_axis, row);
    for (int axis = scope->emitter->kernel->outer_count; axis <= p->depth_axis; axis++) {
        at = scope_at(&at, axis, axis == p->depth_axis ? step : ir_index(p->b, 0));
    }
    return emit_scalar(&at, p->row_factor->args[0]);
}

/* Rows past the end repeat the last one, and are never stored. */
void multiply_tile(const Scope *scope, const Product *p, Ir first_row, Ir sums) {
    const Builder *b = p->b;
    Ir zero = ir_index(b, 0);
    Ir arguments[FIRST_ROW + MAX_TILE_ROWS] = {
        [PANEL] = p->panel,
        [DEPTH] = ir_sub(b, p->depth.end, p->depth.begin),
        [SUMS] = sums,
        [ADDS] = ir_less(b, zero, p->depth.begin),
        [STRIDE] = ir_sub(b, address_of_row(scope, p, zero, ir_index(b, 1)),
                          address_of_row(scope, p, zero, zero))};
    Ir last_row = ir_sub(b, p->rows.end, ir_index(b, 1));
    for (int r = 0; r < p->schedule->items; r++) {
        Ir row = ir_min(b, ir_add(b, first_row, ir_index(b, r)), last_row);
        arguments[FIRST_ROW + r] = ir_offset(b, ir_memory_type(b, p->row_factor->dtype),
                                             scope->emitter->bindings[p->row_factor->word],
                                             address_of_row(scope, p, row, p->depth.begin));
    }
    int vectors = p->schedule->panel_vectors;
    if (!p->schedule->column_axes || vectors == 1) {
        call_tile(p, vectors, arguments);
        return;
    }
    /* A small image has few panels, so it matters that the last is often nearly empty. */
    Ir half = ir_index(b, (int64_t)vectors / 2 * p->schedule->lanes);
    Branch is_wide = ir_if(b, ir_less(b, half, ir_sub(b, p->columns.end, p->columns.begin)));
    call_tile(p, vectors, arguments);
    ir_else(b, &is_wide);
    call_tile(p, vectors / 2, arguments);
    ir_end_if(b, is_wide);
}
