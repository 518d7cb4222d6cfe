/* A dot in tiles. A block loads both factors into shared memory, a step ahead of multiplying them,
 * and each slice of its threads sums a part of every step. The slices, and then the blocks of a
 * cluster, are joined in a fixed order. The schedule keeps all counts within 32 bits. */
#include "codegen/cuda/source.h"

// clang-format off
const char CUDA_CONTRACTION_SOURCE[] =
    "#if __CUDA_ARCH__ >= 900\n"
    "HELPER u32 cluster_blocks() { u32 n; asm(\"mov.u32 %0, %%cluster_nctarank;\" : \"=r\"(n)); return n; }\n"
    "HELPER void await_cluster() {\n"
    "  asm volatile(\"barrier.cluster.arrive; barrier.cluster.wait;\" ::: \"memory\");\n"
    "}\n"
    "HELPER float read_from_block(const float *shared, u32 block) {\n"
    "  u32 address = __cvta_generic_to_shared(shared);\n"
    "  float value;\n"
    "  asm(\"mapa.shared::cluster.u32 %0, %0, %1;\" : \"+r\"(address) : \"r\"(block));\n"
    "  asm volatile(\"ld.shared::cluster.f32 %0, [%1];\" : \"=f\"(value) : \"r\"(address));\n"
    "  return value;\n"
    "}\n"
    "#else\n"
    "HELPER u32 cluster_blocks() { return 1; }\n"
    "HELPER void await_cluster() {}\n"
    "HELPER float read_from_block(const float *shared, u32) { return *shared; }\n"
    "#endif\n"
    EXPANDED_AS_TEXT(
    template <int ROWS, int COLUMNS, int DEPTH, int THREADS> struct Tile {
        /* A thread has one or two groups of four lines on each side. */
        static constexpr int DOWN = ROWS > 32 ? 8 : ROWS / 4;
        static constexpr int ACROSS = COLUMNS > 32 ? 8 : COLUMNS / 4;
        static constexpr int HEIGHT = ROWS / DOWN, WIDTH = COLUMNS / ACROSS;
        static constexpr int SLICES = THREADS / (DOWN * ACROSS);

        /* The four spare columns spread the stores of a transposing load over the banks. */
        struct Stage { float rows[DEPTH][ROWS + 4], columns[DEPTH][COLUMNS + 4]; };
        union alignas(16) Memory { Stage stages[2]; float sums[SLICES][ROWS * COLUMNS]; };

        Memory &memory;
        u32 across = threadIdx.x % ACROSS * 4;
        u32 down = threadIdx.x / ACROSS % DOWN * 4;
        u32 slice = threadIdx.x / (ACROSS * DOWN);
        float sums[HEIGHT][WIDTH] = {};

        __device__ void multiply(const Stage &stage) {
            _Pragma("unroll") for (int k = 0; k < DEPTH; k += SLICES) {
                Pack<float, 4> left[HEIGHT / 4], right[WIDTH / 4];
                _Pragma("unroll") for (int i = 0; i < HEIGHT / 4; i++)
                    left[i] = *(const Pack<float, 4> *)&stage.rows[k + slice][down + 32 * i];
                _Pragma("unroll") for (int j = 0; j < WIDTH / 4; j++)
                    right[j] = *(const Pack<float, 4> *)&stage.columns[k + slice][across + 32 * j];
                _Pragma("unroll") for (int i = 0; i < HEIGHT; i++)
                    _Pragma("unroll") for (int j = 0; j < WIDTH; j++)
                        sums[i][j] = fmaf(left[i / 4].lane[i % 4], right[j / 4].lane[j % 4], sums[i][j]);
            }
        }

        __device__ float sum_of_slices(u32 element) {
            float sum = memory.sums[0][element];
            _Pragma("unroll") for (int other = 1; other < SLICES; other++) sum += memory.sums[other][element];
            return sum;
        }

        __device__ void publish(u32 parts) {
            __syncthreads();
            _Pragma("unroll") for (int i = 0; i < HEIGHT; i++)
                _Pragma("unroll") for (int j = 0; j < WIDTH; j += 4) {
                    u32 element = (down + i / 4 * 32 + i % 4) * COLUMNS + across + j / 4 * 32;
                    *(Pack<float, 4> *)&memory.sums[slice][element] =
                        {{sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]}};
                }
            __syncthreads();
            if (parts == 1) return;
            _Pragma("unroll") for (u32 first = 0; first < ROWS * COLUMNS; first += THREADS) {
                u32 element = first + threadIdx.x;
                if (element < ROWS * COLUMNS) memory.sums[0][element] = sum_of_slices(element);
            }
            await_cluster();
        }

        __device__ float result(u32 element, u32 parts) {
            if (parts == 1) return sum_of_slices(element);
            float terms[8], sum = 0;
            _Pragma("unroll") for (u32 part = 0; part < 8; part++)
                terms[part] = part < parts ? read_from_block(&memory.sums[0][element], part) : 0;
            _Pragma("unroll") for (u32 part = 0; part < 8; part++) sum += terms[part];
            return sum;
        }
    };
    ) "\n";
