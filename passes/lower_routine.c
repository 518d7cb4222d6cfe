/* Scans and sorts as launches of routines. Their work is shared out here, not by a schedule. */
#include "passes/lowering.h"
#include "runtime/library/argsort.h"
#include "runtime/library/scan.h"

enum {
    MAX_WORDS = 16,
    WARP = 32,
    BLOCK_THREADS = 256,
    /* Each is some microseconds of a CPU's time. */
    SCAN_TASK_ELEMENTS = 1 << 15,
    SORT_TASK_ELEMENTS = 1 << 11
};

_Static_assert(sizeof(Scan) <= MAX_WORDS * sizeof(int64_t), "room for a scan's words");
_Static_assert(sizeof(Argsort) <= MAX_WORDS * sizeof(int64_t), "room for a sort's words");

/* The operand is [outer, length, inner]. */
typedef struct {
    Lowering *lowering;
    const Node *node;
    tj_dtype dtype;
    bool on_cuda;
    const Size *outer;
    const Size *length;
    const Size *inner;
    Binding words[MAX_WORDS];
} Job;

#define WORD(job, type, field) ((job)->words[offsetof(type, field) / sizeof(int64_t)])

static const Size *fixed(const Job *job, int64_t value) {
    return size_constant(job->length->pool, value);
}

static Binding number(const Size *size) {
    return (Binding){NO_BUFFER, size};
}

static Binding new_workspace(const Job *job, const Size *bytes) {
    return (Binding){procedure_add_workspace(job->lowering->procedure, bytes), fixed(job, 0)};
}

static const Size *exceeds(const Job *job, const Size *size, int64_t value) {
    return size_less(fixed(job, value), size);
}

/* How many times `each` goes into `total`, rounded up. Both may be 0. */
static const Size *shares(const Size *total, const Size *each) {
    return size_ceil_div(total, size_at_least(each, 1));
}

static const Size *line_count(const Job *job) {
    return size_mul(job->outer, job->inner);
}

static void add_launch(const Job *job, RoutineKind kind, const Size *tasks, const Size *scratch) {
    Procedure *procedure = job->lowering->procedure;
    Kernel *kernel = kernel_new(tasks->pool);
    kernel->routine = (Routine){kind, job->node->op, job->dtype};
    if (job->on_cuda) {
        kernel->schedule.threads = kind == ROUTINE_ARGSORT ? ARGSORT_RUN / 2 : BLOCK_THREADS;
    }
    size_t bytes = kind == ROUTINE_SCAN ? sizeof(Scan) : sizeof(Argsort);
    for (size_t i = 0; i < bytes / sizeof(int64_t); i++) {
        PUSH(kernel->arena, kernel->bindings, job->words[i]);
    }
    const Size *elements = shape_numel(tasks->pool, job->node->shape);
    Step step = {.kernel = kernel,
                 .tasks = size_mul(size_at_most(elements, 1), tasks),
                 .scratch_bytes = scratch,
                 .label = job->node->source ? job->node->source : op_info(job->node->op)->name};
    PUSH(procedure->graph->arena, procedure->steps, step);
}

/* A warp suits a long line whose neighbours are too few for adjacent threads to read together. */
static const Size *scans_by_warps(const Job *job) {
    return size_mul(exceeds(job, job->length, 8), size_less(job->inner, fixed(job, WARP / 2)));
}

