/* Distances and their gradients as launches of routines. Each device has routines for different
 * proportions, and a run starts the one that suits its sizes. */
#include "ir/distance.h"
#include "passes/lowering.h"

enum {
    BLOCK_THREADS = 256,
    WARP = 32,
    MOST_PARTS = 512,
    CPU_ENOUGH_UNITS = 16,
    CPU_TASK_TERMS = 1 << 19, /* some microseconds */
    CUDA_ENOUGH_TILES = 512,
    CUDA_ENOUGH_WARPS = 4096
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

/* How one routine shares out the work. */
typedef struct {
    RoutineKind kind;
    const Size *when;
    const Size *across;
    const Size *blocks;
    const Size *length; /* of each sum */
    const Size *shortest_part;
    int64_t enough_units;
} Sharing;

#define WORD(job, field) ((job)->words[offsetof(Distances, field) / sizeof(int64_t)])

static const Size *fixed(const Job *job, int64_t value) {
    return size_constant(job->rows->pool, value);
}

static Binding number(const Size *size) {
    return (Binding){NO_BUFFER, size};
}

static const Size *below(const Job *job, const Size *size, int64_t limit) {
    return size_less(size, fixed(job, limit));
}

/* How many times `each` goes into `total`, rounded up. Both may be 0. */
static const Size *shares(const Size *total, const Size *each) {
    return size_ceil_div(total, size_at_least(each, 1));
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

static void add_launch(const Job *job, RoutineKind kind, const Size *tasks) {
    Procedure *procedure = job->lowering->procedure;
    Kernel *kernel = kernel_new(tasks->pool);
    bool only_adds = kind == ROUTINE_JOIN_DISTANCES && job->node->op == OP_CDIST_GRAD;
    kernel->routine = (Routine){kind, only_adds ? OP_ABS : norm_of(job), job->node->dtype};
    Step step = {.kernel = kernel,
                 .tasks = size_mul(size_at_most(job->count, 1), tasks),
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
    const Size *wanted = size_at_most(shares(fixed(job, sharing->enough_units), blocks), MOST_PARTS);
    const Size *even = size_round_up(shares(sharing->length, wanted), 16);
    const Size *part_length = size_max(even, sharing->shortest_part);
    const Size *parts = size_at_least(shares(sharing->length, part_length), 1);
    const Size *is_cut = size_mul(sharing->when, size_less(fixed(job, 1), parts));
    const Size *bytes = size_times(size_mul(size_mul(is_cut, parts), job->count), element_bytes(job));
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
    if (size_is(sharing->when, 0)) {
        return;
    }
    add_launch(job, sharing->kind, size_mul(sharing->when, tasks));
    const Size *is_cut = size_mul(sharing->when, size_less(fixed(job, 1), WORD(job, parts).size));
    if (!size_is(is_cut, 0)) {
        bool on_cuda = job->target.device.type == TJ_CUDA;
        const Size *joins = on_cuda ? size_chunks(job->count, BLOCK_THREADS) : fixed(job, 1);
        add_launch(job, ROUTINE_JOIN_DISTANCES, size_mul(is_cut, joins));
    }
}

/* Square blocks of pairs. Those of pdist cover a triangle. */
static Sharing in_squares(const Job *job, RoutineKind kind, const Size *when, int64_t side) {
    const Size *across = size_chunks(job->columns, side);
    const Size *blocks = job->node->op == OP_PDIST ? pair_count(size_plus(across, 1))
                                                   : size_mul(size_chunks(job->rows, side), across);
    return (Sharing){.kind = kind,
                     .when = when,
                     .across = across,
                     .blocks = blocks,
                     .length = job->depth};
}

/* A block has at most `area` results. */
static void run_on_cpu(Job *job, Sharing sharing, const Size *area) {
    sharing.enough_units = CPU_ENOUGH_UNITS;
    sharing.shortest_part = size_at_least(shares(fixed(job, CPU_TASK_TERMS), area), PANEL_BLOCK);
    const Size *units = cut_into_units(job, &sharing);
    const Size *length = size_plus(size_min(sharing.length, WORD(job, part_length).size), 16);
    const Size *share = shares(fixed(job, CPU_TASK_TERMS), size_mul(area, length));
    WORD(job, share) = number(share);
    launch_and_join(job, &sharing, shares(units, share));
}

static const Size *block_area(const Size *height, int64_t most_high, const Size *width,
                              int64_t most_wide) {
    return size_mul(size_at_most(height, most_high), size_at_most(width, most_wide));
}

/* Packing pays where many rows share it, or a row would leave most of a vector empty. */
static void distances_on_cpu(Job *job) {
    const Size *fewer = size_min(job->rows, job->columns);
    const Size *longest = size_at_most(size_times(fewer, 2), PANEL_BLOCK);
    const Size *is_long = size_less(longest, job->depth);
    const Size *is_short = size_sub(fixed(job, 1), is_long);
    run_on_cpu(job, in_squares(job, ROUTINE_DISTANCE_TILES, is_short, PANEL_BLOCK),
               block_area(job->rows, PANEL_BLOCK, job->columns, PANEL_BLOCK));
    run_on_cpu(job, in_squares(job, ROUTINE_DISTANCE_DOTS, is_long, DOT_BLOCK),
               block_area(job->rows, DOT_BLOCK, job->columns, DOT_BLOCK));
}

static Sharing in_slopes(const Job *job, RoutineKind kind, const Size *when, const Size *down,
                         const Size *across) {
    return (Sharing){.kind = kind,
                     .when = when,
                     .across = across,
                     .blocks = size_mul(down, across),
                     .length = job->columns};
}

/* Vectors run along the rows of x, unless those are short. */
static void slopes_on_cpu(Job *job) {
    int64_t width = (int64_t)PANEL_VECTORS * cpu_lanes(job);
    const Size *is_short = size_less(job->depth, size_at_most(job->rows, width));
    const Size *is_long = size_sub(fixed(job, 1), is_short);
    run_on_cpu(job,
               in_slopes(job, ROUTINE_SLOPES, is_long, size_chunks(job->rows, SLOPE_BLOCK),
                         size_chunks(job->depth, width)),
               size_times(size_at_most(job->rows, SLOPE_BLOCK), width));
    run_on_cpu(job,
               in_slopes(job, ROUTINE_SLOPES_ACROSS_ROWS, is_short,
                         size_chunks(job->depth, SLOPE_BLOCK), size_chunks(job->rows, width)),
               size_times(size_at_most(job->depth, SLOPE_BLOCK), width));
}

/* Up to a warp shares a pair, with at least four terms for each thread. */
static void pairs_on_cuda(Job *job, const Size *when) {
    Sharing pairs = in_squares(job, ROUTINE_DISTANCE_DOTS, when, 1);
    if (job->node->op == OP_PDIST) {
        pairs.across = size_plus(job->rows, -1);
        pairs.blocks = job->count;
    }
    pairs.enough_units = CUDA_ENOUGH_WARPS;
    pairs.shortest_part = fixed(job, 4096);
    const Size *units = cut_into_units(job, &pairs);
    const Size *log_team = fixed(job, 0);
    const Size *team = fixed(job, 1);
    for (int64_t threads = 2; threads <= WARP; threads *= 2) {
        const Size *has_work = size_less(fixed(job, 4 * threads - 1), job->depth);
        log_team = size_add(log_team, has_work);
        team = size_max(team, size_times(has_work, threads));
    }
    WORD(job, share) = number(log_team);
    launch_and_join(job, &pairs, size_chunks(size_mul(units, team), BLOCK_THREADS));
}

/* Tiles would be mostly empty for a few rows, and too few for a small problem. */
static void distances_on_cuda(Job *job) {
    const Size *is_thin = below(job, size_min(job->rows, job->columns), 20);
    const Size *is_small = below(job, size_mul(job->count, job->depth), 1 << 22);
    const Size *by_pairs = size_max(is_thin, is_small);
    pairs_on_cuda(job, by_pairs);
    Sharing tiles = in_squares(job, ROUTINE_DISTANCE_TILES, size_sub(fixed(job, 1), by_pairs),
                               CUDA_DISTANCE_TILE);
    tiles.enough_units = CUDA_ENOUGH_TILES;
    tiles.shortest_part = fixed(job, 128);
    launch_and_join(job, &tiles, cut_into_units(job, &tiles));
}

static void slopes_on_cuda(Job *job) {
    Sharing warps = in_slopes(job, ROUTINE_SLOPES, fixed(job, 1),
                              size_chunks(job->rows, CUDA_SLOPE_ROWS),
                              size_chunks(job->depth, CUDA_SLOPE_DEPTH));
    warps.enough_units = CUDA_ENOUGH_WARPS;
    warps.shortest_part = fixed(job, 32);
    launch_and_join(job, &warps, size_chunks(cut_into_units(job, &warps), BLOCK_THREADS / WARP));
}

static Binding operand(const Job *job, NodeId id, int position) {
    int last = job->node->arg_count - 1;
    Access access = job->lowering->fusion->nodes[id].operands[min_i64(position, last)];
    return (Binding){lowering_buffer(job->lowering, access.memory),
                     size_times(access.placement.offset, element_bytes(job))};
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
