/* What the files that choose schedules share. */
#pragma once

#include "passes/passes.h"

enum {
    BAND_WIDTH = 1024, /* the columns that a CPU task reduces side by side */
    STACKED_ROWS = 4
};

/* Flat, tiles, rows or columns, and along which axes: what the kernel's accesses ask for, whatever
 * the device. */
Schedule choose_layout(const Kernel *kernel);
/* The last outer axis along which just one factor of the dot varies, or NO_AXIS. The factor whose
 * load is `other_than` does not count. */
int find_matrix_axis(const Kernel *kernel, ValueId dot, ValueId other_than);

bool has_transposed_load(const Kernel *kernel);

const Size *kernel_volume(const Kernel *kernel, uint32_t axes);
/* The largest value of an inner axis's extent, which may depend on an outer axis. */
const Size *longest_extent(const Kernel *kernel, int axis);
/* Adds the step, to run `tasks` tasks where `when` is 1, unless that is never. */
void add_variant(Procedure *procedure, const Step *step, const Size *when, const Size *tasks);

/* CPU: a kernel without the short axes that its vectors would run along, for where `when` is 1. Or
 * NULL. */
Kernel *unroll_short_axes(const Kernel *kernel, const Target *target, const Size **when);
/* CUDA: a flat kernel that takes STACKED_ROWS rows at once and needs that many; or NULL. It may
 * store an element twice. */
Kernel *stack_rows(const Kernel *kernel, int row_axis);
/* Sets each value's `lane_step` and `bundle`, once the vector axis is chosen. */
void mark_short_strides(Kernel *kernel);

/* The shape of a register tile on the CPU. */
int choose_panel_vectors(const Target *target, int lanes, const Size *columns);
int rows_of_register_tile(const Target *target, int vectors);
/* Sets the kernel's schedule, the tiles of these two axes and the scratch. Gives a tile's cost. */
const Size *choose_matmul_blocks(Step *step, const Target *target, int row_axis, int column_axis);

/* CUDA: 0 if the buffer starts at a multiple of VECTOR_ACCESS_BYTES. */
const Size *buffer_misalignment(const Procedure *procedure, int index);

/* Each adds the step's variants to the procedure. */
void schedule_for_cpu(Procedure *procedure, Step step);
void schedule_for_cuda(Procedure *procedure, Step step);
/* Gives false unless `kernel_is_packed`. */
bool try_schedule_packed(Procedure *procedure, Step step);
void schedule_cuda_contraction(Procedure *procedure, Step step);

/* 1 for the sizes at which a generated kernel for this dot beats a library, else 0. */
const Size *cuda_contraction_pays(const Procedure *procedure, const Kernel *kernel);

const Size *remainder_of(const Size *size, int64_t divisor);
/* Zero if the size is a multiple of `lanes` wherever its part along `axes` is. */
const Size *misalignment(const Size *size, uint32_t axes, int lanes);
/* The same for an access's address, its buffer's included. */
const Size *access_misalignment(const Procedure *procedure, const Kernel *kernel,
                                const Value *access, uint32_t axes, int lanes);

/* Where too few tasks would share a long range: one kernel that reduces parts of it, and one that
 * joins the parts. The parts depend on sizes alone, so sums do not depend on the thread count. */
bool try_split_reduction(Procedure *procedure, const Kernel *kernel, Kernel *halves[2]);

/* The kernel with its sizes turned into arguments and integer SSA. */
Kernel *bind_kernel(const Kernel *kernel);
