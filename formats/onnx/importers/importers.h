/* The tables of importers, and what importers are written with. These abandon on failure. */
#pragma once

#include <inttypes.h>
#include <math.h>

#include "formats/onnx/import.h"

/* Each ends with a zeroed entry. */
extern const Importer ACTIVATION_IMPORTERS[];
extern const Importer ATTENTION_IMPORTERS[];
extern const Importer CONTROL_IMPORTERS[];
extern const Importer CONVOLUTION_IMPORTERS[];
extern const Importer ELEMENTWISE_IMPORTERS[];
extern const Importer FACTORY_IMPORTERS[];
extern const Importer INDEXING_IMPORTERS[];
extern const Importer LAYER_IMPORTERS[];
extern const Importer LOSS_IMPORTERS[];
extern const Importer POOLING_IMPORTERS[];
extern const Importer QUANTIZATION_IMPORTERS[];
extern const Importer RECURRENT_IMPORTERS[];
extern const Importer REDUCTION_IMPORTERS[];
extern const Importer RESIZE_IMPORTERS[];
extern const Importer SAMPLING_IMPORTERS[];
extern const Importer SEQUENCE_IMPORTERS[];
extern const Importer SHAPE_IMPORTERS[];
extern const Importer SLICE_IMPORTERS[];

/* A list that is left out has no items and is not `is_given`. */
#define ONNX_LIST(type)                                                                            \
    struct {                                                                                       \
        const type *items;                                                                         \
        int count;                                                                                 \
        bool is_given;                                                                             \
    }

typedef ONNX_LIST(tj_size) OnnxSizes;
typedef ONNX_LIST(int64_t) OnnxInts;
typedef ONNX_LIST(double) OnnxReals;

/* Refuses a node that breaks ONNX's rules. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : abandon(TJ_BAD_FILE, __VA_ARGS__))

/* ---- node.c: inputs and attributes. */

/* Passes on the error behind a NULL. */
tj_tensor *checked(tj_tensor *t);
tj_tensor *input_at(const OnnxNode *node, int index);
/* The same, for an input of at least that rank. */
tj_tensor *ranked_input(const OnnxNode *node, int index, int least_rank);
tj_tensor *optional_input(const OnnxNode *node, int index); /* or TJ_NONE */
bool has_input_at(const OnnxNode *node, int index);
bool wants_output(const OnnxNode *node, int index);

bool has_attribute(const OnnxNode *node, const char *name);
int64_t int_attribute(const OnnxNode *node, const char *name, int64_t otherwise);
bool flag_attribute(const OnnxNode *node, const char *name, bool otherwise);
/* One that must be given, and be a count from 1 to INT32_MAX. */
int count_attribute(const OnnxNode *node, const char *name);
double float_attribute(const OnnxNode *node, const char *name, double otherwise);
const char *string_attribute(const OnnxNode *node, const char *name, const char *otherwise);
/* Whether a string is given as `value`. */
bool attribute_is(const OnnxNode *node, const char *name, const char *value);
OnnxInts ints_attribute(const OnnxNode *node, const char *name);
OnnxReals floats_attribute(const OnnxNode *node, const char *name);
tj_dtype dtype_attribute(const OnnxNode *node, const char *name, tj_dtype otherwise);
tj_tensor *tensor_attribute(const OnnxNode *node, const char *name); /* or TJ_NONE */
const Onnx__GraphProto *graph_attribute(const OnnxNode *node, const char *name);

/* These give a dimension counted from the start. */
int axis_within(int64_t axis, int rank);
int axis_attribute(const OnnxNode *node, int64_t otherwise, int rank);
/* In the list's order; all of them if it is not given. */
tj_dims axes_within(OnnxInts axes, int rank);

/* ---- values.c: what a tensor holds, where that decides a shape or an axis.
 *
 * Sizes stay expressions. Whatever else depends on the inputs is taken from the caller's examples
 * and guarded, or refused if there are none. TJ_NONE gives a list that is not given. */

