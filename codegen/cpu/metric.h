/* What the routines of ir/distance.h share. They are generated, to use the target's vectors. */
#pragma once

#include "codegen/cpu/emitter.h"
#include "ir/distance.h"

enum {
    MAX_METRIC_ROWS = 4
};

typedef struct {
    const Scope *scope;
    const Builder *b;
    Op norm;
    tj_dtype dtype;
    IrType element;
    IrType vector;
    int lanes;
    int tile_rows;
} Metric;

#define FIELD(metric, name)                                                                        \
    ((metric)->scope->emitter->bindings[offsetof(Distances, name) / sizeof(int64_t)])

/* One part of the sums of one block of results. */
typedef struct {
    Ir matrix;
    Ir block;
    Ir part;
    Ir destination; /* the result, or this part's partial sums */
} Unit;

/* ---- metric.c */

/* The `index`th piece of [0, total). */
Range piece_of(const Metric *m, Ir index, Ir length, Ir total);
/* At most `length` of the range, from `begin` on. */
Range stretch_of(const Metric *m, Range range, Ir begin, int64_t length);
Ir plus(const Metric *m, Ir index, int64_t more);
/* The address of element [row, column], in rows of `pitch` elements. */
Ir element_at(const Metric *m, Ir base, Ir row, Ir pitch, Ir column);
Ir load_vector(const Metric *m, Ir pointer);
Ir load_splat(const Metric *m, Ir pointer);
/* Through one pointer, or one for each lane. A NULL mask means every lane. */
void store_lanes(const Metric *m, Ir value, Ir pointer, Ir mask);

/* Runs the body for whole vectors of the range, and once more, with a mask, for the rest. */
typedef void VectorBody(const Metric *m, Ir index, Ir mask, const void *context);
void for_each_vector(const Metric *m, Range range, VectorBody *body, const void *context);

/* The p that the launch gives, as a double. */
Ir exponent_of(const Metric *m);
/* |x| to the power of a double that is not 0. */
Ir power_of(const Metric *m, Ir x, Ir exponent);
Ir add_term(const Metric *m, Ir sum, Ir difference);
Ir join_sums(const Metric *m, Ir x, Ir y);
Ir root_of(const Metric *m, Ir sum);

/* ---- distances.c and slopes.c */

void emit_distance_tiles(const Metric *m, const Unit *unit);
void emit_distance_dots(const Metric *m, const Unit *unit);
void emit_slopes(const Metric *m, const Unit *unit, bool across_rows);
