/* A kernel says what is computed as scalar SSA over a nest of axes; its schedule says how that
 * runs.
 *
 * The outer axes come first and are independent. The inner axes, if any, are the range that every
 * reduction in the kernel runs over. A value that needs a reduction's result belongs to a later
 * pass over that range.
 *
 * While passes work on a kernel its indices are sizes, in OP_SIZE values. Binding turns those into
 * integer SSA over OP_AXIS and OP_ARGUMENT, after which the kernel refers to nothing outside it. */
#pragma once

#include "ir/routine.h"
#include "ir/shape.h"

enum {
    NO_VALUE = -1,
    NO_AXIS = -1,
    NO_BUFFER = -1,
    VALUE_ARGS = 3,
    MAX_LANE_STEP = 4,
    MAX_BUNDLE = 12,
    MAX_SLIDING_TAPS = 11
};

enum {
    WARP = 32,
    BLOCK_THREADS = 256 /* on a GPU, where a kernel has no reason for another number */
};

typedef int32_t ValueId;

/* The word of a convolution's dot. Its first factor is the weight, which lies straight through all
 * the inner axes, and its second the image. */
enum {
    DOT_OF_PATCHES = 1,
    DOT_OF_PANELS,   /* the same of a packed_conv */
    DOT_OF_PREPACKED /* a packed_matmul's, plus its panel_vectors */
};

/* load:  address, then optionally an offset that data decides and a condition for reading at all
 * store: address, value
 * put:   address, value, and an offset that data decides, or -1 to leave the element out
 * check: a condition, and the fault code to record where it is false
 * dot:   two factors, whose products are summed over the range
 * winograd: a load of the square that it maps, which is the range */
typedef struct {
    Op op;
    tj_dtype dtype;
    ValueId args[VALUE_ARGS];
    int64_t word;     /* a constant; an axis; the binding of an argument or of a buffer */
    const Size *size; /* of OP_SIZE */
    Combine combine;  /* of a put */
    bool is_grouped;  /* a put whose equal offsets are adjacent along the range */
    bool spans_range; /* a store that happens all along the inner axes */

    uint32_t axes;      /* that it depends on */
    int pass;           /* the first in which it is known */
    uint32_t unit_axes; /* along which a load, a store or a philox moves to the next element */
    bool is_kept; /* CPU: in scratch memory for later passes, instead of being computed again */
    /* CPU: how far a load's address, or the difference of two sizes that `lt` compares, moves from
     * lane to lane, if that is a small constant; else 0. */
    int lane_step;
    /* CPU: `lane_step` loads or stores of adjacent elements share a number other than 0. */
    int bundle;
    int place;          /* in that bundle */
    uint32_t wide_axes; /* along which the schedule has made sure that vectors are aligned */
} Value;

/* What a launch passes in one argument: a buffer's address plus `size` bytes, or just `size`. */
typedef struct {
    int buffer;
    const Size *size;
} Binding;

typedef enum {
    SCHEDULE_FLAT,       /* no range; vectors along the last axis */
    SCHEDULE_TILES,      /* no range; several rows at once, for transposes and outer broadcasts */
    SCHEDULE_ROWS,       /* vectors along the range */
    SCHEDULE_COLUMNS,    /* vectors across an outer axis, the range walked step by step */
    SCHEDULE_SCATTER,    /* a put; the range is walked in order */
    SCHEDULE_GROUPS,     /* CUDA: a grouped put; each group is walked in order */
    SCHEDULE_SLIDING,    /* CPU: a sum of products over windows, several rows at once */
    SCHEDULE_PANELS,     /* CPU: a packed_conv */
    SCHEDULE_SQUARES,    /* CPU: a winograd; squares of the row axis and the next */
    SCHEDULE_MATMUL,     /* CPU: a dot in register tiles, over packed panels */
    SCHEDULE_CONTRACTION /* CPU: the same for a convolution */
} ScheduleKind;

