/* Ops that rearrange or repeat a whole tensor. */
#include "formats/onnx/importers/importers.h"
#include "tracer/trace.h"

/* A 0 in a Reshape's shape stands for the input's size. An expression is guarded not to become 0,
 * unless the input's size would then be 0 too. */
static tj_size size_or_kept(const OnnxNode *node, tj_size size, tj_size kept) {
    if (sizes_are_same(size, kept) || size_is_number(size, 0)) {
        return kept;
    }
    const Size *wanted = trace_size_of(size);
    if (wanted->kind == SIZE_CONSTANT) {
        return size;
    }
    const Size *multiple = size_simple_quotient(trace_size_of(kept), wanted);
    if (multiple && size_mul(multiple, wanted) == trace_size_of(kept)) {
        return size;
    }
    if (decide_sizes(node, tj_size_min(kept, 1), RELATION_LE, size)) {
        return size;
    }
    return decide_sizes(node, size, RELATION_EQ, tj_size_of(0))
               ? kept
               : tj_size_of(fixed_size(node, size));
}

static tj_tensor *reshape_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_shape shape = shape_in(node, input_at(node, 1));
    bool keeps_at_zero = !flag_attribute(node, "allowzero", false);
    for (int d = 0; d < shape.rank && d < tj_rank(x) && keeps_at_zero; d++) {
        shape.dims[d] = size_or_kept(node, shape.dims[d], tj_dim(x, d));
    }
    return tj_reshape(x, shape);
}

static tj_tensor *flatten_op(OnnxNode *node) {
    tj_shape shape = checked_shape(input_at(node, 0));
    bool is_at_end = int_attribute(node, "axis", 1) == shape.rank;
    int axis = is_at_end ? shape.rank : axis_attribute(node, 1, shape.rank);
    return tj_reshape(input_at(node, 0), TJ_SHAPE(product_of_sizes(&shape, 0, axis),
                                                  product_of_sizes(&shape, axis, shape.rank)));
}

static bool is_among(tj_dims dims, int dim) {
    for (int i = 0; i < dims.count; i++) {
        if (dims.dims[i] == dim) {
            return true;
        }
    }
    return false;
}

static tj_tensor *squeeze_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxInts axes = ints_argument(node, 1, "axes");
    tj_dims dims = axes_within(axes, tj_rank(x));
    tj_shape shape = {0};
    for (int d = 0; d < tj_rank(x); d++) {
        if (axes.count > 0 ? is_among(dims, d)
                           : decide_sizes(node, tj_dim(x, d), RELATION_EQ, tj_size_of(1))) {
            require_sizes(node, tj_dim(x, d), RELATION_EQ, tj_size_of(1),
                          "a squeezed size must be 1");
        } else {
            append_size(&shape, tj_dim(x, d));
        }
    }
    return tj_reshape(x, shape);
}

static tj_tensor *unsqueeze_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxInts axes = ints_argument(node, 1, "axes");
    REQUIRE(axes.is_given, "its axes must be given");
    int rank = tj_rank(x) + axes.count;
    tj_dims dims = axes_within(axes, rank);
    tj_shape shape = {0};
    for (int d = 0, next = 0; d < rank; d++) {
        append_size(&shape, is_among(dims, d) ? tj_size_of(1) : tj_dim(x, next++));
    }
    return tj_reshape(x, shape);
}

static tj_tensor *transpose_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxInts order = ints_attribute(node, "perm");
    tj_dims dims = axes_within(order, tj_rank(x));
    for (int d = 0; d < dims.count && !order.is_given; d++) {
        dims.dims[d] = dims.count - 1 - d;
    }
    return tj_permute(x, dims);
}

/* Unlike PyTorch's, it broadcasts both ways. */
static tj_tensor *expand_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *model = tj_zeros(shape_in(node, input_at(node, 1)), typed(TJ_BOOL));
    return tj_expand(x, checked_shape(tj_logical_and(model, x)));
}

static tj_tensor *tile(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_shape repeats = shape_in(node, input_at(node, 1));
    REQUIRE(repeats.rank == tj_rank(x), "it needs a count for each of %d dimensions", tj_rank(x));
    return tj_repeat(x, repeats);
}

static tj_tensor *concat(OnnxNode *node) {
    REQUIRE(has_attribute(node, "axis"), "attribute axis must be given");
    int axis = axis_attribute(node, 0, tj_rank(input_at(node, 0)));
    return tj_cat(node->inputs, (size_t)node->input_count, axis);
}

static tj_tensor *depth_to_space(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 4);
    int64_t block = count_attribute(node, "blocksize");
    tj_size batch = tj_dim(x, 0);
    tj_size depth = tj_size_div(tj_dim(x, 1), block * block);
    tj_size height = tj_dim(x, 2);
    tj_size width = tj_dim(x, 3);
    if (attribute_is(node, "mode", "CRD")) {
        x = tj_reshape(x, TJ_SHAPE(batch, depth, block, block, height, width));
        x = tj_permute(x, TJ_DIMS(0, 1, 4, 2, 5, 3));
    } else {
        x = tj_reshape(x, TJ_SHAPE(batch, block, block, depth, height, width));
        x = tj_permute(x, TJ_DIMS(0, 3, 4, 1, 5, 2));
    }
    return tj_flatten(tj_flatten(x, 4, 5), 2, 3);
}

static tj_tensor *space_to_depth(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 4);
    int64_t block = count_attribute(node, "blocksize");
    tj_size height = tj_size_div(tj_dim(x, 2), block);
    tj_size width = tj_size_div(tj_dim(x, 3), block);
    x = tj_reshape(x, TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), height, block, width, block));
    return tj_flatten(tj_permute(x, TJ_DIMS(0, 3, 5, 1, 2, 4)), 1, 3);
}

static tj_tensor *triangle(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_size diagonal = has_input_at(node, 1) ? size_in(node, input_at(node, 1)) : tj_size_of(0);
    return flag_attribute(node, "upper", true) ? tj_triu(x, diagonal) : tj_tril(x, diagonal);
}

const Importer SHAPE_IMPORTERS[] = {
    {"Concat", concat, ANY_INPUTS, .attributes = "axis"},
    {"DepthToSpace", depth_to_space, 1, .attributes = "blocksize mode=DCR|CRD"},
    {"Expand", expand_op, .max_inputs = 2},
    {"Flatten", flatten_op, 1, .attributes = "axis"},
    {"Reshape", reshape_op, 2, .attributes = "allowzero"},
    {"SpaceToDepth", space_to_depth, 1, .attributes = "blocksize"},
    {"Squeeze", squeeze_op, 2, .attributes = "axes"},
    {"Tile", tile, 2, .since = 6},
    {"Transpose", transpose_op, 1, .attributes = "perm"},
    {"Trilu", triangle, 2, .attributes = "upper"},
    {"Unsqueeze", unsqueeze_op, 2, .attributes = "axes"},
    {0},
};
