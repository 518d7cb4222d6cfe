/* Which of two equal sizes a guard mentions, which guard comes first, and what number a clone has
 * all depend on the order in which a model's ops ran. */
#include <stdlib.h>

#include "ir/graph_names.h"
#include "ir/graph_text.h"

typedef struct {
    const Graph *graph;
    SizePool *pool;
    const Size **homes; /* by the id of a free symbol: the dimension that first shows it */
} Symbols;

static const Size *size_of_dim(const Graph *graph, Symbol dim) {
    return graph_node(graph, graph->inputs.items[dim.index])->shape->dims[dim.dim];
}

static bool is_dim(const Size *size) {
    return size->kind == SIZE_SYMBOL && size->symbol.kind == SYMBOL_DIM;
}

static void find_homes(const Symbols *symbols) {
    const Graph *graph = symbols->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        const Shape *shape = graph_node(graph, graph->inputs.items[i])->shape;
        for (int d = 0; d < shape->rank; d++) {
            const Size *size = shape->dims[d];
            if (is_dim(size) && !symbols->homes[size->id]) {
                Symbol home = {SYMBOL_DIM, i, d};
                symbols->homes[size->id] = size_symbol(symbols->pool, home, size->example);
            }
        }
    }
}

/* Of all the dimensions that equal a free symbol, the first with a name gives it. */
static void name_homes(const Symbols *symbols) {
    const SizePool *from = symbols->graph->sizes;
    const Size **givers = NEW(symbols->pool->arena, const Size *, from->all.count);
    for (int i = 0; i < from->all.count; i++) {
        const Size *named = from->all.items[i];
        if (!is_dim(named) || !named->name) {
            continue;
        }
        int id = size_of_dim(symbols->graph, named->symbol)->id;
        if (symbols->homes[id] && (!givers[id] || named->order < givers[id]->order)) {
            givers[id] = named;
            symbols->pool->all.items[symbols->homes[id]->id]->name = named->name;
        }
    }
}

static const Size *swap_for_free_symbols(SizeRewriter *rewriter, const Size *symbol) {
    const Symbols *symbols = rewriter->context;
    if (!is_dim(symbol)) {
        return symbol_import(rewriter, symbol);
    }
    const Size *home = symbols->homes[symbol->id];
    return home ? home : size_rewrite(rewriter, size_of_dim(symbols->graph, symbol->symbol));
}

static Graph *with_free_symbols(Arena *arena, const Graph *graph) {
    Graph stated = *graph;
    memset(&stated.guards, 0, sizeof stated.guards);
    for (int i = 0; i < graph->guards.count; i++) {
        if (!graph->guards.items[i].is_implied) {
            PUSH(arena, stated.guards, graph->guards.items[i]);
        }
    }
    Symbols symbols = {graph, size_pool_new(arena),
                       NEW(arena, const Size *, graph->sizes->all.count)};
    find_homes(&symbols);
    name_homes(&symbols);
    SizeRewriter sizes = {.pool = symbols.pool, .swap = swap_for_free_symbols, .context = &symbols};
    return graph_rebuild((Rebuild){.from = &stated, .sizes = &sizes});
}

static NodeId add_with_clones_renumbered(Rebuild *rebuild, Node node) {
    Graph *graph = rebuild->to;
    if (node.op == OP_CLONE && node.index != 0) {
        Table *clone_numbers = rebuild->context;
        TableValue *number = table_at(graph->arena, clone_numbers, &node.index, 1);
        if (!number->is_set) {
            *number = (TableValue){.is_set = true, .index = (int)clone_numbers->count};
        }
        node.index = number->index;
    }
    return graph_add(graph, node);
}

static int compare_sizes(const Size *a, const Size *b) {
    return (a->order > b->order) - (a->order < b->order);
}

static int compare_guards(const void *first, const void *second) {
    const Guard *a = first;
    const Guard *b = second;
    if (a->left != b->left) {
        return compare_sizes(a->left, b->left);
    }
    return a->right != b->right ? compare_sizes(a->right, b->right)
                                : (int)a->relation - (int)b->relation;
}

static bool belongs_on_the_right(const Size *size, const Size *other) {
    bool is_constant = size->kind == SIZE_CONSTANT;
    return is_constant != (other->kind == SIZE_CONSTANT) ? is_constant : size->order > other->order;
}

static void order_guards(Graph *graph) {
    for (int i = 0; i < graph->guards.count; i++) {
        Guard *guard = &graph->guards.items[i];
        const Size *left = guard->left;
        if (guard->relation != RELATION_LE && belongs_on_the_right(left, guard->right)) {
            guard->left = guard->right;
            guard->right = left;
        }
    }
    if (graph->guards.count > 1) {
        qsort(graph->guards.items, (size_t)graph->guards.count, sizeof(Guard), compare_guards);
    }
}

Graph *graph_canonical(Arena *arena, const Graph *graph) {
    /* A second pool leaves behind the symbols that only dropped guards mentioned. */
    SizeRewriter sizes = {.pool = size_pool_new(arena), .swap = symbol_import};
    Table clone_numbers = {0};
    Graph *canonical = graph_rebuild((Rebuild){.from = with_free_symbols(arena, graph),
                                               .visit = add_with_clones_renumbered,
                                               .context = &clone_numbers,
                                               .sizes = &sizes});
    order_guards(canonical);
    const char **input_names = graph_input_names(arena, graph);
    for (int i = 0; i < canonical->inputs.count; i++) {
        canonical->nodes.items[canonical->inputs.items[i]].name = input_names[i];
    }
    return canonical;
}
