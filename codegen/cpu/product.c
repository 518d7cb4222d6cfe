/* A product's factors, and its epilogue. */
#include "codegen/cpu/product.h"

Product describe_product(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = &kernel->schedule;
    Product p = {.b = b, .schedule = schedule, .dot = kernel_find(kernel, OP_DOT)};
    p.row_factor = kernel_matmul_factor(kernel, p.dot, false);
    p.column_factor = kernel_matmul_factor(kernel, p.dot, true);
    p.dtype = kernel_value(kernel, p.dot)->dtype;
    p.vector = LLVMVectorType(ir_register_type(b, p.dtype), (unsigned)schedule->lanes);
    p.depth_axis = kernel->axis_count - 1;
    p.full_depth = emit_volume(scope, kernel_inner_axes(kernel));
    p.rows = tile[schedule->row_axis];
    return p;
}

bool has_constant_multiple(const Scope *scope, int axis, int64_t divisor) {
    const Kernel *kernel = scope->emitter->kernel;
    const Value *extent = kernel_value(kernel, kernel->extent_values[axis]);
    return extent->op == OP_CONSTANT && extent->word % divisor == 0;
}

Ir product_vector_at(const Product *p, Ir base, Ir line, Ir vector) {
    Ir first = ir_mul(p->b, line, ir_index(p->b, p->schedule->panel_vectors));
    return ir_offset(p->b, p->vector, base, ir_add(p->b, first, vector));
}

static void fetch_line_of(Scope *scope, const Product *p, const Value *access) {
    const Builder *b = p->b;
    int64_t bytes =
        (int64_t)tj_dtype_size(access->dtype) * p->schedule->panel_vectors * p->schedule->lanes;
    Ir start = emit_pointer(scope, access);
    for (int64_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES) {
        Ir line = ir_offset(b, ir_memory_type(b, TJ_U8), start, ir_index(b, offset));
        (access->op == OP_STORE ? ir_prefetch_for_writing : ir_prefetch)(b, line);
    }
}

void fetch_for_epilogue(const Scope *scope, const Product *p, Range rows) {
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = p->schedule;
    Scope first = scope_at(scope, schedule->vector_axis, p->columns.begin);
    Loop row = ir_loop(p->b, rows.begin, rows.end, ir_index(p->b, 1));
    Scope line = scope_at(&first, schedule->row_axis, row.index);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *access = kernel_value(kernel, id);
        bool is_plain =
            access->op == OP_STORE || (access->op == OP_LOAD && access->args[1] == NO_VALUE);
        if (is_plain && (access->unit_axes & BIT(schedule->vector_axis)) &&
            (access->axes & BIT(schedule->row_axis)) && !(access->axes & BIT(p->depth_axis))) {
            fetch_line_of(&line, p, access);
        }
    }
    ir_end_loop(p->b, row);
}

static void emit_epilogue_vector(Scope *scope, void *context) {
    const Epilogue *epilogue = context;
    const Product *p = epilogue->product;
    Ir column = ir_sub(p->b, scope->axes[p->schedule->vector_axis], epilogue->origin);
    Ir slot = ir_offset(p->b, ir_register_type(p->b, p->dtype), epilogue->row_of_sums, column);
    scope->vectors[p->dot] = emit_masked_load(scope, p->dtype, slot, NULL);
    emit_effects(scope, AFTER_PASSES);
}

void finish_rows(const Scope *scope, const Product *p, Range rows, Epilogue epilogue,
                 Range columns) {
    const Builder *b = p->b;
    Loop row = ir_loop(b, rows.begin, rows.end, ir_index(b, 1));
    Scope inner = scope_at(scope, p->schedule->row_axis, row.index);
    emit_invariants(&inner, AFTER_PASSES);
    epilogue.row_of_sums = product_vector_at(p, epilogue.row_of_sums,
                                             ir_sub(b, row.index, rows.begin), ir_index(b, 0));
    emit_vector_loop(&inner, columns, emit_epilogue_vector, &epilogue);
    ir_end_loop(b, row);
}
