/* The matrix product.
 *
 * A panel of the factor that varies along the columns is packed into scratch memory, where it stays
 * in cache while all the task's rows pass over it. The other factor is broadcast from where it
 * lies. Each register tile of sums goes through scratch to the rest of the kernel, the epilogue, at
 * once. */
#include "codegen/cpu/product.h"

Ir product_vector_at(const Product *p, Ir base, Ir line, Ir vector) {
    Ir first = ir_mul(p->b, line, ir_index(p->b, p->schedule->panel_vectors));
    return ir_offset(p->b, p->vector, base, ir_add(p->b, first, vector));
}

static void pack_vector(const Product *p, Ir loaded, Ir step, Ir vector) {
    Ir slot = product_vector_at(p, p->panel, ir_sub(p->b, step, p->depth.begin), vector);
    LLVMBuildStore(p->b->at, emit_cast(p->b, loaded, p->column_factor->dtype, p->dtype), slot);
}

static Ir first_column(const Product *p, Ir vector) {
    return ir_add(p->b, p->columns.begin, ir_mul(p->b, vector, ir_index(p->b, p->schedule->lanes)));
}

static void pack_by_lines(const Scope *scope, const Product *p) {
    const Builder *b = p->b;
    Ir masks[MAX_TILE_VECTORS] = {NULL};
    for (int v = 0; v < p->schedule->panel_vectors; v++) {
        masks[v] = emit_mask(scope, ir_sub(b, p->columns.end, first_column(p, ir_index(b, v))));
    }
    Loop step = ir_loop(b, p->depth.begin, p->depth.end, ir_index(b, 1));
    Scope line = scope_at(scope, p->depth_axis, step.index);
    for (int v = 0; v < p->schedule->panel_vectors; v++) {
        Scope part = scope_at(&line, p->schedule->vector_axis, first_column(p, ir_index(b, v)));
        part.mask = masks[v];
        pack_vector(p, emit_vector_load(&part, p->column_factor), step.index, ir_index(b, v));
    }
    ir_end_loop(b, step);
}

/* The panel has room for the last square's leftovers. */
static void pack_by_squares(const Scope *scope, const Product *p) {
    const Builder *b = p->b;
    Loop vector =
        ir_loop(b, ir_index(b, 0), ir_index(b, p->schedule->panel_vectors), ir_index(b, 1));
    Range columns = {first_column(p, vector.index), p->columns.end};
    Loop square = ir_loop(b, p->depth.begin, p->depth.end, ir_index(b, p->schedule->lanes));
    Ir lines[MAX_SQUARE];
    emit_transposed(scope, p->column_factor, p->depth_axis, (Range){square.index, p->depth.end},
                    columns, lines);
    for (int i = 0; i < p->schedule->lanes; i++) {
        pack_vector(p, lines[i], ir_add(b, square.index, ir_index(b, i)), vector.index);
    }
    ir_end_loop(b, square);
    ir_end_loop(b, vector);
}

static void pack_panel(const Scope *scope, const Product *p) {
    uint32_t unit_axes = p->column_factor->unit_axes;
    if (p->schedule->column_axes) {
        pack_patches(scope, p);
    } else if (!(unit_axes & BIT(p->schedule->vector_axis)) && (unit_axes & BIT(p->depth_axis))) {
        pack_by_squares(scope, p);
    } else {
        pack_by_lines(scope, p);
    }
}

typedef struct {
    const Product *product;
    Ir row_of_sums;
    Ir origin; /* where along the vector axis that row starts */
} Epilogue;

static void emit_epilogue_vector(Scope *scope, void *context) {
    const Epilogue *epilogue = context;
    const Product *p = epilogue->product;
    Ir column = ir_sub(p->b, scope->axes[p->schedule->vector_axis], epilogue->origin);
    Ir slot = ir_offset(p->b, ir_register_type(p->b, p->dtype), epilogue->row_of_sums, column);
    scope->vectors[p->dot] = ir_load(p->b, p->vector, slot, 1);
    emit_effects(scope, AFTER_PASSES);
}

static void finish_rows(const Scope *scope, const Product *p, Ir first_row, Epilogue epilogue,
                        Range columns) {
    const Builder *b = p->b;
    Ir end = ir_min(b, ir_add(b, first_row, ir_index(b, p->schedule->items)), p->rows.end);
    Loop row = ir_loop(b, first_row, end, ir_index(b, 1));
    Scope inner = scope_at(scope, p->schedule->row_axis, row.index);
    emit_invariants(&inner, AFTER_PASSES);
    epilogue.row_of_sums =
        product_vector_at(p, epilogue.row_of_sums, ir_sub(b, row.index, first_row), ir_index(b, 0));
    emit_vector_loop(&inner, columns, emit_epilogue_vector, &epilogue);
    ir_end_loop(b, row);
}

