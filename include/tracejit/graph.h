/* Keeping a graph as text, and using one that was traced elsewhere. */
#pragma once

#include <tracejit/trace.h>

TJ_BEGIN_API

/* Writes a .tj file, with the weights as they are now: all but the smallest go beside it, into
 * weights-CHECKSUM.safetensors. A path that ends in .onnx gives an ONNX model instead, with a
 * warning for whatever ONNX cannot express. A failure or a kill leaves either the old files or the
 * new ones. */
tj_status tj_graph_save(const tj_graph *graph, const char *path);
/* Reads .tj text, or an ONNX model if the path ends in .onnx. Needs no GPU, wherever the graph was
 * traced: weights stay on the host until tj_compile. */
tj_graph *tj_graph_load(const char *path);
/* The same, with examples for an ONNX model's inputs, matched by name; other names are passed over.
 * The model is traced on them, so where an input's value decides a shape, an axis or a branch, that
 * value is taken and guarded. A .tj file has its own examples. */
tj_graph *tj_graph_load_with_examples(const char *path, const char *const *names,
                                      tj_tensor *const *examples, size_t count);

/* In a trace: records the graph's ops, guards and captures, as if its model had been called.
 * Outside a trace it is an error: compile the graph and run that. */
tj_status tj_graph_call(const tj_graph *graph, tj_tensor *const *inputs, size_t n_inputs,
                        tj_tensor **outputs, size_t n_outputs);

size_t tj_graph_input_count(const tj_graph *graph);
size_t tj_graph_output_count(const tj_graph *graph);

/* What tj_name gave, or else input0, output0 and so on. No two inputs share a name, nor two
 * outputs: a repeated one gets _2, _3. The string lives as long as the graph. */
const char *tj_graph_input_name(const tj_graph *graph, size_t index);
const char *tj_graph_output_name(const tj_graph *graph, size_t index);

/* The dtype and device of an input as it was traced. Zeroed, with an error, for a bad index. */
tj_options tj_graph_input_options(const tj_graph *graph, size_t index);

TJ_END_API
