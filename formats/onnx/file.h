/* An ONNX file that has been read, and the tensors in it. These abandon on failure. */
#pragma once

#include <onnx.pb-c.h>

#include "ir/table.h"
#include "runtime/tensor.h"

typedef struct {
    const Onnx__FunctionProto *proto;
    LIST(const Onnx__AttributeProto *) defaults;
    int64_t node_count; /* with its calls expanded; 0 until it is surveyed, and -1 meanwhile */
} OnnxFunction;

typedef struct {
    Arena *arena;
    const char *path;
    size_t bytes;
    const Onnx__ModelProto *model;
    Table functions; /* by domain and name */
    Table tensors;   /* by TensorProto */
    Table data_files;
} OnnxFile;

/* ---- file.c */

OnnxFile *onnx_file_read(Arena *arena, const char *path);
/* The model's own function that the node calls, or NULL. */
OnnxFunction *onnx_function_of(OnnxFile *file, const Onnx__NodeProto *node);
bool onnx_is_standard_domain(const char *domain);
/* The version of the standard ops in a list, or `otherwise`. */
int64_t onnx_opset_in(Onnx__OperatorSetIdProto *const *list, size_t count, int64_t otherwise);

/* A string that is left out of a message reads as empty. */
static inline const char *or_empty(const char *text) {
    return text ? text : "";
}

/* ---- tensors.c */

/* A tensor on the CPU that the file's arena holds. Its data may be taken from the message. */
tj_tensor *onnx_file_tensor(OnnxFile *file, Onnx__TensorProto *proto);
