/* The strides and the offset that a traced tensor would have in eager mode, for the ops that let a
 * model see them. */
#include "tracer/alias.h"
#include "tracer/ops/build.h"

static const Size *count_of(const Shape *shape) {
    return shape_numel(current_trace()->graph->sizes, shape);
}

static Shape as_numbers(Shape shape) {
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = number_as_size(shape.dims[d]->example);
    }
    return shape;
}

Layout example_layout(const Shape *shape, const Shape *strides) {
    Layout layout = {.rank = shape->rank};
    for (int d = 0; d < layout.rank; d++) {
        layout.sizes[d] = shape->dims[d]->example;
        layout.strides[d] = strides->dims[d]->example;
    }
    return layout;
}

static Placement origin_placement(NodeId origin) {
    const Trace *trace = current_trace();
    const Node *node = graph_node(trace->graph, origin);
    Placement placement = {origin_strides(origin), number_as_size(0)};
    if (node->op == OP_INPUT) {
        Symbol symbol = {SYMBOL_STRIDE, (int)node->index, STORAGE_OFFSET};
        int64_t example = tensor_stride(trace->examples[node->index], STORAGE_OFFSET);
        placement.offset = size_symbol(trace->graph->sizes, symbol, example);
    } else if (node->op == OP_CAPTURE) {
        const tj_tensor *tensor = trace->graph->captures.items[node->index];
        placement.offset = number_as_size(tensor_stride(tensor, STORAGE_OFFSET));
    }
    return placement;
}

/* An op makes only a few views, which bounds the recursion. */
static const Size *offset_through(NodeId view, NodeId base, const Placement *of_base) {
    if (view == base) {
        return of_base->offset;
    }
    const Graph *graph = current_trace()->graph;
    const Node *node = graph_node(graph, view);
    const Size *offset = offset_through(node->args[0], base, of_base);
    if (node->op == OP_VIEW_AS_COMPLEX) {
        return size_div(offset, number_as_size(2));
    }
    if (op_reinterprets(node->op)) {
        return size_plus(size_times(offset, 2), node->op == OP_IMAG);
    }
    Shape origin = {.rank = node->shape->rank};
    for (int d = 0; d < origin.rank; d++) {
        origin.dims[d] = number_as_size(0);
    }
    Shape first = graph_view_index(graph, node, &origin);
    Placement operand = {strides_through(node->args[0], base, &of_base->strides), offset};
    return size_resolve(placement_address(&operand, &first));
}

static const Size *obstacles_to_sharing(const Alias *alias, const Shape *strides, Locating what) {
    Shape from = shape_of(alias->first_parent_node);
    Shape to = shape_of(alias->first_node);
    if (what == LOCATE_EXAMPLE) {
        from = as_numbers(from);
        to = as_numbers(to);
    }
    if (alias->sharing == SHARES_IF_STRIDES_ALLOW) {
        return obstacles_to_reshape(&from, strides, &to);
    }
    return alias->sharing == SHARES_IF_ROW_MAJOR ? obstacles_to_row_major(&from, strides)
                                                 : number_as_size(0);
}

/* From the parent's location to the alias's. An empty tensor is the same as a view or a copy. */
static void step_to(Location *at, Alias *alias, Locating what) {
    Shape shape = shape_of(alias->first_node);
    Placement parent = at->placement;
    const Size *obstacles = obstacles_to_sharing(alias, &parent.strides, what);
    const Size *has_elements = size_at_most(count_of(&shape), 1);
    if (obstacles->example > 0) {
        at->doubt = size_max(at->doubt, size_sub(has_elements, obstacles));
        at->placement = origin_placement(alias->first_node);
        at->owner = alias;
        return;
    }
    at->doubt = size_max(at->doubt, size_min(has_elements, obstacles));
    if (alias->sharing == SHARES_IF_ROW_MAJOR) {
        at->placement.strides = origin_strides(alias->first_node);
        return;
    }
    NodeId base = alias->first_parent_node;
    at->placement = (Placement){strides_through(alias->first_node, base, &parent.strides),
                                offset_through(alias->first_node, base, &parent)};
}