static const Size *scan_part_length(const Job *job) {
    enum {
        CPU_ENOUGH_BANDS = 4,
        CPU_PARTS = 16,
        CPU_PART_ELEMENTS = 1 << 17,
        CUDA_WARPS = 2048,
        CUDA_WARP_PART = 1024,
        CUDA_THREADS = 1 << 16,
        CUDA_THREAD_PARTS = 128,
        CUDA_THREAD_PART = 256
    };
    if (!job->on_cuda) {
        const Size *bands = size_mul(job->outer, size_chunks(job->inner, SCAN_BAND_WIDTH));
        const Size *parts = size_times(size_less(bands, fixed(job, CPU_ENOUGH_BANDS)), CPU_PARTS);
        const Size *width = size_at_most(job->inner, SCAN_BAND_WIDTH);
        return size_max(shares(job->length, parts), shares(fixed(job, CPU_PART_ELEMENTS), width));
    }
    const Size *warps = shares(fixed(job, CUDA_WARPS), line_count(job));
    const Size *threads =
        size_at_most(shares(fixed(job, CUDA_THREADS), line_count(job)), CUDA_THREAD_PARTS);
    const Size *for_warps = size_at_least(shares(job->length, warps), CUDA_WARP_PART);
    const Size *for_threads = size_at_least(shares(job->length, threads), CUDA_THREAD_PART);
    const Size *by_warps = scans_by_warps(job);
    return size_max(size_mul(by_warps, size_round_up(for_warps, BLOCK_THREADS)),
                    size_mul(size_sub(fixed(job, 1), by_warps), for_threads));
}

static const Size *share_scan(Job *job, const Size *parts, const Size *part_length) {
    if (job->on_cuda) {
        WORD(job, Scan, by_warps) = number(scans_by_warps(job));
        const Size *team = size_plus(size_times(scans_by_warps(job), WARP - 1), 1);
        return size_chunks(size_mul(size_mul(line_count(job), parts), team), BLOCK_THREADS);
    }
    const Size *band =
        size_mul(size_min(part_length, job->length), size_at_most(job->inner, SCAN_BAND_WIDTH));
    const Size *per_task = shares(fixed(job, SCAN_TASK_ELEMENTS), band);
    const Size *across = size_chunks(job->inner, SCAN_BAND_WIDTH);
    WORD(job, Scan, bands_per_task) = number(per_task);
    return shares(size_mul(size_mul(job->outer, parts), across), per_task);
}

static void lower_scan(Job *job, Binding x, Binding result) {
    const Size *part_length = scan_part_length(job);
    const Size *parts = shares(job->length, part_length);
    const Size *is_cut = exceeds(job, parts, 1);
    const Size *totals = size_mul(is_cut, size_mul(line_count(job), parts));
    WORD(job, Scan, x) = x;
    WORD(job, Scan, result) = result;
    WORD(job, Scan, totals) = new_workspace(job, size_times(totals, sizeof(double)));
    WORD(job, Scan, outer) = number(job->outer);
    WORD(job, Scan, length) = number(job->length);
    WORD(job, Scan, inner) = number(job->inner);
    WORD(job, Scan, parts) = number(parts);
    WORD(job, Scan, part_length) = number(part_length);
    WORD(job, Scan, dtype) = number(fixed(job, job->dtype));
    WORD(job, Scan, is_product) = number(fixed(job, job->node->op == OP_CUMPROD));
    const Size *tasks = share_scan(job, parts, part_length);

    WORD(job, Scan, only_totals) = number(fixed(job, true));
    add_launch(job, ROUTINE_SCAN, size_mul(is_cut, tasks), NULL);
    WORD(job, Scan, only_totals) = number(fixed(job, false));
    add_launch(job, ROUTINE_SCAN, tasks, NULL);
}

static void sort_on_cpu(Job *job, const Size *count) {
    const Size *capacity = size_plus(size_min(size_plus(size_times(count, 2), 3), job->length), 1);
    const Size *per_task = shares(fixed(job, SORT_TASK_ELEMENTS), job->length);
    WORD(job, Argsort, capacity) = number(capacity);
    WORD(job, Argsort, lines_per_task) = number(per_task);
    add_launch(job, ROUTINE_ARGSORT, shares(line_count(job), per_task),
               size_times(capacity, 2 * sizeof(Candidate)));
}

/* The candidates that are left of a line, once each `span` of it is sorted and cut to the count. */
static const Size *survivors(const Job *job, const Size *count, int64_t span) {
    const Size *runs = size_chunks(job->length, span);
    return size_min(job->length, size_mul(runs, count));
}

