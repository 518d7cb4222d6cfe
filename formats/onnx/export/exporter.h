/* Exporting spells each primitive in ONNX's ops, in dtypes that ONNX Runtime has kernels for.
 * Everything here abandons on failure. */
#pragma once

#include <onnx.pb-c.h>

#include "ir/graph.h"

enum {
    EXPORTED_OPSET = 18,
    EXPORTED_IR_VERSION = 8
};

/* A value in the ONNX graph. */
typedef struct {
    const char *name;
    tj_dtype dtype;
} Wire;

/* What became of a node. Its wire may be smaller than the node, and broadcast to it: an expand is
 * spelled out only for a user that does not broadcast. */
typedef struct {
    Wire wire;
    Shape shape; /* of the wire */
    Wire whole;  /* once something has needed it */
} Export;

typedef struct {
    Arena *arena;
    const Graph *graph;
    Export *exports; /* for each node */
    const Node *current;
    LIST(Onnx__NodeProto *) nodes;
    LIST(Onnx__TensorProto *) initializers;
    LIST(const char *) warnings;
    Table names;
    Table constants;
    Table sizes; /* by size, and by shape */
    Table warned;
} Exporter;

/* Gives the node's wire, in any dtype that casts to the node's. */
typedef Wire Spelling(Exporter *e, const Node *node);

/* ---- builder.c */

/* Sets of dtypes that an op has kernels for. */
#define FLOATS (BIT(TJ_F32) | BIT(TJ_F64))
#define COMMON (FLOATS | BIT(TJ_I32) | BIT(TJ_I64))
#define ORDERED (COMMON | BIT(TJ_U64))

/* The result has the dtype of the first input. */
Wire add_node(Exporter *e, const char *op, const Wire *inputs, int count);
#define NODE(e, op, ...) add_node(e, op, (Wire[]){__VA_ARGS__}, LENGTH(((Wire[]){__VA_ARGS__})))
/* These three concern the node that was added last. */
void set_int(Exporter *e, const char *name, int64_t value);
void set_ints(Exporter *e, const char *name, const int64_t *values, int count);
void set_string(Exporter *e, const char *name, const char *value);
Wire add_next_output(Exporter *e, tj_dtype dtype);
/* Gives the wire a name that the caller has claimed. */
void add_named_copy(Exporter *e, Wire x, const char *name);

/* `data` is row-major, and lasts as long as the arena. */
Wire add_initializer(Exporter *e, Wire wire, const Layout *layout, const void *data);
Wire word_wire(Exporter *e, tj_dtype dtype, int64_t word);
/* A 0-d constant in the dtype of `like`. */
Wire number_like(Exporter *e, Wire like, double value);
Wire int_list(Exporter *e, const int64_t *values, int count);
Wire dim_list(Exporter *e, uint32_t dims);

Wire as_dtype(Exporter *e, Wire x, tj_dtype dtype);
/* In the nearest of those dtypes. A uint64 keeps its bits; a float64 that narrows is warned of. */
Wire as_one_of(Exporter *e, Wire x, uint32_t dtypes);
Wire compare(Exporter *e, const char *op, Wire a, Wire b);
Wire is_nan(Exporter *e, Wire x);
Wire choose(Exporter *e, Wire condition, Wire a, Wire b);
/* Each is given once, when the file has been saved. */
void warn_later(Exporter *e, const char *message);

/* ---- sizes.c. Sizes are int64 vectors, as ONNX's ops take them. */

Wire size_wire(Exporter *e, const Size *size);
Wire size_list(Exporter *e, const Size *const *sizes, int count);
Wire scalar_size(Exporter *e, const Size *size);
Spelling spell_measure;
/* `count` positions, `step` apart. */
Wire positions(Exporter *e, const Size *count, int64_t step);

/* ---- movement.c */

/* An operand in its full shape. */
Wire whole_node(Exporter *e, NodeId id);
Wire whole_operand(Exporter *e, const Node *node, int position);
Wire expanded(Exporter *e, Wire x, const Shape *shape);
Wire reshaped(Exporter *e, Wire x, const Shape *from, const Shape *to);
Wire sliced(Exporter *e, Wire x, int dim, const Size *start, const Size *length, int64_t step);
Wire joined(Exporter *e, const Wire *pieces, int count, int dim);
Wire permuted(Exporter *e, Wire x, const int64_t *order, int rank);
Spelling spell_reshape, spell_permute, spell_slice, spell_as_strided;
Spelling spell_cat, spell_scatter, spell_assign;
Export spell_gather(Exporter *e, const Node *node);

/* ---- elementwise.c, reductions.c, spatial.c, pooling.c and philox.c */

Export spell_elementwise(Exporter *e, const Node *node);
Spelling spell_reduction, spell_matmul, spell_cumsum, spell_cumprod, spell_argsort, spell_lexsort;
Spelling spell_windows, spell_pad, spell_conv, spell_conv_transpose, spell_conv_weight;
/* Tells whether the reduction is one. */
bool try_spell_pooling(Exporter *e, const Node *node, Wire *result);
/* Of a key, a stream and a position. */
Wire philox_words(Exporter *e, const Wire *operands);

/* ---- nodes.c */

/* Spells every node but the inputs, whose exports are set. */
void export_nodes(Exporter *e);
/* Drops the nodes and initializers that no input or output needs. */
void drop_unused(Exporter *e, const Onnx__GraphProto *ports);
_Noreturn void refuse_node(const Node *node);

/* ---- model.c */

/* The model's initializers point at the data of `graph`'s captures, or at copies in the arena. */
Onnx__ModelProto *export_model(Exporter *e, const Graph *graph);
Onnx__StringStringEntryProto *new_entry(Arena *arena, const char *key, const char *value);
