/* Indexing with tensors, by NumPy's rules. Several indices become one, into merged dimensions. */
#include <tracejit/rearrange.h>

#include "tracer/ops/build.h"

NodeId wrap_index(NodeId index, const Size *size) {
    index = as_index(index);
    NodeId from_end = binary(OP_ADD, index, size_as(TJ_I64, size));
    return where(with_number(OP_LT, index, 0), from_end, index);
}

/* Negative unless both are in range, or else a bad index could land inside the merged dimension. An
 * outer index that is too large is clamped so that the product cannot wrap. */
static NodeId merge_indices(NodeId outer, const Size *outer_size, NodeId inner,
                            const Size *inner_size) {
    NodeId limit = size_as(TJ_I64, inner_size);
    NodeId is_negative = with_number(OP_LT, binary(OP_MIN, outer, inner), 0);
    NodeId is_bad = binary(OP_OR, is_negative, binary(OP_LE, limit, inner));
    outer = binary(OP_MIN, outer, size_as(TJ_I64, outer_size));
    return replace_where(is_bad, -1, binary(OP_ADD, binary(OP_MUL, outer, limit), inner));
}

/* The dimensions joined into one at `dim`, with the others around it in their order. */
static NodeId merge_dims(NodeId x, uint32_t dims, int dim) {
    Shape shape = shape_of(x);
    Node permute = {.op = OP_PERMUTE, .args = &x, .arg_count = 1};
    int next_merged = dim;
    int next_other = dim + __builtin_popcount(dims);
    for (int d = 0; d < shape.rank; d++) {
        int place = d < dim ? d : dims & BIT(d) ? next_merged++ : next_other++;
        permute.order[place] = (uint8_t)d;
    }
    shape = shape_without(&shape, dims);
    shape = shape_with_one(current_trace()->graph->sizes, &shape, dim);
    shape.dims[dim] = count_reduced(x, dims);
    return reshape(emit(permute), &shape);
}

Selection resolve_indices(NodeId x, const Operand *indices, int count) {
    if (count > rank_of(x)) {
        abandon(TJ_OUT_OF_RANGE, "%d indices are too many for shape %s", count, describe(x));
    }
    uint32_t dims = 0;
    NodeId merged = NO_NODE;
    for (int d = 0; d < count; d++) {
        if (indices[d].node != NO_NODE) {
            NodeId index = wrap_index(indices[d].node, size_at(x, d));
            merged =
                dims ? merge_indices(merged, count_reduced(x, dims), index, size_at(x, d)) : index;
            dims |= BIT(d);
        }
    }
    if (dims == 0) {
        abandon(TJ_INVALID, "needs at least one index that is not TJ_NONE");
    }
    int first = __builtin_ctz(dims);
    bool are_adjacent = dims >> first == BIT(__builtin_popcount(dims)) - 1;
    int dim = are_adjacent ? first : 0;
    return (Selection){dims == BIT(first) ? x : merge_dims(x, dims, dim), dim, merged};
}

static NodeId index_body(const Arguments *in) {
    Selection selection = resolve_indices(in->x, in->operands + 1, (int)in->call->tensor_count - 1);
    return index_select(selection.view, selection.dim, selection.index);
}

tj_tensor *tj_index(tj_tensor *x, tj_tensor *const *indices, size_t count) {
    tj_tensor *tensors[1 + TJ_MAX_RANK] = {x};
    count = replace_masks("index", x, indices, count, tensors + 1);
    Call call = {"index", index_body, .tensors = tensors, .tensor_count = 1 + count,
                 .optional = ~BIT(0)};
    return count ? dispatch(&call) : NULL;
}
