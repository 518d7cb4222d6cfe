/* Views, joins, gathers and scatters. */
#include "formats/onnx/export/exporter.h"

Wire expanded(Exporter *e, Wire x, const Shape *shape) {
    Wire source = as_one_of(e, x, ~BIT(TJ_BF16));
    return as_dtype(e, NODE(e, "Expand", source, size_list(e, shape->dims, shape->rank)), x.dtype);
}

Wire whole_node(Exporter *e, NodeId id) {
    Export *export = &e->exports[id];
    const Shape *shape = graph_node(e->graph, id)->shape;
    if (!export->whole.name) {
        export->whole =
            shape_equal(&export->shape, shape) ? export->wire : expanded(e, export->wire, shape);
    }
    return export->whole;
}

Wire whole_operand(Exporter *e, const Node *node, int position) {
    return whole_node(e, node->args[position]);
}

/* Whether `longer` is `shorter` with sizes of 1 put in, and where. */
static bool only_adds_ones(const Shape *shorter, const Shape *longer, uint32_t *added) {
    int matched = 0;
    *added = 0;
    for (int d = 0; d < longer->rank; d++) {
        if (matched < shorter->rank && longer->dims[d] == shorter->dims[matched]) {
            matched++;
        } else if (size_is(longer->dims[d], 1)) {
            *added |= BIT(d);
        } else {
            return false;
        }
    }
    return matched == shorter->rank;
}

Wire reshaped(Exporter *e, Wire x, const Shape *from, const Shape *to) {
    uint32_t ones;
    if (only_adds_ones(from, to, &ones)) {
        return ones ? NODE(e, "Unsqueeze", x, dim_list(e, ones)) : x;
    }
    if (only_adds_ones(to, from, &ones)) {
        return NODE(e, "Squeeze", x, dim_list(e, ones));
    }
    Wire result = NODE(e, "Reshape", x, size_list(e, to->dims, to->rank));
    set_int(e, "allowzero", true);
    return result;
}

Wire sliced(Exporter *e, Wire x, int dim, const Size *start, const Size *length, int64_t step) {
    Wire starts = size_wire(e, start);
    Wire ends = size_wire(e, size_add(start, size_times(length, step)));
    Wire axes = dim_list(e, BIT(dim));
    return NODE(e, "Slice", x, starts, ends, axes, int_list(e, &step, 1));
}

Wire joined(Exporter *e, const Wire *pieces, int count, int dim) {
    Wire result = add_node(e, "Concat", pieces, count);
    set_int(e, "axis", dim);
    return result;
}

Wire permuted(Exporter *e, Wire x, const int64_t *order, int rank) {
    Wire result = NODE(e, "Transpose", x);
    set_ints(e, "perm", order, rank);
    return result;
}

Wire spell_reshape(Exporter *e, const Node *node) {
    return reshaped(e, whole_operand(e, node, 0), graph_arg(e->graph, node, 0)->shape, node->shape);
}

Wire spell_permute(Exporter *e, const Node *node) {
    int64_t order[TJ_MAX_RANK] = {0};
    for (int d = 0; d < node->shape->rank; d++) {
        order[d] = node->order[d];
    }
    return permuted(e, whole_operand(e, node, 0), order, node->shape->rank);
}

Wire spell_slice(Exporter *e, const Node *node) {
    return sliced(e, whole_operand(e, node, 0), (int)node->dim, node->size,
                  node->shape->dims[node->dim], node->step);
}

Wire spell_as_strided(Exporter *e, const Node *node) {
    Wire index = scalar_size(e, node->size);
    for (int d = 0; d < node->shape->rank; d++) {
        Wire column = NODE(e, "Unsqueeze", index, dim_list(e, BIT(d)));
        Wire counts = positions(e, node->shape->dims[d], 1);
        Wire steps = NODE(e, "Mul", counts, scalar_size(e, node->strides->dims[d]));
        index = NODE(e, "Add", column, steps);
    }
    return NODE(e, "Gather", whole_operand(e, node, 0), index);
}

Wire spell_cat(Exporter *e, const Node *node) {
    Wire *pieces = NEW(e->arena, Wire, node->arg_count);
    for (int i = 0; i < node->arg_count; i++) {
        pieces[i] = whole_operand(e, node, i);
    }
    return joined(e, pieces, node->arg_count, (int)node->dim);
}

