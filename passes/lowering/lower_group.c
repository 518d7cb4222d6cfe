/* One group's requests as scalar SSA. Views have already turned into index arithmetic. */
#include "passes/lowering/lowering.h"
#include "passes/products/packed_convolution.h"
#include "runtime/fault.h"

typedef struct {
    Lowering *lowering;
    const Fusion *fusion;
    Kernel *kernel;
    const Size *axes[MAX_AXES]; /* the kernel's axis for each of the group's */
} Builder;

static void add_axes(Builder *builder, const Group *group, uint32_t axes) {
    Kernel *kernel = builder->kernel;
    for (int axis = 0; axis < GROUP_AXES; axis++) {
        if (axes & BIT(axis)) {
            builder->axes[axis] = size_axis(kernel->axis_count, group->extents[axis]);
            kernel->extents[kernel->axis_count++] = group->extents[axis];
        }
    }
}

static Value access(Builder *builder, Op op, NodeId memory, const Size *address) {
    return kernel_access(builder->kernel, op, graph_node(builder->fusion->graph, memory)->dtype,
                         lowering_buffer(builder->lowering, memory),
                         size_substitute_axes(address, builder->axes));
}

static Value load_at(Builder *builder, Access from, const Shape *index) {
    return access(builder, OP_LOAD, from.memory, placement_address(&from.placement, index));
}

static ValueId host_scalar_part(Kernel *kernel, const Node *node, int part) {
    Symbol symbol = {node->op == OP_INPUT ? SYMBOL_ELEMENT : SYMBOL_CAPTURE, (int)node->index,
                     part};
    ValueId word = kernel_argument(kernel, size_symbol(kernel->sizes, symbol, 0));
    if (dtype_is_inexact(node->dtype)) {
        Value real = value_of(OP_BITCAST, TJ_F64);
        real.args[0] = word;
        word = kernel_add(kernel, real);
    }
    return kernel_cast(kernel, word, dtype_of_parts(node->dtype));
}

static ValueId host_scalar(Builder *builder, const Node *node) {
    Kernel *kernel = builder->kernel;
    ValueId real = host_scalar_part(kernel, node, 0);
    return dtype_is_complex(node->dtype)
               ? kernel_binary(kernel, OP_COMPLEX, real, host_scalar_part(kernel, node, 1))
               : real;
}

static ValueId lower_load(Builder *builder, const Request *request) {
    if (is_passed_by_value(builder->fusion, request->node)) {
        return host_scalar(builder, graph_node(builder->fusion->graph, request->node));
    }
    Access own = {request->node, memory_placement(builder->fusion, request->node)};
    return kernel_add(builder->kernel, load_at(builder, own, &request->index));
}

/* A check that is the same all along the range runs outside it, even where the range is empty. */
static ValueId excuse_empty_range(Builder *builder, ValueId holds, const Shape *index) {
    Kernel *kernel = builder->kernel;
    uint32_t inner = kernel_inner_axes(kernel);
    bool spans_range = false;
    for (int d = 0; d < index->rank; d++) {
        spans_range |= (size_substitute_axes(index->dims[d], builder->axes)->axes & inner) != 0;
    }
    if (!spans_range || (kernel_value(kernel, holds)->axes & inner)) {
        return holds;
    }
    ValueId zero = kernel_constant(kernel, TJ_I64, 0);
    for (int axis = kernel->outer_count; axis < kernel->axis_count; axis++) {
        ValueId extent = kernel_size(kernel, kernel->extents[axis]);
        holds = kernel_binary(kernel, OP_OR, holds, kernel_binary(kernel, OP_EQ, extent, zero));
    }
    return holds;
}

/* `holds` is about the element that `request` asks for. */
static void add_check(Builder *builder, const Request *request, ValueId holds, const Node *node,
                      const char *problem) {
    Kernel *kernel = builder->kernel;
    const char *op = node->source ? node->source : op_info(node->op)->name;
    int32_t code = fault_code(arena_format(kernel->arena, "%s: %s", op, problem));
    if (code == 0) {
        abandon(TJ_NO_MEMORY, "out of memory in the compiler");
    }
    Value check = value_of(OP_CHECK, TJ_I32);
    check.word = kernel_bind_buffer(kernel, builder->lowering->status_buffer);
    check.args[0] = excuse_empty_range(builder, holds, &request->index);
    check.args[1] = kernel_argument(kernel, size_constant(kernel->sizes, code));
    kernel_add(kernel, check);
}

static ValueId lower_once(Builder *builder, Request *request);

