/* Distances and their gradients as launches of routines. Each device has routines for different
 * proportions, and a run starts the one that suits its sizes. */
#include "ir/distance.h"
#include "passes/lowering/launch_sizes.h"
#include "passes/lowering/lowering.h"

enum {
    MOST_PARTS = 512,
    CPU_ENOUGH_UNITS = 32,
    CPU_TASK_TERMS = 1 << 19, /* some microseconds */
    CUDA_ENOUGH_TILES = 640,
    CUDA_ENOUGH_WARPS = 8192
};

typedef struct {
    Lowering *lowering;
    const Node *node;
    Target target;
    const Size *matrices;
    const Size *rows;
    const Size *columns;
    const Size *depth;
    const Size *count;
    Binding words[sizeof(Distances) / sizeof(int64_t)];
} Job;

/* How the work is shared out. A run starts the second routine where `is_second` is 1. Both use the
 * same sizes, since working those out is much of the time of a small call. */
typedef struct {
    RoutineKind kinds[2];
    const Size *is_second;
    const Size *across;
    const Size *blocks;
    const Size *length; /* of each sum */
    const Size *shortest_part;
    const Size *enough_units;
} Sharing;

#define WORD(job, field) ((job)->words[offsetof(Distances, field) / sizeof(int64_t)])

static const Size *fixed(const Job *job, int64_t value) {
    return size_constant(job->rows->pool, value);
}

static int element_bytes(const Job *job) {
    return (int)tj_dtype_size(job->node->dtype);
}

static int cpu_lanes(const Job *job) {
    return job->target.vector_bytes / element_bytes(job);
}

static Op norm_of(const Job *job) {
    return norm_op(double_of_bits(job->node->word));
}

static void add_launch(const Job *job, RoutineKind kind, const Size *when, const Size *tasks) {
    if (size_is(when, 0)) {
        return;
    }
    Procedure *procedure = job->lowering->procedure;
    Kernel *kernel = kernel_new(tasks->pool);
    bool only_adds = kind == ROUTINE_JOIN_DISTANCES && job->node->op == OP_CDIST_GRAD;
    kernel->routine = (Routine){kind, only_adds ? OP_ABS : norm_of(job), .dtype = job->node->dtype};
    Step step = {.kernel = kernel,
                 .tasks = size_mul(size_min(job->count, when), tasks),
                 .label = job->node->source ? job->node->source : op_info(job->node->op)->name};
    if (job->target.device.type == TJ_CUDA) {
        kernel->schedule.threads = BLOCK_THREADS;
    } else {
        /* A power takes so long that there is nothing to gain from sharing loads among rows. */
        kernel->schedule.items = norm_of(job) == OP_POW ? 1 : job->target.vector_registers / 8;
        kernel->schedule.lanes = cpu_lanes(job);
        step.scratch_bytes = fixed(job, (int64_t)DISTANCE_SCRATCH * element_bytes(job));
    }
    for (int i = 0; i < LENGTH(job->words); i++) {
        PUSH(kernel->arena, kernel->bindings, job->words[i]);
    }
    PUSH(procedure->graph->arena, procedure->steps, step);
}

/* Sets all but the share, and gives the number of units. */
static const Size *cut_into_units(Job *job, const Sharing *sharing) {
    const Size *blocks = size_mul(job->matrices, sharing->blocks);
    const Size *wanted =
        size_at_most(size_div(sharing->enough_units, size_at_least(blocks, 1)), MOST_PARTS);
    const Size *even = size_round_up(shares(sharing->length, wanted), 16);
    const Size *part_length = size_max(even, sharing->shortest_part);
    const Size *parts = size_at_least(size_ceil_div(sharing->length, part_length), 1);
    const Size *is_cut = size_less(fixed(job, 1), parts);
    const Size *bytes =
        size_times(size_mul(size_mul(is_cut, parts), job->count), element_bytes(job));
    WORD(job, partials) =
        (Binding){procedure_add_workspace(job->lowering->procedure, bytes), fixed(job, 0)};
    WORD(job, parts) = number(parts);
    WORD(job, part_length) = number(part_length);
    WORD(job, across) = number(sharing->across);
    WORD(job, blocks) = number(sharing->blocks);
    WORD(job, units) = number(size_mul(blocks, parts));
    return WORD(job, units).size;
}

