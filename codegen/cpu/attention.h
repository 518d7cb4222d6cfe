/* What the routines of ir/attention.h share. They compute in float32, whatever the operands are. */
#pragma once

#include "codegen/cpu/generator.h"
#include "ir/attention.h"

#define FIELD(g, name) ROUTINE_FIELD(g, Attention, name)

/* One matrix of an operand. */
typedef struct {
    Ir data;
    Ir row_stride;
    tj_dtype dtype;
} Matrix;

/* Some rows of one matrix of the result. */
typedef struct {
    const Generator *g;
    int traits;
    Matrix query;
    Matrix key;
    Matrix value;
    Matrix keep; /* this and the bias have a row for each key */
    Matrix bias;
    Matrix result;
    Range rows;
    Ir scale; /* vectors */
    Ir fill;
    Ir depth_pitch; /* of rows in the scratch */
    Ir width_pitch;
} Part;

/* ---- attention.c */

Ir row_at(const Generator *g, Matrix matrix, Ir row);
/* A vector of a row, as float32. Lanes that are masked out are 0. */
Ir load_widened(const Generator *g, tj_dtype dtype, Ir row, Ir column, Ir mask);
/* Writes a row of the result from sums in the scratch. */
void deliver_row(const Part *part, Ir row, Ir sums, Ir factor);
void fill_floats(const Generator *g, Ir to, Ir count, double value);
/* Takes `count` floats from the scratch that `next` points to. */
Ir take_floats(const Generator *g, Ir *next, Ir count);

/* From products to scores. Only the masks that the part has are given. */
Ir masked_scores(const Part *part, Ir products, Ir keep, Ir bias);
/* What is taken from the scores: their maximum, unless they are all hidden so far. */
Ir shift_for(const Generator *g, Ir most);
Ir weights_of(const Generator *g, Ir scores, Ir shift);
Ir inverse_of(const Part *part, Ir total, Ir most);

/* ---- attention_panels.c. A panel has CPU_QUERY_VECTORS vectors in each row. */

/* result[r] = result[r] * fading + the sum over k of factors[r, k] * panel[k] */
typedef struct {
    Ir factors;
    Ir row_stride;
    Ir step;
    Ir panel;
    Ir length;
    Ir result;
    const Ir *fading; /* NULL: the result is overwritten */
} PanelProduct;

Ir in_panel(const Generator *g, Ir panel, Ir row, int64_t vector);
/* Up to three rows past the end get leftovers. */
void multiply_panel(const Generator *g, const PanelProduct *p, Ir rows);
/* To padded rows in the scratch. Those from `end` on repeat the one before. */
void copy_rows(const Generator *g, Matrix from, Range rows, Ir end, Ir columns, Ir to);
/* From [rows][columns] to [columns][rows]. Both are multiples of a vector. */
void transpose_floats(const Generator *g, Ir from, Ir to, Ir rows, Ir columns);

/* ---- attention_tiles.c and attention_rows.c */

void emit_attention_tiles(const Part *part);
void emit_attention_row(const Part *part);
