#include "ir/infer.h"

#include "ir/attention.h"
#include "ir/distance.h"
#include "ir/routine.h"
#include "ir/spatial.h"

static void expect(const Node *node, bool holds, const char *requirement) {
    if (!holds) {
        const char *op = op_info(node->op)->name;
        const char *source = node->source ? node->source : "a pass";
        if (strcmp(source, op) == 0) {
            abandon(TJ_INVALID, "malformed graph: %s needs %s", op, requirement);
        }
        abandon(TJ_INVALID, "malformed graph: %s (from %s) needs %s", op, source, requirement);
    }
}

static bool may_be_equal(const Size *a, const Size *b) {
    return a == b || a->kind != SIZE_CONSTANT || b->kind != SIZE_CONSTANT;
}

static bool may_match(const Shape *a, const Shape *b, uint32_t ignored_dims) {
    for (int d = 0; d < a->rank && d < b->rank; d++) {
        if (!(ignored_dims & BIT(d)) && !may_be_equal(a->dims[d], b->dims[d])) {
            return false;
        }
    }
    return a->rank == b->rank;
}

bool op_is_given_shape(Op op) {
    return op_info(op)->class == CLASS_SOURCE || op == OP_IOTA || op == OP_RESHAPE ||
           op == OP_EXPAND || op == OP_SLICE || op == OP_AS_STRIDED || op == OP_ARGSORT ||
           op == OP_IRFFT || op_is_spatial(op);
}

const Size *spectrum_length(const Size *signal_length) {
    return size_plus(size_div(signal_length, size_constant(signal_length->pool, 2)), 1);
}

static Shape given_shape(const Node *node) {
    expect(node, node->shape != NULL, "a shape");
    return *node->shape;
}

static void expect_dim(const Node *node, const Shape *shape) {
    expect(node, node->dim >= 0 && node->dim < shape->rank, "a dimension of its operand");
}

static Shape permuted(const Node *node, const Shape *operand) {
    Shape shape = *operand;
    uint32_t seen = 0;
    for (int d = 0; d < shape.rank; d++) {
        expect(node, node->order[d] < shape.rank && !(seen & BIT(node->order[d])), "a permutation");
        seen |= BIT(node->order[d]);
        shape.dims[d] = operand->dims[node->order[d]];
    }
    return shape;
}

static void check_expand(const Node *node, const Shape *from, const Shape *to) {
    expect(node, from->rank <= to->rank, "at least its operand's rank");
    for (int d = 0; d < from->rank; d++) {
        const Size *size = from->dims[d];
        expect(node, size_is(size, 1) || may_be_equal(size, to->dims[d + to->rank - from->rank]),
               "sizes that are kept or were 1");
    }
}

static Shape infer_view(const Graph *graph, const Node *node) {
    const Shape *operand = graph_arg(graph, node, 0)->shape;
    if (node->op == OP_DETACH) {
        return *operand;
    }
    if (node->op == OP_PERMUTE) {
        return permuted(node, operand);
    }
    Shape shape = given_shape(node);
    if (node->op == OP_RESHAPE) {
        expect(node,
               may_be_equal(shape_numel(graph->sizes, &shape), shape_numel(graph->sizes, operand)),
               "as many elements as its operand");
    } else if (node->op == OP_EXPAND) {
        check_expand(node, operand, &shape);
    } else if (node->op == OP_AS_STRIDED) {
        expect(node, operand->rank == 1, "a vector");
        expect(node, node->size && node->strides && node->strides->rank == shape.rank,
               "a start, and a stride for each dimension");
    } else {
        expect_dim(node, operand);
        expect(node, node->size && node->step != 0, "a start and a step");
        expect(node, may_match(operand, &shape, BIT(node->dim)), "its operand's other sizes");
    }
    return shape;
}

