/* Ops that rearrange dimensions. */
#include <tracejit/rearrange.h>

#include "tracer/ops/build.h"

NodeId reshape(NodeId x, const Shape *shape) {
    if (shape_equal(graph_node(current_trace()->graph, x)->shape, shape)) {
        return x;
    }
    return emit((Node){.op = OP_RESHAPE, .args = &x, .arg_count = 1, .shape = shape});
}

NodeId transpose(NodeId x, int dim0, int dim1) {
    Node node = {.op = OP_PERMUTE, .args = &x, .arg_count = 1};
    for (int d = 0; d < rank_of(x); d++) {
        node.order[d] = (uint8_t)(d == dim0 ? dim1 : d == dim1 ? dim0 : d);
    }
    return dim0 == dim1 ? x : emit(node);
}

NodeId unsqueeze(NodeId x, int dim) {
    Shape shape = shape_of(x);
    require_rank_fits(shape.rank + 1);
    shape = shape_with_one(current_trace()->graph->sizes, &shape, dim);
    return reshape(x, &shape);
}

NodeId drop_dims(NodeId x, uint32_t dims) {
    Shape shape = shape_of(x);
    shape = shape_without(&shape, dims);
    return reshape(x, &shape);
}

NodeId along(NodeId vector, int dim, int rank) {
    Shape shape = {.rank = rank};
    for (int d = 0; d < rank; d++) {
        shape.dims[d] = d == dim ? size_at(vector, 0) : number_as_size(1);
    }
    return reshape(vector, &shape);
}

static const Size *numel(const Shape *shape) {
    return shape_numel(current_trace()->graph->sizes, shape);
}

static _Noreturn void refuse_reshape(NodeId x, const Shape *shape, const char *reason) {
    abandon(TJ_INVALID, "cannot turn shape %s into %s: %s", describe(x), shape_text(shape), reason);
}

static Shape infer_free_size(NodeId x, const Shape *wanted) {
    Shape own = shape_of(x);
    Shape shape = *wanted;
    int free_dim = -1;
    for (int d = 0; d < shape.rank; d++) {
        if (size_is(shape.dims[d], -1) && free_dim < 0) {
            free_dim = d;
        } else if (!assume_at_least(shape.dims[d], 0)) {
            refuse_reshape(x, wanted, "one size may be -1, and no other negative");
        }
    }
    if (free_dim >= 0) {
        Shape others = shape_without(&shape, BIT(free_dim));
        if (!assume(numel(&others), RELATION_NE, number_as_size(0))) {
            refuse_reshape(x, wanted, "beside a 0, the -1 could be any size");
        }
        shape.dims[free_dim] = size_div(numel(&own), numel(&others));
    }
    return shape;
}

/* An eager call's shape is unrelated to its tensor's until guards tie together the runs of
 * dimensions that match, and pin the sizes of 1. Only then can strides be seen to express the
 * result. Every choice is guarded, so that a call with finer runs does not settle for this one's
 * copy. */
static void tie_matching_runs(const Shape *from, const Shape *to) {
    if (!current_trace()->is_eager || decide(numel(from), RELATION_EQ, number_as_size(0))) {
        return;
    }
    const Size *one = number_as_size(1);
    const Size *products[] = {one, one};
    const Shape *shapes[] = {from, to};
    int next[] = {0, 0};
    while (next[0] < from->rank || next[1] < to->rank) {
        int side = next[0] == from->rank ||
                   (next[1] < to->rank && !decide(products[0], RELATION_LE, products[1]));
        const Size *size = shapes[side]->dims[next[side]++];
        if (!decide(size, RELATION_EQ, one)) {
            products[side] = size_mul(products[side], size);
        }
        if (decide(products[0], RELATION_EQ, products[1])) {
            products[0] = products[1] = one;
        }
    }
}

static NodeId reshape_body(const Arguments *in) {
    Shape own = shape_of(in->x);
    Shape shape = infer_free_size(in->x, &in->shape);
    if (numel(&own)->example != numel(&shape)->example) {
        assume(numel(&own), RELATION_EQ, numel(&shape)); /* notes it as unmet */
        refuse_reshape(in->x, &in->shape, "the numbers of elements differ");
    }
    tie_matching_runs(&own, &shape);
    assume(numel(&own), RELATION_EQ, numel(&shape));
    return reshape(in->x, &shape);
}

