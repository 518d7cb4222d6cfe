#include "tracer/ops/build.h"

#include <inttypes.h>

#include "runtime/device.h"
#include "tracer/ops/complex.h"

static Graph *graph(void) {
    return current_trace()->graph;
}

NodeId emit(Node node) {
    node.source = current_trace()->op;
    return graph_add(graph(), node);
}

tj_dtype dtype_of(NodeId x) {
    return graph_node(graph(), x)->dtype;
}

tj_device device_of(NodeId x) {
    return graph_node(graph(), x)->device;
}

int rank_of(NodeId x) {
    return graph_node(graph(), x)->shape->rank;
}

Shape shape_of(NodeId x) {
    Shape shape = *graph_node(graph(), x)->shape;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = size_resolve(shape.dims[d]);
    }
    return shape;
}

const Size *size_at(NodeId x, int dim) {
    return shape_of(x).dims[dim < 0 ? dim + rank_of(x) : dim];
}

const Size *number_as_size(int64_t value) {
    return size_constant(graph()->sizes, value);
}

const char *shape_text(const Shape *shape) {
    Layout example = {.rank = shape->rank};
    for (int d = 0; d < shape->rank; d++) {
        example.sizes[d] = shape->dims[d]->example;
    }
    return arena_string(graph()->arena, layout_label(&example).text);
}

const char *describe(NodeId x) {
    return shape_text(graph_node(graph(), x)->shape);
}

int wrap_dim(int64_t dim, int rank) {
    int count = rank > 0 ? rank : 1;
    if (dim < -count || dim >= count) {
        abandon(TJ_OUT_OF_RANGE, "dimension %" PRId64 " is not in [%d, %d]", dim, -count,
                count - 1);
    }
    return (int)(dim < 0 ? dim + count : dim);
}

void require_rank_fits(int rank) {
    if (rank > TJ_MAX_RANK) {
        abandon(TJ_UNSUPPORTED, "needs rank %d, and the most is %d", rank, TJ_MAX_RANK);
    }
}

void require_float(NodeId x) {
    if (!dtype_is_float(dtype_of(x))) {
        abandon(TJ_INVALID, "needs a float dtype, but got %s", tj_dtype_name(dtype_of(x)));
    }
}

void require_inexact(NodeId x) {
    if (!dtype_is_complex(dtype_of(x))) {
        require_float(x);
    }
}

void require_dtype_of(NodeId x, NodeId operand, const char *role) {
    if (dtype_of(operand) != dtype_of(x)) {
        abandon(TJ_INVALID, "the %s must be %s, but got %s", role, tj_dtype_name(dtype_of(x)),
                tj_dtype_name(dtype_of(operand)));
    }
}

NodeId number_for(NodeId x, NodeId value) {
    if (rank_of(value) > 0) {
        abandon(TJ_INVALID, "the value must be a number, but has shape %s", describe(value));
    }
    return cast(value, dtype_of(x));
}

NodeId constant(tj_dtype dtype, double value) {
    return graph_add_constant(graph(), dtype,
                              dtype_convert_word(bits_of_double(value), TJ_F64, dtype));
}

NodeId integer(tj_dtype dtype, int64_t value) {
    return graph_add_constant(graph(), dtype, dtype_convert_word(value, TJ_I64, dtype));
}

NodeId size_as(tj_dtype dtype, const Size *size) {
    return cast(emit((Node){.op = OP_SIZE, .dtype = TJ_I64, .size = size}), dtype);
}

NodeId iota(const Size *count, tj_device device) {
    return emit(
        (Node){.op = OP_IOTA, .dtype = TJ_I64, .device = device, .shape = &(Shape){1, {count}}});
}

NodeId cast(NodeId x, tj_dtype dtype) {
    const Node *node = graph_node(graph(), x);
    if (node->dtype == dtype) {
        return x;
    }
    if (node->op == OP_CONSTANT) {
        return graph_add_constant(graph(), dtype,
                                  dtype_convert_word(node->word, node->dtype, dtype));
    }
    if (dtype_is_complex(node->dtype) || dtype_is_complex(dtype)) {
        return complex_cast(x, dtype);
    }
    return emit((Node){.op = OP_CAST, .args = &x, .arg_count = 1, .dtype = dtype});
}

NodeId to_device(NodeId x, tj_device device, bool non_blocking) {
    if (device_equal(device_of(x), device)) {
        return x;
    }
    return emit((Node){
        .op = OP_TO, .args = &x, .arg_count = 1, .device = device, .non_blocking = non_blocking});
}

NodeId widen(NodeId x) {
    return cast(x, dtype_for_arithmetic(dtype_of(x)));
}

NodeId reduce(Op op, NodeId x, uint32_t dims) {
    dims &= BIT(rank_of(x)) - 1;
    if (dims && dtype_is_complex(dtype_of(x))) {
        return complex_reduce(op, x, dims);
    }
    return dims ? emit((Node){.op = op, .args = &x, .arg_count = 1, .reduced = dims}) : x;
}

static NodeId elementwise(Op op, const NodeId *operands, int count) {
    if (dtype_is_complex(dtype_of(operands[0])) && !op_accepts(op, TJ_C64)) {
        return complex_elementwise(op, operands, count);
    }
    Shape shape = {0};
    for (int i = 0; i < count; i++) {
        if (!op_accepts(op, dtype_of(operands[i]))) {
            abandon(TJ_INVALID, "does not take %s", tj_dtype_name(dtype_of(operands[i])));
        }
        broadcast_with(&shape, operands[i]);
    }
    NodeId args[3];
    for (int i = 0; i < count; i++) {
        args[i] = rank_of(operands[i]) == 0 ? operands[i] : expand(operands[i], &shape);
    }
    return emit((Node){.op = op, .args = args, .arg_count = count});
}

NodeId unary(Op op, NodeId x) {
    return elementwise(op, &x, 1);
}

NodeId binary(Op op, NodeId a, NodeId b) {
    return elementwise(op, (NodeId[]){a, b}, 2);
}

NodeId ternary(Op op, NodeId a, NodeId b, NodeId c) {
    return elementwise(op, (NodeId[]){a, b, c}, 3);
}

NodeId with_number(Op op, NodeId x, double number) {
    return binary(op, x, constant(dtype_of(x), number));
}

NodeId from_number(Op op, double number, NodeId x) {
    return binary(op, constant(dtype_of(x), number), x);
}

NodeId where(NodeId condition, NodeId a, NodeId b) {
    return ternary(OP_WHERE, condition, a, b);
}

NodeId replace_where(NodeId condition, double number, NodeId x) {
    return where(condition, constant(dtype_of(x), number), x);
}

NodeId both_are_nan(NodeId a, NodeId b) {
    NodeId first_is_nan = binary(OP_NE, a, a);
    return binary(OP_AND, first_is_nan, binary(OP_NE, b, b));
}
