/* Attention as one node, which only recognize_attention makes. For query i and key j:
 *
 *   score = (keep[i, j] ? scale * dot(query[i], key[j]) : fill) + bias[i, j]
 *
 * or -inf where j > i + diagonal, which is the node's `size` unless that is NULL. Row i of the
 * result is the sum of the values, weighted by the softmax of its scores.
 *
 * All operands but the scale's factor have one rank. A mask may have a size of 1 for any but the
 * keys. On the CPU it is transposed, and float32 if it differs from row to row. A constant stands
 * for an operand that is left out.
 *
 * A node with the last two operands gives the gradients by the query, the key and the value
 * instead: one vector of all three, each laid out as the result would be. */
#pragma once

#include "ir/graph.h"

typedef enum {
    ATTENTION_QUERY,
    ATTENTION_KEY,
    ATTENTION_VALUE,
    ATTENTION_KEEP,
    ATTENTION_BIAS,         /* float32 */
    ATTENTION_SCALE_FACTOR, /* float32 and 0-d */
    ATTENTION_GRADIENT,
    ATTENTION_MEAN_SLOPE, /* for each row, the dot product of the result and its gradient */
    ATTENTION_OPERANDS
} AttentionRole;

/* What a routine is compiled for. CUDA source repeats the list. */
#define ATTENTION_TRAITS                                                                           \
    HAS_KEEP = 1, HAS_BIAS = 2, ROUNDS_SCORES = 4, CLEARS_NAN_ROWS = 8, KEEPS_BY_ROW = 16,         \
    BIASES_BY_ROW = 32, IS_CAUSAL = 64, HAS_SCALE_FACTOR = 128

enum {
    ATTENTION_TRAITS
};

struct AttentionForm {
    double scale;
    double fill;
    bool rounds_scores;      /* to the operands' narrow dtype, after the bias */
    bool zeroes_hidden_rows; /* a row of -inf has weights of 0, not NaN */
    bool clears_nan_rows;    /* and so has every other row whose weights would be NaN */
    int rows_at;             /* the result's dimension for the queries; the batch keeps its order */
};

enum {
    ATTENTION_BATCH_RANK = 3,
    FEWEST_TILED_ROWS = 4,   /* on a GPU; about that on the CPU */
    LONGEST_TILED = 1 << 29, /* queries or keys, since a GPU's tiles count in 32 bits */
    CPU_KEY_BLOCK = 64,
    CPU_TALLEST_PART = 128,
    CPU_QUERY_VECTORS = 2, /* in a panel */
    CPU_ROW_PADDING = 16   /* rows in the scratch are a multiple of this long */
};

/* Every field is a word, so that a plan fills it in. CUDA source repeats the lists. */
#define ATTENTION_OPERAND_FIELDS                                                                   \
    const void *data;                                                                              \
    int64_t batch_strides[3];                                                                      \
    int64_t row_stride; /* the elements of a row are adjacent */

typedef struct {
    ATTENTION_OPERAND_FIELDS
} AttentionOperand;

#define ATTENTION_FIELDS                                                                           \
    AttentionOperand query;                                                                        \
    AttentionOperand key;                                                                          \
    AttentionOperand value;                                                                        \
    AttentionOperand keep;                                                                         \
    AttentionOperand bias;                                                                         \
    AttentionOperand result;                                                                       \
    const float *scale_factor;                                                                     \
    void *partials;                                                                                \
    double scale;                                                                                  \
    double fill;                                                                                   \
    int64_t batch[3];                                                                              \
    int64_t matrices;                                                                              \
    int64_t rows;                                                                                  \
    int64_t keys;                                                                                  \
    int64_t depth; /* of a query and a key */                                                      \
    int64_t width; /* of a value */                                                                \
    int64_t diagonal;                                                                              \
    int64_t skips; /* CUDA: whether tiles beyond the diagonal are left out */                      \
    int64_t zeroes_hidden_rows;                                                                    \
    int64_t parts; /* of a matrix: of its keys on CUDA, and of its rows on the CPU */              \
    int64_t part_length;                                                                           \
    int64_t band; /* the parts of a CPU task, or the matrices that a GPU works on together */

typedef struct {
    ATTENTION_FIELDS
} Attention;

#define ATTENTION_GRADIENT_FIELDS                                                                  \
    Attention forward; /* its result is the query's gradient */                                    \
    AttentionOperand gradient;                                                                     \
    AttentionOperand mean_slope;                                                                   \
    AttentionOperand key_gradient;                                                                 \
    AttentionOperand value_gradient;

typedef struct {
    ATTENTION_GRADIENT_FIELDS
} AttentionGradient;

static inline bool attention_has(const Graph *graph, const Node *node, AttentionRole role) {
    return (int)role < node->arg_count && graph_arg(graph, node, role)->op != OP_CONSTANT;
}

/* The shape of the result, or of an operand's gradient, given that with the rows second to last. */
static inline Shape with_rows_at(Shape shape, int rows_at) {
    const Size *rows = shape.dims[shape.rank - 2];
    for (int d = shape.rank - 2; d > rows_at; d--) {
        shape.dims[d] = shape.dims[d - 1];
    }
    shape.dims[rows_at] = rows;
    return shape;
}