tj_tensor *tj_reshape(tj_tensor *x, tj_shape shape) {
    return dispatch(&(Call){"reshape", reshape_body, .sharing = SHARES_IF_STRIDES_ALLOW, TENSORS(x),
                            .shape = &shape});
}

static void refuse_traced_copy(void *result) {
    Alias *alias = trace_alias_of(result);
    if (alias_locate(alias, LOCATE_EXAMPLE).owner == alias) {
        abandon(TJ_INVALID, "the strides cannot express shape %s; use reshape, which copies",
                describe(alias->first_node));
    }
}

/* A trace judges by the example alone, and a replay on other strides copies as reshape does. */
tj_tensor *tj_view(tj_tensor *x, tj_shape shape) {
    tj_tensor *result = dispatch(&(Call){"view", reshape_body, .sharing = SHARES_IF_STRIDES_ALLOW,
                                         TENSORS(x), .shape = &shape});
    if (!result || x->is_number || layout_numel(&result->layout) == 0) {
        return result;
    }
    if (result->trace) {
        return trace_attempt("view", refuse_traced_copy, result) == TJ_OK ? result : NULL;
    }
    if (x->storage && result->storage != x->storage) {
        fail(TJ_INVALID, "view: the strides cannot express shape %s; use reshape, which copies",
             layout_label(&result->layout).text);
        return NULL;
    }
    return result;
}

static NodeId flatten_body(const Arguments *in) {
    Shape own = shape_of(in->x);
    int first = wrap_dim(in->call->is.ints[0], own.rank);
    int last = wrap_dim(in->call->is.ints[1], own.rank);
    if (first > last) {
        abandon(TJ_INVALID, "dimension %d comes after %d", first, last);
    }
    Shape joined = shape_without(&own, ~(BIT(last + 1) - BIT(first)));
    Shape shape = shape_without(&own, BIT(last + 1) - BIT(first + 1));
    shape.rank = (int)max_i64(shape.rank, 1);
    shape.dims[first] = numel(&joined);
    tie_matching_runs(&own, &shape);
    return reshape(in->x, &shape);
}

tj_tensor *tj_flatten(tj_tensor *x, int start_dim, int end_dim) {
    return dispatch(&(Call){"flatten", flatten_body, .sharing = SHARES_IF_STRIDES_ALLOW, TENSORS(x),
                            .is.ints = {start_dim, end_dim}});
}

static NodeId permute_body(const Arguments *in) {
    const tj_dims *dims = &in->call->is.dims;
    if (dims->count != rank_of(in->x)) {
        abandon(TJ_INVALID, "got %d dimensions for shape %s", dims->count, describe(in->x));
    }
    Node node = {.op = OP_PERMUTE, .args = &in->x, .arg_count = 1};
    uint32_t seen = 0;
    for (int d = 0; d < dims->count; d++) {
        int dim = wrap_dim(dims->dims[d], dims->count);
        if (seen & BIT(dim)) {
            abandon(TJ_INVALID, "dimension %d is listed twice", dim);
        }
        seen |= BIT(dim);
        node.order[d] = (uint8_t)dim;
    }
    return emit(node);
}

tj_tensor *tj_permute(tj_tensor *x, tj_dims dims) {
    return dispatch(
        &(Call){"permute", permute_body, .sharing = SHARES_ALWAYS, TENSORS(x), .is.dims = dims});
}

static NodeId transpose_body(const Arguments *in) {
    int dim0 = wrap_dim(in->call->is.ints[0], rank_of(in->x));
    return transpose(in->x, dim0, wrap_dim(in->call->is.ints[1], rank_of(in->x)));
}

tj_tensor *tj_transpose(tj_tensor *x, int dim0, int dim1) {
    return dispatch(&(Call){"transpose", transpose_body, .sharing = SHARES_ALWAYS, TENSORS(x),
                            .is.ints = {dim0, dim1}});
}

