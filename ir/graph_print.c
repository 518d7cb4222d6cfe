#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/graph.h"
#include "runtime/device.h"

/* The fewest digits that read back as the same value. */
static void print_float(Text *text, tj_dtype dtype, int64_t word) {
    char digits[32];
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, double_of_bits(word));
        if (dtype_convert_word(bits_of_double(strtod(digits, NULL)), TJ_F64, dtype) == word) {
            break;
        }
    }
    char *locale_comma = strchr(digits, ',');
    if (locale_comma) {
        *locale_comma = '.';
    }
    text_add(text, "%s", digits);
}

void word_print(Text *text, tj_dtype dtype, int64_t word) {
    if (dtype_is_float(dtype)) {
        print_float(text, dtype, word);
    } else if (dtype == TJ_BOOL) {
        text_add(text, "%s", word ? "true" : "false");
    } else {
        text_add(text, "%" PRId64, word);
    }
}

void guard_print(Text *text, const Guard *guard) {
    static const char *const SIGNS[] = {
        [RELATION_EQ] = "==", [RELATION_NE] = "!=", [RELATION_LE] = "<="};
    size_print(text, guard->left);
    text_add(text, " %s ", SIGNS[guard->relation]);
    size_print(text, guard->right);
}

static bool is_printed_inline(const Node *node) {
    return node->op == OP_CONSTANT && !node->name;
}

static void print_reference(Text *text, const Graph *graph, const int *numbers, NodeId id) {
    const Node *node = graph_node(graph, id);
    if (is_printed_inline(node)) {
        word_print(text, node->dtype, node->word);
    } else if (node->name) {
        text_add(text, "%%%s", node->name);
    } else {
        text_add(text, "%%%d", numbers[id]);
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

static void print_attributes(Text *text, const Node *node) {
    if (node_is(node, CLASS_SOURCE)) {
        text_add(text, " %" PRId64 " on %s", node->index, device_label(node->device).text);
    } else if (node_is(node, CLASS_REDUCTION) || node->op == OP_PERMUTE) {
        print_dims(text, node);
    } else if (node->op == OP_CONSTANT) {
        text_add(text, " ");
        word_print(text, node->dtype, node->word);
    } else if (node->op == OP_SIZE) {
        text_add(text, " ");
        size_print(text, node->size);
    } else if (node->op == OP_GATHER || node->op == OP_CAT) {
        text_add(text, " dim=%" PRId64, node->dim);
    } else if (node->op == OP_SLICE) {
        text_add(text, " dim=%" PRId64 " start=", node->dim);
        size_print(text, node->size);
        text_add(text, " step=%" PRId64, node->step);
    }
}

static void print_node(Text *text, const Graph *graph, const int *numbers, NodeId id) {
    const Node *node = graph_node(graph, id);
    const char *op = op_info(node->op)->name;
    print_reference(text, graph, numbers, id);
    text_add(text, ": %s", tj_dtype_name(node->dtype));
    shape_print(text, node->shape);
    text_add(text, " = %s", op);
    for (int i = 0; i < node->arg_count; i++) {
        text_add(text, "%s", i ? ", " : " ");
        print_reference(text, graph, numbers, node->args[i]);
    }
    print_attributes(text, node);
    if (node->source && strcmp(node->source, op) != 0) {
        text_add(text, "  # %s", node->source);
    }
    text_add(text, "\n");
}

void graph_print(Text *text, const Graph *graph) {
    int *numbers = NEW(text->arena, int, graph->nodes.count);
    int printed = 0;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (!is_printed_inline(graph_node(graph, id))) {
            numbers[id] = printed++;
            print_node(text, graph, numbers, id);
        }
    }
    for (int i = 0; i < graph->guards.count; i++) {
        text_add(text, "guard ");
        guard_print(text, &graph->guards.items[i]);
        text_add(text, "  # %s\n", graph->guards.items[i].source);
    }
    text_add(text, "return");
    for (int i = 0; i < graph->outputs.count; i++) {
        text_add(text, "%s", i ? ", " : " ");
        print_reference(text, graph, numbers, graph->outputs.items[i]);
    }
    text_add(text, "\n");
}
