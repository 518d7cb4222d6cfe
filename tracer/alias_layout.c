/* Whether a reshape is a view depends on strides and sizes, which may differ on replay. That only
 * matters once one side is written and the other is read, so only then does it become a guard. */
#include "tracer/alias.h"
#include "tracer/ops/build.h"

/* Truths are sizes: 0 is false, and anything above it true. */
static const Size *differ(const Size *a, const Size *b) {
    return size_add(size_less(a, b), size_less(b, a));
}

static const Size *is_long(const Size *size) {
    return size_less(number_as_size(1), size);
}

/* The elements in the dimensions after `dim`. */
static const Size *count_after(const Shape *shape, int dim) {
    Shape later = shape_without(shape, BIT(dim + 1) - 1);
    return shape_numel(current_trace()->graph->sizes, &later);
}

static Shape row_major_strides(NodeId node) {
    Shape shape = shape_of(node);
    return placement_row_major(current_trace()->graph->sizes, &shape).strides;
}

Shape origin_strides(NodeId origin) {
    const Trace *trace = current_trace();
    const Node *node = graph_node(trace->graph, origin);
    Shape strides = row_major_strides(origin);
    for (int d = 0; d < strides.rank; d++) {
        if (node->op == OP_INPUT) {
            Symbol symbol = {SYMBOL_STRIDE, (int)node->index, d};
            int64_t example = trace->examples[node->index]->layout.strides[d];
            strides.dims[d] = size_symbol(trace->graph->sizes, symbol, example);
        } else if (node->op == OP_CAPTURE) {
            const tj_tensor *tensor = trace->graph->captures.items[node->index];
            strides.dims[d] = number_as_size(tensor->layout.strides[d]);
        }
    }
    return strides;
}

/* A reshape divides by sizes that are 0 only in an empty tensor, whose strides mean nothing. But a
 * graph that is read from text refuses to divide by 0, even in a guard. */
static const Size *without_zero_divisors(const Size *size) {
    const Size *sum = number_as_size(size->constant);
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        const Size *term = number_as_size(size->terms[i].coefficient);
        for (int j = 0; j < monomial->factor_count; j++) {
            const Size *factor = monomial->factors[j];
            if (factor->kind == SIZE_DIV && factor->right->low <= 0) {
                factor =
                    size_div(without_zero_divisors(factor->left), size_at_least(factor->right, 1));
            }
            term = size_mul(term, factor);
        }
        sum = size_add(sum, term);
    }
    return sum;
}

/* A dimension's stride is how far one step along it moves, where that is the same for each step. */
static Shape strides_of_view(const Node *view, const Shape *operand_strides) {
    const Graph *graph = current_trace()->graph;
    Placement operand = {*operand_strides, number_as_size(0)};
    Shape index = {.rank = view->shape->rank};
    for (int d = 0; d < index.rank; d++) {
        index.dims[d] = number_as_size(0);
    }
    Shape first = graph_view_index(graph, view, &index);
    Shape strides = {.rank = index.rank};
    for (int d = 0; d < index.rank; d++) {
        index.dims[d] = number_as_size(1);
        Shape next = graph_view_index(graph, view, &index);
        for (int k = 0; view->op == OP_RESHAPE && k < next.rank; k++) {
            next.dims[k] = without_zero_divisors(next.dims[k]);
        }
        strides.dims[d] = size_resolve(
            size_sub(placement_address(&operand, &next), placement_address(&operand, &first)));
        index.dims[d] = number_as_size(0);
    }
    return strides;
}

static Shape reinterpreted_strides(const Node *view, const Shape *operand_strides) {
    const Size *two = number_as_size(2);
    Shape strides = {.rank = view->shape->rank};
    for (int d = 0; d < strides.rank; d++) {
        strides.dims[d] = d == operand_strides->rank ? number_as_size(1)
                          : view->op == OP_VIEW_AS_COMPLEX
                              ? size_div(operand_strides->dims[d], two)
                              : size_mul(operand_strides->dims[d], two);
    }
    return strides;
}

/* An op makes only a few views, which bounds the recursion. */
Shape strides_through(NodeId view, NodeId base, const Shape *base_strides) {
    if (view == base) {
        return *base_strides;
    }
    const Node *node = graph_node(current_trace()->graph, view);
    Shape operand = strides_through(node->args[0], base, base_strides);
    return (op_reinterprets(node->op) ? reinterpreted_strides : strides_of_view)(node, &operand);
}

/* Whether memory jumps between this dimension and the next one that is longer than 1. */
static const Size *jumps_after(const Shape *shape, const Shape *strides, int dim) {
    const Size *jumps = number_as_size(0);
    const Size *is_next = is_long(shape->dims[dim]);
    for (int inner = dim + 1; inner < shape->rank; inner++) {
        const Size *size = shape->dims[inner];
        const Size *is_apart = differ(strides->dims[dim], size_mul(strides->dims[inner], size));
        jumps = size_max(jumps, size_min(size_min(is_next, is_long(size)), is_apart));
        is_next = size_min(is_next, size_less(size, number_as_size(2)));
    }
    return jumps;
}