static Shape infer_elementwise(const Graph *graph, Node *node) {
    tj_dtype dtype = graph_arg(graph, node, node->arg_count - 1)->dtype;
    Shape shape = {0};
    for (int i = 0; i < node->arg_count; i++) {
        const Node *arg = graph_arg(graph, node, i);
        bool is_condition = node->op == OP_WHERE && i == 0;
        expect(node, arg->dtype == (is_condition ? TJ_BOOL : dtype), "operands of one dtype");
        if (shape.rank == 0) {
            shape = *arg->shape;
        }
        expect(node, arg->shape->rank == 0 || may_match(arg->shape, &shape, 0),
               "operands of one shape");
    }
    expect(node, node->op != OP_PHILOX || dtype == TJ_I64, "int64 operands");
    expect(node, node->op != OP_CAST || !dtype_is_complex(node->dtype), "a real dtype");
    node->dtype = node->op == OP_CAST ? node->dtype : op_result_dtype(node->op, dtype);
    return shape;
}

static Shape infer_pairs(const Graph *graph, Node *node) {
    Shape shape = *graph_arg(graph, node, 0)->shape;
    const Size *two = size_constant(graph->sizes, 2);
    if (node->op == OP_VIEW_AS_REAL) {
        expect(node, shape.rank < TJ_MAX_RANK, "room for another dimension");
        node->dtype = dtype_of_parts(node->dtype);
        shape.dims[shape.rank++] = two;
    } else {
        expect(node, shape.rank > 0 && shape.dims[shape.rank - 1] == two, "a last size of 2");
        node->dtype = dtype_as_complex(node->dtype);
        shape.dims[--shape.rank] = NULL;
    }
    return shape;
}

static Shape infer_reduction(const Graph *graph, const Node *node) {
    Shape shape = *graph_arg(graph, node, 0)->shape;
    expect(node, node->reduced >> shape.rank == 0, "dimensions of its operand");
    for (int d = 0; d < shape.rank; d++) {
        if (node->reduced & BIT(d)) {
            shape.dims[d] = size_constant(graph->sizes, 1);
        }
    }
    return shape;
}

/* The right operand has the left one's batch sizes, or is one matrix for the whole batch. */
static Shape infer_matmul(const Graph *graph, const Node *node) {
    const Node *a = graph_arg(graph, node, 0);
    const Node *b = graph_arg(graph, node, 1);
    int rank = a->shape->rank;
    expect(node, a->dtype == b->dtype && dtype_is_float(a->dtype), "operands of one float dtype");
    expect(node, node->dtype == a->dtype || node->dtype == dtype_for_arithmetic(a->dtype),
           "its operands' dtype, or float32 for narrow ones");
    expect(node, rank >= 2 && b->shape->rank >= 2, "matrices");
    expect(node, b->shape->rank == 2 || may_match(a->shape, b->shape, 3U << (rank - 2)),
           "equal batch sizes");
    expect(node, may_be_equal(a->shape->dims[rank - 1], b->shape->dims[b->shape->rank - 2]),
           "equal inner sizes");
    Shape shape = *a->shape;
    shape.dims[rank - 1] = b->shape->dims[b->shape->rank - 1];
    return shape;
}

static Shape infer_gather(const Graph *graph, const Node *node) {
    const Shape *source = graph_arg(graph, node, 0)->shape;
    const Node *index = graph_arg(graph, node, 1);
    expect_dim(node, source);
    expect(node, index->dtype == TJ_I64 && index->shape->rank == source->rank,
           "an int64 index of its source's rank");
    return *index->shape;
}

static Shape infer_cat(const Graph *graph, const Node *node) {
    Shape shape = *graph_arg(graph, node, 0)->shape;
    expect_dim(node, &shape);
    const Size **lengths = NEW(graph->arena, const Size *, node->arg_count);
    for (int i = 0; i < node->arg_count; i++) {
        const Node *piece = graph_arg(graph, node, i);
        expect(node, piece->dtype == node->dtype && may_match(piece->shape, &shape, BIT(node->dim)),
               "pieces of one dtype that differ in one size only");
        lengths[i] = piece->shape->dims[node->dim];
    }
    shape.dims[node->dim] = size_sum(lengths, node->arg_count);
    return shape;
}

