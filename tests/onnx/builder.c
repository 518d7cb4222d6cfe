#include "builder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

wire join(const wire *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += parts[i].size;
    }
    char *data = scratch_memory(size + 1);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].size) {
        memcpy(data + at, parts[i].data, parts[i].size);
    }
    return (wire){data, size};
}

static wire varint(uint64_t value) {
    char *data = scratch_memory(10);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) {
        data[size++] = (char)(value | 0x80);
    }
    data[size++] = (char)value;
    return (wire){data, size};
}

wire number_field(int field, int64_t value) {
    return JOIN(varint((uint64_t)field << 3), varint((uint64_t)value));
}

wire bytes_field(int field, wire contents) {
    return JOIN(varint((uint64_t)field << 3 | 2), varint(contents.size), contents);
}

wire text_field(int field, const char *text) {
    return bytes_field(field, (wire){text, strlen(text)});
}

wire renumbered(wire one, int field) {
    return JOIN(varint((uint64_t)field << 3 | 2), ((wire){one.data + 1, one.size - 1}));
}

static wire for_each_word(const char *list, int field, wire (*encode)(int, const char *)) {
    wire fields = NO_FIELDS;
    while (*list) {
        int length = (int)strcspn(list, " ");
        fields = JOIN(fields, encode(field, formatted("%.*s", length, list)));
        list += length + (list[length] == ' ');
    }
    return fields;
}

static wire number_word(int field, const char *word) {
    return number_field(field, strtoll(word, NULL, 10));
}

static wire dimension_word(int field, const char *word) {
    if (word[0] == '?') {
        return bytes_field(field, NO_FIELDS);
    }
    return bytes_field(field, word[0] <= '9' ? number_word(1, word) : text_field(2, word));
}

wire graph_input(const char *name, int dtype, const char *dims) {
    wire shape = bytes_field(2, for_each_word(dims, 1, dimension_word));
    wire type = bytes_field(2, bytes_field(1, JOIN(number_field(1, dtype), shape)));
    return bytes_field(11, JOIN(text_field(1, name), type));
}

wire graph_output(const char *name) {
    return bytes_field(12, text_field(1, name));
}

wire weight(const char *name, int dtype, const char *dims, wire data) {
    wire sizes = for_each_word(dims, 1, number_word);
    return bytes_field(5, JOIN(sizes, number_field(2, dtype), text_field(8, name), data));
}

wire integers(const char *name, const char *dims, const char *values) {
    return weight(name, ONNX_INT64, dims, for_each_word(values, 7, number_word));
}

wire node(const char *op, const char *inputs, const char *outputs, wire more) {
    return bytes_field(1, JOIN(for_each_word(inputs, 1, text_field),
                               for_each_word(outputs, 2, text_field), text_field(4, op), more));
}

wire raw(wire elements) {
    return bytes_field(9, elements);
}

static wire data_entry(const char *key, const char *value) {
    return bytes_field(13, JOIN(text_field(1, key), text_field(2, value)));
}

wire external(const char *location, const char *offset) {
    return JOIN(data_entry("location", location), data_entry("offset", offset),
                number_field(14, 1));
}

static wire attribute(const char *name, int type, wire value) {
    return bytes_field(5, JOIN(text_field(1, name), number_field(20, type), value));
}

wire int_attribute(const char *name, int64_t value) {
    return attribute(name, 2, number_field(3, value));
}

wire ints_attribute(const char *name, const char *values) {
    return attribute(name, 7, for_each_word(values, 8, number_word));
}

wire text_attribute(const char *name, const char *text) {
    return attribute(name, 3, text_field(4, text));
}

wire graph_attribute(const char *name, wire graph) {
    return attribute(name, 5, bytes_field(6, graph));
}

wire referring_attribute(const char *name, const char *callers) {
    return attribute(name, 2, text_field(21, callers));
}

wire call_of(const char *function, const char *inputs, const char *outputs, wire more) {
    return node(function, inputs, outputs, JOIN(text_field(7, "local"), more));
}

/* A function has its nodes in field 7, where a graph has them in field 1. */
wire function(const char *name, wire only_node, wire more) {
    wire moved = renumbered(only_node, 7);
    return bytes_field(25, JOIN(text_field(1, name), text_field(10, "local"), text_field(4, "x"),
                                text_field(5, "y"), moved, more));
}

wire model_of(wire graph, int opset) {
    return JOIN(number_field(1, 8), bytes_field(7, graph), bytes_field(8, number_field(2, opset)));
}

void put_bytes(const char *path, wire contents) {
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    if (file < 0) {
        fail_msg("cannot create %s", path);
        return;
    }
    assert_int_equal(write(file, contents.data, contents.size), contents.size);
    assert_int_equal(close(file), 0);
}

tj_graph *try_loading(wire model) {
    put_bytes("model.onnx", model);
    return tj_graph_load("model.onnx");
}

tj_graph *try_graph(wire graph) {
    return try_loading(model_of(graph, 18));
}

tj_program *compile_onnx(wire graph) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    return compile_graph(owned_graph(try_graph(graph)), options);
}
