/* Which elements of its operands each element of a node is made from. */
#include "formats/onnx/known.h"

#include <math.h>

enum {
    MAX_KNOWN_ELEMENTS = 128,
    MAX_OPERANDS = 3
};

typedef struct {
    const Graph *graph;
    const KnownNodes *nodes;
    const Node *node;
    Layout layout;
} Evaluation;

static bool constant_of(const Size *size, int64_t *value) {
    size = size_resolve(size);
    *value = size->constant;
    return size->kind == SIZE_CONSTANT;
}

static bool has_fixed_shape(const Node *node, Layout *layout) {
    *layout = (Layout){.rank = node->shape->rank};
    for (int d = 0; d < layout->rank; d++) {
        if (!constant_of(node->shape->dims[d], &layout->sizes[d])) {
            return false;
        }
    }
    return true;
}

static bool is_small(const Layout *layout) {
    int64_t count = 1;
    for (int d = 0; d < layout->rank; d++) {
        count *= min_i64(layout->sizes[d], MAX_KNOWN_ELEMENTS + 1);
    }
    return count <= MAX_KNOWN_ELEMENTS;
}

static void index_at(const Layout *layout, int64_t position, int64_t *index) {
    for (int d = layout->rank - 1; d >= 0; d--) {
        index[d] = floor_mod_i64(position, layout->sizes[d]);
        position = floor_div_i64(position, layout->sizes[d]);
    }
}

static const Known *operand_of(const Evaluation *at, int operand) {
    return &at->nodes->items[at->node->args[operand]];
}

static Layout operand_layout(const Evaluation *at, int operand) {
    Layout layout;
    has_fixed_shape(graph_arg(at->graph, at->node, operand), &layout);
    return layout;
}

static bool read_operand(const Evaluation *at, int operand, const int64_t *index,
                         KnownElement *result) {
    Layout layout = operand_layout(at, operand);
    int64_t position = 0;
    for (int d = 0; d < layout.rank; d++) {
        if (index[d] < 0 || index[d] >= layout.sizes[d]) {
            return false;
        }
        position = position * layout.sizes[d] + index[d];
    }
    *result = operand_of(at, operand)->elements[position];
    return true;
}

static bool view_element(const Evaluation *at, int64_t *index, KnownElement *result) {
    Shape own = {.rank = at->layout.rank};
    for (int d = 0; d < own.rank; d++) {
        own.dims[d] = size_constant(at->graph->sizes, index[d]);
    }
    Shape source = graph_view_index(at->graph, at->node, &own);
    for (int d = 0; d < source.rank; d++) {
        if (!constant_of(source.dims[d], &index[d])) {
            return false;
        }
    }
    return read_operand(at, 0, index, result);
}

static bool cat_element(const Evaluation *at, int64_t *index, KnownElement *result) {
    int64_t dim = at->node->dim;
    for (int piece = 0; piece < at->node->arg_count; piece++) {
        if (read_operand(at, piece, index, result)) {
            return true;
        }
        index[dim] -= operand_layout(at, piece).sizes[dim];
    }
    return false;
}

static bool gather_element(const Evaluation *at, int64_t *index, KnownElement *result) {
    KnownElement chosen;
    if (!read_operand(at, 1, index, &chosen) || chosen.size) {
        return false;
    }
    index[at->node->dim] = chosen.word;
    return read_operand(at, 0, index, result);
}

static bool elementwise_element(const Evaluation *at, const int64_t *index, KnownElement *result) {
    const Node *node = at->node;
    KnownElement operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < node->arg_count; i++) {
        if (!read_operand(at, i, index, &operands[i])) {
            return false;
        }
    }
    tj_dtype dtype = graph_arg(at->graph, node, node->arg_count - 1)->dtype;
    return node->op == OP_CAST ? known_cast(operands[0], dtype, node->dtype, result)
                               : known_apply(node->op, dtype, operands, result);
}

/* Floats are left to the kernels, whose order of adding is their own. */
static bool reduction_element(const Evaluation *at, const int64_t *index, KnownElement *result) {
    const Node *node = at->node;
    Layout layout = operand_layout(at, 0);
    *result = (KnownElement){.word = op_identity(node->op, node->dtype)};
    bool is_known = !dtype_is_float(node->dtype);
    for (int position = 0; position < operand_of(at, 0)->count && is_known; position++) {
        int64_t source[TJ_MAX_RANK];
        index_at(&layout, position, source);
        bool takes_part = true;
        for (int d = 0; d < layout.rank; d++) {
            takes_part &= (node->reduced & BIT(d)) || source[d] == index[d];
        }
        KnownElement pair[MAX_OPERANDS] = {*result, operand_of(at, 0)->elements[position]};
        is_known = !takes_part || known_apply(op_combiner(node->op), node->dtype, pair, result);
    }
    return is_known;
}