static Shape with_rank(Exporter *e, Shape shape, int rank) {
    while (shape.rank < rank) {
        shape = shape_with_one(e->graph->sizes, &shape, 0);
    }
    return shape;
}

/* The shortest run of dimensions that holds `dim` and all that the index varies in. */
static uint32_t index_dims(const Shape *index, int dim) {
    uint32_t dims = BIT(dim);
    for (int d = 0; d < index->rank; d++) {
        dims |= size_is(index->dims[d], 1) ? 0 : BIT(d);
    }
    return BIT(32 - __builtin_clz(dims)) - BIT(__builtin_ctz(dims));
}

/* Whether the source varies only outside the index's dimensions, and is read whole there. */
static bool is_lookup(const Graph *graph, const Node *node, const Shape *source, uint32_t dims) {
    for (int d = 0; d < source->rank; d++) {
        const Size *size = source->dims[d];
        bool fits = size_is(size, 1) || (!(dims & BIT(d)) && size == node->shape->dims[d]);
        if (d == node->dim ? size != graph_arg(graph, node, 0)->shape->dims[d] : !fits) {
            return false;
        }
    }
    return true;
}

/* A lookup, such as an embedding, must not expand its table across the index. */
Export spell_gather(Exporter *e, const Node *node) {
    const Export *source = &e->exports[node->args[0]];
    const Export *index = &e->exports[node->args[1]];
    Shape result = with_rank(e, source->shape, node->shape->rank);
    Shape places = with_rank(e, index->shape, node->shape->rank);
    uint32_t dims = index_dims(&places, (int)node->dim);
    if (!is_lookup(e->graph, node, &result, dims)) {
        Wire data = whole_operand(e, node, 0);
        Wire picked = NODE(e, "GatherElements", data, whole_operand(e, node, 1));
        set_int(e, "axis", node->dim);
        return (Export){picked, .shape = *node->shape};
    }
    Shape table_shape = shape_without(&result, dims & ~BIT(node->dim));
    Shape index_shape = shape_without(&places, ~dims);
    Wire table = reshaped(e, source->wire, &source->shape, &table_shape);
    Wire picked = NODE(e, "Gather", table, reshaped(e, index->wire, &index->shape, &index_shape));
    set_int(e, "axis", __builtin_ctz(dims));
    for (int d = 0; d < result.rank; d++) {
        result.dims[d] = dims & BIT(d) ? places.dims[d] : result.dims[d];
    }
    return (Export){picked, .shape = result};
}

static Wire scattered(Exporter *e, Wire base, Wire index, Wire source, int64_t dim,
                      const char *reduction) {
    Wire result = NODE(e, "ScatterElements", base, index, source);
    set_int(e, "axis", dim);
    set_string(e, "reduction", reduction);
    return result;
}

Wire spell_scatter(Exporter *e, const Node *node) {
    bool replaces = node->combine == COMBINE_REPLACE;
    uint32_t dtypes = replaces ? UINT32_MAX : ORDERED;
    Wire base = as_one_of(e, whole_operand(e, node, 0), dtypes);
    Wire index = whole_operand(e, node, 1);
    Wire source = as_one_of(e, whole_operand(e, node, 2), dtypes);
    Wire result = scattered(e, base, index, source, node->dim,
                            replaces ? "none" : combine_name((Combine)node->combine));
    if (dtype_is_float(node->dtype) &&
        (node->combine == COMBINE_MAX || node->combine == COMBINE_MIN)) {
        /* ONNX leaves open whether a NaN wins. */
        Wire nans = choose(e, is_nan(e, source), source, number_like(e, source, 0));
        result = choose(e, is_nan(e, base), base, result);
        return scattered(e, result, index, nans, node->dim, "add");
    }
    return result;
}

static Shape flat(const Exporter *e, const Shape *shape) {
    return (Shape){1, {shape_numel(e->graph->sizes, shape)}};
}

Wire spell_assign(Exporter *e, const Node *node) {
    Wire operands[3];
    for (int i = 0; i < LENGTH(operands); i++) {
        const Shape *shape = graph_arg(e->graph, node, i)->shape;
        Shape vector = flat(e, shape);
        operands[i] = reshaped(e, whole_operand(e, node, i), shape, &vector);
    }
    Shape vector = flat(e, node->shape);
    Wire result = scattered(e, operands[0], operands[1], operands[2], 0, "none");
    return reshaped(e, result, &vector, node->shape);
}
