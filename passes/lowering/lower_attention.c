/* Attention as launches of routines. Each device has one that works in tiles of many queries, and
 * one that takes a query at a time, for decoding. A run starts the one that suits its sizes. */
#include "passes/lowering/attention_job.h"

enum {
    CPU_ENOUGH_TASKS = 48,
    CPU_TASK_TERMS = 1 << 17 /* some microseconds */
};

void add_attention_launch(const Job *job, RoutineKind kind, Schedule schedule, const Size *tasks,
                          const Size *scratch_bytes) {
    if (size_is(tasks, 0)) {
        return;
    }
    Kernel *kernel = kernel_new(tasks->pool);
    bool is_plain = kind == ROUTINE_JOIN_ATTENTION || kind == ROUTINE_SPREAD_NANS;
    int traits = is_plain ? job->traits & CLEARS_NAN_ROWS : job->traits;
    kernel->routine = (Routine){kind, OP_ATTENTION, job->node->dtype, traits};
    kernel->schedule = schedule;
    bool is_gradient = attention_has(job->graph, job->node, ATTENTION_GRADIENT);
    size_t bytes = is_gradient ? sizeof(AttentionGradient) : sizeof(Attention);
    for (size_t i = 0; i < bytes / sizeof(int64_t); i++) {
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
    add_attention_launch(job, kind, schedule, size_mul(when, size_ceil_div(parts, SIZE(job, band))),
                         cpu_scratch_bytes(job));
}

/* A part's queries share each copy of the keys, so it is as tall as leaves enough tasks. */
static void attend_on_cpu(Job *job) {
    int64_t lanes = job->lowering->fusion->target.vector_bytes / (int)sizeof(float);
    const Size *is_few = below(SIZE(job, rows), lanes / 4 + 2);
    const Size *all_rows = size_mul(SIZE(job, matrices), SIZE(job, rows));
    const Size *steps = size_div(all_rows, fixed(job, (int64_t)CPU_ENOUGH_TASKS * 32));
    const Size *height = size_at_most(size_times(size_at_least(steps, 1), 32), CPU_TALLEST_PART);
    launch_on_cpu(job, ROUTINE_ATTENTION_TILES, unless(is_few), height);
    launch_on_cpu(job, ROUTINE_ATTENTION_ROWS, is_few, fixed(job, 1));
}

/* ---- Arguments. */

/* `rows_at` is the dimension that holds the rows. */
static void set_operand(Job *job, Binding *words, const Shape *shape, Access access, int rows_at) {
    words[0] = lowering_start(job->lowering, access);
    Binding *batch = &words[1 + ATTENTION_BATCH_RANK - (job->rank - 2)];
    for (int d = 0; d < shape->rank - 1; d++) {
        Binding *word = d == rows_at ? &words[1 + ATTENTION_BATCH_RANK] : batch++;
        word->size = size_is(shape->dims[d], 1) ? fixed(job, 0) : access.placement.strides.dims[d];
    }
}

static void set_operands(Job *job) {
    const Access *accesses = job->lowering->fusion->nodes[job->id].operands;
    Binding *words[] = {&WORD(job, query),
                        &WORD(job, key),
                        &WORD(job, value),
                        &WORD(job, keep),
                        &WORD(job, bias),
                        &WORD(job, scale_factor),
                        &GRADIENT_WORD(job, gradient),
                        &GRADIENT_WORD(job, mean_slope)};
    for (int role = 0; role < LENGTH(words); role++) {
        if (attention_has(job->graph, job->node, role)) {
            set_operand(job, words[role], graph_arg(job->graph, job->node, role)->shape,
                        accesses[role], job->rank - 2);
        }
    }
}

static void set_result(Job *job, Binding *words, const Shape *shape, const Size *start) {
    Access access = {job->id, placement_row_major(job->graph->sizes, shape)};
    access.placement.offset = start;
    set_operand(job, words, shape, access, job->node->form->rows_at);
}

static void set_gradients(Job *job) {
    Binding *words[] = {&WORD(job, result), &GRADIENT_WORD(job, key_gradient),
                        &GRADIENT_WORD(job, value_gradient)};
    const Size *start = fixed(job, 0);
    for (int role = 0; role < LENGTH(words); role++) {
        Shape shape =
            with_rows_at(*graph_arg(job->graph, job->node, role)->shape, job->node->form->rows_at);
        set_result(job, words[role], &shape, start);
        start = size_add(start, shape_numel(job->graph->sizes, &shape));
    }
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
        job->node->form->zeroes_hidden_rows ? fixed(job, 1) : below(keys, 1);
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
    Job job = {.lowering = lowering,
               .graph = graph,
               .id = id,
               .node = node,
               .rank = graph_arg(graph, node, ATTENTION_QUERY)->shape->rank};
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
    if (attention_has(graph, node, ATTENTION_GRADIENT)) {
        set_gradients(&job);
        differentiate_on_cuda(&job);
    } else {
        set_result(&job, &WORD(&job, result), node->shape, fixed(&job, 0));
        (lowering->fusion->target.device.type == TJ_CUDA ? attend_on_cuda : attend_on_cpu)(&job);
    }
}