static Shape infer_scatter(const Graph *graph, const Node *node) {
    const Shape *base = graph_arg(graph, node, 0)->shape;
    const Node *index = graph_arg(graph, node, 1);
    const Node *source = graph_arg(graph, node, 2);
    expect_dim(node, base);
    expect(node, index->dtype == TJ_I64 && index->shape->rank == base->rank,
           "an int64 index of its base's rank");
    expect(node, source->dtype == node->dtype && may_match(source->shape, index->shape, 0),
           "a source of its base's dtype and its index's shape");
    expect(node, node->combine == COMBINE_REPLACE || !dtype_is_narrow_float(node->dtype),
           "float32 in order to combine elements");
    expect(node, node->combine == COMBINE_REPLACE || node->indices != INDICES_UNORDERED,
           "an order in which to combine elements");
    expect(node, node->combine == COMBINE_REPLACE || !dtype_is_complex(node->dtype),
           "a real dtype in order to combine elements");
    return *base;
}

static Shape infer_assign(const Graph *graph, const Node *node) {
    const Node *value = graph_arg(graph, node, 2);
    expect(node, graph_node(graph, graph_view_base(graph, node->args[1]))->op == OP_IOTA,
           "a region that is a view of an iota");
    expect(node,
           value->dtype == node->dtype &&
               may_match(value->shape, graph_arg(graph, node, 1)->shape, 0),
           "a value of its base's dtype and its region's shape");
    return *graph_arg(graph, node, 0)->shape;
}

static Shape infer_pair(const Graph *graph, const Node *node) {
    const Node *first = graph_arg(graph, node, 0);
    const Node *second = graph_arg(graph, node, 1);
    expect(node, first->dtype == second->dtype && may_match(first->shape, second->shape, 0),
           "operands of one dtype and shape");
    expect(node, node->op != OP_WRITE || node_is(first, CLASS_SOURCE),
           "an input or a capture to write to");
    return *first->shape;
}

static Shape infer_fft(const Graph *graph, Node *node) {
    Shape shape = *graph_arg(graph, node, 0)->shape;
    expect(node, shape.rank > 0 && node->dim == shape.rank - 1, "its operand's last dimension");
    if (node->op == OP_IRFFT) {
        Shape signal = given_shape(node);
        expect(node, may_match(&shape, &signal, BIT(node->dim)), "its operand's other sizes");
        node->dtype = dtype_of_parts(node->dtype);
        return signal;
    }
    if (node->op == OP_RFFT) {
        shape.dims[node->dim] = spectrum_length(shape.dims[node->dim]);
    }
    node->dtype = dtype_as_complex(node->dtype);
    return shape;
}

/* Each matrix's values come first. Then eigh has their vectors, and svd its two factors. */
static Shape infer_decomposition(const Graph *graph, const Node *node) {
    const Shape *x = graph_arg(graph, node, 0)->shape;
    expect(node, x->rank == 3, "an operand of three dimensions");
    const Size *per_value = size_plus(size_times(x->dims[1], node->op != OP_EIGVALSH), 1);
    per_value = node->op == OP_SVD ? size_add(per_value, x->dims[2]) : per_value;
    return (Shape){1, {size_mul(size_mul(x->dims[0], x->dims[1]), per_value)}};
}

static Shape infer_routine(const Graph *graph, Node *node) {
    const Shape *operand = graph_arg(graph, node, 0)->shape;
    expect_dim(node, operand);
    bool is_wide = dtype_is_float(node->dtype) || node->dtype == TJ_I64;
    if (node->op != OP_ARGSORT && node->op != OP_LEXSORT) {
        expect(node, is_wide, "floats or int64");
        return *operand;
    }
    expect(node, is_wide || node->dtype == TJ_I32, "floats, int32 or int64");
    node->dtype = TJ_I64;
    if (node->op == OP_LEXSORT) {
        expect(node, operand->rank == 2 && node->dim == 0, "the rows of a matrix");
        return (Shape){1, {operand->dims[0]}};
    }
    Shape shape = given_shape(node);
    expect(node, may_match(operand, &shape, BIT(node->dim)), "its operand's other sizes");
    return shape;
}

static Shape infer_spatial(const Graph *graph, const Node *node) {
    Shape shape = given_shape(node);
    const char *flaw = spatial_flaw(graph, node);
    expect(node, !flaw, flaw);
    return shape;
}

