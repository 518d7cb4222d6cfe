/* ONNX's codes for the types of elements. */
#pragma once

#include <tracejit/tensor.h>

#include "runtime/common.h"

/* Tells whether there is such a dtype. */
bool onnx_dtype_of_code(int64_t code, tj_dtype *dtype);
int32_t onnx_code_of_dtype(tj_dtype dtype);
/* For messages, in ONNX's spelling: "FLOAT8E5M2". */
Label onnx_code_label(int64_t code);