static KnownElement captured_element(const tj_tensor *tensor, const int64_t *index) {
    int64_t offset = 0;
    for (int d = 0; d < tensor->layout.rank; d++) {
        offset += index[d] * tensor->layout.strides[d];
    }
    const char *element = tensor->data + offset * (int64_t)tj_dtype_size(tensor->dtype);
    return (KnownElement){.word = dtype_load_word(tensor->dtype, element)};
}

static bool element_at(const Evaluation *at, int position, KnownElement *result) {
    const Node *node = at->node;
    int64_t index[TJ_MAX_RANK] = {0};
    index_at(&at->layout, position, index);
    switch (node->op) {
    case OP_CAPTURE:
        *result = captured_element(at->graph->captures.items[node->index], index);
        return true;
    case OP_CONSTANT:
        *result = (KnownElement){.word = node->word};
        return true;
    case OP_SIZE:
        *result = known_size(node->size);
        return true;
    case OP_IOTA:
        *result = (KnownElement){.word = position};
        return true;
    case OP_RESHAPE:
    case OP_CLONE:
        *result = operand_of(at, 0)->elements[position];
        return true;
    case OP_CAT:
        return cat_element(at, index, result);
    case OP_GATHER:
        return gather_element(at, index, result);
    default:
        break;
    }
    switch (op_info(node->op)->class) {
    case CLASS_VIEW:
        return view_element(at, index, result);
    case CLASS_ELEMENTWISE:
        return elementwise_element(at, index, result);
    case CLASS_REDUCTION:
        return reduction_element(at, index, result);
    default:
        return false;
    }
}

static const KnownElement *all_elements(const Evaluation *at, int count) {
    KnownElement *elements = NEW(at->graph->arena, KnownElement, count + 1);
    for (int position = 0; position < count; position++) {
        if (!element_at(at, position, &elements[position])) {
            return NULL;
        }
    }
    return elements;
}

static double example_numel(const Shape *shape) {
    double count = 1;
    for (int d = 0; d < shape->rank; d++) {
        count *= (double)max_i64(shape->dims[d]->example, 1);
    }
    if (count >= 0x1p63) {
        abandon(TJ_OUT_OF_RANGE, "the number of a tensor's elements overflows 64 bits");
    }
    return count;
}

/* 0 for a weight, which the file really holds, and for what is no larger than an operand. */
static double claimed_numel(const Graph *graph, const Node *node) {
    double count = example_numel(node->shape);
    for (int i = 0; i < node->arg_count; i++) {
        if (count <= example_numel(graph_arg(graph, node, i)->shape)) {
            return 0;
        }
    }
    bool is_held =
        node->op == OP_CAPTURE && layout_numel(&graph->captures.items[node->index]->layout) > 0;
    return is_held ? 0 : count;
}

static Known evaluate(const KnownNodes *nodes, const Graph *graph, const Node *node) {
    Evaluation at = {.graph = graph, .nodes = nodes, .node = node};
    double largest = claimed_numel(graph, node); /* first, since it refuses an overflow */
    bool is_fixed = has_fixed_shape(node, &at.layout);
    bool is_knowable = is_fixed && is_small(&at.layout);
    Known known = {.count = is_knowable ? (int)layout_numel(&at.layout) : 0, .scalar_input = -1};
    known.largest = largest;
    known.varies = !is_fixed || node->op == OP_INPUT ||
                   (node->size && size_resolve(node->size)->kind != SIZE_CONSTANT);
    if (node->op == OP_INPUT && known.count == 1 && dtype_kind(node->dtype) == KIND_INTEGER) {
        known.scalar_input = (int)node->index;
    }
    for (int i = 0; i < node->arg_count; i++) {
        const Known *operand = operand_of(&at, i);
        known.varies |= operand->varies;
        known.largest = fmax(known.largest, operand->largest);
        if (!operand->elements) {
            known.scalar_input = (int)max_i64(known.scalar_input, operand->scalar_input);
            is_knowable = false;
        }
    }
    known.elements = is_knowable ? all_elements(&at, known.count) : NULL;
    return known;
}

Known known_of(KnownNodes *nodes, const Graph *graph, NodeId id) {
    while (nodes->count <= id) {
        Known known = evaluate(nodes, graph, graph_node(graph, nodes->count));
        PUSH(graph->arena, *nodes, known);
    }
    return nodes->items[id];
}
