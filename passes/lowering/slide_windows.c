/* Finds the kernels of depthwise convolutions, whose neighbouring rows read mostly the same
 * elements. With a few rows at a time, each of those is loaded once. */
#include "passes/lowering/lowering.h"

enum {
    MOST_ROW_STEP = 2
};

/* Products and their sum may be fused only if they are one op of the user's. */
static bool sums_own_products(const Graph *graph, const Group *group) {
    for (int i = 0; i < group->requests.count; i++) {
        const Node *node = graph_node(graph, group->requests.items[i]->node);
        if (node->op == OP_SUM && !group->requests.items[i]->is_loaded) {
            return node->source && node->source == graph_arg(graph, node, 0)->source;
        }
    }
    return false;
}

/* The product whose sum is all that happens in the range, or NULL. */
static const Value *find_product(const Kernel *kernel) {
    const Value *product = NULL;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value_is_reduction(value) ||
            (value_is_effect(value) && (value->axes & kernel_inner_axes(kernel)))) {
            if (product || value->op != OP_SUM || !dtype_is_float(value->dtype)) {
                return NULL;
            }
            product = kernel_value(kernel, value->args[0]);
        }
    }
    return product && product->op == OP_MUL ? product : NULL;
}

/* Whether the load reads the same, a row further down and `step` taps earlier. No test of
 * its row may involve its column. */
static bool slides(const Kernel *kernel, ValueId load, int row_axis, int tap_axis, int step) {
    const Size *indices[MAX_AXES] = {NULL};
    indices[row_axis] = size_plus(size_axis(row_axis, kernel->extents[row_axis]), 1);
    indices[tap_axis] = size_plus(size_axis(tap_axis, kernel->extents[tap_axis]), -step);
    bool *is_used = NEW(kernel->arena, bool, load + 1);
    is_used[load] = true;
    uint32_t of_columns = (kernel_inner_axes(kernel) ^ BIT(tap_axis)) | BIT(row_axis + 1);
    for (ValueId id = load; id >= 0; id--) {
        const Value *value = kernel_value(kernel, id);
        bool moves = value->size && size_substitute_axes(value->size, indices) != value->size;
        bool mixes =
            value->op == OP_LT && (value->axes & BIT(row_axis)) && (value->axes & of_columns);
        if (is_used[id] && (moves || mixes)) {
            return false;
        }
        for (int i = 0; is_used[id] && i < VALUE_ARGS && value->args[i] != NO_VALUE; i++) {
            is_used[value->args[i]] = true;
        }
    }
    return true;
}

/* NULL unless it is a load that data does not steer, and whose stride is the same everywhere. */
static const Size *stride_of(const Kernel *kernel, const Value *load, int axis) {
    if (load->op != OP_LOAD ||
        (load->args[1] != NO_VALUE && kernel_value(kernel, load->args[1])->op != OP_CONSTANT)) {
        return NULL;
    }
    const Size *stride = size_stride(kernel_value(kernel, load->args[0])->size, axis);
    return stride && !stride->axes ? stride : NULL;
}

static bool is_between(const Size *stride, int least, int most) {
    return stride && stride->kind == SIZE_CONSTANT && stride->constant >= least &&
           stride->constant <= most;
}

static bool try_schedule(Kernel *kernel, const Value *product) {
    int vector_axis = kernel->outer_count - 1;
    int row_axis = vector_axis - 1;
    const Value *image = kernel_value(kernel, product->args[0]);
    const Value *weight = kernel_value(kernel, product->args[1]);
    if (row_axis < 0 || (weight->axes & BIT(row_axis)) || !stride_of(kernel, image, row_axis) ||
        !is_between(stride_of(kernel, image, vector_axis), 1, MAX_LANE_STEP) ||
        !is_between(stride_of(kernel, weight, vector_axis), 0, 1)) {
        return false;
    }
    for (int axis = kernel->outer_count; axis < kernel->axis_count; axis++) {
        const Size *taps = kernel->extents[axis];
        bool is_few =
            taps->kind == SIZE_CONSTANT && taps->constant > 1 && taps->constant <= MAX_SLIDING_TAPS;
        for (int step = 1; is_few && step <= MOST_ROW_STEP; step++) {
            if (slides(kernel, product->args[0], row_axis, axis, step)) {
                kernel->schedule = (Schedule){SCHEDULE_SLIDING, vector_axis, row_axis,
                                              .tap_axis = axis, .row_step = step};
                return true;
            }
        }
    }
    return false;
}

bool try_slide_windows(const Graph *graph, const Group *group, Kernel *kernel) {
    const Value *product = find_product(kernel);
    return product && sums_own_products(graph, group) && try_schedule(kernel, product);
}
