/* A convolution as a product, for weights that are not packed ahead of time.
 *
 * A panel of the image's patches is packed into scratch memory, where it stays in cache while all
 * the task's filters pass over it. Those are broadcast from where they lie. Each register tile of
 * sums goes through scratch to the rest of the kernel, the epilogue, at once. */
#include "codegen/cpu/product.h"

static Ir pointer_to_row(const Scope *scope, const Product *p, Ir row) {
    Scope at = scope_at(scope, p->schedule->row_axis, row);
    for (int axis = scope->emitter->kernel->outer_count; axis <= p->depth_axis; axis++) {
        at = scope_at(&at, axis, axis == p->depth_axis ? p->depth.begin : ir_index(p->b, 0));
    }
    return emit_pointer(&at, p->row_factor);
}

/* Rows past the end repeat the last one, and are never stored. */
static void multiply_tile(const Scope *scope, const Product *p, Ir first_row, Ir sums) {
    const Builder *b = p->b;
    const Schedule *schedule = p->schedule;
    Ir width = ir_index(b, (int64_t)schedule->panel_vectors * schedule->lanes);
    RegisterTile tile = {.row_count = schedule->items,
                         .vectors = schedule->panel_vectors,
                         .lanes = schedule->lanes,
                         .dtype = p->dtype,
                         .row_dtype = p->row_factor->dtype,
                         .panel_dtype = p->dtype,
                         .depth = ir_sub(b, p->depth.end, p->depth.begin),
                         .row_step = factor_stride(scope, p->row_factor, p->depth_axis),
                         .panel = p->panel,
                         .panel_step =
                             ir_mul(b, width, ir_index(b, (int64_t)tj_dtype_size(p->dtype))),
                         .sums = sums,
                         .sums_pitch = width,
                         .adds = ir_less(b, ir_index(b, 0), p->depth.begin)};
    Ir last_row = ir_sub(b, p->rows.end, ir_index(b, 1));
    for (int r = 0; r < schedule->items; r++) {
        Ir row = ir_min(b, ir_add(b, first_row, ir_index(b, r)), last_row);
        tile.rows[r] = pointer_to_row(scope, p, row);
    }
    if (tile.vectors == 1) {
        emit_register_tile(b, tile);
        return;
    }
    /* A small image has few panels, so it matters that the last is often nearly empty. */
    Ir half = ir_index(b, (int64_t)tile.vectors / 2 * schedule->lanes);
    Branch is_wide = ir_if(b, ir_less(b, half, ir_sub(b, p->columns.end, p->columns.begin)));
    emit_register_tile(b, tile);
    ir_else(b, &is_wide);
    tile.vectors /= 2;
    emit_register_tile(b, tile);
    ir_end_if(b, is_wide);
}

static void emit_epilogue(const Scope *scope, const Product *p, Ir first_row, Ir sums) {
    const Builder *b = p->b;
    Range rows = {first_row,
                  ir_min(b, ir_add(b, first_row, ir_index(b, p->schedule->items)), p->rows.end)};
    Loop index = ir_loop(b, ir_index(b, 0), p->run_count, ir_index(b, 1));
    Run run = run_at(scope, p, index.index);
    Ir first = run.scope.axes[p->schedule->vector_axis];
    Ir origin = ir_sub(b, first, run.columns.begin);
    run.scope.bound &= ~BIT(p->schedule->vector_axis);
    finish_rows(&run.scope, p, rows, (Epilogue){p, sums, origin},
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

void emit_contraction(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    Product p = describe_product(scope, tile);
    Ir most_rows = emit_scalar(scope, scope->emitter->kernel->tile_values[p.schedule->row_axis]);
    p.slab_depth = ir_index(b, PANEL_DEPTH);
    p.sums = scope->emitter->scratch;
    p.panel = product_vector_at(&p, p.sums, most_rows, ir_index(b, 0));
    Range columns = tile[p.schedule->vector_axis];
    Ir width = ir_index(b, (int64_t)p.schedule->panel_vectors * p.schedule->lanes);
    Loop panel = ir_loop(b, columns.begin, columns.end, width);
    p.columns = (Range){panel.index, ir_min(b, ir_add(b, panel.index, width), columns.end)};
    find_runs(scope, &p);

    /* A product with no depth still has zeros to store. */
    Ir reach = ir_max(b, p.full_depth, ir_index(b, 1));
    Loop slab = ir_loop(b, ir_index(b, 0), reach, p.slab_depth);
    p.depth = (Range){slab.index, ir_min(b, ir_add(b, slab.index, slab.step), p.full_depth)};
    pack_patches(scope, &p);
    sweep_rows(scope, &p);
    ir_end_loop(b, slab);
    ir_end_loop(b, panel);
}