// clang-format on

enum {
    ROWS,
    COLUMNS,
    WARP = 32,
    MOST_THREAD_LINES = 2
};

/* One factor, and which of its elements a thread loads in each step. */
typedef struct {
    ValueId factor;
    uint32_t axes;
    int tile_lines;
    const char *name; /* in a stage */
    const char *line_count;
    const char *first_line; /* of the tile */

    int lines_at_once; /* that the block's threads cover */
    int depth_at_once;
    const char *own_line;
    const char *own_depth;
    Item lines[MOST_THREAD_LINES];
} Side;

static const char *write_count(Writer *writer, uint32_t axes) {
    return declare(writer, "u32", write_volume(writer, axes));
}

/* As write_coordinates, but 32-bit divisions are far cheaper. */
static void write_short_coordinates(Writer *writer, Item *item, const char *position,
                                    uint32_t axes) {
    while (axes) {
        int axis = 31 - __builtin_clz(axes);
        axes &= ~BIT(axis);
        const char *coordinate = position;
        if (axes) {
            const char *extent = write_value(writer, writer->kernel->extent_values[axis], 0, 0);
            position = declare(writer, "u32", format(writer, "%s / (u32)%s", coordinate, extent));
            coordinate = format(writer, "%s - %s * (u32)%s", coordinate, position, extent);
        }
        item->coordinates[axis] = declare(writer, "i64", coordinate);
    }
}

static void forget_values(Writer *writer) {
    memset(writer->names, 0, name_count(writer) * sizeof *writer->names);
}

/* Takes the tile's place along this side out of `block`. */
static void place_tile(Writer *writer, Side *side) {
    side->line_count = write_count(writer, side->axes);
    const char *tiles = declare(
        writer, "u32",
        format(writer, "(%s + %d) / %d", side->line_count, side->tile_lines - 1, side->tile_lines));
    side->first_line =
        declare(writer, "u32", format(writer, "block %% %s * %d", tiles, side->tile_lines));
    write_line(writer, "block /= %s;", tiles);
}

/* Lines past the edge repeat the last, and are left out of the epilogue. */
static const char *place_line(Writer *writer, const Side *side, Item *item, const char *line) {
    const char *wanted = declare(writer, "u32", format(writer, "%s + %s", side->first_line, line));
    const char *position =
        declare(writer, "u32", format(writer, "min(%s, %s - 1)", wanted, side->line_count));
    write_short_coordinates(writer, item, position, side->axes);
    return format(writer, "%s < %s", wanted, side->line_count);
}

/* Neighbouring threads load neighbouring elements, whichever way those run. */
static void place_loads(Writer *writer, Side *side, const Item *batch) {
    const Kernel *kernel = writer->kernel;
    uint32_t unit_axes = kernel_value(kernel, side->factor)->unit_axes;
    side->lines_at_once = (int)min_i64(side->tile_lines, WARP);
    side->depth_at_once = writer->schedule->threads / side->lines_at_once;
    bool lines_are_adjacent = unit_axes & side->axes;
    bool along_range = (unit_axes & kernel_inner_axes(kernel)) && !lines_are_adjacent &&
                       kernel_value(kernel, side->factor)->args[2] == NO_VALUE;
    int fastest = along_range ? side->depth_at_once : side->lines_at_once;
    const char *fast = declare(writer, "u32", format(writer, "threadIdx.x %% %d", fastest));
    const char *slow = declare(writer, "u32", format(writer, "threadIdx.x / %d", fastest));
    side->own_line = along_range ? slow : fast;
    side->own_depth = along_range ? fast : slow;
    for (int i = 0; i * side->lines_at_once < side->tile_lines; i++) {
        side->lines[i] = *batch;
        place_line(writer, side, &side->lines[i],
                   format(writer, "%s + %d", side->own_line, i * side->lines_at_once));
    }
}

static int thread_lines(const Side *side) {
    return side->tile_lines / side->lines_at_once;
}

static int thread_depth(const Writer *writer, const Side *side) {
    return writer->schedule->tile_depth / side->depth_at_once;
}

static void write_depth_loop(Writer *writer, const Side *side) {
    write_line(writer, "#pragma unroll");
    write_line(writer, "for (u32 j = 0; j < %d; j++) {", thread_depth(writer, side));
}

