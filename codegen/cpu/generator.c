#include "codegen/cpu/generator.h"

Generator generator_for(const Scope *scope, tj_dtype dtype) {
    const Kernel *kernel = scope->emitter->kernel;
    IrType element = ir_register_type(scope->b, dtype);
    return (Generator){.scope = scope,
                       .b = scope->b,
                       .op = kernel->routine.op,
                       .dtype = dtype,
                       .element = element,
                       .vector = LLVMVectorType(element, (unsigned)kernel->schedule.lanes),
                       .lanes = kernel->schedule.lanes,
                       .tile_rows = kernel->schedule.items};
}

Ir rounded_up(const Generator *g, Ir count, int64_t power_of_two) {
    return ir_and(g->b, plus(g, count, power_of_two - 1), ir_index(g->b, -power_of_two));
}

Ir variable_with(const Generator *g, Ir value) {
    Ir variable = ir_variable(g->b, LLVMTypeOf(value));
    LLVMBuildStore(g->b->at, value, variable);
    return variable;
}

Range piece_of(const Generator *g, Ir index, Ir length, Ir total) {
    Ir begin = ir_mul(g->b, index, length);
    return (Range){begin, ir_min(g->b, ir_add(g->b, begin, length), total)};
}

Range stretch_of(const Generator *g, Range range, Ir begin, int64_t length) {
    return (Range){begin, ir_min(g->b, plus(g, begin, length), range.end)};
}

Ir plus(const Generator *g, Ir index, int64_t more) {
    return ir_add(g->b, index, ir_index(g->b, more));
}

Ir element_at(const Generator *g, Ir base, Ir row, Ir pitch, Ir column) {
    Ir start = ir_offset(g->b, g->element, base, ir_mul(g->b, row, pitch));
    return ir_offset(g->b, g->element, start, column);
}

Ir load_vector(const Generator *g, Ir pointer) {
    return ir_load(g->b, g->vector, pointer, 1);
}

Ir load_splat(const Generator *g, Ir pointer) {
    return ir_splat(g->b, ir_load(g->b, g->element, pointer, 1), g->lanes);
}

void store_lanes(const Generator *g, Ir value, Ir pointer, Ir mask) {
    Scope masked = *g->scope;
    masked.mask = mask;
    emit_masked_store(&masked, value, pointer);
}

void for_each_vector(const Generator *g, Range range, VectorBody *body, const void *context) {
    const Builder *b = g->b;
    Ir length = ir_max(b, ir_sub(b, range.end, range.begin), ir_index(b, 0));
    Ir rest = ir_and(b, length, ir_index(b, g->lanes - 1));
    Ir whole_end = ir_sub(b, range.end, rest);
    Loop loop = ir_loop(b, range.begin, whole_end, ir_index(b, g->lanes));
    body(g, loop.index, NULL, context);
    ir_end_loop(b, loop);
    Branch has_rest = ir_if(b, ir_less(b, ir_index(b, 0), rest));
    body(g, whole_end, emit_mask(g->scope, rest), context);
    ir_end_if(b, has_rest);
}
