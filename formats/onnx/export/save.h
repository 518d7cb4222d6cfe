#pragma once

#include "ir/graph.h"

/* What protobuf can read as one message. */
#define MOST_ONNX_FILE_BYTES ((size_t)INT32_MAX)

/* Weights go to a file of their own if the model would be larger than `most_bytes`. */
tj_status onnx_save(const Graph *graph, const char *path, size_t most_bytes);
