/* The innermost loop of a product: a few rows times a panel, summed in registers. */
#pragma once

#include "codegen/cpu/emitter.h"

enum {
    TILE_TURN = 4 /* the steps in one turn of the loop of a tile that fetches ahead */
};

/* Distances count elements, but for `panel_step` and `ahead_step`. Constants among them are built
 * into the code. */
typedef struct {
    int row_count;
    int vectors; /* that it fills of each row of sums */
    int lanes;
    tj_dtype dtype;
    tj_dtype row_dtype;
    tj_dtype panel_dtype;
    bool has_whole_turns;

    Ir depth;
    Ir rows[MAX_TILE_ROWS]; /* or just the first, if they lie side by side */
    Ir row_step;
    Ir panel;
    Ir panel_step;
    Ir sums;
    Ir sums_pitch;
    Ir adds; /* to the sums that are there */
    /* Each turn fetches as many bytes as a step of the panel has from here, or none if NULL. */
    Ir ahead;
    Ir ahead_step;
} RegisterTile;

/* Each call adds a function to the module. */
void emit_register_tile(const Builder *caller, RegisterTile tile);
