/* Reverse-mode differentiation of single elements, with error bounds. Views and writes only move
 * elements about, so unlike tj_grad this needs no rule for them. */
#pragma once

#include "element.h"

typedef struct Tape Tape;

/* An infinite error stands for a slope that is not known. */
typedef struct {
    double value;
    double error;
} Slope;

#define UNIT_SLOPE ((Slope){1, 0})
#define SLOPE_OF_A_TIE ((Slope){0.5, 0.5})

/* A NULL tape records nothing. */
Tape *tape_new(void);
int32_t tape_node(Tape *tape, tj_dtype dtype);
/* Notes that the node depends on the operand's. A node of 0 is made first, with the dtype. */
void tape_link(Tape *tape, int32_t *node, tj_dtype dtype, Element operand, Slope slope);
/* Notes that an index picks the node, so that its gradient is a sum by index. */
void tape_note_indexed(Tape *tape, int32_t node);

/* Works out the gradient of one node by all others, for tape_gradient to give. */
void tape_sweep(Tape *tape, int32_t scalar);
Element tape_gradient(const Tape *tape, int32_t node);
