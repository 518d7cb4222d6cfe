/* Attention as launches of routines. Each device has one that works in tiles of many queries, and
 * one that takes a query at a time, for decoding. A run starts the one that suits its sizes. */
#include "ir/attention.h"
#include "passes/lowering.h"
#include "passes/schedule.h"

enum {
    CPU_ENOUGH_TASKS = 48,
    CPU_TASK_TERMS = 1 << 17, /* some microseconds */
    TILE_THREADS = 128,
    ROW_THREADS = 256,
    PARTIAL_BYTES = 16,
    CUDA_ENOUGH_BLOCKS = 512,
    CUDA_MOST_PARTS = 64,
    CUDA_SHORTEST_PART = 128,
    CUDA_FEWEST_TILED_ROWS = 4,
    CUDA_FEW_ROWS = 6144,
    CUDA_MOST_UNSKIPPED_ROWS = 192, /* skipping takes another launch */
    CUDA_BAND_BYTES = 32 << 20,     /* of keys and values, which then stay in the cache */
    CUDA_LONGEST_TILED = 1 << 29    /* since tiles count in 32 bits */
};

typedef struct {
    Lowering *lowering;
    const Graph *graph;
    NodeId id;
    const Node *node;
    int rank;
    int traits;
    Binding words[sizeof(Attention) / sizeof(int64_t)];
} Job;

#define WORD(job, field) ((job)->words[offsetof(Attention, field) / sizeof(int64_t)])
#define SIZE(job, field) (WORD(job, field).size)

static const Size *fixed(const Job *job, int64_t value) {
    return size_constant(job->graph->sizes, value);
}

static const Size *below(const Job *job, const Size *size, int64_t limit) {
    return size_less(size, fixed(job, limit));
}

static const Size *unless(const Job *job, const Size *condition) {
    return size_sub(fixed(job, 1), condition);
}

static int64_t element_bytes(const Job *job) {
    return (int64_t)tj_dtype_size(job->node->dtype);
}

static void add_launch(const Job *job, RoutineKind kind, Schedule schedule, const Size *tasks,
                       const Size *scratch_bytes) {
    if (size_is(tasks, 0)) {
        return;
    }
    Kernel *kernel = kernel_new(tasks->pool);
    bool sees_masks = kind == ROUTINE_ATTENTION_TILES || kind == ROUTINE_ATTENTION_ROWS;
    int traits = sees_masks ? job->traits : job->traits & CLEARS_NAN_ROWS;
    kernel->routine = (Routine){kind, OP_ATTENTION, job->node->dtype, traits};
    kernel->schedule = schedule;
    for (int i = 0; i < LENGTH(job->words); i++) {
        PUSH(kernel->arena, kernel->bindings, job->words[i]);
    }
    Step step = {.kernel = kernel,
                 .tasks = size_mul(size_at_most(SIZE(job, width), 1), tasks),
                 .scratch_bytes = scratch_bytes,
                 .label = job->node->source};
    PUSH(job->graph->arena, job->lowering->procedure->steps, step);
}

/* ---- CPU. */

/* As much as codegen/cpu/attention_tiles.c lays out. */
static const Size *cpu_scratch_bytes(const Job *job) {
    const Size *row = size_add(size_round_up(SIZE(job, depth), CPU_ROW_PADDING),
                               size_round_up(SIZE(job, width), CPU_ROW_PADDING));
    const Size *floats =
        size_times(size_plus(row, CPU_KEY_BLOCK), CPU_TALLEST_PART + CPU_KEY_BLOCK + 1);
    return size_times(floats, sizeof(float));
}

static void launch_on_cpu(Job *job, RoutineKind kind, const Size *when, const Size *height) {
    Target target = job->lowering->fusion->target;
    const Size *row_terms = size_mul(SIZE(job, keys), size_add(SIZE(job, depth), SIZE(job, width)));
    const Size *terms = size_at_least(size_mul(size_at_least(height, 4), row_terms), 1024);
    SIZE(job, part_length) = height;
    SIZE(job, parts) = size_ceil_div(SIZE(job, rows), height);
    SIZE(job, band) = size_at_least(size_div(fixed(job, CPU_TASK_TERMS), terms), 1);
    const Size *parts = size_mul(SIZE(job, matrices), SIZE(job, parts));
    Schedule schedule = {.lanes = target.vector_bytes / (int)sizeof(float),
                         .items = target.vector_registers >= 32 ? 8 : 6};
    add_launch(job, kind, schedule, size_mul(when, size_ceil_div(parts, SIZE(job, band))),
               cpu_scratch_bytes(job));
}