/* The depth of a contraction's packed panel, which then fits the second-level cache. */
enum {
    PANEL_DEPTH = 1024,
    MAX_TILE_VECTORS = 4,
    MAX_TILE_ROWS = 8,   /* each takes a pointer register */
    SHORT_TILE_ROWS = 4, /* the fewest that hide the latency of a multiply-add */
    FEW_MATMUL_ROWS = 16,
    CLOSE_PANELS = 4,    /* a factor no wider than this many is as good as packed */
    PACKED_ROW_GAP = 16, /* elements, so that packed rows fall in different sets of a cache */
    MATMUL_BLOCK_ELEMENTS = 1 << 16 /* the most sums of tasks that a thread joins */
};

/* Where a matmul's tiles read the factor that varies along the columns, and the other one. */
typedef enum {
    PANELS_COPIED,
    PANELS_MAYBE_IN_PLACE,
    PANELS_PREPACKED
} PanelSource;

typedef enum {
    ROWS_IN_PLACE,
    ROWS_COPIED,
    ROWS_TILED /* a copy in which a tile's rows lie side by side */
} RowSource;

/* Kernels are told apart by all of its bytes, so it may have no padding. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"
typedef struct {
    ScheduleKind kind;
    int vector_axis;
    int row_axis; /* of tiles and contractions; CPU: or an inner axis that each vector walks along
                   */
    int lanes;    /* elements in a vector */
    int items;    /* rows in a tile; or vectors that a CUDA thread handles at once */

    int tail_lanes; /* CPU: of the masked vectors after the last whole one, if fewer than `lanes` */
    int panel_vectors; /* CPU: the width of a contraction's panel */
    /* CPU: the axes that a convolution counts through as one. The tile of the last is a part of
     * that count, and the others have none. */
    uint32_t column_axes;
    PanelSource panels; /* CPU: these four are a matmul's */
    RowSource rows;
    int epilogue_lanes;
    int takes_one_row; /* with a tile of its own */
    /* CPU: the next row of a sliding schedule is as far as `row_step` steps along `tap_axis`. */
    int tap_axis;
    int row_step;

    int threads;           /* CUDA: in a block */
    int range_threads;     /* CUDA: those that share one range, or that stack up in a tile */
    int trips;             /* CUDA: how many times a thread of a tile moves on by `items` rows */
    int single_trip;       /* CUDA: the range needs no loop, so values stay in registers */
    int tile_lines[2];     /* CUDA: the rows and columns of a contraction's tile */
    int tile_depth;        /* CUDA: how much of the range it takes at once */
    int stages;            /* CUDA: how many such steps lie in shared memory */
    uint32_t frozen_sides; /* CUDA: a bit for the rows, and one for the columns */
} Schedule;
#pragma GCC diagnostic pop

typedef struct {
    Arena *arena;
    SizePool *sizes;
    LIST(Value) values;
    LIST(Binding) bindings;
    Table interned;
    Routine routine; /* if it is one, it has bindings but no values or axes */

    int axis_count;
    int outer_count;
    const Size *extents[MAX_AXES]; /* only that of an inner axis may depend on another axis */

    Schedule schedule;
    const Size *tiles[MAX_AXES]; /* CPU: how much of each outer axis one task takes; of a matmul's
                                    depth, a slab; of a grouped scatter, its range too */
    const Size *streams;         /* CPU: nonzero if stores should bypass the cache */

    /* The three above, once bound. */
    ValueId extent_values[MAX_AXES];
    ValueId tile_values[MAX_AXES];
    ValueId streams_value;
} Kernel;

Kernel *kernel_new(SizePool *sizes);
/* A kernel with the same axes and schedule, and no values. */
Kernel *kernel_new_like(const Kernel *kernel);
Kernel *kernel_copy(const Kernel *kernel);
/* The kernel's values over the axes of `empty`, which it returns. A NULL `map` keeps each size. */
typedef const Size *SizeMap(void *context, const Size *size);
Kernel *kernel_copy_into(Kernel *empty, const Kernel *kernel, SizeMap *map, void *context);