/* What lies past the range's end is 0 in both factors. */
static void write_step_loads(Writer *writer, const Side *side) {
    write_line(writer, "float next_%s[%d][%d] = {};", side->name, thread_lines(side),
               thread_depth(writer, side));
    write_depth_loop(writer, side);
    write_line(writer, "u32 k = step + %s + j * %d;", side->own_depth, side->depth_at_once);
    write_line(writer, "if (k >= end) continue;");
    for (int i = 0; i < thread_lines(side); i++) {
        forget_values(writer);
        writer->items[0] = side->lines[i];
        write_short_coordinates(writer, &writer->items[0], "k", kernel_inner_axes(writer->kernel));
        write_line(writer, "next_%s[%d][j] = %s;", side->name, i,
                   write_value(writer, side->factor, 0, 0));
    }
    write_line(writer, "}");
}

static void write_step_stores(Writer *writer, const Side *side) {
    write_depth_loop(writer, side);
    for (int i = 0; i < thread_lines(side); i++) {
        write_line(writer, "memory.stages[stage].%s[%s + j * %d][%s + %d] = next_%s[%d][j];",
                   side->name, side->own_depth, side->depth_at_once, side->own_line,
                   i * side->lines_at_once, side->name, i);
    }
    write_line(writer, "}");
}

static void write_steps(Writer *writer, const Side *sides) {
    int depth = writer->schedule->tile_depth;
    const char *range = write_count(writer, kernel_inner_axes(writer->kernel));
    write_line(writer, "const u32 share = ((%s + %d) / %d + parts - 1) / parts * %d;", range,
               depth - 1, depth, depth);
    write_line(writer, "const u32 begin = part * share, end = min(begin + share, %s);", range);
    write_line(writer, "#pragma unroll 1");
    write_line(writer, "for (u32 step = begin, stage = 0;; step += %d, stage ^= 1) {", depth);
    write_step_loads(writer, &sides[ROWS]);
    write_step_loads(writer, &sides[COLUMNS]);
    write_line(writer, "if (step > begin) tile.multiply(memory.stages[stage ^ 1]);");
    write_line(writer, "if (step >= end) break;");
    write_step_stores(writer, &sides[ROWS]);
    write_step_stores(writer, &sides[COLUMNS]);
    write_line(writer, "__syncthreads();");
    write_line(writer, "}");
}

/* The blocks of a cluster take turns at the tile's elements. */
static void write_epilogue(Writer *writer, const Side *sides, const Item *batch) {
    const Schedule *schedule = writer->schedule;
    int width = sides[COLUMNS].tile_lines;
    int at_once = schedule->items * schedule->threads;
    forget_values(writer);
    write_line(writer, "#pragma unroll 1");
    write_line(writer,
               "for (u32 first = part * %d + threadIdx.x; first < %d; first += parts * %d) {",
               at_once, sides[ROWS].tile_lines * width, at_once);
    Item column = *batch;
    const char *has_column =
        place_line(writer, &sides[COLUMNS], &column, format(writer, "threadIdx.x %% %d", width));
    writer->item_count = schedule->items;
    for (int i = 0; i < schedule->items; i++) {
        Item *item = &writer->items[i];
        *item = column;
        const char *element = format(writer, "(first + %d)", i * schedule->threads);
        const char *has_row =
            place_line(writer, &sides[ROWS], item, format(writer, "%s / %d", element, width));
        item->is_valid = format(writer, "%s && %s", has_row, has_column);
        *name_slot(writer, kernel_find(writer->kernel, OP_DOT), i, 0) =
            declare(writer, "float", format(writer, "tile.result(%s, parts)", element));
    }
    write_effects(writer, AFTER_PASSES);
    write_line(writer, "}");
}

void write_contraction_body(Writer *writer) {
    const Schedule *schedule = writer->schedule;
    ProductSides product = kernel_product_sides(writer->kernel);
    Side sides[2];
    Item batch = {0};
    writer->item_axes = UINT32_MAX;
    write_line(writer, "typedef Tile<%d, %d, %d, %d> Shape;", schedule->tile_lines[ROWS],
               schedule->tile_lines[COLUMNS], schedule->tile_depth, schedule->threads);
    write_line(writer, "__shared__ Shape::Memory memory;");
    write_line(writer, "Shape tile = {memory};");
    write_line(writer, "const u32 parts = cluster_blocks(), part = blockIdx.x %% parts;");
    write_line(writer, "u32 block = blockIdx.x / parts;");
    for (int i = COLUMNS; i >= ROWS; i--) {
        sides[i] = (Side){product.factors[i], product.axes[i], schedule->tile_lines[i],
                          .name = i == ROWS ? "rows" : "columns"};
        place_tile(writer, &sides[i]);
    }
    write_short_coordinates(writer, &batch, "block", product.batch_axes);
    place_loads(writer, &sides[ROWS], &batch);
    place_loads(writer, &sides[COLUMNS], &batch);
    write_line(writer, "await_previous_kernel();");
    write_steps(writer, sides);
    write_line(writer, "tile.publish(parts);");
    write_epilogue(writer, sides, &batch);
    /* A block's shared memory must outlast the others' reads of it. */
    write_line(writer, "if (parts > 1) await_cluster();");
}
