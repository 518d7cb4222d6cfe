/* Replacing what an index or a mask picks. */
#include <tracejit/scatter.h>

#include "tracer/ops/build.h"

/* The shape that index_select gives for the selection. */
static Shape selected_shape(const Selection *selection) {
    Shape whole = shape_of(selection->view);
    Shape index = shape_of(selection->index);
    require_rank_fits(whole.rank - 1 + index.rank);
    Shape shape = shape_without(&whole, ~(BIT(selection->dim) - 1));
    for (int d = 0; d < index.rank; d++) {
        shape.dims[shape.rank++] = index.dims[d];
    }
    for (int d = selection->dim + 1; d < whole.rank; d++) {
        shape.dims[shape.rank++] = whole.dims[d];
    }
    return shape;
}

/* `values` broadcasts to the selection's shape. */
static NodeId put_selection(NodeId x, const Selection *selection, NodeId values, Combine combine) {
    Shape selected = selected_shape(selection);
    Shape shape = shape_of(selection->view);
    Shape line = {1, {count_reduced(selection->index, UINT32_MAX)}};
    shape.dims[selection->dim] = line.dims[0];
    NodeId index =
        expand(along(reshape(selection->index, &line), selection->dim, shape.rank), &shape);
    NodeId source = reshape(expand(values, &selected), &shape);
    return assign_view(x, selection->view,
                       scatter(selection->view, selection->dim, index, source, combine));
}

static Selection select_slices(const Arguments *in) {
    NodeId index = as_index(in->operands[1].node);
    if (rank_of(index) > 1) {
        abandon(TJ_INVALID, "the index must be a vector, but has shape %s", describe(index));
    }
    return (Selection){at_least_vector(in->x), wrap_dim(in->call->is.ints[0], rank_of(in->x)),
                       at_least_vector(index)};
}

static NodeId put_slices_body(const Arguments *in) {
    Selection selection = select_slices(in);
    NodeId source = in->operands[2].node;
    require_dtype_of(in->x, source, "source");
    source = at_least_vector(source);
    Shape wanted = selected_shape(&selection);
    Shape given = shape_of(source);
    if (!assume_same_shape(&wanted, &given)) {
        abandon(TJ_INVALID, "the source must have shape %s, but has shape %s", shape_text(&wanted),
                describe(in->operands[2].node));
    }
    return put_selection(in->x, &selection, source, (Combine)in->call->is.ints[1]);
}

static NodeId index_fill_body(const Arguments *in) {
    Selection selection = select_slices(in);
    selection.index = wrap_index(selection.index, size_at(selection.view, selection.dim));
    return put_selection(in->x, &selection, number_for(in->x, in->operands[2].node),
                         COMBINE_REPLACE);
}

static NodeId masked_fill_body(const Arguments *in) {
    NodeId mask = in->operands[1].node;
    if (dtype_of(mask) != TJ_BOOL) {
        abandon(TJ_INVALID, "the mask must be bool, but is %s", tj_dtype_name(dtype_of(mask)));
    }
    return where(mask, number_for(in->x, in->operands[2].node), in->x);
}

/* The mask covers dimensions from `dim` on. The values are the same for all that it picks. */
static NodeId put_where(NodeId x, NodeId mask, int dim, NodeId values, bool accumulates) {
    Shape shape = shape_of(x);
    require_mask_fits(x, dim, mask);
    int trailing = shape.rank - dim - rank_of(mask);
    for (int d = 0; d < trailing; d++) {
        mask = unsqueeze(mask, rank_of(mask));
    }
    values = expand(values, &shape);
    if (accumulates) {
        NodeId sum = binary(combine_op(COMBINE_ADD, dtype_of(x)), widen(x), widen(values));
        values = cast(sum, dtype_of(x));
    }
    return where(mask, values, x);
}

static NodeId index_put_body(const Arguments *in) {
    const Operand *indices = in->operands + 2;
    int count = (int)in->call->tensor_count - 2;
    bool accumulates = in->call->is.ints[0];
    if (!in->operands[1].is_number) {
        require_dtype_of(in->x, in->operands[1].node, "values");
    }
    NodeId values = cast(in->operands[1].node, dtype_of(in->x));
    int mask = (int)in->call->is.ints[1];
    if (mask >= 0) {
        return put_where(in->x, indices[mask].node, mask, values, accumulates);
    }
    Selection selection = resolve_indices(in->x, indices, count);
    while (rank_of(values) > selected_shape(&selection).rank &&
           assume_constant(size_at(values, 0), 1)) {
        values = drop_dims(values, BIT(0));
    }
    return put_selection(in->x, &selection, values, accumulates ? COMBINE_ADD : COMBINE_REPLACE);
}

