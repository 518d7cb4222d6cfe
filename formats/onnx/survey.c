/* Finds all that is unsupported in a model, before any of it is imported. */
#include <inttypes.h>

#include "formats/onnx/dtypes.h"
#include "formats/onnx/importers/importers.h"
#include "ir/graph_names.h"

static const Importer *const TABLES[] = {
    ACTIVATION_IMPORTERS,  ATTENTION_IMPORTERS, CONTROL_IMPORTERS,      CONVOLUTION_IMPORTERS,
    ELEMENTWISE_IMPORTERS, FACTORY_IMPORTERS,   INDEXING_IMPORTERS,     LAYER_IMPORTERS,
    LOSS_IMPORTERS,        POOLING_IMPORTERS,   QUANTIZATION_IMPORTERS, RECURRENT_IMPORTERS,
    REDUCTION_IMPORTERS,   RESIZE_IMPORTERS,    SAMPLING_IMPORTERS,     SEQUENCE_IMPORTERS,
    SHAPE_IMPORTERS,       SLICE_IMPORTERS,
};

const Importer *onnx_importer_of(const Onnx__NodeProto *node) {
    const char *op = or_empty(node->op_type);
    for (int t = 0; t < LENGTH(TABLES) && onnx_is_standard_domain(node->domain); t++) {
        for (const Importer *importer = TABLES[t]; importer->op; importer++) {
            if (strcmp(importer->op, op) == 0) {
                return importer;
            }
        }
    }
    return NULL;
}

typedef struct {
    OnnxFile *file;
    Table seen;
    Text list;
    int unlisted;
    int depth;
} Survey;

static void lacks(Survey *survey, const char *format, ...) PRINTF_LIKE(2);

static void lacks(Survey *survey, const char *format, ...) {
    const size_t room = ERROR_MESSAGE_BYTES - 64 - min_i64(strlen(survey->file->path), 256);
    Text item = {.arena = survey->list.arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&item, format, arguments);
    va_end(arguments);
    TableValue *entry = table_at_string(item.arena, &survey->seen, text_string(&item));
    if (!entry->is_set && survey->list.length + item.length > room) {
        survey->unlisted++;
    } else if (!entry->is_set) {
        text_add(&survey->list, "%s%s", survey->list.length ? ", " : "", text_string(&item));
    }
    entry->is_set = true;
}

static void report(const Survey *survey) {
    if (survey->unlisted > 0) {
        abandon(TJ_UNSUPPORTED, "not supported: %s and %d more", text_string(&survey->list),
                survey->unlisted);
    }
    if (survey->list.length > 0) {
        abandon(TJ_UNSUPPORTED, "not supported: %s", text_string(&survey->list));
    }
}

static void survey_dtype(Survey *survey, int64_t code) {
    tj_dtype dtype;
    if (code != ONNX__TENSOR_PROTO__DATA_TYPE__UNDEFINED && !onnx_dtype_of_code(code, &dtype)) {
        lacks(survey, "dtype %s", onnx_code_label(code).text);
    }
}

static void survey_type(Survey *survey, const Onnx__TypeProto *type) {
    switch (type ? type->value_case : ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    case ONNX__TYPE_PROTO__VALUE__NOT_SET:
        break;
    case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
        survey_dtype(survey, type->tensor_type->elem_type);
        break;
    default:
        lacks(
            survey, "%s",
            protobuf_c_message_descriptor_get_field(type->base.descriptor, type->value_case)->name);
    }
}

/* Where `word` ends in a list of words with one separator, or NULL. */
static const char *find_word(const char *list, char separator, const char *word, size_t length) {
    while (*list && *list != ' ') {
        size_t own = strcspn(list, "=| ");
        if (own == length && memcmp(list, word, length) == 0) {
            return list + own;
        }
        list += strcspn(list, separator == ' ' ? " " : "| ");
        list += *list == separator;
    }
    return NULL;
}

static void survey_attribute(Survey *survey, const Importer *importer, const char *name,
                             const Onnx__AttributeProto *value) {
    const char *rest = find_word(or_empty(importer->attributes), ' ', name, strlen(name));
    if (!rest) {
        lacks(survey, "attribute %.60s of %s", name, importer->op);
        return;
    }
    size_t count = value->has_s ? 1 : value->n_strings;
    for (size_t i = 0; i < count && *rest == '='; i++) {
        ProtobufCBinaryData text = value->has_s ? value->s : value->strings[i];
        const char *word = text.len ? (const char *)text.data : "";
        if (!find_word(rest + 1, '|', word, text.len)) {
            lacks(survey, "%s=%.*s of %s", name, (int)min_i64((int64_t)text.len, 60), word,
                  importer->op);
        }
    }
    if (find_word("to dtype output_dtype output_datatype", ' ', name, strlen(name))) {
        survey_dtype(survey, value->i);
    }
}