/* A value with no operands yet. */
Value value_of(Op op, tj_dtype dtype);
/* Works out the value's axes and pass, and gives the id of the equal value if there is one. */
ValueId kernel_add(Kernel *kernel, Value value);
/* Adds a value of another kernel, given where its operands went. */
ValueId kernel_import(Kernel *kernel, const Kernel *from, Value value, const ValueId *imported);
/* Pass NO_VALUE for operands that the op lacks. The dtype follows from the operands. */
ValueId kernel_apply(Kernel *kernel, Op op, ValueId a, ValueId b, ValueId c);
ValueId kernel_binary(Kernel *kernel, Op op, ValueId a, ValueId b);
ValueId kernel_cast(Kernel *kernel, ValueId value, tj_dtype dtype);
ValueId kernel_constant(Kernel *kernel, tj_dtype dtype, int64_t word);
ValueId kernel_size(Kernel *kernel, const Size *size);
ValueId kernel_argument(Kernel *kernel, const Size *size);
Value kernel_access(Kernel *kernel, Op op, tj_dtype dtype, int buffer, const Size *address);
int kernel_bind_buffer(Kernel *kernel, int buffer);

static inline const Value *kernel_value(const Kernel *kernel, ValueId id) {
    return &kernel->values.items[id];
}

static inline uint32_t kernel_outer_axes(const Kernel *kernel) {
    return BIT(kernel->outer_count) - 1;
}

static inline uint32_t kernel_inner_axes(const Kernel *kernel) {
    return BIT(kernel->axis_count) - BIT(kernel->outer_count);
}

bool value_is_reduction(const Value *value);
bool value_is_access(const Value *value);
bool value_is_effect(const Value *value);

/* Stands for what happens once for each point of the outer axes, when every pass is done. */
enum {
    AFTER_PASSES = -1
};

/* Whether this is a reduction or an effect that the pass carries out. */
bool kernel_runs_in_pass(const Kernel *kernel, const Value *value, int pass);
bool kernel_has_effect_in(const Kernel *kernel, const Value *value, int pass);
/* For each value, whether the pass carries it out or uses it. */
bool *kernel_needed_in_pass(Arena *arena, const Kernel *kernel, int pass);
int kernel_pass_count(const Kernel *kernel);
/* CPU: one pass down columns goes a band of rows at a time, across all of a task's columns. */
bool kernel_runs_in_bands(const Kernel *kernel);
/* Whether this is a load that is contiguous down a tile's rows instead of along its vectors. */
bool kernel_transposes(const Kernel *kernel, const Value *value);
/* Whether it computes a packed_conv or a winograd node. */
bool kernel_is_packed(const Kernel *kernel);
/* CPU: such loads are transposed into scratch memory, this many columns at a time. */
enum {
    STAGED_COLUMNS = 256
};
/* The bytes that those before `end` take of each row there. */
int64_t kernel_staged_bytes_before(const Kernel *kernel, ValueId end);
ValueId kernel_find(const Kernel *kernel, Op op);
/* The load behind a dot's factor that varies along the axis, or NO_VALUE unless exactly one does.
 */
ValueId kernel_factor_along(const Kernel *kernel, ValueId dot, int axis);

/* A dot as a batch of matrix products. The columns come second, and have the latest axis. */
typedef struct {
    ValueId loads[2];
    uint32_t axes[2]; /* the outer ones along which only that factor varies */
    uint32_t batch_axes;
} ProductSides;

ProductSides kernel_product_sides(const Kernel *kernel);

/* The load behind the factor that varies along the schedule's vectors, or behind the other. */
const Value *kernel_matmul_factor(const Kernel *kernel, ValueId dot, bool of_columns);
/* The width of the panels of a dot's second factor, or 0 unless that is packed ahead of time. */
int dot_panel_vectors(const Value *dot);

/* Words that are equal for two bound kernels exactly if they compile to the same code. */
const int64_t *kernel_signature(const Kernel *kernel, int *length);
void kernel_verify(const Kernel *kernel);
void kernel_print(Text *text, const Kernel *kernel);
