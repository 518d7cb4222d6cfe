/* What the files of the convolution over packed weights share. */
#pragma once

#include "codegen/cpu/emitter.h"

/* The parameters of a function that multiplies a few rows by one slab of a panel: a block, or
 * some steps of its first axis of taps. */
enum {
    PANEL_ARGUMENTS,   /* the kernel's */
    PANEL_COORDINATES, /* of the rows */
    PANEL_FILTER,
    PANEL_BLOCK_INDEX,
    PANEL_FIRST_TAP,
    PANEL_END_TAP,
    PANEL_SUMS,
    PANEL_AHEAD, /* weights to fetch meanwhile */
    PANEL_AHEAD_STEP,
    PANEL_PARAMETERS
};

/* The scope at a row of a list, which has each row's position along every axis before the filters'.
 */
Scope scope_at_row(const Scope *scope, Ir coordinates, Ir row);

/* The first axis of taps, or NO_AXIS. */
static inline int panel_slab_axis(const Kernel *kernel) {
    return kernel->axis_count > kernel->outer_count + 2 ? kernel->outer_count + 1 : NO_AXIS;
}

/* At the first element of the slab that starts at this tap. */
Scope panel_scope_at_slab(const Scope *block, Ir first_tap);

/* How many channels one turn of the innermost loop takes. */
int panel_turn_channels(const Kernel *kernel);
/* How many bytes of weights a turn can fetch ahead. */
int64_t panel_turn_prefetch(const Kernel *kernel);
Ir define_panel_tile(const Scope *scope, int rows);