static void launch_and_join(const Job *job, const Sharing *sharing, const Size *tasks) {
    bool on_cuda = job->target.device.type == TJ_CUDA;
    const Size *is_cut = size_less(fixed(job, 1), WORD(job, parts).size);
    const Size *joins = on_cuda ? size_chunks(job->count, BLOCK_THREADS) : fixed(job, 1);
    add_launch(job, sharing->kinds[0], unless(sharing->is_second), tasks);
    add_launch(job, sharing->kinds[1], sharing->is_second, tasks);
    add_launch(job, ROUTINE_JOIN_DISTANCES, is_cut, joins);
}

/* `large` where the condition holds, and `small` elsewhere. */
static const Size *larger_if(const Size *condition, int64_t large, int64_t small) {
    return size_at_least(size_times(condition, large), small);
}

/* Square blocks of pairs, with `across` along a row. Those of pdist cover a triangle. */
static const Size *square_count(const Job *job, const Size *across, const Size *side) {
    return job->node->op == OP_PDIST ? pair_count(size_plus(across, 1))
                                     : size_mul(size_ceil_div(job->rows, side), across);
}

/* A block has at most `area` results. */
static void run_on_cpu(Job *job, Sharing sharing, const Size *area) {
    const Size *terms = size_div(fixed(job, CPU_TASK_TERMS), size_at_least(area, 1));
    sharing.enough_units = fixed(job, CPU_ENOUGH_UNITS);
    sharing.shortest_part = size_at_least(terms, PANEL_BLOCK);
    const Size *units = cut_into_units(job, &sharing);
    const Size *share = size_at_least(size_div(terms, size_at_least(sharing.length, 32)), 1);
    WORD(job, share) = number(share);
    launch_and_join(job, &sharing, size_ceil_div(units, share));
}

/* Packing pays where many rows share it, or a row would leave most of a vector empty. */
static void distances_on_cpu(Job *job) {
    const Size *fewer = size_min(job->rows, job->columns);
    const Size *is_long = size_less(size_at_most(size_times(fewer, 2), PANEL_BLOCK), job->depth);
    const Size *side = larger_if(unless(is_long), PANEL_BLOCK, DOT_BLOCK);
    const Size *across = size_ceil_div(job->columns, side);
    Sharing sharing = {.kinds = {ROUTINE_DISTANCE_TILES, ROUTINE_DISTANCE_DOTS},
                       .is_second = is_long,
                       .across = across,
                       .blocks = square_count(job, across, side),
                       .length = job->depth};
    run_on_cpu(job, sharing, size_mul(size_min(job->rows, side), size_min(job->columns, side)));
}

/* Vectors run along the rows of x, unless those are short. */
static void slopes_on_cpu(Job *job) {
    int64_t width = (int64_t)PANEL_VECTORS * cpu_lanes(job);
    const Size *is_short = size_less(job->depth, size_at_most(job->rows, width));
    const Size *is_long = unless(is_short);
    const Size *lines = size_max(size_mul(is_short, job->depth), size_mul(is_long, job->rows));
    const Size *lanes = size_max(size_mul(is_short, job->rows), size_mul(is_long, job->depth));
    const Size *across = size_chunks(lanes, width);
    Sharing sharing = {.kinds = {ROUTINE_SLOPES, ROUTINE_SLOPES_ACROSS_ROWS},
                       .is_second = is_short,
                       .across = across,
                       .blocks = size_mul(size_chunks(lines, SLOPE_BLOCK), across),
                       .length = job->columns};
    run_on_cpu(job, sharing, size_times(size_at_most(lines, SLOPE_BLOCK), width));
}

/* Tiles would be mostly empty for a few rows, and too few for a small problem. Then a block of
 * results is one pair, which a thread, a warp or a whole block sums. */
