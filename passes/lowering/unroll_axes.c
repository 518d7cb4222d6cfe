/* Writes a kernel's values out for each step of some short axes, which are then gone. */
#include "passes/lowering/lowering.h"

/* Each size of each step may become an argument of the launch. */
enum {
    MAX_UNROLLED_SIZES = 256,
    MAX_UNROLLED_VALUES = 1200
};

typedef struct {
    const Kernel *from;
    Kernel *to;
    uint32_t axes;
    bool ends_range;
    int steps;
    const Size *kept[MAX_AXES]; /* what the other axes have become */
    ValueId **copies;           /* by step and value */
} Unrolling;

/* 0 if the axes had better stay loops. */
static int count_steps(const Kernel *kernel, uint32_t axes) {
    int64_t steps = 1;
    for (uint32_t rest = axes; rest; rest &= rest - 1) {
        const Size *extent = kernel->extents[__builtin_ctz(rest)];
        bool is_few = extent->kind == SIZE_CONSTANT && extent->constant <= MAX_UNROLLED_TAPS;
        steps *= is_few ? extent->constant : MAX_UNROLLED_TAPS + 1;
        if (steps > MAX_UNROLLED_TAPS) {
            return 0;
        }
    }
    int sizes = 0;
    int values = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        bool is_repeated = value->axes & axes;
        if (value->op == OP_DOT || value->op == OP_WINOGRAD || value->op == OP_PUT) {
            return 0;
        }
        sizes += is_repeated && value->size;
        values += is_repeated ? (int)max_i64(op_info(value->op)->cost / 2, 1) : 0;
    }
    bool fits = steps * sizes <= MAX_UNROLLED_SIZES && steps * values <= MAX_UNROLLED_VALUES;
    return fits ? (int)steps : 0;
}

static const Size *size_at_step(const Unrolling *u, const Size *size, int64_t step) {
    const Kernel *kernel = u->from;
    const Size *indices[MAX_AXES] = {NULL};
    for (int axis = kernel->axis_count - 1; axis >= 0; axis--) {
        indices[axis] = u->kept[axis];
        if (u->axes & BIT(axis)) {
            indices[axis] = size_constant(kernel->sizes, step % kernel->extents[axis]->constant);
            step /= kernel->extents[axis]->constant;
        }
    }
    return size_substitute_axes(size, indices);
}

/* The taps of a row share one address, and differ by a constant in the instruction. */
static ValueId copy_load(const Unrolling *u, Value load, const ValueId *copies) {
    const Size *address = kernel_value(u->to, copies[load.args[0]])->size;
    int64_t own_offset = load.args[1] == NO_VALUE ? 0 : kernel_value(u->from, load.args[1])->word;
    address = size_plus(address, own_offset);
    int64_t offset = load.axes & u->axes ? address->constant : own_offset;
    int buffer = u->from->bindings.items[load.word].buffer;
    Value copy = kernel_access(u->to, OP_LOAD, load.dtype, buffer, size_plus(address, -offset));
    if (load.args[2] != NO_VALUE && !kernel_is_true(u->to, copies[load.args[2]])) {
        copy.args[2] = copies[load.args[2]];
    }
    if (offset != 0 || copy.args[2] != NO_VALUE) {
        copy.args[1] = kernel_constant(u->to, TJ_I64, offset);
    }
    return kernel_add(u->to, copy);
}

static ValueId copy_at_step(const Unrolling *u, Value value, int step) {
    const ValueId *copies = u->copies[step];
    if (value.size) {
        return kernel_size(u->to, size_at_step(u, value.size, step));
    }
    if (value.op == OP_LT || value.op == OP_AND) {
        return kernel_fold_test(u->to, value.op, copies[value.args[0]], copies[value.args[1]]);
    }
    if (value.op == OP_WHERE && kernel_is_true(u->to, copies[value.args[0]])) {
        return copies[value.args[1]];
    }
    if (value.op == OP_LOAD &&
        (value.args[1] == NO_VALUE || kernel_value(u->from, value.args[1])->op == OP_CONSTANT)) {
        return copy_load(u, value, copies);
    }
    value.spans_range &= !u->ends_range;
    return kernel_import(u->to, u->from, value, copies);
}

/* In halves, which gives short chains and keeps few values alive. */
static ValueId combine_halves(const Unrolling *u, const Value *reduction, int begin, int end) {
    if (end - begin == 1) {
        return u->copies[begin][reduction->args[0]];
    }
    int middle = (begin + end) / 2;
    ValueId earlier = combine_halves(u, reduction, begin, middle);
    ValueId later = combine_halves(u, reduction, middle, end);
    return kernel_binary(u->to, op_combiner(reduction->op), later, earlier);
}

/* A sum of -0 is 0. */
static ValueId combine_steps(const Unrolling *u, const Value *reduction) {
    ValueId total = combine_halves(u, reduction, 0, u->steps);
    ValueId zero = kernel_constant(u->to, reduction->dtype, 0);
    return reduction->op == OP_SUM ? kernel_binary(u->to, OP_ADD, total, zero) : total;
}

static void keep_other_axes(Unrolling *u) {
    Kernel *to = u->to;
    to->axis_count = to->outer_count = 0;
    for (int axis = 0; axis < u->from->axis_count; axis++) {
        if (!(u->axes & BIT(axis))) {
            const Size *extent = size_at_step(u, u->from->extents[axis], 0);
            u->kept[axis] = size_axis(to->axis_count, extent);
            to->extents[to->axis_count++] = extent;
            to->outer_count += axis < u->from->outer_count;
        }
    }
}

Kernel *unroll_axes(const Kernel *kernel, uint32_t axes) {
    Unrolling u = {kernel, kernel_new_like(kernel), axes, axes == kernel_inner_axes(kernel),
                   .steps = count_steps(kernel, axes)};
    if (u.steps == 0) {
        return NULL;
    }
    keep_other_axes(&u);
    u.copies = NEW(kernel->arena, ValueId *, u.steps);
    for (int step = 0; step < u.steps; step++) {
        u.copies[step] = NEW(kernel->arena, ValueId, kernel->values.count);
    }
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        for (int step = 0; step < u.steps; step++) {
            if (step > 0 && !(value->axes & axes)) {
                u.copies[step][id] = u.copies[0][id];
            } else if (value_is_reduction(value) && u.ends_range) {
                u.copies[step][id] = combine_steps(&u, value);
            } else {
                u.copies[step][id] = copy_at_step(&u, *value, step);
            }
        }
    }
    return u.to;
}