/* Gives the place of a mask that is the only index and puts the same values everywhere, else -1.
 * Nobody needs to know how many elements such a mask picks. */
static int find_lone_mask(tj_tensor *x, tj_tensor *const *indices, size_t count,
                          tj_tensor *values) {
    int found = -1;
    for (int d = 0; indices && count <= TJ_MAX_RANK && d < (int)count; d++) {
        if (indices[d] != TJ_NONE && (found >= 0 || !indices[d] || indices[d]->dtype != TJ_BOOL)) {
            return -1;
        }
        found = indices[d] != TJ_NONE ? d : found;
    }
    bool fits = found >= 0 && x && x != TJ_NONE && values && values != TJ_NONE &&
                found + indices[found]->layout.rank + values->layout.rank <= x->layout.rank;
    return fits ? found : -1;
}

static tj_tensor *index_put(Call call, tj_tensor *x, tj_tensor *const *indices, size_t count,
                            tj_tensor *values) {
    tj_tensor *tensors[2 + TJ_MAX_RANK] = {x, values};
    call.is.ints[1] = find_lone_mask(x, indices, count, values);
    if (call.is.ints[1] >= 0) {
        memcpy(tensors + 2, indices, count * sizeof *indices);
    } else {
        count = replace_masks(call.name, x, indices, count, tensors + 2);
    }
    call.tensors = tensors;
    call.tensor_count = 2 + count;
    call.optional = ~(BIT(0) | BIT(1));
    return count ? dispatch(&call) : NULL;
}

tj_tensor *tj_index_put(tj_tensor *x, tj_tensor *const *indices, size_t count, tj_tensor *values,
                        bool accumulate) {
    Call call = {"index_put", index_put_body, .is.ints = {accumulate}};
    return index_put(call, x, indices, count, values);
}

tj_tensor *tj_index_put_(tj_tensor *x, tj_tensor *const *indices, size_t count, tj_tensor *values,
                         bool accumulate) {
    Call call = {"index_put_", index_put_body, INTO(x), .is.ints = {accumulate}};
    return index_put(call, x, indices, count, values);
}

#define TWO_FORMS(function, source, body, combine)                                                 \
    tj_tensor *tj_##function(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *(source)) {       \
        return dispatch(                                                                           \
            &(Call){#function, body, TENSORS(x, index, source), .is.ints = {dim, combine}});       \
    }                                                                                              \
    tj_tensor *tj_##function##_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *(source)) {    \
        return dispatch(&(Call){#function "_", body, INTO(x), TENSORS(x, index, source),           \
                                .is.ints = {dim, combine}});                                       \
    }

TWO_FORMS(index_copy, source, put_slices_body, COMBINE_REPLACE)
TWO_FORMS(index_add, source, put_slices_body, COMBINE_ADD)

tj_tensor *tj_index_fill(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *value) {
    value = storable("index_fill", value, tj_options_of(x).dtype);
    return dispatch(&(Call){"index_fill", index_fill_body, TENSORS(x, index, value),
                            .is.ints = {dim, COMBINE_REPLACE}});
}

tj_tensor *tj_index_fill_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *value) {
    value = storable("index_fill_", value, tj_options_of(x).dtype);
    return dispatch(&(Call){"index_fill_", index_fill_body, INTO(x), TENSORS(x, index, value),
                            .is.ints = {dim, COMBINE_REPLACE}});
}

tj_tensor *tj_masked_fill(tj_tensor *x, tj_tensor *mask, tj_tensor *value) {
    value = storable("masked_fill", value, tj_options_of(x).dtype);
    return dispatch(&(Call){"masked_fill", masked_fill_body, TENSORS(x, mask, value)});
}

tj_tensor *tj_masked_fill_(tj_tensor *x, tj_tensor *mask, tj_tensor *value) {
    value = storable("masked_fill_", value, tj_options_of(x).dtype);
    return dispatch(&(Call){"masked_fill_", masked_fill_body, INTO(x), TENSORS(x, mask, value)});
}