static NodeId movedim_body(const Arguments *in) {
    int source = wrap_dim(in->call->is.ints[0], rank_of(in->x));
    int destination = wrap_dim(in->call->is.ints[1], rank_of(in->x));
    Node node = {.op = OP_PERMUTE, .args = &in->x, .arg_count = 1};
    for (int d = 0; d < rank_of(in->x); d++) {
        int among_others = d - (d > destination);
        node.order[d] =
            (uint8_t)(d == destination ? source : among_others + (among_others >= source));
    }
    return emit(node);
}

tj_tensor *tj_movedim(tj_tensor *x, int source, int destination) {
    return dispatch(&(Call){"movedim", movedim_body, .sharing = SHARES_ALWAYS, TENSORS(x),
                            .is.ints = {source, destination}});
}

static NodeId expand_body(const Arguments *in) {
    Shape shape = in->shape;
    int added = shape.rank - rank_of(in->x);
    for (int d = 0; d < shape.rank && added >= 0; d++) {
        if (size_is(shape.dims[d], -1) && d >= added) {
            shape.dims[d] = size_at(in->x, d - added);
        } else if (!assume_at_least(shape.dims[d], 0)) {
            abandon(TJ_INVALID, "cannot expand shape %s to %s", describe(in->x),
                    shape_text(&in->shape));
        }
    }
    return expand(in->x, &shape);
}

tj_tensor *tj_expand(tj_tensor *x, tj_shape shape) {
    return dispatch(
        &(Call){"expand", expand_body, .sharing = SHARES_ALWAYS, TENSORS(x), .shape = &shape});
}

/* The first operand is the one to expand, and the rest are all of them. */
static NodeId broadcast_body(const Arguments *in) {
    Shape shape = {0};
    for (size_t i = 1; i < in->call->tensor_count; i++) {
        broadcast_with(&shape, in->operands[i].node);
    }
    return expand(in->x, &shape);
}

tj_status tj_broadcast_tensors(tj_tensor *const *tensors, size_t count, tj_tensor **views) {
    if (count > 0 && (!tensors || !views)) {
        return fail_on_null("broadcast_tensors");
    }
    if (count >= MAX_GRAPH_PORTS) {
        return fail(TJ_UNSUPPORTED, "broadcast_tensors: %zu tensors are too many", count);
    }
    tj_tensor **operands = host_acquire((count + 1) * sizeof *operands);
    if (!operands) {
        return TJ_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        operands[i + 1] = tensors[i];
    }
    Call call = {"broadcast_tensors", broadcast_body, .sharing = SHARES_ALWAYS, .tensors = operands,
                 .tensor_count = count + 1};
    tj_status status = TJ_OK;
    for (size_t i = 0; i < count; i++) {
        operands[0] = operands[i + 1];
        views[i] = status == TJ_OK ? dispatch(&call) : NULL;
        status = views[i] ? TJ_OK : tj_error_status();
    }
    host_release(operands);
    return status;
}

static NodeId squeeze_body(const Arguments *in) {
    int dim = wrap_dim(in->call->is.ints[0], rank_of(in->x));
    bool drops = rank_of(in->x) > 0 && decide(size_at(in->x, dim), RELATION_EQ, number_as_size(1));
    return drops ? drop_dims(in->x, BIT(dim)) : in->x;
}

tj_tensor *tj_squeeze(tj_tensor *x, int dim) {
    return dispatch(
        &(Call){"squeeze", squeeze_body, .sharing = SHARES_ALWAYS, TENSORS(x), .is.ints = {dim}});
}

static NodeId unsqueeze_body(const Arguments *in) {
    return unsqueeze(in->x, wrap_dim(in->call->is.ints[0], rank_of(in->x) + 1));
}

tj_tensor *tj_unsqueeze(tj_tensor *x, int dim) {
    return dispatch(&(Call){"unsqueeze", unsqueeze_body, .sharing = SHARES_ALWAYS, TENSORS(x),
                            .is.ints = {dim}});
}

NodeId detach(NodeId x) {
    return emit((Node){.op = OP_DETACH, .args = &x, .arg_count = 1});
}

static NodeId detach_body(const Arguments *in) {
    return detach(in->x);
}

tj_tensor *tj_detach(tj_tensor *x) {
    return dispatch(&(Call){"detach", detach_body, .sharing = SHARES_BUT_DETACHED, TENSORS(x)});
}
