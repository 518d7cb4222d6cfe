/* An einsum equation, once read. Each dimension has a label: a letter, or for a dimension under an
 * ellipsis a small number that counts from the last of them. */
#pragma once

#include "tracer/dispatch.h"

/* The labels of one tensor's dimensions. Those past its rank are 0. */
typedef union {
    char of[TJ_MAX_RANK];
    int64_t word; /* for a call's attributes */
} Labels;

enum {
    MAX_EINSUM_TENSORS = 64
};

typedef struct {
    Labels operands[MAX_EINSUM_TENSORS];
    Labels result;
} Equation;

int labels_rank(Labels labels);
/* The first dimension with the label, or -1. */
int labels_find(Labels labels, char label);

tj_status equation_parse(const char *text, tj_tensor *const *tensors, size_t count,
                         Equation *equation);