Location alias_locate(Alias *alias, Locating what) {
    Alias *top = alias;
    while (top->parent && (what == LOCATE_STORAGE || top->sharing != SHARES_IF_ROW_MAJOR)) {
        top = top->parent;
    }
    const Size *zero = number_as_size(0);
    Location at = {origin_placement(top->first_node), top,
                   !top->parent && top->obstacles ? top->obstacles : zero};
    int count;
    Alias **path = alias_path(alias, top, &count);
    for (int i = 0; i < count; i++) {
        if (i > 0) {
            step_to(&at, path[i], what);
        }
        if (what == LOCATE_EXAMPLE) {
            at.placement.strides = as_numbers(at.placement.strides);
            at.placement.offset = number_as_size(at.placement.offset->example);
            at.doubt = zero;
        }
    }
    return at;
}

Location alias_locate_surely(Alias *alias, Locating what) {
    Location location = alias_locate(alias, what);
    assume(location.doubt, RELATION_LE, number_as_size(0));
    return location;
}

const Size *obstacles_to_order(const Shape *shape, const Shape *strides, const tj_dims *order) {
    Shape sizes = {.rank = shape->rank};
    Shape steps = sizes;
    for (int d = 0; d < shape->rank; d++) {
        sizes.dims[d] = shape->dims[order->dims[d]];
        steps.dims[d] = strides->dims[order->dims[d]];
    }
    return size_min(obstacles_to_row_major(&sizes, &steps), count_of(shape));
}

/* An input without gaps may change its sizes. Any other stride, and an offset, keep their value. No
 * guard here is an equality, which could put a stride in the place of a size. */
static const Size *swap_for_settled(SizeRewriter *rewriter, const Size *symbol) {
    (void)rewriter;
    if (symbol->symbol.kind != SYMBOL_STRIDE) {
        return symbol;
    }
    const Trace *trace = current_trace();
    NodeId input = trace->graph->inputs.items[symbol->symbol.index];
    Shape shape = shape_of(input);
    Shape strides = origin_strides(input);
    tj_dims order = layout_order(&trace->examples[symbol->symbol.index]->layout);
    if (symbol->symbol.dim != STORAGE_OFFSET &&
        assume(obstacles_to_order(&shape, &strides, &order), RELATION_LE, number_as_size(0))) {
        const Size *inside = number_as_size(1);
        for (int d = shape.rank - 1; order.dims[d] != symbol->symbol.dim; d--) {
            inside = size_mul(inside, shape.dims[order.dims[d]]);
        }
        return inside;
    }
    const Size *value = number_as_size(symbol->example);
    assume(symbol, RELATION_LE, value);
    assume(value, RELATION_LE, symbol);
    return value;
}

const Size *settle_strides(const Size *size) {
    SizeRewriter rewriter = {.pool = size->pool, .swap = swap_for_settled};
    return size_resolve(size_rewrite(&rewriter, size));
}

/* As in eager mode, each dimension must step over all that those further in reach. */
bool assume_no_overlap(Alias *alias) {
    Shape shape = shape_of(alias->first_node);
    Shape strides = alias_locate_surely(alias, LOCATE_STRIDES).placement.strides;
    Layout example = example_layout(&shape, &strides);
    tj_dims order = layout_order(&example);
    const Size *reach = number_as_size(1);
    bool is_apart = true;
    for (int d = shape.rank - 1; d >= 0 && is_apart; d--) {
        const Size *steps = size_plus(shape.dims[order.dims[d]], -1);
        const Size *stride = strides.dims[order.dims[d]];
        const Size *clash = size_min(size_min(steps, count_of(&shape)), size_sub(reach, stride));
        is_apart = assume(clash, RELATION_LE, number_as_size(0));
        reach = size_add(reach, size_mul(steps, stride));
    }
    return is_apart;
}