OnnxSizes sizes_in(const OnnxNode *node, tj_tensor *t);
OnnxInts ints_in(const OnnxNode *node, tj_tensor *t);
OnnxReals reals_in(const OnnxNode *node, tj_tensor *t);
tj_size size_in(const OnnxNode *node, tj_tensor *t);
int64_t int_in(const OnnxNode *node, tj_tensor *t);
double real_in(const OnnxNode *node, tj_tensor *t);
tj_shape shape_of_sizes(OnnxSizes sizes);
tj_shape shape_in(const OnnxNode *node, tj_tensor *t);
/* A condition on sizes is guarded to stay as it is for the examples, whoever chose them. */
bool truth_in(const OnnxNode *node, tj_tensor *t);
int64_t fixed_size(const OnnxNode *node, tj_size size);
/* For a list that older opsets have as an attribute, and newer ones as an input. */
OnnxSizes sizes_argument(const OnnxNode *node, int index, const char *attribute);
OnnxInts ints_argument(const OnnxNode *node, int index, const char *attribute);

/* Whether sizes_in or reals_in would need no guard and no example. */
bool holds_sizes(const OnnxNode *node, tj_tensor *t);
bool holds_constants(const OnnxNode *node, tj_tensor *t);
/* For a tensor whose values are about to be computed, as part of the import. */
tj_tensor *affordable(const OnnxNode *node, tj_tensor *t);
/* One element that is known becomes a constant or a size, so that kernels need not compute it. */
tj_tensor *simplest_form(OnnxImport *import, tj_tensor *t);

/* Guards a relation, and refuses the node with `problem` if the examples break it. */
void require_sizes(const OnnxNode *node, tj_size left, Relation relation, tj_size right,
                   const char *problem);
/* Gives the examples' answer, and guards whichever it is. */
bool decide_sizes(const OnnxNode *node, tj_size left, Relation relation, tj_size right);
bool sizes_are_same(tj_size a, tj_size b); /* for every input; needs no guard */
bool size_is_number(tj_size size, int64_t number);

/* ---- compose.c: small compositions that several importers share. */

/* Room that lasts as long as the trace. */
void *trace_room(size_t bytes);
#define ROOM_FOR(type, count) ((type *)trace_room(sizeof(type) * (size_t)(count)))

tj_options typed(tj_dtype dtype);
tj_dtype type_of(const tj_tensor *t);
tj_tensor *cast_like(tj_tensor *x, const tj_tensor *model);
/* Float16 and bfloat16 as float32, for a formula that is to round once. */
tj_tensor *widened(tj_tensor *x);
tj_shape checked_shape(tj_tensor *t);
void append_size(tj_shape *shape, tj_size size);
/* Appends dimensions [first, end) of another shape. */
void append_sizes(tj_shape *shape, const tj_shape *from, int first, int end);
tj_size product_of_sizes(const tj_shape *shape, int first, int end);
tj_size size_divided_up(tj_size a, tj_size b);
tj_dims dims_from(int first, int end);
/* A vector as dimension `dim` of that rank, with 1 for the others. */
tj_tensor *laid_along(tj_tensor *vector, int dim, int rank);
/* 0, 1, ... count - 1, laid along a dimension. */
tj_tensor *counting_along(tj_size count, int dim, int rank, tj_dtype dtype);
/* Indices that count from the end where they are negative, as int64 from the start. */
tj_tensor *from_the_start(const OnnxNode *node, tj_tensor *indices, tj_size size);
/* The dimensions of `indices` take the place of `dim`. */
tj_tensor *take_along(tj_tensor *x, int dim, tj_tensor *indices);
/* Negative amounts cut. `value` may be TJ_NONE, for 0. */
tj_tensor *pad_along(tj_tensor *x, int dim, tj_size before, tj_size after, tj_tensor *value);
/* For `count` windows along a dimension, the sum of each one's taps. */
tj_tensor *sliding_sums(tj_tensor *x, int dim, tj_size count, int taps, int stride, int dilation);
/* A sum that starts as NULL. */
tj_tensor *add_to(tj_tensor *sum, tj_tensor *term);
/* Whether coordinates lie from 0 to size - 1. */
tj_tensor *is_position_in(tj_tensor *coordinates, tj_size size);
/* Keys' cubic filter, at distances that are not negative. */
tj_tensor *cubic_weights(tj_tensor *distances, double a);

enum {
    MAX_UNROLLED_STEPS = 4096
};

void require_unrollable(int64_t steps);

/* ---- elementwise.c */

tj_tensor *import_unary(OnnxNode *node);
#define UNARY(op, function) {op, import_unary, 1, .unary = (function)}

/* ---- sequences.c */

/* Refuses what stands for a sequence. */
tj_tensor *plain_tensor(OnnxImport *import, tj_tensor *t);
