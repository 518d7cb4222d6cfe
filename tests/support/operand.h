/* Test inputs, described in a few words.
 *
 *     f32[n,4m] positive transposed    a tensor: dtype, sizes, then a domain and a layout if any
 *     i64[n] below m                   indices in [0, m)
 *     2.5    -3    true                a C number
 *     numel                            a tj_size: the element count of the first operand
 *     none                             TJ_NONE
 *
 * The domains are listed in domain.c and the layouts in transfer.h. The values are pseudo-random,
 * and the same on every run. */
#pragma once

#include "transfer.h"

/* Values for the letters n, m, k and b, written in that order as "5x3". */
typedef struct {
    int64_t sizes[4];
    char text[48];
} size_point;

/* Reads the next of a list of points, such as "5x3 0x3", and steps past it. */
bool next_size_point(const char **list, size_point *point);

typedef enum {
    OPERAND_TENSOR,
    OPERAND_NUMBER,
    OPERAND_NUMEL,
    OPERAND_NONE
} operand_kind;

typedef struct {
    operand_kind kind;
    array *values; /* NULL for "none" */
    memory_layout layout;
} operand;

enum {
    MAX_OPERANDS = 8
};

typedef struct {
    operand items[MAX_OPERANDS];
    size_t count;
} operand_list;

/* Reads operands that are separated by semicolons. Tensors that name no layout get `layout`. */
operand_list make_operands(const char *text, const size_point *point, memory_layout layout);

/* These take one tensor with sizes in figures: "f32[2,3]". */
array *sample_array(const char *text);
tj_tensor *sample_tensor(const char *text);
array *literal_array(const char *text, const double *values, size_t count);

#define ARRAY(text, ...)                                                                           \
    literal_array(text, (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})))
#define TENSOR(text, ...) tensor_from_array(ARRAY(text, __VA_ARGS__), LAYOUT_CONTIGUOUS)
