/* Products too small for cuBLASLt and cuDNN to fill the device. A block takes a tile of the result,
 * and where the tiles are few, a cluster of blocks shares each tile's range. */
#include "passes/schedule.h"

enum {
    THREADS = 256,
    WANTED_BLOCKS = 264,
    LARGEST_CLUSTER = 8,
    /* A side of at most this many lines only streams the other factor through. */
    FEW_LINES = 8,
    /* Beyond either of these a library is faster. A step takes one tile through `tile_depth`. */
    MOST_STEPS = 4096,
    MOST_STEPS_IN_A_BLOCK = 32
};

typedef struct {
    Schedule schedule;
    const Size *tiles;
    const Size *steps; /* of a tile */
    const Size *parts; /* of its range */
} Tiling;

static Schedule shape_tile(const Kernel *kernel, const ProductSides *sides) {
    int64_t rows = kernel_volume(kernel, sides->axes[0])->example;
    int64_t columns = kernel_volume(kernel, sides->axes[1])->example;
    Schedule schedule = {SCHEDULE_CONTRACTION,
                         .vector_axis = kernel->outer_count - 1,
                         .row_axis = NO_AXIS,
                         .lanes = 1,
                         .items = 2,
                         .threads = THREADS,
                         .tile_lines = {32, 32},
                         .tile_depth = 32};
    if (min_i64(rows, columns) <= FEW_LINES) {
        schedule.tile_lines[columns < rows] = 4;
        schedule.tile_depth = 128;
        schedule.items = 1;
    } else {
        schedule.tile_lines[rows <= 32] = 64;
    }
    return schedule;
}

static Tiling tiling_of(const Kernel *kernel, Target target) {
    ProductSides sides = kernel_product_sides(kernel);
    Tiling tiling = {shape_tile(kernel, &sides), .tiles = kernel_volume(kernel, sides.batch_axes)};
    for (int side = 0; side < 2; side++) {
        const Size *lines = kernel_volume(kernel, sides.axes[side]);
        tiling.tiles = size_mul(tiling.tiles, size_chunks(lines, tiling.schedule.tile_lines[side]));
    }
    const Size *range = kernel_volume(kernel, kernel_inner_axes(kernel));
    tiling.steps = size_at_least(size_chunks(range, tiling.schedule.tile_depth), 1);

    const Size *wanted = size_constant(kernel->sizes, WANTED_BLOCKS);
    const Size *parts = size_div(wanted, size_at_least(tiling.tiles, 1));
    parts = size_min(parts, size_chunks(tiling.steps, 2));
    parts = size_at_most(parts, target.architecture >= HOPPER ? LARGEST_CLUSTER : 1);
    const Size *share = size_ceil_div(tiling.steps, size_at_least(parts, 1));
    tiling.parts = size_ceil_div(tiling.steps, share);
    return tiling;
}

const Size *cuda_contraction_pays(const Kernel *kernel, Target target) {
    Tiling tiling = tiling_of(kernel, target);
    const Size *all_steps = size_mul(tiling.tiles, tiling.steps);
    const Size *is_small = size_less(all_steps, size_constant(kernel->sizes, MOST_STEPS + 1));
    const Size *is_spread =
        size_less(size_plus(tiling.steps, -1), size_times(tiling.parts, MOST_STEPS_IN_A_BLOCK));
    const Size *pays = size_min(is_small, is_spread);
    /* A kernel that the example does not use is not worth compiling. */
    return pays->example ? pays : size_constant(kernel->sizes, 0);
}

void schedule_cuda_contraction(Procedure *procedure, Step step) {
    Tiling tiling = tiling_of(step.kernel, procedure->target);
    step.kernel->schedule = tiling.schedule;
    step.cluster_blocks = tiling.parts;
    add_variant(procedure, &step, size_constant(step.kernel->sizes, 1),
                size_mul(tiling.tiles, tiling.parts));
}
