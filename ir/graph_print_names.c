/* What a graph's text calls each node and size. */
#include "ir/graph_names.h"
#include "ir/graph_printer.h"
#include "ir/literal.h"

enum {
    /* A deeper size gets a line of its own. Written out, shared parts would grow exponentially. */
    MAX_INLINE_DEPTH = 4
};

/* ---- Nodes and symbols. */

static bool is_inline(const Node *node) {
    return node->op == OP_CONSTANT && !node->name && node->device.type == TJ_CPU;
}

static bool is_named(const Node *node) {
    return node->name && node->name[0];
}

static void label_named_nodes(Printer *printer) {
    const Graph *graph = printer->graph;
    LIST(WantedName) wanted = {0};
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (is_named(graph_node(graph, id))) {
            PUSH(printer->arena, wanted, (WantedName){graph_node(graph, id)->name, NULL});
        }
    }
    const char **names = names_make_unique(printer->arena, wanted.items, wanted.count);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (is_named(graph_node(graph, id))) {
            printer->labels[id] = name_spelling(printer->arena, *names++);
        }
    }
}

static void number_nodes(Printer *printer, NodeId begin, NodeId end, const char *prefix) {
    int next = 0;
    for (NodeId id = begin; id < end; id++) {
        if (!printer->labels[id] && !is_inline(graph_node(printer->graph, id))) {
            printer->labels[id] = arena_format(printer->arena, "%s%d", prefix, next++);
        }
    }
}

/* The nodes that lead up to a named one are numbered under its name, so that a change to one layer
 * of a model renumbers no other. */
static void label_unnamed_nodes(Printer *printer) {
    const Graph *graph = printer->graph;
    NodeId begin = 0;
    for (NodeId id = 0; id < graph->nodes.count - 1; id++) {
        const Node *node = graph_node(graph, id);
        if (is_named(node) && node->arg_count > 0) {
            number_nodes(printer, begin, id,
                         arena_format(printer->arena, "%s/", printer->labels[id]));
            begin = id + 1;
        }
    }
    number_nodes(printer, begin, graph->nodes.count, "");
}

static void find_symbols(Printer *printer) {
    const Graph *graph = printer->graph;
    Size **all = graph->sizes->all.items;
    for (int i = 0; i < graph->sizes->all.count; i++) {
        if (all[i]->kind == SIZE_SYMBOL && all[i]->symbol.kind == SYMBOL_ELEMENT) {
            printer->values[all[i]->symbol.index] = all[i];
        }
    }
    for (int i = 0; i < graph->inputs.count; i++) {
        const Shape *shape = graph_node(graph, graph->inputs.items[i])->shape;
        for (int d = 0; d < shape->rank; d++) {
            Size *size = all[shape->dims[d]->id];
            if (size->kind == SIZE_SYMBOL && size->symbol.kind == SYMBOL_DIM &&
                size->symbol.index == i && size->symbol.dim == d) {
                PUSH(printer->arena, printer->symbols, size);
            }
        }
        if (printer->values[i]) {
            PUSH(printer->arena, printer->symbols, all[printer->values[i]->id]);
        }
    }
}

static void name_symbols(Printer *printer) {
    Arena *arena = printer->arena;
    WantedName *wanted = NEW(arena, WantedName, printer->symbols.count);
    for (int i = 0; i < printer->symbols.count; i++) {
        Size *symbol = printer->symbols.items[i];
        wanted[i].given = symbol->name;
        symbol->name = NULL;
        wanted[i].fallback = size_string(arena, symbol);
    }
    const char **names = names_make_unique(arena, wanted, printer->symbols.count);
    for (int i = 0; i < printer->symbols.count; i++) {
        name_claim(arena, &printer->size_names, names[i]);
        printer->symbols.items[i]->name = name_spelling(arena, names[i]);
    }
}

void printer_choose_names(Printer *printer) {
    const Graph *graph = printer->graph;
    printer->labels = NEW(graph->arena, const char *, graph->nodes.count);
    printer->values = NEW(graph->arena, const Size *, graph->inputs.count);
    label_named_nodes(printer);
    label_unnamed_nodes(printer);
    find_symbols(printer);
    name_symbols(printer);
}

/* ---- Deep sizes. */

void printer_define_deep_parts(Printer *printer, const Size *size) {
    if (size->depth <= MAX_INLINE_DEPTH) {
        return;
    }
    TableValue *visit = table_at_pointer(printer->arena, &printer->defined_sizes, size);
    if (visit->is_set) {
        return;
    }
    visit->is_set = true;
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        for (int j = 0; j < monomial->factor_count; j++) {
            printer_define_deep_parts(printer, monomial->factors[j]);
        }
    }
    if (size->left) {
        printer_define_deep_parts(printer, size->left);
        printer_define_deep_parts(printer, size->right);
        const char *name = name_claim(printer->arena, &printer->size_names, "t");
        text_add(printer->text, "size %s = %s\n", name, size_string(printer->arena, size));
        size->pool->all.items[size->id]->name = name;
    }
}

void printer_define_sizes_of(Printer *printer, const Node *node) {
    for (int d = 0; d < node->shape->rank; d++) {
        printer_define_deep_parts(printer, node->shape->dims[d]);
    }
    for (int d = 0; node->op == OP_AS_STRIDED && d < node->shape->rank; d++) {
        printer_define_deep_parts(printer, node->strides->dims[d]);
    }
    if (node->size) {
        printer_define_deep_parts(printer, node->size);
    }
}
