#include "formats/onnx/dtypes.h"
#include "formats/onnx/importers/importers.h"

#define TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

tj_tensor *checked(tj_tensor *t) {
    if (!t) {
        tj_status status = fail_on_null("import");
        abandon(status, "%s", tj_error_message());
    }
    return t;
}

tj_tensor *optional_input(const OnnxNode *node, int index) {
    return index < node->input_count ? node->inputs[index] : TJ_NONE;
}

bool has_input_at(const OnnxNode *node, int index) {
    return optional_input(node, index) != TJ_NONE;
}

tj_tensor *input_at(const OnnxNode *node, int index) {
    REQUIRE(has_input_at(node, index), "its input %d is missing", index);
    return node->inputs[index];
}

tj_tensor *ranked_input(const OnnxNode *node, int index, int least_rank) {
    tj_tensor *t = input_at(node, index);
    REQUIRE(tj_rank(t) >= least_rank, "its input %d has rank %d, but needs %d dimensions", index,
            tj_rank(t), least_rank);
    return t;
}

bool wants_output(const OnnxNode *node, int index) {
    return index < node->output_count && node->proto->output[index][0];
}

bool has_attribute(const OnnxNode *node, const char *name) {
    return onnx_attribute(node, name) != NULL;
}

static const Onnx__AttributeProto *typed_attribute(const OnnxNode *node, const char *name,
                                                   Onnx__AttributeProto__AttributeType type) {
    const Onnx__AttributeProto *attribute = onnx_attribute(node, name);
    REQUIRE(!attribute || attribute->type == type, "attribute %s must be of type %s", name,
            protobuf_c_enum_descriptor_get_value(&onnx__attribute_proto__attribute_type__descriptor,
                                                 (int)type)
                ->name);
    return attribute;
}

int64_t int_attribute(const OnnxNode *node, const char *name, int64_t otherwise) {
    const Onnx__AttributeProto *attribute = typed_attribute(node, name, TYPE(INT));
    return attribute ? attribute->i : otherwise;
}

/* Runtimes disagree on what any other number means. */
bool flag_attribute(const OnnxNode *node, const char *name, bool otherwise) {
    int64_t flag = int_attribute(node, name, otherwise);
    REQUIRE(flag == 0 || flag == 1, "attribute %s must be 0 or 1, but is %" PRId64, name, flag);
    return flag;
}

int count_attribute(const OnnxNode *node, const char *name) {
    int64_t count = int_attribute(node, name, 0);
    REQUIRE(count >= 1 && count <= INT32_MAX, "attribute %s must be given, and be positive", name);
    return (int)count;
}

double float_attribute(const OnnxNode *node, const char *name, double otherwise) {
    const Onnx__AttributeProto *attribute = typed_attribute(node, name, TYPE(FLOAT));
    return attribute ? attribute->f : otherwise;
}

const char *string_attribute(const OnnxNode *node, const char *name, const char *otherwise) {
    const Onnx__AttributeProto *attribute = typed_attribute(node, name, TYPE(STRING));
    if (!attribute) {
        return otherwise;
    }
    char *text = ROOM_FOR(char, attribute->s.len + 1);
    return attribute->s.len ? memcpy(text, attribute->s.data, attribute->s.len) : text;
}

bool attribute_is(const OnnxNode *node, const char *name, const char *value) {
    return strcmp(string_attribute(node, name, ""), value) == 0;
}

OnnxInts ints_attribute(const OnnxNode *node, const char *name) {
    const Onnx__AttributeProto *attribute = typed_attribute(node, name, TYPE(INTS));
    return attribute ? (OnnxInts){attribute->ints, (int)attribute->n_ints, true} : (OnnxInts){0};
}

OnnxReals floats_attribute(const OnnxNode *node, const char *name) {
    const Onnx__AttributeProto *attribute = typed_attribute(node, name, TYPE(FLOATS));
    if (!attribute) {
        return (OnnxReals){0};
    }
    double *items = ROOM_FOR(double, attribute->n_floats);
    for (size_t i = 0; i < attribute->n_floats; i++) {
        items[i] = attribute->floats[i];
    }
    return (OnnxReals){items, (int)attribute->n_floats, true};
}

tj_dtype dtype_attribute(const OnnxNode *node, const char *name, tj_dtype otherwise) {
    int64_t code = int_attribute(node, name, ONNX__TENSOR_PROTO__DATA_TYPE__UNDEFINED);
    tj_dtype dtype = otherwise;
    if (code != ONNX__TENSOR_PROTO__DATA_TYPE__UNDEFINED && !onnx_dtype_of_code(code, &dtype)) {
        abandon(TJ_UNSUPPORTED, "dtype %s is not supported", onnx_code_label(code).text);
    }
    return dtype;
}

tj_tensor *tensor_attribute(const OnnxNode *node, const char *name) {
    const Onnx__AttributeProto *attribute = typed_attribute(node, name, TYPE(TENSOR));
    if (!attribute) {
        return TJ_NONE;
    }
    REQUIRE(attribute->t, "attribute %s holds no tensor", name);
    return onnx_file_tensor(node->scope->import->file, attribute->t);
}

const Onnx__GraphProto *graph_attribute(const OnnxNode *node, const char *name) {
    const Onnx__AttributeProto *attribute = typed_attribute(node, name, TYPE(GRAPH));
    REQUIRE(attribute && attribute->g, "attribute %s must hold a graph", name);
    return attribute->g;
}

int axis_within(int64_t axis, int rank) {
    REQUIRE(axis >= -rank && axis < rank, "there is no axis %" PRId64 " in rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

int axis_attribute(const OnnxNode *node, int64_t otherwise, int rank) {
    return axis_within(int_attribute(node, "axis", otherwise), rank);
}

tj_dims axes_within(OnnxInts axes, int rank) {
    if (rank > TJ_MAX_RANK) {
        abandon(TJ_UNSUPPORTED, "its result has rank %d; the most is %d", rank, TJ_MAX_RANK);
    }
    if (!axes.is_given) {
        return dims_from(0, rank);
    }
    tj_dims dims = {0};
    uint32_t seen = 0;
    for (int i = 0; i < axes.count; i++) {
        int dim = axis_within(axes.items[i], rank);
        REQUIRE(!(seen & BIT(dim)), "axis %d is listed twice", dim);
        seen |= BIT(dim);
        dims.dims[dims.count++] = dim;
    }
    return dims;
}
