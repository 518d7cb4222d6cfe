/* Scans and sorts as launches of routines. Their work is shared out here, not by a schedule. */
#include "passes/lowering/routine_job.h"
#include "runtime/library/argsort.h"
#include "runtime/library/scan.h"

enum {
    SCAN_TASK_ELEMENTS = 1 << 15 /* some microseconds of a CPU's time */
};

_Static_assert(sizeof(Scan) <= MAX_WORDS * sizeof(int64_t), "room for a scan's words");

void add_launch(const Job *job, RoutineKind kind, const Size *tasks, const Size *scratch) {
    Procedure *procedure = job->lowering->procedure;
    Kernel *kernel = kernel_new(tasks->pool);
    kernel->routine = (Routine){kind, job->node->op, .dtype = job->dtype};
    if (job->on_cuda) {
        kernel->schedule.threads = kind == ROUTINE_ARGSORT ? ARGSORT_RUN / 2 : BLOCK_THREADS;
    }
    for (int i = 0; i < job->word_count; i++) {
        PUSH(kernel->arena, kernel->bindings, job->words[i]);
    }
    const Size *elements = shape_numel(tasks->pool, job->node->shape);
    Step step = {.kernel = kernel,
                 .tasks = size_mul(size_at_most(elements, 1), tasks),
                 .scratch_bytes = scratch,
                 .overwrites = kind == ROUTINE_RADIX_COUNT || kind == ROUTINE_RADIX_PLACE,
                 .label = job->node->source ? job->node->source : op_info(job->node->op)->name};
    PUSH(procedure->graph->arena, procedure->steps, step);
}

/* A warp suits a long line whose neighbours are too few for adjacent threads to read together. */
static const Size *scans_by_warps(const Job *job) {
    return size_mul(exceeds(job->length, 8), size_less(job->inner, fixed(job, WARP / 2)));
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
    const Size *is_cut = exceeds(parts, 1);
    const Size *totals = size_mul(is_cut, size_mul(line_count(job), parts));
    job->word_count = sizeof(Scan) / sizeof(int64_t);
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

void lower_routine(Lowering *lowering, NodeId id) {
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    if (op_is_fft(node->op) || node->op == OP_ATTENTION) {
        (node->op == OP_ATTENTION ? lower_attention : lower_fft)(lowering, id);
        return;
    }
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
    Binding x = lowering_start(lowering, lowering->fusion->nodes[id].operands[0]);
    Binding result = {lowering_buffer(lowering, id), fixed(&job, 0)};
    if (op_is_decomposition(node->op)) {
        lower_decomposition(&job, x, result);
    } else if (node->op == OP_LEXSORT) {
        lower_lexsort(&job, x, result);
    } else {
        (node->op == OP_ARGSORT ? lower_argsort : lower_scan)(&job, x, result);
    }
}
