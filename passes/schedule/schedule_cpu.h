/* What the files that choose CPU schedules share. */
#pragma once

#include "passes/schedule/schedule.h"

/* In the op table's units: some five microseconds of vector code. */
enum {
    TASK_COST = 1 << 19,
    ACCESS_COST = 8
};

/* ---- choose_lanes.c */

typedef struct {
    int cost;
    int bytes;       /* that an element moves to or from memory */
    int widest;      /* bytes of the widest dtype that fills a vector */
    int heavy_count; /* of ops that expand to many instructions */
    bool gathers;
    int widest_bundle;
} Profile;

Profile profile_of(const Kernel *kernel, int vector_axis);
int choose_lanes(const Kernel *kernel, const Profile *profile, const Target *target);
int choose_tail_lanes(const Kernel *kernel, const Profile *profile, const Target *target);

/* ---- schedule_cpu.c */

const Size *tiled_extent(const Kernel *kernel, int axis);
const Size *fill_tile(Kernel *kernel, int axis, const Size *cost, int64_t granule);
const Size *count_tasks(Kernel *kernel, const Size *cost);
void schedule_loops(Procedure *procedure, Step step, const Size *when);

/* ---- schedule_products.c */

void schedule_matmul(Procedure *procedure, Step step, ValueId dot);
bool try_schedule_convolution(Procedure *procedure, Step step, const Value *dot);