/* A part's queries share each copy of the keys, so it is as tall as leaves enough tasks. */
static void attend_on_cpu(Job *job) {
    int64_t lanes = job->lowering->fusion->target.vector_bytes / (int)sizeof(float);
    const Size *is_few = below(job, SIZE(job, rows), lanes / 4 + 2);
    const Size *all_rows = size_mul(SIZE(job, matrices), SIZE(job, rows));
    const Size *steps = size_div(all_rows, fixed(job, (int64_t)CPU_ENOUGH_TASKS * 32));
    const Size *height = size_at_most(size_times(size_at_least(steps, 1), 32), CPU_TALLEST_PART);
    launch_on_cpu(job, ROUTINE_ATTENTION_TILES, unless(job, is_few), height);
    launch_on_cpu(job, ROUTINE_ATTENTION_ROWS, is_few, fixed(job, 1));
}

/* ---- CUDA. */

/* 1 where the rows of the query, the key and the value are whole aligned vectors. */
static const Size *has_aligned_rows(const Job *job) {
    const Size *lanes = fixed(job, VECTOR_ACCESS_BYTES / element_bytes(job));
    const Size *total =
        size_add(size_mod(SIZE(job, depth), lanes), size_mod(SIZE(job, width), lanes));
    const Binding *operands[] = {&WORD(job, query), &WORD(job, key), &WORD(job, value)};
    for (int i = 0; i < LENGTH(operands); i++) {
        total = size_add(total, buffer_misalignment(job->lowering->procedure, operands[i]->buffer));
        total = size_add(total, size_mod(operands[i]->size, fixed(job, VECTOR_ACCESS_BYTES)));
        for (size_t word = 1; word < sizeof(AttentionOperand) / sizeof(int64_t); word++) {
            total = size_add(total, size_mod(operands[i][word].size, lanes));
        }
    }
    return below(job, total, 1);
}

/* The widest head that the tuned routines take. */
static int head_capacity(const Job *job) {
    int64_t widest = max_i64(SIZE(job, depth)->example, SIZE(job, width)->example);
    return widest <= 32 ? 32 : widest <= 64 ? 64 : 128;
}

/* 16 threads share `items` queries. In float32 those are few if the example would leave
 * processors idle. */
static Schedule tile_schedule(const Job *job) {
    Schedule schedule = {.lanes = head_capacity(job), .threads = TILE_THREADS, .items = 8};
    if (job->node->dtype == TJ_F32) {
        int64_t rows = SIZE(job, rows)->example;
        bool is_small = rows <= 32 || SIZE(job, matrices)->example * rows <= CUDA_FEW_ROWS;
        schedule.items = is_small ? 2 : 4;
        schedule.threads *= !is_small && schedule.lanes <= 64 ? 2 : 1;
    }
    return schedule;
}

static void launch_cuda_tiles(Job *job, const Size *when) {
    Schedule schedule = tile_schedule(job);
    const Size *rows = SIZE(job, rows);
    const Size *keys = size_mul(SIZE(job, matrices), SIZE(job, keys));
    const Size *bands =
        size_chunks(keys, CUDA_BAND_BYTES / (2 * element_bytes(job) * schedule.lanes));
    SIZE(job, band) = size_ceil_div(SIZE(job, matrices), size_at_least(bands, 1));
    if (job->node->size) {
        const Size *last_seen = size_add(rows, SIZE(job, diagonal));
        SIZE(job, skips) = size_min(size_less(fixed(job, CUDA_MOST_UNSKIPPED_ROWS), rows),
                                    unless(job, size_less(last_seen, SIZE(job, keys))));
    }
    const Size *matrices = size_mul(when, SIZE(job, matrices));
    const Size *tiles = size_chunks(rows, (int64_t)schedule.threads / 16 * schedule.items);
    add_launch(job, ROUTINE_ATTENTION_TILES, schedule, size_mul(matrices, tiles), NULL);
    add_launch(job, ROUTINE_SPREAD_NANS, (Schedule){.threads = TILE_THREADS},
               size_mul(matrices, SIZE(job, skips)), NULL);
}