static ValueId check_index(Builder *builder, const Request *request, ValueId index,
                           const Size *limit, const Node *node) {
    Kernel *kernel = builder->kernel;
    ValueId not_negative = kernel_binary(kernel, OP_LE, kernel_constant(kernel, TJ_I64, 0), index);
    ValueId below_limit = kernel_binary(kernel, OP_LT, index, kernel_size(kernel, limit));
    ValueId is_valid = kernel_binary(kernel, OP_AND, not_negative, below_limit);
    add_check(builder, request, is_valid, node, "an index is out of range");
    return is_valid;
}

static ValueId lower_gather(Builder *builder, const Request *request, const Node *node) {
    Kernel *kernel = builder->kernel;
    Access source = builder->fusion->nodes[request->node].operands[0];
    const Size *limit = graph_arg(builder->fusion->graph, node, 0)->shape->dims[node->dim];
    ValueId picked = lower_once(builder, request->operands[1]);
    ValueId is_valid = check_index(builder, request, picked, limit, node);
    if (only_checks_index(builder->fusion->graph, node)) {
        return kernel_apply(kernel, OP_WHERE, is_valid, picked, kernel_constant(kernel, TJ_I64, 0));
    }

    Shape index = request->index;
    index.dims[node->dim] = size_constant(kernel->sizes, 0);
    Value load = load_at(builder, source, &index);
    ValueId stride = kernel_size(kernel, source.placement.strides.dims[node->dim]);
    load.args[1] = kernel_binary(kernel, OP_MUL, picked, stride);
    load.args[2] = is_valid;
    return kernel_add(kernel, load);
}

static ValueId lower_view_as_real(Builder *builder, const Request *request, const Node *node) {
    Access pairs = builder->fusion->nodes[request->node].operands[0];
    Shape index = request->index;
    const Size *part = index.dims[--index.rank];
    const Size *address =
        size_add(size_times(placement_address(&pairs.placement, &index), 2), part);
    Value load = access(builder, OP_LOAD, pairs.memory, address);
    load.dtype = node->dtype;
    return kernel_add(builder->kernel, load);
}

static ValueId lower_view_as_complex(Builder *builder, const Request *request) {
    ValueId real = lower_once(builder, request->operands[0]);
    return kernel_binary(builder->kernel, OP_COMPLEX, real,
                         lower_once(builder, request->operands[1]));
}

/* Hardware traps on a zero divisor, and on the lowest value divided by -1. */
static ValueId lower_integer_division(Builder *builder, const Request *request, const Node *node,
                                      ValueId a, ValueId b) {
    Kernel *kernel = builder->kernel;
    ValueId one = kernel_constant(kernel, node->dtype, 1);
    ValueId is_nonzero = kernel_binary(kernel, OP_NE, b, kernel_constant(kernel, node->dtype, 0));
    add_check(builder, request, is_nonzero, node, "integer division by zero");
    ValueId divisor = kernel_apply(kernel, OP_WHERE, is_nonzero, b, one);
    if (dtype_is_signed(node->dtype)) {
        ValueId negates = kernel_binary(kernel, OP_EQ, b, kernel_constant(kernel, node->dtype, -1));
        ValueId negated = kernel_apply(kernel, OP_NEG, a, NO_VALUE, NO_VALUE);
        a = kernel_apply(kernel, OP_WHERE, negates, negated, a);
        divisor = kernel_apply(kernel, OP_WHERE, negates, one, divisor);
    }
    return kernel_binary(kernel, node->op, a, divisor);
}

static ValueId lower_matmul(Builder *builder, const Request *request, const Node *node) {
    Kernel *kernel = builder->kernel;
    const Access *operands = builder->fusion->nodes[request->node].operands;
    int rank = request->index.rank;
    Shape right = request->index;
    right.dims[rank - 2] = request->range_index.dims[rank - 1];
    if (operands[1].placement.strides.rank == 2) {
        right = shape_without(&right, BIT(rank - 2) - 1);
    }
    tj_dtype wide = dtype_for_arithmetic(node->dtype);
    ValueId a = kernel_add(kernel, load_at(builder, operands[0], &request->range_index));
    ValueId b = kernel_add(kernel, load_at(builder, operands[1], &right));
    Value dot = value_of(OP_DOT, wide);
    dot.word = node->op == OP_PACKED_MATMUL ? DOT_OF_PREPACKED + node->panel_vectors : 0;
    dot.args[0] = kernel_cast(kernel, a, wide);
    dot.args[1] = kernel_cast(kernel, b, wide);
    return kernel_cast(kernel, kernel_add(kernel, dot), node->dtype);
}

static ValueId lower_function(Kernel *kernel, Op op, ValueId x) {
    return kernel_apply(kernel, op, x, NO_VALUE, NO_VALUE);
}

