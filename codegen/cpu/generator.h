/* The vocabulary of routines that are generated, in order to use the target's vectors. */
#pragma once

#include "codegen/cpu/emitter.h"

typedef struct {
    const Scope *scope;
    const Builder *b;
    Op op;          /* the routine's */
    tj_dtype dtype; /* that it computes in */
    IrType element;
    IrType vector;
    int lanes;
    int tile_rows;
} Generator;

/* A word of the routine's arguments, which have this type. */
#define ROUTINE_FIELD(g, type, name)                                                               \
    ((g)->scope->emitter->bindings[offsetof(type, name) / sizeof(int64_t)])

Generator generator_for(const Scope *scope, tj_dtype dtype);
Ir rounded_up(const Generator *g, Ir count, int64_t power_of_two);
Ir variable_with(const Generator *g, Ir value);

/* The `index`th piece of [0, total). */
Range piece_of(const Generator *g, Ir index, Ir length, Ir total);
/* At most `length` of the range, from `begin` on. */
Range stretch_of(const Generator *g, Range range, Ir begin, int64_t length);
Ir plus(const Generator *g, Ir index, int64_t more);
/* The address of element [row, column], in rows of `pitch` elements. */
Ir element_at(const Generator *g, Ir base, Ir row, Ir pitch, Ir column);
Ir load_vector(const Generator *g, Ir pointer);
Ir load_splat(const Generator *g, Ir pointer);
/* Through one pointer, or one for each lane. A NULL mask means every lane. */
void store_lanes(const Generator *g, Ir value, Ir pointer, Ir mask);

/* Runs the body for whole vectors of the range, and once more, with a mask, for the rest. */
typedef void VectorBody(const Generator *g, Ir index, Ir mask, const void *context);
void for_each_vector(const Generator *g, Range range, VectorBody *body, const void *context);