static void survey_op(Survey *survey, const Onnx__NodeProto *node, int64_t opset) {
    const Importer *importer = onnx_importer_of(node);
    if (!importer) {
        const char *domain = onnx_is_standard_domain(node->domain) ? "" : node->domain;
        lacks(survey, "op %.60s%s%.60s", domain, domain[0] ? "." : "", or_empty(node->op_type));
    } else if (opset < 1 || opset > NEWEST_OPSET) {
        lacks(survey, "opset %" PRId64 " (the newest is %d)", opset, NEWEST_OPSET);
    } else if (opset < importer->since) {
        lacks(survey, "op %s before opset %d", importer->op, importer->since);
    } else {
        for (size_t i = 0; i < node->n_attribute; i++) {
            const Onnx__AttributeProto *attribute = node->attribute[i];
            survey_attribute(survey, importer, or_empty(attribute->name), attribute);
        }
    }
}

/* These three give the number of nodes, with calls of functions expanded. */
static int64_t survey_graph(Survey *survey, const Onnx__GraphProto *graph, int64_t opset);
static int64_t survey_function(Survey *survey, OnnxFunction *function, int64_t opset);

static int64_t survey_nodes(Survey *survey, Onnx__NodeProto *const *nodes, size_t count,
                            int64_t opset) {
    if (++survey->depth > MAX_SCOPE_DEPTH) {
        abandon(TJ_UNSUPPORTED, "functions and subgraphs nest more than %d deep", MAX_SCOPE_DEPTH);
    }
    int64_t total = 1;
    for (size_t i = 0; i < count; i++) {
        OnnxFunction *function = onnx_function_of(survey->file, nodes[i]);
        if (function) {
            total += survey_function(survey, function, opset);
        } else {
            survey_op(survey, nodes[i], opset);
        }
        for (size_t a = 0; a < nodes[i]->n_attribute; a++) {
            const Onnx__AttributeProto *attribute = nodes[i]->attribute[a];
            survey_dtype(survey, attribute->t ? attribute->t->data_type : 0);
            total += attribute->g ? survey_graph(survey, attribute->g, opset) : 0;
        }
        if (++total > MAX_NODES) {
            abandon(TJ_UNSUPPORTED, "it has more than %d nodes once functions are expanded",
                    MAX_NODES);
        }
    }
    survey->depth--;
    return total;
}

static int64_t survey_function(Survey *survey, OnnxFunction *function, int64_t opset) {
    const Onnx__FunctionProto *proto = function->proto;
    if (function->node_count < 0) {
        abandon(TJ_BAD_FILE, "the function %s calls itself", or_empty(proto->name));
    }
    if (function->node_count == 0) {
        function->node_count = -1;
        opset = onnx_opset_in(proto->opset_import, proto->n_opset_import, opset);
        function->node_count = survey_nodes(survey, proto->node, proto->n_node, opset);
    }
    return function->node_count;
}

static int64_t survey_graph(Survey *survey, const Onnx__GraphProto *graph, int64_t opset) {
    int64_t total = survey_nodes(survey, graph->node, graph->n_node, opset);
    for (size_t i = 0; i < graph->n_input; i++) {
        survey_type(survey, graph->input[i]->type);
    }
    for (size_t i = 0; i < graph->n_output; i++) {
        survey_type(survey, graph->output[i]->type);
    }
    for (size_t i = 0; i < graph->n_initializer; i++) {
        survey_dtype(survey, graph->initializer[i]->data_type);
    }
    if (graph->n_sparse_initializer > 0) {
        lacks(survey, "sparse_initializer");
    }
    return total;
}

void onnx_survey(OnnxFile *file) {
    const Onnx__ModelProto *model = file->model;
    Survey survey = {.file = file, .list.arena = file->arena};
    survey_graph(&survey, model->graph,
                 onnx_opset_in(model->opset_import, model->n_opset_import, 0));
    report(&survey);
}

void onnx_survey_call(const OnnxNode *node) {
    OnnxFile *file = node->scope->import->file;
    Survey survey = {.file = file, .list.arena = file->arena};
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const char *name = or_empty(node->proto->attribute[i]->name);
        const Onnx__AttributeProto *value = onnx_attribute(node, name);
        if (value) {
            survey_attribute(&survey, node->importer, name, value);
        }
    }
    report(&survey);
}
