/* Joining tensors, and picking from them by index. */
#include "tracer/ops/build.h"

/* PyTorch lets a tensor of shape [0] join tensors of any rank, as a cache's start. */
static bool is_placeholder(NodeId piece, NodeId model) {
    return rank_of(piece) == 1 && rank_of(model) > 1 && assume_constant(size_at(piece, 0), 0);
}

static void require_joinable(NodeId model, NodeId piece, int dim, bool stacks) {
    Shape first = shape_of(model);
    Shape other = shape_of(piece);
    first = shape_without(&first, stacks ? 0 : BIT(dim));
    other = shape_without(&other, stacks ? 0 : BIT(dim));
    if (rank_of(piece) != rank_of(model) || !assume_same_shape(&first, &other)) {
        abandon(TJ_INVALID, "shapes %s and %s do not join along dimension %d", describe(model),
                describe(piece), dim);
    }
}

static NodeId join(const Arguments *in, bool stacks) {
    NodeId model = in->x;
    tj_dtype dtype = dtype_of(model);
    for (size_t i = 1; i < in->call->tensor_count; i++) {
        model = rank_of(in->operands[i].node) > rank_of(model) ? in->operands[i].node : model;
        dtype = promote_dtypes(dtype, dtype_of(in->operands[i].node));
    }
    if (rank_of(model) == 0 && !stacks) {
        abandon(TJ_INVALID, "cannot join tensors of shape []");
    }
    int dim = wrap_dim(in->call->is.ints[0], rank_of(model) + stacks);
    LIST(NodeId) pieces = {0};
    for (size_t i = 0; i < in->call->tensor_count; i++) {
        NodeId piece = in->operands[i].node;
        if (stacks || !is_placeholder(piece, model)) {
            require_joinable(model, piece, dim, stacks);
            PUSH(&current_trace()->arena, pieces,
                 cast(stacks ? unsqueeze(piece, dim) : piece, dtype));
        }
    }
    return emit((Node){.op = OP_CAT, .args = pieces.items, .arg_count = pieces.count, .dim = dim});
}

static NodeId cat_body(const Arguments *in) {
    return join(in, false);
}

static NodeId stack_body(const Arguments *in) {
    return join(in, true);
}

static tj_tensor *dispatch_join(const char *name, OpBody *body, tj_tensor *const *tensors,
                                size_t count, int dim) {
    if (!tensors || count == 0 || count > MAX_GRAPH_PORTS) {
        fail(TJ_INVALID, "%s: needs 1 to %d tensors, but got %zu", name, MAX_GRAPH_PORTS,
             tensors ? count : 0);
        return NULL;
    }
    return dispatch(
        &(Call){name, body, .tensors = tensors, .tensor_count = count, .is.ints = {dim}});
}

tj_tensor *tj_cat(tj_tensor *const *tensors, size_t count, int dim) {
    return dispatch_join("cat", cat_body, tensors, count, dim);
}

tj_tensor *tj_stack(tj_tensor *const *tensors, size_t count, int dim) {
    return dispatch_join("stack", stack_body, tensors, count, dim);
}

NodeId as_index(NodeId index) {
    if (dtype_of(index) != TJ_I64 && dtype_of(index) != TJ_I32) {
        abandon(TJ_INVALID, "indices must be int32 or int64, but are %s",
                tj_dtype_name(dtype_of(index)));
    }
    return cast(index, TJ_I64);
}

bool index_fits_within(NodeId index, NodeId x, int ignored_dim) {
    bool fits = rank_of(index) == rank_of(x);
    for (int d = 0; d < rank_of(x) && fits; d++) {
        fits = d == ignored_dim || assume(size_at(index, d), RELATION_LE, size_at(x, d));
    }
    return fits;
}

NodeId gather(NodeId x, int dim, NodeId index) {
    NodeId args[] = {x, as_index(index)};
    return emit((Node){.op = OP_GATHER, .args = args, .arg_count = 2, .dim = dim});
}

NodeId at_least_vector(NodeId x) {
    return rank_of(x) == 0 ? unsqueeze(x, 0) : x;
}

static NodeId gather_body(const Arguments *in) {
    NodeId x = at_least_vector(in->x);
    NodeId index = at_least_vector(in->operands[1].node);
    int dim = wrap_dim(in->call->is.ints[0], rank_of(x));
    if (!index_fits_within(index, x, dim)) {
        abandon(TJ_INVALID, "an index of shape %s does not fit shape %s beside dimension %d",
                describe(in->operands[1].node), describe(in->x), dim);
    }
    Shape shape = shape_of(in->operands[1].node);
    return reshape(gather(x, dim, index), &shape);
}

tj_tensor *tj_gather(tj_tensor *x, int dim, tj_tensor *index) {
    return dispatch(&(Call){"gather", gather_body, TENSORS(x, index), .is.ints = {dim}});
}

/* The index's dimensions take the place of `dim`. The source is repeated across all but the first
 * of them, so that nothing has to be flattened. */
NodeId index_select(NodeId x, int dim, NodeId index) {
    int index_rank = rank_of(index);
    if (index_rank == 0) {
        return drop_dims(index_select(x, dim, unsqueeze(index, 0)), BIT(dim));
    }
    for (int i = 1; i < index_rank; i++) {
        x = unsqueeze(x, dim + 1);
    }
    Shape shape = shape_of(x);
    for (int i = 1; i < index_rank; i++) {
        shape.dims[dim + i] = size_at(index, i);
    }
    x = expand(x, &shape);
    shape.dims[dim] = size_at(index, 0);
    while (dim + rank_of(index) < shape.rank) {
        index = unsqueeze(index, rank_of(index));
    }
    return gather(x, dim, expand(index, &shape));
}

static NodeId index_select_body(const Arguments *in) {
    NodeId index = in->operands[1].node;
    int dim = wrap_dim(in->call->is.ints[0], rank_of(in->x));
    index = at_least_vector(index);
    if (rank_of(index) > 1 || (rank_of(in->x) == 0 && !assume_constant(size_at(index, 0), 1))) {
        abandon(TJ_INVALID, "indices of shape %s do not fit shape %s", describe(index),
                describe(in->x));
    }
    NodeId picked = index_select(at_least_vector(in->x), dim, index);
    return rank_of(in->x) == 0 ? drop_dims(picked, BIT(0)) : picked;
}

tj_tensor *tj_index_select(tj_tensor *x, int dim, tj_tensor *index) {
    return dispatch(
        &(Call){"index_select", index_select_body, TENSORS(x, index), .is.ints = {dim}});
}
