/* What the routines of ir/distance.h share. */
#pragma once

#include "codegen/cpu/generator.h"
#include "ir/distance.h"

enum {
    MAX_METRIC_ROWS = 4
};

/* Its op names the norm. */
typedef Generator Metric;

#define FIELD(metric, name) ROUTINE_FIELD(metric, Distances, name)

/* One part of the sums of one block of results. */
typedef struct {
    Ir matrix;
    Ir block;
    Ir part;
    Ir destination; /* the result, or this part's partial sums */
} Unit;

/* ---- metric.c */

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
