/* The lines of a graph's text. */
#include <inttypes.h>
#include <stdlib.h>

#include "ir/graph_names.h"
#include "ir/graph_printer.h"
#include "ir/literal.h"
#include "ir/routine.h"
#include "ir/spatial.h"
#include "runtime/device.h"

static const char *const RELATION_SIGNS[] = {
    [RELATION_EQ] = "==", [RELATION_NE] = "!=", [RELATION_LE] = "<="};

void guard_print(Text *text, const Guard *guard) {
    size_print_briefly(text, guard->left);
    text_add(text, " %s ", RELATION_SIGNS[guard->relation]);
    size_print_briefly(text, guard->right);
}

/* ---- Nodes. */

static void print_operand(Printer *printer, NodeId id, bool dtype_is_clear) {
    const Node *node = graph_node(printer->graph, id);
    if (printer->labels[id]) {
        text_add(printer->text, "%%%s", printer->labels[id]);
    } else if (dtype_is_clear) {
        word_print(printer->text, node->dtype, node->word);
    } else {
        text_add(printer->text, "%s(", tj_dtype_name(node->dtype));
        word_print(printer->text, node->dtype, node->word);
        text_add(printer->text, ")");
    }
}

static void print_operands(Printer *printer, const Node *node) {
    int first_value = node->op == OP_WHERE;
    bool has_typed_value = false;
    for (int i = first_value; i < node->arg_count; i++) {
        has_typed_value |= printer->labels[node->args[i]] != NULL;
    }
    for (int i = 0; i < node->arg_count; i++) {
        text_add(printer->text, "%s", i ? ", " : " ");
        bool shares_dtype = node_is(node, CLASS_ELEMENTWISE) && i >= first_value;
        print_operand(printer, node->args[i], has_typed_value && shares_dtype);
    }
}

static void print_dims(Text *text, const Node *node) {
    const char *separator = "";
    text_add(text, " dims=[");
    for (int d = 0; d < node->shape->rank; d++) {
        if (node->op == OP_PERMUTE || (node->reduced & BIT(d))) {
            text_add(text, "%s%d", separator, node->op == OP_PERMUTE ? node->order[d] : d);
            separator = ", ";
        }
    }
    text_add(text, "]");
}

static void print_measured(Printer *printer, const Node *measure) {
    SizePool *sizes = printer->graph->sizes;
    int id = measured_symbol(sizes, measure->index, 0)->id; /* which may move the list */
    Size *symbol = sizes->all.items[id];
    const char *name =
        name_claim(printer->arena, &printer->size_names, size_string(printer->arena, symbol));
    symbol->name = name_spelling(printer->arena, name);
    text_add(printer->text, " as=%s example=%" PRId64, symbol->name, symbol->example);
}

static void print_attributes(Printer *printer, const Node *node) {
    Text *text = printer->text;
    if (node->op == OP_CAPTURE && printer->captured) {
        text_add(text, " %s", printer->captured->captures[node->index]);
    } else if (node_is(node, CLASS_REDUCTION) || node->op == OP_PERMUTE) {
        print_dims(text, node);
    } else if (node->op == OP_CONSTANT) {
        text_add(text, " ");
        word_print(text, node->dtype, node->word);
    } else if (node->op == OP_SIZE) {
        text_add(text, " ");
        size_print(text, node->size);
    } else if (node->op == OP_ATTENTION) {
        text_add(text, "%s", node->size ? " causal" : "");
    } else if (op_is_distance(node->op)) {
        text_add(text, " p=");
        word_print(text, TJ_F64, node->word);
    } else if (node->op == OP_GATHER || node->op == OP_CAT) {
        text_add(text, " dim=%" PRId64, node->dim);
    } else if (op_is_routine(node->op) && !op_is_decomposition(node->op)) {
        text_add(text, " dim=%" PRId64 "%s", node->dim, node->descending ? " descending=1" : "");
    } else if (node->op == OP_SCATTER) {
        text_add(text, " dim=%" PRId64 " combine=%s", node->dim, combine_name(node->combine));
        if (node->indices != INDICES_ANY) {
            text_add(text, " indices=%s", indices_name(node->indices));
        }
    } else if (node->op == OP_MEASURE) {
        print_measured(printer, node);
    } else if (node->op == OP_ASSERT) {
        text_add(text, " message=%s", quoted(printer->arena, node->message));
    } else if (node->op == OP_EXPECT) {
        text_add(text, " equals=");
        word_print(text, node->dtype, node->word);
    } else if (op_is_spatial(node->op)) {
        spatial_print(text, node);
    } else if (node->op == OP_SLICE) {
        text_add(text, " dim=%" PRId64 " start=", node->dim);
        size_print(text, node->size);
        text_add(text, " step=%" PRId64, node->step);
    } else if (node->op == OP_AS_STRIDED) {
        text_add(text, " strides=");
        shape_print(text, node->strides);
        text_add(text, " start=");
        size_print(text, node->size);
    } else if (node->op == OP_TO && node->non_blocking) {
        text_add(text, " non_blocking");
    } else if (node->op == OP_CLONE && node->index != 0) {
        text_add(text, " copy=%" PRId64, node->index);
    }
}

static void print_device(Printer *printer, const Node *node) {
    tj_device inherited = HOST_DEVICE;
    for (int i = 0; i < node->arg_count && inherited.type == TJ_CPU; i++) {
        inherited = graph_arg(printer->graph, node, i)->device;
    }
    if (node->op == OP_TO || !device_equal(node->device, inherited)) {
        text_add(printer->text, " on %s", device_label(node->device).text);
    }
}