static ValueId lower_activation(Kernel *kernel, const Node *node, ValueId x) {
    if (node->op == OP_SOFTPLUS) {
        return lower_function(kernel, OP_LOG1P, lower_function(kernel, OP_EXP, x));
    }
    if (node->op == OP_RELU) {
        ValueId zero = kernel_constant(kernel, node->dtype, 0);
        return kernel_apply(kernel, OP_WHERE, kernel_binary(kernel, OP_LT, x, zero), zero, x);
    }
    ValueId one = kernel_constant(kernel, node->dtype, bits_of_double(1));
    ValueId odds = lower_function(kernel, OP_EXP, lower_function(kernel, OP_NEG, x));
    return kernel_binary(kernel, OP_DIV, one, kernel_binary(kernel, OP_ADD, odds, one));
}

static ValueId read_padded(Builder *builder, const Request *request, PaddedRead read) {
    for (int d = 0; d < read.index.rank; d++) {
        read.index.dims[d] = size_substitute_axes(read.index.dims[d], builder->axes);
    }
    read.access = builder->fusion->nodes[request->node].operands[0];
    const Node *node = graph_node(builder->fusion->graph, request->node);
    if (node->op == OP_CONV && builder->fusion->target.device.type == TJ_CUDA) {
        return lower_image_load(builder->lowering, builder->kernel, node, &read);
    }
    return lower_padded_load(builder->lowering, builder->kernel, &read);
}

static ValueId lower_pad(Builder *builder, const Request *request, const Node *node) {
    PaddedRead read = {request->node, request->index, .fill = node->args[1]};
    read.fill_value = lower_once(builder, request->operands[1]);
    return read_padded(builder, request, read);
}

static ValueId lower_conv(Builder *builder, const Request *request, const Node *node) {
    Access weights = builder->fusion->nodes[request->node].operands[1];
    Shape index = image_index(builder->fusion->graph, node, &request->index, &request->range_index);
    Value dot = value_of(OP_DOT, node->dtype);
    dot.word = DOT_OF_PATCHES;
    dot.args[0] = kernel_add(builder->kernel, load_at(builder, weights, &request->range_index));
    dot.args[1] =
        read_padded(builder, request, (PaddedRead){node->args[0], index, .fill = NO_NODE});
    return kernel_add(builder->kernel, dot);
}

static ValueId lower_packed(Builder *builder, const Request *request, const Node *node) {
    const Graph *graph = builder->fusion->graph;
    const Access *operands = builder->fusion->nodes[request->node].operands;
    Kernel *kernel = builder->kernel;
    Shape index = packed_image_index(graph, request);
    ValueId image =
        packed_skips_padding(graph, node)
            ? read_padded(builder, request, (PaddedRead){node->args[0], index, .fill = NO_NODE})
            : kernel_add(kernel, load_at(builder, operands[0], &index));
    if (node->op == OP_WINOGRAD) {
        return kernel_add(
            kernel,
            (Value){OP_WINOGRAD, node->dtype, {image, NO_VALUE, NO_VALUE}, .word = node->word});
    }
    ValueId weight = kernel_add(kernel, load_at(builder, operands[1], &request->range_index));
    const Shape *panels = graph_arg(graph, node, 1)->shape;
    kernel->schedule.lanes = (int)panels->dims[panels->rank - 1]->constant;
    return kernel_add(
        kernel, (Value){OP_DOT, node->dtype, {weight, image, NO_VALUE}, .word = DOT_OF_PANELS});
}

/* The draws of one trace differ by a constant that is added to their stream. As an argument, it
 * lets like layers compile once. */
static ValueId lower_stream(Builder *builder, Request *stream) {
    const Graph *graph = builder->fusion->graph;
    const Node *node = graph_node(graph, stream->node);
    if (stream->is_loaded || node->op != OP_ADD || graph_arg(graph, node, 1)->op != OP_CONSTANT) {
        return lower_once(builder, stream);
    }
    Kernel *kernel = builder->kernel;
    ValueId first = lower_once(builder, stream->operands[0]);
    const Size *earlier_draws = size_constant(kernel->sizes, graph_arg(graph, node, 1)->word);
    return kernel_binary(kernel, OP_ADD, first, kernel_size(kernel, earlier_draws));
}

