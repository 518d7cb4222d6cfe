/* What the files of the convolution over packed weights share. */
#pragma once

#include "codegen/cpu/emitter.h"

/* The parameters of a function that multiplies a few rows by one block of a panel. */
enum {
    PANEL_ARGUMENTS,   /* the kernel's */
    PANEL_COORDINATES, /* of the rows */
    PANEL_FILTER,
    PANEL_BLOCK_INDEX,
    PANEL_SUMS,
    PANEL_AHEAD, /* weights to fetch meanwhile */
    PANEL_AHEAD_STEP,
    PANEL_PARAMETERS
};

/* The scope at a row of a list, which has each row's position along every axis before the filters'.
 */
Scope scope_at_row(const Scope *scope, Ir coordinates, Ir row);

/* How many channels one turn of the innermost loop takes. */
int panel_turn_channels(const Kernel *kernel);
/* How many bytes of weights a turn can fetch ahead. */
int64_t panel_turn_prefetch(const Kernel *kernel);
Ir define_panel_tile(const Scope *scope, int rows);