/* Memory may jump only where the new shape starts a dimension too. */
const Size *obstacles_to_reshape(const Shape *from, const Shape *strides, const Shape *to) {
    const Size *obstacles = number_as_size(0);
    for (int d = 0; d < from->rank; d++) {
        const Size *obstacle = jumps_after(from, strides, d);
        for (int kept = 0; kept < to->rank; kept++) {
            obstacle = size_min(obstacle, differ(count_after(from, d), count_after(to, kept)));
        }
        obstacles = size_max(obstacles, obstacle);
    }
    return obstacles;
}

const Size *obstacles_to_row_major(const Shape *shape, const Shape *strides) {
    const Size *obstacles = number_as_size(0);
    for (int d = 0; d < shape->rank; d++) {
        const Size *is_apart = differ(strides->dims[d], count_after(shape, d));
        obstacles = size_max(obstacles, size_min(is_long(shape->dims[d]), is_apart));
    }
    return obstacles;
}

static void lay_out(Alias *alias) {
    Shape strides = origin_strides(alias->first_node);
    if (alias->parent) {
        Shape from = shape_of(alias->first_parent_node);
        Shape to = shape_of(alias->first_node);
        const Shape *given = alias->parent->strides;
        if (alias->sharing == SHARES_IF_STRIDES_ALLOW) {
            alias->obstacles = obstacles_to_reshape(&from, given, &to);
        } else if (alias->sharing == SHARES_IF_ROW_MAJOR) {
            alias->obstacles = obstacles_to_row_major(&from, given);
            alias->parent_node = NO_NODE; /* if it is a view, its node must stop being a copy */
        }
        alias->is_copy = alias->obstacles && alias->obstacles->example > 0;
        bool is_packed = alias->is_copy || alias->sharing == SHARES_IF_ROW_MAJOR;
        strides = is_packed ? row_major_strides(alias->first_node)
                            : strides_through(alias->first_node, alias->first_parent_node, given);
    }
    alias->strides = shape_intern(current_trace()->graph->sizes, &strides);
}

const Shape *alias_strides(Alias *alias) {
    const Alias *top = alias;
    while (!top->strides && top->parent) {
        top = top->parent;
    }
    int count;
    Alias **path = alias_path(alias, top, &count);
    for (int i = 0; i < count; i++) {
        if (!path[i]->strides) {
            lay_out(path[i]);
        }
    }
    return alias->strides;
}

/* Aliases are numbered as they are made, so an ancestor has the lower number. */
static bool is_within(const Alias *alias, const Alias *ancestor) {
    while (alias && alias->id > ancestor->id) {
        alias = alias->parent;
    }
    return alias == ancestor;
}

void decide_sharing(Alias *written) {
    const Family *family = written->family;
    for (int i = 0; i < family->doubtful.count; i++) {
        Alias *alias = family->doubtful.items[i];
        alias_strides(alias);
        *(is_within(written, alias) ? &alias->is_written_inside : &alias->is_written_outside) =
            true;
    }
}

/* An empty tensor holds the same either way. */
static void guard_sharing(Alias *alias) {
    Trace *trace = current_trace();
    const char *op = trace->op;
    Shape shape = shape_of(alias->first_node);
    const Size *count = shape_numel(trace->graph->sizes, &shape);
    bool is_reshape = alias->sharing == SHARES_IF_STRIDES_ALLOW;
    if (!alias->parent) {
        trace->op = "preserve_format";
        assume(alias->obstacles, RELATION_LE, number_as_size(0));
    } else if (alias->is_copy) {
        trace->op = is_reshape ? "reshape_as_a_copy" : "contiguous_as_a_copy";
        assume(size_at_most(count, 1), RELATION_LE, alias->obstacles);
    } else {
        trace->op = is_reshape ? "reshape_as_a_view" : "contiguous_as_a_view";
        assume(size_min(alias->obstacles, count), RELATION_LE, number_as_size(0));
    }
    trace->op = op;
}

void guard_sharing_above(Alias *alias) {
    for (; alias && !alias->is_guarded; alias = alias->parent) {
        alias->is_guarded = true;
        if (alias->obstacles) {
            guard_sharing(alias);
        }
    }
}

void guard_sharing_around(Alias *alias) {
    Family *family = alias->family;
    int kept = 0;
    for (int i = 0; i < family->doubtful.count; i++) {
        Alias *link = family->doubtful.items[i];
        if (is_within(alias, link) ? link->is_written_outside : link->is_written_inside) {
            guard_sharing_above(link);
        }
        if (!link->is_guarded) {
            family->doubtful.items[kept++] = link;
        }
    }
    family->doubtful.count = kept;
}