/* Few rows would leave processors idle, so their keys are cut into parts. Gives 1 where they are.
 */
static const Size *cut_keys(Job *job, const Size *all_rows) {
    const Size *wanted = size_div(fixed(job, CUDA_ENOUGH_BLOCKS), size_at_least(all_rows, 1));
    const Size *even =
        size_ceil_div(SIZE(job, keys), size_at_most(size_at_least(wanted, 1), CUDA_MOST_PARTS));
    SIZE(job, part_length) =
        size_at_least(size_round_up(even, CUDA_SHORTEST_PART), CUDA_SHORTEST_PART);
    SIZE(job, parts) = size_at_least(size_ceil_div(SIZE(job, keys), SIZE(job, part_length)), 1);
    return size_less(fixed(job, 1), SIZE(job, parts));
}

static void launch_cuda_rows(Job *job, const Size *when, const Size *is_aligned) {
    const Size *all_rows = size_mul(SIZE(job, matrices), SIZE(job, rows));
    const Size *cut_rows = size_mul(size_min(when, cut_keys(job, all_rows)), all_rows);
    const Size *partials = size_mul(size_mul(cut_rows, SIZE(job, parts)), SIZE(job, width));
    WORD(job, partials).buffer =
        procedure_add_workspace(job->lowering->procedure, size_times(partials, PARTIAL_BYTES));

    int lanes = VECTOR_ACCESS_BYTES / (int)element_bytes(job);
    Schedule wide = {.threads = ROW_THREADS, .lanes = lanes};
    wide.range_threads = (int)max_i64(head_capacity(job) / lanes, 8);
    Schedule general = {.threads = ROW_THREADS, .lanes = 1, .range_threads = 32};
    const Size *blocks = size_mul(size_mul(when, all_rows), SIZE(job, parts));
    add_launch(job, ROUTINE_ATTENTION_ROWS, wide, size_mul(is_aligned, blocks), NULL);
    add_launch(job, ROUTINE_ATTENTION_ROWS, general, size_mul(unless(job, is_aligned), blocks),
               NULL);
    add_launch(job, ROUTINE_JOIN_ATTENTION, (Schedule){.threads = TILE_THREADS}, cut_rows, NULL);
}

static void attend_on_cuda(Job *job) {
    job->traits &= ~IS_CAUSAL;
    const Size *is_aligned = has_aligned_rows(job);
    const Size *widest = size_max(SIZE(job, depth), SIZE(job, width));
    const Size *longest = size_max(SIZE(job, rows), SIZE(job, keys));
    const Size *fits = size_min(below(job, widest, head_capacity(job) + 1),
                                below(job, longest, CUDA_LONGEST_TILED));
    const Size *is_tall = size_less(fixed(job, CUDA_FEWEST_TILED_ROWS - 1), SIZE(job, rows));
    const Size *in_tiles = size_min(size_min(is_aligned, fits), is_tall);
    launch_cuda_tiles(job, in_tiles);
    launch_cuda_rows(job, unless(job, in_tiles), is_aligned);
}

/* ---- Arguments. */

/* `rows_at` is the dimension that holds the rows. */
static void set_operand(Job *job, Binding *words, const Node *node, Access access, int rows_at) {
    const Size *offset = size_times(access.placement.offset, (int64_t)tj_dtype_size(node->dtype));
    words[0] = (Binding){lowering_buffer(job->lowering, access.memory), offset};
    Binding *batch = &words[1 + ATTENTION_BATCH_RANK - (job->rank - 2)];
    for (int d = 0; d < job->rank - 1; d++) {
        Binding *word = d == rows_at ? &words[1 + ATTENTION_BATCH_RANK] : batch++;
        word->size =
            size_is(node->shape->dims[d], 1) ? fixed(job, 0) : access.placement.strides.dims[d];
    }
}