static void end_with_source(Printer *printer, const char *source, const char *assumed) {
    if (source && strcmp(source, assumed) != 0) {
        text_add(printer->text, " from %s", name_spelling(printer->arena, source));
    }
    text_add(printer->text, "\n");
}

static void print_declaration(Printer *printer, const char *keyword, NodeId id) {
    const Node *node = graph_node(printer->graph, id);
    printer_define_sizes_of(printer, node);
    text_add(printer->text, "%s%%%s: %s", keyword, printer->labels[id], tj_dtype_name(node->dtype));
    shape_print(printer->text, node->shape);
}

static void print_node(Printer *printer, NodeId id) {
    const Node *node = graph_node(printer->graph, id);
    print_declaration(printer, "", id);
    text_add(printer->text, " = %s", op_info(node->op)->name);
    print_operands(printer, node);
    print_attributes(printer, node);
    print_device(printer, node);
    end_with_source(printer, node->source, op_info(node->op)->name);
}

/* ---- The parts of a file, in order. */

static void print_inputs(Printer *printer) {
    const Graph *graph = printer->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        print_declaration(printer, "input ", graph->inputs.items[i]);
        if (printer->values[i]) {
            text_add(printer->text, " value=%s", printer->values[i]->name);
        }
        print_device(printer, graph_node(graph, graph->inputs.items[i]));
        text_add(printer->text, "\n");
    }
    for (int i = 0; i < printer->symbols.count; i++) {
        const Size *symbol = printer->symbols.items[i];
        text_add(printer->text, "example %s = %" PRId64 "\n", symbol->name, symbol->example);
    }
}

static int compare_strides(const void *first, const void *second) {
    Symbol a = (*(Size *const *)first)->symbol;
    Symbol b = (*(Size *const *)second)->symbol;
    return a.index != b.index ? a.index - b.index : a.dim - b.dim;
}

static void print_strides(Printer *printer) {
    const Graph *graph = printer->graph;
    LIST(Size *) strides = {0};
    for (int i = 0; i < graph->sizes->all.count; i++) {
        Size *size = graph->sizes->all.items[i];
        if (size->kind == SIZE_SYMBOL && size->symbol.kind == SYMBOL_STRIDE) {
            PUSH(printer->arena, strides, size);
        }
    }
    if (strides.count > 1) {
        qsort(strides.items, (size_t)strides.count, sizeof *strides.items, compare_strides);
    }
    for (int i = 0; i < strides.count; i++) {
        Size *stride = strides.items[i];
        stride->name = NULL;
        stride->name =
            name_claim(printer->arena, &printer->size_names, size_string(printer->arena, stride));
        const char *input = printer->labels[graph->inputs.items[stride->symbol.index]];
        if (stride->symbol.dim == STORAGE_OFFSET) {
            text_add(printer->text, "offset %s = %%%s\n", stride->name, input);
        } else {
            text_add(printer->text, "stride %s = %%%s dim=%d\n", stride->name, input,
                     stride->symbol.dim);
        }
    }
}

static void print_guard(Printer *printer, const Guard *guard) {
    printer_define_deep_parts(printer, guard->left);
    printer_define_deep_parts(printer, guard->right);
    text_add(printer->text, "guard %s %s %s", size_string(printer->arena, guard->left),
             RELATION_SIGNS[guard->relation], size_string(printer->arena, guard->right));
    end_with_source(printer, guard->source, UNNAMED_GUARD_SOURCE);
}

static void print_guards(Printer *printer, int stage) {
    for (int i = 0; i < printer->graph->guards.count; i++) {
        if (guard_stage(&printer->graph->guards.items[i]) == stage) {
            print_guard(printer, &printer->graph->guards.items[i]);
        }
    }
}

static void print_outputs(Printer *printer) {
    const Graph *graph = printer->graph;
    const char **names = graph_output_names(printer->arena, graph);
    for (int i = 0; i < graph->outputs.count; i++) {
        text_add(printer->text, "output %s = ", name_spelling(printer->arena, names[i]));
        print_operand(printer, graph->outputs.items[i], false);
        text_add(printer->text, "\n");
    }
}

static void print_sparse_ports(Text *text, const char *side, const SparsePorts *ports) {
    for (int i = 0; i < ports->count; i++) {
        text_add(text, "sparse %s %d%s\n", side, ports->items[i].values,
                 ports->items[i].is_coalesced ? " coalesced" : "");
    }
}

void graph_print_canonical(Text *text, Graph *graph, const CapturedText *captured) {
    Printer printer = {text, graph->arena, graph, .captured = captured};
    printer_choose_names(&printer);

    text_add(text, GRAPH_TEXT_MAGIC " %d\n", GRAPH_TEXT_VERSION);
    if (captured && captured->weights) {
        text_add(text, "weights %s\n", captured->weights);
    }
    text_add(text, "\n");
    print_inputs(&printer);
    print_strides(&printer);
    print_guards(&printer, 0);
    text_add(text, "\n");
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (printer.labels[id] && graph_node(graph, id)->op != OP_INPUT) {
            print_node(&printer, id);
        }
        if (graph_node(graph, id)->op == OP_MEASURE) {
            print_guards(&printer, (int)graph_node(graph, id)->index + 1);
        }
    }
    text_add(text, "\n");
    print_outputs(&printer);
    print_sparse_ports(text, "input", &graph->sparse_inputs);
    print_sparse_ports(text, "output", &graph->sparse_outputs);
    text_add(text, "end\n");
}

void graph_print(Text *text, const Graph *graph) {
    graph_print_canonical(text, graph_canonical(text->arena, graph), NULL);
}
