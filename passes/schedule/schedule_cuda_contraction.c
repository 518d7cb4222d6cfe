/* Products too small for cuBLASLt and cuDNN to fill the device. A block takes a tile of the result,
 * and where the tiles are few, a cluster of blocks shares each tile's range. */
#include "passes/schedule/schedule.h"

enum {
    THREADS = 256,
    WANTED_BLOCKS = 264,
    LARGEST_CLUSTER = 8,
    /* Beyond any of these a library is faster. A step takes one tile through `tile_depth`. */
    MOST_STEPS = 4096,
    MOST_CONVOLUTION_STEPS = 16384,
    MOST_STEPS_IN_A_BLOCK = 48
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
                         .tile_depth = 32,
                         .stages = 3};
    if (min_i64(rows, columns) <= FEW_PRODUCT_LINES) {
        schedule.tile_lines[columns < rows] = 4;
        schedule.tile_depth = 128;
        schedule.stages = kernel_value(kernel, sides->loads[0])->dtype == TJ_F32 ? 2 : 4;
        schedule.items = 1;
    } else {
        schedule.tile_lines[rows <= 32] = 64;
    }
    return schedule;
}

/* Clusters of 5 to 7 blocks pack badly on the device. */
static const Size *at_most_four_or_eight(const Size *parts) {
    const Size *are_eight = size_less(size_constant(parts->pool, LARGEST_CLUSTER - 1), parts);
    return size_max(size_at_most(parts, 4), size_times(are_eight, LARGEST_CLUSTER));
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

    int64_t wanted = target.architecture >= HOPPER ? WANTED_BLOCKS : 1;
    const Size *for_device =
        size_div(size_constant(kernel->sizes, wanted), size_at_least(tiling.tiles, 1));
    const Size *parts = size_min(for_device, size_chunks(tiling.steps, 2));
    tiling.parts = at_most_four_or_eight(size_at_least(parts, 1));
    return tiling;
}

static const Size *address_of(const Kernel *kernel, const Value *load) {
    return kernel_value(kernel, load->args[0])->size;
}

static bool runs_straight_through(const Kernel *kernel, const Value *load, uint32_t axes) {
    const Size *stride = size_constant(kernel->sizes, 1);
    for (int axis = kernel->axis_count - 1; axis >= 0; axis--) {
        if (axes & BIT(axis)) {
            if (size_stride(address_of(kernel, load), axis) != stride) {
                return false;
            }
            stride = size_mul(stride, kernel->extents[axis]);
        }
    }
    return axes != 0;
}

typedef struct {
    uint32_t axes;      /* along which a factor is copied 16 bytes at a time, or none */
    const Size *misfit; /* 0 where that is right */
} Widening;

static Widening widen_factor(const Procedure *procedure, const Kernel *kernel,
                             const ProductSides *sides, int side) {
    const Value *load = kernel_value(kernel, sides->loads[side]);
    uint32_t last_line_axis = sides->axes[side] ? BIT(31 - __builtin_clz(sides->axes[side])) : 0;
    int lanes = VECTOR_ACCESS_BYTES / (int)tj_dtype_size(load->dtype);
    uint32_t choices[] = {kernel_inner_axes(kernel), last_line_axis};
    for (int i = 0; i < LENGTH(choices) && load->args[2] == NO_VALUE; i++) {
        if (!runs_straight_through(kernel, load, choices[i])) {
            continue;
        }
        const Size *misfit =
            size_add(remainder_of(kernel_volume(kernel, choices[i]), lanes),
                     access_misalignment(procedure, kernel, load, choices[i], lanes));
        bool fits_tile = i == 0 || lanes <= shape_tile(kernel, sides).tile_lines[side];
        if (misfit->example == 0 && fits_tile) {
            return (Widening){choices[i], misfit};
        }
    }
    /* No copy is as short as one narrow float. */
    return (Widening){0, size_constant(kernel->sizes, dtype_is_narrow_float(load->dtype))};
}

static const Size *magnitude(const Size *size) {
    return size->low >= 0 ? size : size_max(size, size_times(size, -1));
}

/* 1 where every address of the load fits 32 bits. */
static const Size *is_near(const Kernel *kernel, const Value *load) {
    const Size *origin[MAX_AXES] = {NULL};
    const Size *reach = size_constant(kernel->sizes, 0);
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        const Size *stride = size_stride(address_of(kernel, load), axis);
        if (!stride) {
            return size_constant(kernel->sizes, 0);
        }
        reach = size_add(reach, size_mul(magnitude(stride), size_plus(kernel->extents[axis], -1)));
        origin[axis] = size_constant(kernel->sizes, 0);
    }
    reach = size_add(reach, magnitude(size_substitute_axes(address_of(kernel, load), origin)));
    return size_less(reach, size_constant(kernel->sizes, INT32_MAX));
}

static const Size *is_within(const Size *size, const Size *limit) {
    return size_less(size, size_plus(limit, 1));
}

const Size *cuda_contraction_pays(const Procedure *procedure, const Kernel *kernel) {
    const Size *zero = size_constant(kernel->sizes, 0);
    Tiling tiling = tiling_of(kernel, procedure->target);
    bool convolves = kernel_value(kernel, kernel_find(kernel, OP_DOT))->word == DOT_OF_PATCHES;
    const Size *most =
        size_constant(kernel->sizes, convolves ? MOST_CONVOLUTION_STEPS : MOST_STEPS);
    const Size *pays =
        size_min(is_within(size_mul(tiling.tiles, tiling.steps), most),
                 is_within(tiling.steps, size_times(tiling.parts, MOST_STEPS_IN_A_BLOCK)));
    ProductSides sides = kernel_product_sides(kernel);
    for (int side = 0; side < 2; side++) {
        pays = size_min(pays, is_near(kernel, kernel_value(kernel, sides.loads[side])));
        pays =
            size_min(pays, is_within(widen_factor(procedure, kernel, &sides, side).misfit, zero));
    }
    /* A kernel that the example does not use is not worth compiling. */
    return pays->example && procedure->target.architecture >= AMPERE ? pays : zero;
}

static bool is_frozen(const Procedure *procedure, const Kernel *kernel, const Value *load) {
    const Buffer *buffer = &procedure->buffers.items[kernel->bindings.items[load->word].buffer];
    return buffer->kind == BUFFER_CAPTURE &&
           procedure->graph->captures.items[buffer->index]->is_frozen;
}

void schedule_cuda_contraction(Procedure *procedure, Step step) {
    Kernel *kernel = step.kernel;
    Tiling tiling = tiling_of(kernel, procedure->target);
    ProductSides sides = kernel_product_sides(kernel);
    kernel->schedule = tiling.schedule;
    for (int side = 0; side < 2; side++) {
        Value *load = &kernel->values.items[sides.loads[side]];
        load->wide_axes = widen_factor(procedure, kernel, &sides, side).axes;
        kernel->schedule.frozen_sides |= is_frozen(procedure, kernel, load) ? BIT(side) : 0;
    }
    step.cluster_blocks = tiling.parts;
    add_variant(procedure, &step, size_constant(kernel->sizes, 1),
                size_mul(tiling.tiles, tiling.parts));
}