static void set_operands(Job *job) {
    const Access *accesses = job->lowering->fusion->nodes[job->id].operands;
    Binding *words[] = {&WORD(job, query), &WORD(job, key), &WORD(job, value), &WORD(job, keep),
                        &WORD(job, bias)};
    for (int role = 0; role < LENGTH(words); role++) {
        const Node *operand = graph_arg(job->graph, job->node, role);
        if (attention_has(job->graph, job->node, role)) {
            set_operand(job, words[role], operand, accesses[role], job->rank - 2);
        }
    }
    if (attention_has(job->graph, job->node, ATTENTION_SCALE_FACTOR)) {
        NodeId memory = accesses[ATTENTION_SCALE_FACTOR].memory;
        WORD(job, scale_factor).buffer = lowering_buffer(job->lowering, memory);
    }
    Access result = {job->id, placement_row_major(job->graph->sizes, job->node->shape)};
    set_operand(job, &WORD(job, result), job->node, result, job->node->form->rows_at);
}

static void set_sizes(Job *job) {
    const Shape *query = graph_arg(job->graph, job->node, ATTENTION_QUERY)->shape;
    const Shape *value = graph_arg(job->graph, job->node, ATTENTION_VALUE)->shape;
    SIZE(job, matrices) = fixed(job, 1);
    for (int i = 0; i < ATTENTION_BATCH_RANK; i++) {
        int d = i + job->rank - 2 - ATTENTION_BATCH_RANK;
        const Size *size = d < 0 ? fixed(job, 1) : query->dims[d];
        (&WORD(job, batch))[i].size = size;
        SIZE(job, matrices) = size_mul(SIZE(job, matrices), size);
    }
    const Size *rows = SIZE(job, rows) = query->dims[job->rank - 2];
    const Size *keys = SIZE(job, keys) = value->dims[job->rank - 2];
    SIZE(job, depth) = query->dims[job->rank - 1];
    SIZE(job, width) = value->dims[job->rank - 1];
    const Size *diagonal = job->node->size ? size_min(job->node->size, keys) : keys;
    SIZE(job, diagonal) = size_max(diagonal, size_times(rows, -1));
    /* With no keys the composed form sums nothing. */
    SIZE(job, zeroes_hidden_rows) =
        job->node->form->zeroes_hidden_rows ? fixed(job, 1) : below(job, keys, 1);
}

static int mask_traits(const Job *job, AttentionRole role, int if_any, int if_by_row) {
    if (!attention_has(job->graph, job->node, role)) {
        return 0;
    }
    int rows = job->rank - (job->lowering->fusion->target.device.type == TJ_CPU ? 1 : 2);
    return if_any |
           (size_is(graph_arg(job->graph, job->node, role)->shape->dims[rows], 1) ? 0 : if_by_row);
}

void lower_attention(Lowering *lowering, NodeId id) {
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    const AttentionForm *form = node->form;
    Job job = {
        .lowering = lowering, .graph = graph, .id = id, .node = node, .rank = node->shape->rank};
    job.traits =
        mask_traits(&job, ATTENTION_KEEP, HAS_KEEP, KEEPS_BY_ROW) |
        mask_traits(&job, ATTENTION_BIAS, HAS_BIAS, BIASES_BY_ROW) | (node->size ? IS_CAUSAL : 0) |
        (attention_has(graph, node, ATTENTION_SCALE_FACTOR) ? HAS_SCALE_FACTOR : 0) |
        (form->rounds_scores ? ROUNDS_SCORES : 0) | (form->clears_nan_rows ? CLEARS_NAN_ROWS : 0);
    for (int i = 0; i < LENGTH(job.words); i++) {
        job.words[i] = (Binding){NO_BUFFER, fixed(&job, 0)};
    }
    SIZE(&job, scale) = fixed(&job, bits_of_double(form->scale));
    SIZE(&job, fill) = fixed(&job, bits_of_double(form->fill));
    set_operands(&job);
    set_sizes(&job);
    (lowering->fusion->target.device.type == TJ_CUDA ? attend_on_cuda : attend_on_cpu)(&job);
}
