/* The walk over a graph's nodes. */
#include "formats/onnx/export/exporter.h"
#include "ir/graph_names.h"
#include "runtime/copy.h"
#include "runtime/device.h"

void refuse_node(const Node *node) {
    const char *op = op_info(node->op)->name;
    abandon(TJ_UNSUPPORTED, "%s (from %s) cannot be exported to ONNX", op,
            node->source ? node->source : op);
}

static bool is_written(const Graph *graph, const Node *source) {
    for (int i = 0; i < graph->writes.count; i++) {
        if (graph_arg(graph, graph_node(graph, graph->writes.items[i]), 0) == source) {
            return true;
        }
    }
    return false;
}

static Wire spell_capture(Exporter *e, const Node *node) {
    const tj_tensor *tensor = e->graph->captures.items[node->index];
    if (tensor->device.type == TJ_META) {
        abandon(TJ_INVALID, "a captured tensor is on meta, and has no values to save");
    }
    if (tensor->device.type != TJ_CPU || !layout_is_row_major(&tensor->layout)) {
        tensor = arena_adopt(e->arena, copy_to_device(tensor, HOST_DEVICE));
    }
    const char *stem = node->name && node->name[0]  ? node->name
                       : is_written(e->graph, node) ? "state"
                                                    : "weight";
    Wire wire = {name_claim(e->arena, &e->names, stem), node->dtype};
    return add_initializer(e, wire, &tensor->layout, tensor->data);
}

static Wire spell_constant(Exporter *e, const Node *node) {
    return word_wire(e, node->dtype, node->word);
}

static Wire spell_size(Exporter *e, const Node *node) {
    return scalar_size(e, node->size);
}

static Wire spell_iota(Exporter *e, const Node *node) {
    return positions(e, node->shape->dims[0], 1);
}

static Wire spell_write(Exporter *e, const Node *node) {
    return whole_operand(e, node, 1);
}

static Wire spell_expect(Exporter *e, const Node *node) {
    return whole_operand(e, node, 0);
}

// clang-format off
static Spelling *const SPELLINGS[] = {
    [OP_CAPTURE]        = spell_capture,
    [OP_CONSTANT]       = spell_constant,
    [OP_SIZE]           = spell_size,
    [OP_IOTA]           = spell_iota,
    [OP_RESHAPE]        = spell_reshape,
    [OP_PERMUTE]        = spell_permute,
    [OP_SLICE]          = spell_slice,
    [OP_AS_STRIDED]     = spell_as_strided,
    [OP_WINDOWS]        = spell_windows,
    [OP_SUM]            = spell_reduction,
    [OP_PROD]           = spell_reduction,
    [OP_AMAX]           = spell_reduction,
    [OP_AMIN]           = spell_reduction,
    [OP_MATMUL]         = spell_matmul,
    [OP_CONV]           = spell_conv,
    [OP_CONV_TRANSPOSE] = spell_conv_transpose,
    [OP_CONV_WEIGHT]    = spell_conv_weight,
    [OP_PAD]            = spell_pad,
    [OP_CAT]            = spell_cat,
    [OP_CUMSUM]         = spell_cumsum,
    [OP_CUMPROD]        = spell_cumprod,
    [OP_ARGSORT]        = spell_argsort,
    [OP_LEXSORT]        = spell_lexsort,
    [OP_SCATTER]        = spell_scatter,
    [OP_ASSIGN]         = spell_assign,
    [OP_WRITE]          = spell_write,
    [OP_MEASURE]        = spell_measure,
    [OP_EXPECT]         = spell_expect,
};
// clang-format on

static Export spell(Exporter *e, const Node *node) {
    if (node->op == OP_EXPAND) {
        const Export *operand = &e->exports[node->args[0]];
        return (Export){operand->wire, .shape = operand->shape};
    }
    if (node->op == OP_GATHER) {
        return spell_gather(e, node);
    }
    if (node_is(node, CLASS_ELEMENTWISE)) {
        return spell_elementwise(e, node);
    }
    if ((int)node->op >= LENGTH(SPELLINGS) || !SPELLINGS[node->op]) {
        refuse_node(node);
    }
    return (Export){SPELLINGS[node->op](e, node), .shape = *node->shape};
}

void export_nodes(Exporter *e) {
    for (NodeId id = 0; id < e->graph->nodes.count; id++) {
        const Node *node = graph_node(e->graph, id);
        if (dtype_is_complex(node->dtype)) {
            abandon(TJ_UNSUPPORTED, "%s: %s cannot be exported to ONNX, which has no ops for it",
                    node->source ? node->source : op_info(node->op)->name,
                    tj_dtype_name(node->dtype));
        }
        if (node->op != OP_INPUT) {
            e->current = node;
            e->exports[id] = spell(e, node);
            e->exports[id].wire = as_dtype(e, e->exports[id].wire, node->dtype);
        }
    }
    e->current = NULL;
}

void drop_unused(Exporter *e, const Onnx__GraphProto *ports) {
    Table used = {0};
    for (size_t i = 0; i < ports->n_input; i++) {
        table_at_pointer(e->arena, &used, ports->input[i]->name)->is_set = true;
    }
    for (size_t i = 0; i < ports->n_output; i++) {
        table_at_pointer(e->arena, &used, ports->output[i]->name)->is_set = true;
    }
    int first_kept = e->nodes.count;
    for (int i = e->nodes.count - 1; i >= 0; i--) {
        Onnx__NodeProto *node = e->nodes.items[i];
        /* Of several outputs, only the last is ever used. */
        if (table_at_pointer(e->arena, &used, node->output[node->n_output - 1])->is_set) {
            e->nodes.items[--first_kept] = node;
            for (size_t j = 0; j < node->n_input; j++) {
                table_at_pointer(e->arena, &used, node->input[j])->is_set = true;
            }
        }
    }
    e->nodes.items += first_kept;
    e->nodes.count = e->nodes.capacity = e->nodes.count - first_kept;

    int kept = 0;
    for (int i = 0; i < e->initializers.count; i++) {
        Onnx__TensorProto *tensor = e->initializers.items[i];
        if (table_at_pointer(e->arena, &used, tensor->name)->is_set) {
            e->initializers.items[kept++] = tensor;
        }
    }
    e->initializers.count = kept;
}