static void distances_on_cuda(Job *job) {
    const Size *is_thin = below(size_min(job->rows, job->columns), 20);
    const Size *is_small = below(size_mul(job->count, job->depth), 1 << 22);
    const Size *by_pairs = size_max(is_thin, is_small);
    const Size *by_tiles = unless(by_pairs);
    const Size *side = larger_if(by_tiles, CUDA_DISTANCE_TILE, 1);
    const Size *columns =
        job->node->op == OP_PDIST ? size_sub(job->columns, by_pairs) : job->columns;
    const Size *across = size_at_least(size_ceil_div(columns, side), 0);
    Sharing sharing = {.kinds = {ROUTINE_DISTANCE_TILES, ROUTINE_DISTANCE_DOTS},
                       .is_second = by_pairs,
                       .across = across,
                       .blocks = square_count(job, across, side),
                       .length = job->depth,
                       .shortest_part = larger_if(by_pairs, 4096, 128),
                       .enough_units = larger_if(by_pairs, CUDA_ENOUGH_WARPS, CUDA_ENOUGH_TILES)};
    const Size *team = size_max(larger_if(size_less(fixed(job, 8), job->depth), 8, 1),
                                size_times(size_less(fixed(job, 64), job->depth), WARP));
    const Size *are_few_and_long =
        size_min(below(job->count, CUDA_ENOUGH_TILES), size_less(fixed(job, 256), job->depth));
    const Size *takes_block = size_max(by_tiles, are_few_and_long);
    const Size *threads = size_max(team, size_times(takes_block, BLOCK_THREADS));
    WORD(job, share) = number(threads);
    const Size *units = cut_into_units(job, &sharing);
    launch_and_join(job, &sharing, size_chunks(size_mul(units, threads), BLOCK_THREADS));
}

static void slopes_on_cuda(Job *job) {
    const Size *across = size_chunks(job->depth, CUDA_SLOPE_DEPTH);
    Sharing sharing = {.kinds = {ROUTINE_SLOPES},
                       .is_second = fixed(job, 0),
                       .across = across,
                       .blocks = size_mul(size_chunks(job->rows, CUDA_SLOPE_ROWS), across),
                       .length = job->columns,
                       .shortest_part = fixed(job, 32),
                       .enough_units = fixed(job, CUDA_ENOUGH_WARPS)};
    const Size *warps = cut_into_units(job, &sharing);
    launch_and_join(job, &sharing, size_chunks(warps, BLOCK_THREADS / WARP));
}

static Binding operand(const Job *job, NodeId id, int position) {
    int last = job->node->arg_count - 1;
    Access access = job->lowering->fusion->nodes[id].operands[min_i64(position, last)];
    return lowering_start(job->lowering, access);
}

void lower_distance(Lowering *lowering, NodeId id) {
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    const Shape *x = graph_arg(graph, node, 0)->shape;
    bool is_condensed = node->op == OP_PDIST;
    Job job = {.lowering = lowering,
               .node = node,
               .target = lowering->fusion->target,
               .matrices = is_condensed ? size_constant(graph->sizes, 1) : x->dims[0],
               .rows = x->dims[x->rank - 2],
               .columns = is_condensed ? x->dims[0] : graph_arg(graph, node, 1)->shape->dims[1],
               .depth = x->dims[x->rank - 1],
               .count = shape_numel(graph->sizes, node->shape)};
    WORD(&job, x) = operand(&job, id, 0);
    WORD(&job, y) = operand(&job, id, 1);
    WORD(&job, weight) = operand(&job, id, 2);
    WORD(&job, distance) = operand(&job, id, 3);
    WORD(&job, result) = (Binding){lowering_buffer(lowering, id), fixed(&job, 0)};
    WORD(&job, p) = number(fixed(&job, norm_of(&job) == OP_POW ? node->word : 0));
    WORD(&job, rows) = number(job.rows);
    WORD(&job, columns) = number(job.columns);
    WORD(&job, depth) = number(job.depth);
    WORD(&job, is_condensed) = number(fixed(&job, is_condensed));
    WORD(&job, count) = number(job.count);
    WORD(&job, share) = number(fixed(&job, 0));
    bool on_cuda = job.target.device.type == TJ_CUDA;
    if (node->op == OP_CDIST_GRAD) {
        (on_cuda ? slopes_on_cuda : slopes_on_cpu)(&job);
    } else {
        (on_cuda ? distances_on_cuda : distances_on_cpu)(&job);
    }
}
