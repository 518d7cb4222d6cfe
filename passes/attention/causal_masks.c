/* Telling whether a mask is a triangle: a comparison of positions, under ops that only pass on
 * which way it went. That covers arange(n) <= arange(m)[:, None] as well as tril(ones) == 0. */
#include "passes/attention/attention_pattern.h"
#include "passes/fold.h"

enum {
    MOST_NODES = 48
};

typedef struct {
    NodeId node;
    Shape index;
} Element;

static const Node *constant_in(const Graph *graph, NodeId id) {
    const Node *node = graph_node(graph, unexpanded(graph, id));
    return node->op == OP_CONSTANT ? node : NULL;
}

static Element operand_of(const Graph *graph, const Element *element, int position) {
    const Node *node = graph_node(graph, element->node);
    Element operand = {node->args[position], element->index};
    if (node_is(node, CLASS_VIEW)) {
        operand.index = graph_view_index(graph, node, &element->index);
    }
    return operand;
}

typedef struct {
    Element element;
    int64_t sign;
} Addend;

/* The comparison's right operand less its left one, if both are sums of positions and sizes. */
static const Size *margin_of(const Graph *graph, const Element *comparison) {
    Addend open[MOST_NODES + 2] = {{operand_of(graph, comparison, 0), -1},
                                   {operand_of(graph, comparison, 1), 1}};
    int count = 2;
    const Size *sum = size_constant(graph->sizes, 0);
    for (int visits = 0; count > 0; visits++) {
        Addend addend = open[--count];
        const Node *node = graph_node(graph, addend.element.node);
        if (visits == MOST_NODES || node->dtype != TJ_I64 ||
            index_is_unwieldy(&addend.element.index)) {
            return NULL;
        }
        if (node->op == OP_IOTA) {
            sum = size_add(sum, size_times(addend.element.index.dims[0], addend.sign));
        } else if (node->op == OP_SIZE && node->size->low > INT64_MIN) {
            sum = size_add(sum, size_times(node->size, addend.sign));
        } else if (node->op == OP_CONSTANT && node->word == (int32_t)node->word) {
            sum = size_plus(sum, node->word * addend.sign);
        } else if (node->op == OP_ADD || node->op == OP_SUB) {
            open[count++] = (Addend){operand_of(graph, &addend.element, 0), addend.sign};
            open[count++] = (Addend){operand_of(graph, &addend.element, 1),
                                     node->op == OP_ADD ? addend.sign : -addend.sign};
        } else if (node_is(node, CLASS_VIEW)) {
            open[count++] = (Addend){operand_of(graph, &addend.element, 0), addend.sign};
        } else {
            return NULL;
        }
    }
    return sum;
}

/* The one operand of an elementwise op that is no constant, or -1. */
static int varying_operand(const Graph *graph, const Node *node) {
    int found = -1;
    for (int i = 0; node_is(node, CLASS_ELEMENTWISE) && i < node->arg_count; i++) {
        if (!constant_in(graph, node->args[i])) {
            if (found >= 0) {
                return -1;
            }
            found = i;
        }
    }
    return found;
}

/* From the value of the node's varying operand to its own. */
static bool evaluate(const Graph *graph, const Node *node, int64_t *word) {
    int64_t words[3] = {0};
    for (int i = 0; i < node->arg_count; i++) {
        const Node *constant = constant_in(graph, node->args[i]);
        words[i] = constant ? constant->word : *word;
    }
    tj_dtype dtype = graph_arg(graph, node, 0)->dtype;
    if (node->op == OP_CAST || node->op == OP_WHERE) {
        *word = node->op == OP_WHERE ? words[words[0] ? 1 : 2]
                                     : dtype_convert_word(words[0], dtype, node->dtype);
        return true;
    }
    return fold_words(node->op, dtype, words, word);
}

/* A size that is not negative exactly where the chain of ops over the comparison gives `wanted`. */
static const Size *room_for(const Graph *graph, const Node *const *chain, int length,
                            const Size *room_if_true, bool wanted) {
    int64_t outcomes[] = {false, true};
    for (int i = length - 1; i >= 0; i--) {
        if (!evaluate(graph, chain[i], &outcomes[0]) || !evaluate(graph, chain[i], &outcomes[1])) {
            return NULL;
        }
    }
    if (outcomes[0] == outcomes[1]) {
        return NULL;
    }
    return outcomes[1] == wanted ? room_if_true : size_plus(size_times(room_if_true, -1), -1);
}

static const Size *find_room(const Graph *graph, Element element, bool wanted) {
    const Node *chain[MOST_NODES];
    int length = 0;
    for (int visits = 0; visits < MOST_NODES && !index_is_unwieldy(&element.index); visits++) {
        const Node *node = graph_node(graph, element.node);
        bool compares = node->op == OP_LE || node->op == OP_LT;
        const Size *margin = compares ? margin_of(graph, &element) : NULL;
        if (margin) {
            return room_for(graph, chain, length, size_plus(margin, -(node->op == OP_LT)), wanted);
        }
        int position = node_is(node, CLASS_VIEW) ? 0 : varying_operand(graph, node);
        if (position < 0) {
            return NULL;
        }
        if (!node_is(node, CLASS_VIEW)) {
            chain[length++] = node;
        }
        element = operand_of(graph, &element, position);
    }
    return NULL;
}

const Size *diagonal_of(const Graph *graph, NodeId condition, bool wanted, const Shape *shape) {
    Shape index = shape_identity_index(shape);
    Node broadcast = {.op = OP_EXPAND, .args = &condition, .arg_count = 1, .shape = shape};
    Element element = {condition, graph_view_index(graph, &broadcast, &index)};
    const Size *room = find_room(graph, element, wanted);
    if (!room) {
        return NULL;
    }
    const Size *ahead = size_sub(index.dims[shape->rank - 1], index.dims[shape->rank - 2]);
    const Size *diagonal = size_add(room, ahead);
    return diagonal->axes ? NULL : diagonal;
}