static void emit_epilogue(const Scope *scope, const Product *p, Ir first_row, Ir sums) {
    const Builder *b = p->b;
    if (!p->schedule->column_axes) {
        finish_rows(scope, p, first_row, (Epilogue){p, sums, p->columns.begin}, p->columns);
        return;
    }
    Loop index = ir_loop(b, ir_index(b, 0), p->run_count, ir_index(b, 1));
    Run run = run_at(scope, p, index.index);
    Ir first = run.scope.axes[p->schedule->vector_axis];
    Ir origin = ir_sub(b, first, run.columns.begin);
    run.scope.bound &= ~BIT(p->schedule->vector_axis);
    finish_rows(&run.scope, p, first_row, (Epilogue){p, sums, origin},
                (Range){first, ir_add(b, origin, run.columns.end)});
    ir_end_loop(b, index);
}

static void sweep_rows(const Scope *scope, const Product *p) {
    const Builder *b = p->b;
    Ir zero = ir_index(b, 0);
    Loop tile = ir_loop(b, p->rows.begin, p->rows.end, ir_index(b, p->schedule->items));

    /* With one panel deep enough for all, every tile reuses the same, hot, lines. */
    Ir is_deep = ir_less(b, p->slab_depth, p->full_depth);
    Ir line = ir_select(b, is_deep, ir_sub(b, tile.index, p->rows.begin), zero);
    Ir sums = product_vector_at(p, p->sums, line, zero);
    multiply_tile(scope, p, tile.index, sums);

    Branch is_last = ir_if(b, ir_equal(b, p->depth.end, p->full_depth));
    emit_epilogue(scope, p, tile.index, sums);
    ir_end_if(b, is_last);
    ir_end_loop(b, tile);
}

/* A transposed row factor, as in a weight's gradient, takes a new cache line at each step. Fewer
 * steps keep those lines in cache for the next tile. */
static int slab_depth(const Product *p) {
    bool is_transposed = p->row_factor->unit_axes & BIT(p->schedule->row_axis);
    return is_transposed ? PANEL_DEPTH / 4 : PANEL_DEPTH;
}

static Product describe_product(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = &kernel->schedule;
    Product p = {.b = b, .schedule = schedule, .dot = kernel_find(kernel, OP_DOT)};
    p.row_factor = kernel_value(kernel, kernel_factor_along(kernel, p.dot, schedule->row_axis));
    p.column_factor =
        kernel_value(kernel, kernel_factor_along(kernel, p.dot, schedule->vector_axis));
    p.dtype = kernel_value(kernel, p.dot)->dtype;
    p.vector = LLVMVectorType(ir_register_type(b, p.dtype), (unsigned)schedule->lanes);
    p.depth_axis = kernel->axis_count - 1;
    p.full_depth = emit_volume(scope, kernel_inner_axes(kernel));
    p.slab_depth = ir_index(b, slab_depth(&p));
    p.rows = tile[schedule->row_axis];
    p.sums = scope->emitter->scratch;
    Ir most_rows = emit_scalar(scope, kernel->tile_values[schedule->row_axis]);
    p.panel = product_vector_at(&p, p.sums, most_rows, ir_index(b, 0));
    return p;
}

void emit_contraction(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    Product p = describe_product(scope, tile);
    Range columns = tile[p.schedule->vector_axis];
    Ir width = ir_index(b, (int64_t)p.schedule->panel_vectors * p.schedule->lanes);
    Loop panel = ir_loop(b, columns.begin, columns.end, width);
    p.columns = (Range){panel.index, ir_min(b, ir_add(b, panel.index, width), columns.end)};
    if (p.schedule->column_axes) {
        find_runs(scope, &p);
    }

    /* A product with no depth still has zeros to store. */
    Ir reach = ir_max(b, p.full_depth, ir_index(b, 1));
    Loop slab = ir_loop(b, ir_index(b, 0), reach, p.slab_depth);
    p.depth = (Range){slab.index, ir_min(b, ir_add(b, slab.index, slab.step), p.full_depth)};
    pack_panel(scope, &p);
    sweep_rows(scope, &p);
    ir_end_loop(b, slab);
    ir_end_loop(b, panel);
}
