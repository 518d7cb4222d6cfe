/* Writes small ONNX files byte by byte, so that tests can also write wrong ones. */
#pragma once

#include "support/folder.h"
#include "support/support.h"

/* Encoded fields, which are freed when the test ends. */
typedef struct {
    const char *data;
    size_t size;
} wire;

enum {
    ONNX_FLOAT = 1,
    ONNX_INT8 = 3,
    ONNX_INT64 = 7,
    ONNX_STRING = 8,
    ONNX_BOOL = 9,
    ONNX_FLOAT8E5M2 = 19
};

#define NO_FIELDS ((wire){"", 0})
#define JOIN(...) join((wire[]){__VA_ARGS__}, COUNT_OF(((wire[]){__VA_ARGS__})))
#define ELEMENTS(type, ...)                                                                        \
    ((wire){(const char *)(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})})

wire join(const wire *parts, size_t count);
wire number_field(int field, int64_t value);
wire bytes_field(int field, wire contents);
wire text_field(int field, const char *text);
/* One field of bytes, with a number below 16, under another number. */
wire renumbered(wire one, int field);

/* Lists are words with spaces between them. A dimension is a number, a name or "?". */

/* ---- Fields of a graph. */
wire graph_input(const char *name, int dtype, const char *dims);
wire graph_output(const char *name);
/* `data` is more fields of the tensor, such as raw(...). */
wire weight(const char *name, int dtype, const char *dims, wire data);
wire integers(const char *name, const char *dims, const char *values);
wire node(const char *op, const char *inputs, const char *outputs, wire more);

/* ---- Fields of a tensor. */
wire raw(wire elements);
wire external(const char *location, const char *offset);

/* ---- Fields of a node. */
wire int_attribute(const char *name, int64_t value);
wire ints_attribute(const char *name, const char *values);
wire text_attribute(const char *name, const char *text);
wire graph_attribute(const char *name, wire graph);
wire referring_attribute(const char *name, const char *callers);
wire call_of(const char *function, const char *inputs, const char *outputs, wire more);

/* ---- Models. A function maps x to y by one node, and `more` is fields of it. */
wire function(const char *name, wire only_node, wire more);
wire model_of(wire graph, int opset);

void put_bytes(const char *path, wire contents);
/* These write model.onnx in the current folder, and load it. */
tj_graph *try_loading(wire model);
tj_graph *try_graph(wire graph);
tj_program *compile_onnx(wire graph);