/* Sets where the launch writes its runs of `span` elements, unless one of them is the whole line.
 */
static void set_new_runs(Job *job, const Size *count, int64_t span) {
    const Size *pitch = size_mul(exceeds(job, job->length, span), survivors(job, count, span));
    const Size *bytes = size_times(size_mul(line_count(job), pitch), sizeof(Candidate));
    WORD(job, Argsort, is_last) = number(size_less(job->length, fixed(job, span + 1)));
    WORD(job, Argsort, new_runs) = new_workspace(job, bytes);
    WORD(job, Argsort, new_runs_pitch) = number(pitch);
}

/* Short lines share a block: each takes the next power of two. */
static const Size *first_span(const Job *job) {
    const Size *span = fixed(job, 2);
    for (int64_t power = 2; power < ARGSORT_RUN; power *= 2) {
        span = size_max(span, size_times(exceeds(job, job->length, power), 2 * power));
    }
    return span;
}

static void sort_on_cuda(Job *job, const Size *count) {
    const int64_t longest_line = min_i64(job->length->high, INT64_C(1) << 36);
    const Size *runs = size_mul(line_count(job), size_chunks(job->length, ARGSORT_RUN));
    WORD(job, Argsort, span) = number(first_span(job));
    set_new_runs(job, count, ARGSORT_RUN);
    add_launch(job, ROUTINE_ARGSORT, size_chunks(size_mul(runs, first_span(job)), ARGSORT_RUN),
               NULL);
    for (int64_t span = ARGSORT_RUN; span < longest_line; span *= ARGSORT_MERGED_RUNS) {
        const Size *pitch = WORD(job, Argsort, new_runs_pitch).size;
        WORD(job, Argsort, runs) = WORD(job, Argsort, new_runs);
        WORD(job, Argsort, runs_pitch) = number(pitch);
        WORD(job, Argsort, span) = number(fixed(job, span));
        set_new_runs(job, count, span * ARGSORT_MERGED_RUNS);
        const Size *warps = size_mul(line_count(job), pitch);
        add_launch(job, ROUTINE_MERGE_RUNS, size_chunks(warps, BLOCK_THREADS / WARP), NULL);
    }
}

static void lower_argsort(Job *job, Binding x, Binding result) {
    const Size *count = job->node->shape->dims[job->node->dim];
    WORD(job, Argsort, x) = x;
    WORD(job, Argsort, result) = result;
    WORD(job, Argsort, outer) = number(job->outer);
    WORD(job, Argsort, length) = number(job->length);
    WORD(job, Argsort, inner) = number(job->inner);
    WORD(job, Argsort, count) = number(count);
    WORD(job, Argsort, descending) = number(fixed(job, job->node->descending));
    WORD(job, Argsort, dtype) = number(fixed(job, job->dtype));
    (job->on_cuda ? sort_on_cuda : sort_on_cpu)(job, count);
}

void lower_routine(Lowering *lowering, NodeId id) {
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    const Node *operand = graph_arg(graph, node, 0);
    Shape before = shape_without(operand->shape, ~(BIT(node->dim) - 1));
    Shape after = shape_without(operand->shape, BIT(node->dim + 1) - 1);
    Job job = {lowering,
               node,
               operand->dtype,
               lowering->fusion->target.device.type == TJ_CUDA,
               .outer = shape_numel(graph->sizes, &before),
               .length = operand->shape->dims[node->dim],
               .inner = shape_numel(graph->sizes, &after)};
    for (int i = 0; i < MAX_WORDS; i++) {
        job.words[i] = number(fixed(&job, 0));
    }
    Access access = lowering->fusion->nodes[id].operands[0];
    Binding x = {lowering_buffer(lowering, access.memory),
                 size_times(access.placement.offset, (int64_t)tj_dtype_size(job.dtype))};
    Binding result = {lowering_buffer(lowering, id), fixed(&job, 0)};
    (node->op == OP_ARGSORT ? lower_argsort : lower_scan)(&job, x, result);
}