static Shape infer_attention(const Graph *graph, const Node *node) {
    if (attention_has(graph, node, ATTENTION_GRADIENT)) {
        const Size *count = size_constant(graph->sizes, 0);
        for (int role = ATTENTION_QUERY; role <= ATTENTION_VALUE; role++) {
            count = size_add(count, shape_numel(graph->sizes, graph_arg(graph, node, role)->shape));
        }
        return (Shape){1, {count}};
    }
    Shape shape = *graph_arg(graph, node, ATTENTION_QUERY)->shape;
    int last = shape.rank - 1;
    shape.dims[last] = graph_arg(graph, node, ATTENTION_VALUE)->shape->dims[last];
    return with_rows_at(shape, node->form->rows_at);
}

static Shape infer_shape(const Graph *graph, Node *node) {
    if (op_is_spatial(node->op)) {
        return infer_spatial(graph, node);
    }
    switch (op_info(node->op)->class) {
    case CLASS_SOURCE:
        return given_shape(node);
    case CLASS_GENERATOR:
        expect(node, node->op == OP_CONSTANT || node->dtype == TJ_I64, "dtype int64");
        expect(node, node->op != OP_IOTA || given_shape(node).rank == 1, "one dimension");
        return node->op == OP_IOTA ? given_shape(node) : (Shape){0};
    case CLASS_VIEW:
        return infer_view(graph, node);
    case CLASS_ELEMENTWISE:
        return infer_elementwise(graph, node);
    case CLASS_REDUCTION:
        return infer_reduction(graph, node);
    default:
        break;
    }
    if (node->op == OP_SCATTER || node->op == OP_ASSIGN) {
        return node->op == OP_SCATTER ? infer_scatter(graph, node) : infer_assign(graph, node);
    }
    if (node->op == OP_SURROGATE || node->op == OP_WRITE) {
        return infer_pair(graph, node);
    }
    if (node_is_read(node)) {
        expect(node, node->op == OP_EXPECT || node->dtype == TJ_I64, "an int64 operand");
        expect(node, graph_arg(graph, node, 0)->shape->rank == 0, "a 0-d operand");
        return (Shape){0};
    }
    if (op_is_fft(node->op)) {
        return infer_fft(graph, node);
    }
    if (op_reinterprets(node->op)) {
        return infer_pairs(graph, node);
    }
    if (op_is_decomposition(node->op)) {
        return infer_decomposition(graph, node);
    }
    if (op_is_distance(node->op)) {
        const char *flaw = distance_flaw(graph, node);
        expect(node, !flaw, flaw);
        return distance_shape(graph, node);
    }
    if (op_is_routine(node->op)) {
        return node->op == OP_ATTENTION ? infer_attention(graph, node) : infer_routine(graph, node);
    }
    if (op_is_matmul(node->op)) {
        return infer_matmul(graph, node);
    }
    return node->op == OP_GATHER ? infer_gather(graph, node) : infer_cat(graph, node);
}

static void inherit_from_operands(const Graph *graph, Node *node, NodeId id) {
    for (int i = 0; i < node->arg_count; i++) {
        expect(node, node->args[i] >= 0 && node->args[i] < id, "operands that come before it");
        const Node *arg = graph_arg(graph, node, i);
        if (!op_accepts(node->op, arg->dtype)) {
            const char *advice = dtype_is_narrow_float(arg->dtype) ? ", such as float32" : "";
            expect(node, false,
                   arena_format(graph->arena, "operands of another dtype than %s%s",
                                tj_dtype_name(arg->dtype), advice));
        }
        if (node->device.type == TJ_CPU && node->op != OP_TO) {
            node->device = arg->device;
        }
    }
    if (node->arg_count > 0 && node->op != OP_CAST && !op_is_matmul(node->op) &&
        !op_is_convolution(node->op)) {
        node->dtype = graph_arg(graph, node, 0)->dtype;
    }
}

void node_infer(const Graph *graph, Node *node, NodeId id) {
    int arity = op_info(node->op)->arity;
    expect(node, !node_is(node, CLASS_KERNEL), "to be in a kernel");
    expect(node, arity == VARIADIC ? node->arg_count > 0 : node->arg_count == arity,
           "another number of operands");
    inherit_from_operands(graph, node, id);
    Shape inferred = infer_shape(graph, node);
    expect(node, !node->shape || may_match(node->shape, &inferred, 0), "the shape that it infers");
    node->shape = shape_intern(graph->sizes, node->shape ? node->shape : &inferred);
}
