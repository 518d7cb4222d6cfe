/* A window has a few taps, too few for a loop to pay. Written out, a pooling is a flat kernel, in
 * which most taps are known to lie inside the padding and need no test. */
#include "passes/lowering.h"

/* Each size of each tap may become an argument of the launch. */
enum {
    MAX_UNROLLED_SIZES = 256,
    MAX_UNROLLED_VALUES = 1200
};

typedef struct {
    const Kernel *from;
    Kernel *to;
    int taps;
    ValueId **copies; /* by tap and value */
} Unrolling;

/* 0 if the range had better stay a loop. */
static int count_taps(const Kernel *kernel) {
    int64_t taps = 1;
    for (int axis = kernel->outer_count; axis < kernel->axis_count; axis++) {
        const Size *extent = kernel->extents[axis];
        bool is_few = extent->kind == SIZE_CONSTANT && extent->constant <= MAX_UNROLLED_TAPS;
        taps *= is_few ? extent->constant : MAX_UNROLLED_TAPS + 1;
        if (taps > MAX_UNROLLED_TAPS) {
            return 0;
        }
    }
    int sizes = 0;
    int values = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        bool is_in_range = value->axes & kernel_inner_axes(kernel);
        if (value->op == OP_DOT || value->op == OP_WINOGRAD || value->op == OP_PUT) {
            return 0;
        }
        sizes += is_in_range && value->size;
        values += is_in_range ? (int)max_i64(op_info(value->op)->cost / 2, 1) : 0;
    }
    return taps * sizes <= MAX_UNROLLED_SIZES && taps * values <= MAX_UNROLLED_VALUES ? (int)taps
                                                                                      : 0;
}

static const Size *size_at_tap(const Kernel *kernel, const Size *size, int64_t tap) {
    const Size *indices[MAX_AXES] = {NULL};
    for (int axis = kernel->axis_count - 1; axis >= kernel->outer_count; axis--) {
        indices[axis] = size_constant(kernel->sizes, tap % kernel->extents[axis]->constant);
        tap /= kernel->extents[axis]->constant;
    }
    return size_substitute_axes(size, indices);
}

/* The taps of a row share one address, and differ by a constant in the instruction. */
static ValueId copy_load(const Unrolling *u, Value load, const ValueId *copies) {
    const Size *address = kernel_value(u->to, copies[load.args[0]])->size;
    int64_t offset = load.axes & kernel_inner_axes(u->from) ? address->constant : 0;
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

static ValueId copy_at_tap(const Unrolling *u, Value value, int tap) {
    const ValueId *copies = u->copies[tap];
    if (value.size) {
        return kernel_size(u->to, size_at_tap(u->from, value.size, tap));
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
    value.spans_range = false;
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
static ValueId combine_taps(const Unrolling *u, const Value *reduction) {
    ValueId total = combine_halves(u, reduction, 0, u->taps);
    ValueId zero = kernel_constant(u->to, reduction->dtype, 0);
    return reduction->op == OP_SUM ? kernel_binary(u->to, OP_ADD, total, zero) : total;
}

static bool reads_windows(const Graph *graph, const Group *group) {
    for (int i = 0; i < group->requests.count; i++) {
        if (graph_node(graph, group->requests.items[i]->node)->op == OP_WINDOWS) {
            return true;
        }
    }
    return false;
}

Kernel *unroll_windows(const Graph *graph, const Group *group, Kernel *kernel) {
    int taps = group->range && reads_windows(graph, group) ? count_taps(kernel) : 0;
    if (taps == 0) {
        return kernel;
    }
    Unrolling u = {kernel, kernel_new_like(kernel), taps, NEW(kernel->arena, ValueId *, taps)};
    u.to->axis_count = kernel->outer_count;
    for (int tap = 0; tap < taps; tap++) {
        u.copies[tap] = NEW(kernel->arena, ValueId, kernel->values.count);
    }
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        for (int tap = 0; tap < taps; tap++) {
            if (tap > 0 && !(value->axes & kernel_inner_axes(kernel))) {
                u.copies[tap][id] = u.copies[0][id];
            } else {
                u.copies[tap][id] = value_is_reduction(value) ? combine_taps(&u, value)
                                                              : copy_at_tap(&u, *value, tap);
            }
        }
    }
    return u.to;
}
