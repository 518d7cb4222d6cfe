/* The vocabulary of the exporter: nodes, attributes, constants and casts. */
#include "formats/onnx/dtypes.h"
#include "formats/onnx/export/exporter.h"
#include "ir/graph_names.h"

enum {
    MAX_ATTRIBUTES = 6,
    MAX_NODE_OUTPUTS = 3
};

static char *fresh_name(Exporter *e, const char *otherwise) {
    const char *given = e->current ? e->current->name : NULL;
    return (char *)name_claim(e->arena, &e->names, given && given[0] ? given : otherwise);
}

static Onnx__NodeProto *last_node(const Exporter *e) {
    return e->nodes.items[e->nodes.count - 1];
}

static void append_node(Exporter *e, const char *op, const Wire *inputs, int count,
                        const char *output) {
    Onnx__NodeProto *node = NEW(e->arena, Onnx__NodeProto, 1);
    onnx__node_proto__init(node);
    node->op_type = (char *)op;
    node->input = NEW(e->arena, char *, count);
    for (int i = 0; i < count; i++) {
        node->input[node->n_input++] = (char *)inputs[i].name;
    }
    node->output = NEW(e->arena, char *, MAX_NODE_OUTPUTS);
    node->output[node->n_output++] = (char *)output;
    node->attribute = NEW(e->arena, Onnx__AttributeProto *, MAX_ATTRIBUTES);
    PUSH(e->arena, e->nodes, node);
}

Wire add_node(Exporter *e, const char *op, const Wire *inputs, int count) {
    Wire result = {fresh_name(e, e->current && e->current->source ? e->current->source : op),
                   inputs[0].dtype};
    append_node(e, op, inputs, count, result.name);
    return result;
}

Wire add_next_output(Exporter *e, tj_dtype dtype) {
    Onnx__NodeProto *node = last_node(e);
    node->output[node->n_output++] = fresh_name(e, node->output[0]);
    return (Wire){node->output[node->n_output - 1], dtype};
}

void add_named_copy(Exporter *e, Wire x, const char *name) {
    append_node(e, "Identity", &x, 1, name);
}

static Onnx__AttributeProto *add_attribute(Exporter *e, const char *name,
                                           Onnx__AttributeProto__AttributeType type) {
    Onnx__AttributeProto *attribute = NEW(e->arena, Onnx__AttributeProto, 1);
    onnx__attribute_proto__init(attribute);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    last_node(e)->attribute[last_node(e)->n_attribute++] = attribute;
    return attribute;
}

void set_int(Exporter *e, const char *name, int64_t value) {
    Onnx__AttributeProto *attribute =
        add_attribute(e, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
    attribute->has_i = true;
    attribute->i = value;
}

void set_ints(Exporter *e, const char *name, const int64_t *values, int count) {
    Onnx__AttributeProto *attribute =
        add_attribute(e, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
    attribute->n_ints = (size_t)count;
    attribute->ints = COPY(e->arena, values, count);
}

void set_string(Exporter *e, const char *name, const char *value) {
    Onnx__AttributeProto *attribute =
        add_attribute(e, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING);
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
}

Wire add_initializer(Exporter *e, Wire wire, const Layout *layout, const void *data) {
    Onnx__TensorProto *tensor = NEW(e->arena, Onnx__TensorProto, 1);
    onnx__tensor_proto__init(tensor);
    tensor->name = (char *)wire.name;
    tensor->has_data_type = true;
    tensor->data_type = onnx_code_of_dtype(wire.dtype);
    tensor->n_dims = (size_t)layout->rank;
    tensor->dims = COPY(e->arena, layout->sizes, layout->rank);
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){
        (size_t)layout_numel(layout) * tj_dtype_size(wire.dtype), (uint8_t *)data};
    PUSH(e->arena, e->initializers, tensor);
    return wire;
}

/* `stored` holds the elements as they lie in memory, one to a word. */
static Wire shared_constant(Exporter *e, tj_dtype dtype, const int64_t *stored, Layout layout) {
    int count = (int)layout_numel(&layout);
    int64_t key[2 + 2 * TJ_MAX_RANK] = {dtype, layout.rank};
    memcpy(key + 2, stored, (size_t)count * sizeof *stored);
    TableValue *entry = table_at(e->arena, &e->constants, key, 2 + count);
    if (!entry->is_set) {
        Wire wire = {name_claim(e->arena, &e->names, "constant"), dtype};
        add_initializer(e, wire, &layout, COPY(e->arena, key + 2, count + 1));
        *entry = (TableValue){.is_set = true, .pointer = wire.name};
    }
    return (Wire){entry->pointer, dtype};
}

Wire word_wire(Exporter *e, tj_dtype dtype, int64_t word) {
    int64_t stored = word;
    if (dtype == TJ_F32) {
        stored = 0;
        memcpy(&stored, &(float){(float)double_of_bits(word)}, sizeof(float));
    } else if (dtype_is_narrow_float(dtype)) {
        stored = dtype_narrow_bits(dtype, double_of_bits(word));
    }
    return shared_constant(e, dtype, &stored, (Layout){0});
}

Wire number_like(Exporter *e, Wire like, double value) {
    return word_wire(e, like.dtype, dtype_convert_word(bits_of_double(value), TJ_F64, like.dtype));
}

Wire int_list(Exporter *e, const int64_t *values, int count) {
    return shared_constant(e, TJ_I64, values, (Layout){.rank = 1, .sizes = {count}});
}

Wire dim_list(Exporter *e, uint32_t dims) {
    int64_t list[TJ_MAX_RANK] = {0};
    int count = 0;
    for (; dims; dims &= dims - 1) {
        list[count++] = __builtin_ctz(dims);
    }
    return int_list(e, list, count);
}

Wire as_dtype(Exporter *e, Wire x, tj_dtype dtype) {
    if (x.dtype == dtype) {
        return x;
    }
    Wire result = {NODE(e, "Cast", x).name, dtype};
    set_int(e, "to", onnx_code_of_dtype(dtype));
    return result;
}

Wire as_one_of(Exporter *e, Wire x, uint32_t dtypes) {
    if (dtypes & BIT(x.dtype)) {
        return x;
    }
    if (x.dtype == TJ_F64) {
        warn_later(e, arena_format(e->arena,
                                   "%s is computed in float32, since ONNX Runtime lacks it in "
                                   "float64",
                                   op_info(e->current->op)->name));
    }
    bool is_small = tj_dtype_size(x.dtype) < sizeof(int32_t);
    return as_dtype(e, x, dtype_is_float(x.dtype) ? TJ_F32 : is_small ? TJ_I32 : TJ_I64);
}

Wire compare(Exporter *e, const char *op, Wire a, Wire b) {
    a = as_one_of(e, a, ORDERED);
    b = as_one_of(e, b, ORDERED);
    return (Wire){NODE(e, op, a, b).name, TJ_BOOL};
}

Wire is_nan(Exporter *e, Wire x) {
    return (Wire){NODE(e, "IsNaN", x).name, TJ_BOOL};
}

Wire choose(Exporter *e, Wire condition, Wire a, Wire b) {
    Wire first = as_one_of(e, a, COMMON);
    Wire second = as_one_of(e, b, COMMON);
    return as_dtype(e, (Wire){NODE(e, "Where", condition, first, second).name, first.dtype},
                    a.dtype);
}

void warn_later(Exporter *e, const char *message) {
    TableValue *entry = table_at_string(e->arena, &e->warned, message);
    if (!entry->is_set) {
        entry->is_set = true;
        PUSH(e->arena, e->warnings, message);
    }
}