static ValueId lower_arithmetic(Builder *builder, const Request *request, const Node *node) {
    ValueId args[VALUE_ARGS] = {NO_VALUE, NO_VALUE, NO_VALUE};
    for (int i = 0; i < node->arg_count; i++) {
        bool is_stream = node->op == OP_PHILOX && i == 1;
        args[i] = (is_stream ? lower_stream : lower_once)(builder, request->operands[i]);
    }

    if (node->op == OP_CAST) {
        return kernel_cast(builder->kernel, args[0], node->dtype);
    }
    if (node->op == OP_ASSERT) {
        add_check(builder, request, args[0], node, node->message);
        return args[0];
    }
    if (node->op == OP_RELU || node->op == OP_SIGMOID || node->op == OP_SOFTPLUS) {
        return lower_activation(builder->kernel, node, args[0]);
    }
    if ((node->op == OP_DIV || node->op == OP_FMOD) && !dtype_is_float(node->dtype)) {
        return lower_integer_division(builder, request, node, args[0], args[1]);
    }
    return kernel_apply(builder->kernel, node->op, args[0], args[1], args[2]);
}

static ValueId lower_request(Builder *builder, const Request *request) {
    const Node *node = graph_node(builder->fusion->graph, request->node);
    if (request->is_loaded) {
        return lower_load(builder, request);
    }
    switch (node->op) {
    case OP_CONSTANT:
        return kernel_constant(builder->kernel, node->dtype, node->word);
    case OP_SIZE:
        return kernel_size(builder->kernel, node->size);
    case OP_IOTA:
        return kernel_size(builder->kernel,
                           size_substitute_axes(request->index.dims[0], builder->axes));
    case OP_GATHER:
        return lower_gather(builder, request, node);
    case OP_VIEW_AS_REAL:
        return lower_view_as_real(builder, request, node);
    case OP_VIEW_AS_COMPLEX:
        return lower_view_as_complex(builder, request);
    case OP_PAD:
        return lower_pad(builder, request, node);
    case OP_CONV:
        return lower_conv(builder, request, node);
    case OP_PACKED_CONV:
    case OP_WINOGRAD:
        return lower_packed(builder, request, node);
    case OP_MATMUL:
    case OP_PACKED_MATMUL:
        return lower_matmul(builder, request, node);
    default:
        return lower_arithmetic(builder, request, node);
    }
}

static bool passes_through(const Builder *builder, const Request *request) {
    const Node *node = graph_node(builder->fusion->graph, request->node);
    return !request->is_loaded && (node_is(node, CLASS_VIEW) || node->op == OP_CLONE ||
                                   node->op == OP_WRITE || node_is_read(node));
}

/* Values are numbered in the order that the stores need them, so that like groups give equal
 * kernels. The recursion is as deep as the group is long, which fusion bounds. */
static ValueId lower_once(Builder *builder, Request *request) {
    while (passes_through(builder, request)) {
        request =
            request->operands[graph_node(builder->fusion->graph, request->node)->op == OP_WRITE];
    }
    if (request->value == NO_VALUE) {
        request->value = lower_request(builder, request);
    }
    return request->value;
}

static void lower_put(Builder *builder, const Store *wanted) {
    Kernel *kernel = builder->kernel;
    const Node *node = graph_node(builder->fusion->graph, wanted->scatter);
    ValueId position = lower_once(builder, wanted->position);
    ValueId offset = kernel_binary(kernel, OP_MUL, position, kernel_size(kernel, wanted->stride));
    if (node->op == OP_SCATTER) {
        ValueId is_valid =
            check_index(builder, wanted->position, position, node->shape->dims[node->dim], node);
        offset =
            kernel_apply(kernel, OP_WHERE, is_valid, offset, kernel_constant(kernel, TJ_I64, -1));
    }
    Value put = access(builder, OP_PUT, wanted->memory, wanted->address);
    put.args[1] = lower_once(builder, wanted->request);
    put.args[2] = offset;
    put.combine = node->op == OP_SCATTER ? node->combine : COMBINE_REPLACE;
    put.is_grouped = node->op == OP_SCATTER && node->indices == INDICES_GROUPED;
    kernel_add(kernel, put);
}

Kernel *lower_group(Lowering *lowering, const Group *group) {
    Kernel *kernel = kernel_new(lowering->fusion->graph->sizes);
    Builder builder = {.lowering = lowering, .fusion = lowering->fusion, .kernel = kernel};
    add_axes(&builder, group, group->axes & ~group->range);
    if (kernel->axis_count == 0) {
        kernel->extents[kernel->axis_count++] = size_constant(kernel->sizes, 1);
    }
    kernel->outer_count = kernel->axis_count;
    add_axes(&builder, group, group->range);

    for (int i = 0; i < group->stores.count; i++) {
        const Store *wanted = &group->stores.items[i];
        if (wanted->position) {
            lower_put(&builder, wanted);
            continue;
        }
        Value store = access(&builder, OP_STORE, wanted->memory, wanted->address);
        store.args[1] = lower_once(&builder, wanted->request);
        store.spans_range = (wanted->axes & group->range) != 0;
        kernel_add(kernel, store);
    }
    return tidy_loops(unroll_windows(lowering->fusion, group, kernel));
}
