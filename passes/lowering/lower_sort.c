/* Sorts as launches of routines. */
#include "passes/lowering/routine_job.h"
#include "runtime/library/argsort.h"
#include "runtime/library/lexsort.h"

enum {
    SORT_TASK_ELEMENTS = 1 << 11
};

_Static_assert(sizeof(Argsort) <= MAX_WORDS * sizeof(int64_t), "room for a sort's words");

/* No memory holds more. */
static int64_t longest_line(const Job *job) {
    return min_i64(job->length->high, INT64_C(1) << 36);
}

static void sort_on_cpu(Job *job, const Size *count) {
    const Size *capacity = size_plus(size_min(size_plus(size_times(count, 2), 3), job->length), 1);
    const Size *per_task = shares(fixed(job, SORT_TASK_ELEMENTS), job->length);
    WORD(job, Argsort, capacity) = number(capacity);
    WORD(job, Argsort, lines_per_task) = number(per_task);
    add_launch(job, ROUTINE_ARGSORT, shares(line_count(job), per_task),
               size_times(size_mul(size_at_most(job->outer, 1), capacity), 2 * sizeof(Candidate)));
}

/* The candidates that are left of a line, once each `span` of it is sorted and cut to the count. */
static const Size *survivors(const Job *job, const Size *count, int64_t span) {
    const Size *runs = size_chunks(job->length, span);
    return size_min(job->length, size_mul(runs, count));
}

/* Sets where the launch writes its runs of `span` elements, unless one of them is the whole line.
 */
static void set_new_runs(Job *job, const Size *count, int64_t span) {
    const Size *pitch = size_mul(exceeds(job->length, span), survivors(job, count, span));
    const Size *bytes = size_times(size_mul(line_count(job), pitch), sizeof(Candidate));
    WORD(job, Argsort, is_last) = number(size_less(job->length, fixed(job, span + 1)));
    WORD(job, Argsort, new_runs) = new_workspace(job, bytes);
    WORD(job, Argsort, new_runs_pitch) = number(pitch);
}

/* Short lines share a block: each takes the next power of two. */
static const Size *first_span(const Job *job) {
    const Size *span = fixed(job, 2);
    for (int64_t power = 2; power < ARGSORT_RUN; power *= 2) {
        span = size_max(span, size_times(exceeds(job->length, power), 2 * power));
    }
    return span;
}

static void sort_on_cuda(Job *job, const Size *count) {
    const Size *runs = size_mul(line_count(job), size_chunks(job->length, ARGSORT_RUN));
    WORD(job, Argsort, span) = number(first_span(job));
    set_new_runs(job, count, ARGSORT_RUN);
    add_launch(job, ROUTINE_ARGSORT, size_chunks(size_mul(runs, first_span(job)), ARGSORT_RUN),
               NULL);
    for (int64_t span = ARGSORT_RUN; span < longest_line(job); span *= ARGSORT_MERGED_RUNS) {
        const Size *pitch = WORD(job, Argsort, new_runs_pitch).size;
        WORD(job, Argsort, runs) = WORD(job, Argsort, new_runs);
        WORD(job, Argsort, runs_pitch) = number(pitch);
        WORD(job, Argsort, span) = number(fixed(job, span));
        set_new_runs(job, count, span * ARGSORT_MERGED_RUNS);
        const Size *warps = size_mul(line_count(job), pitch);
        add_launch(job, ROUTINE_MERGE_RUNS, size_chunks(warps, BLOCK_THREADS / WARP), NULL);
    }
}

static Binding sorted_values(const Job *job) {
    const Fusion *fusion = job->lowering->fusion;
    for (int i = 0; i < fusion->groups.count; i++) {
        NodeId id = fusion->groups.items[i]->library_matmul;
        if (id != NO_NODE && is_sorted_values(fusion, id) &&
            graph_arg(fusion->graph, graph_node(fusion->graph, id), 1) == job->node) {
            return (Binding){lowering_buffer(job->lowering, id), fixed(job, 0)};
        }
    }
    return number(fixed(job, 0));
}

void lower_argsort(Job *job, Binding x, Binding result) {
    const Size *count = job->node->shape->dims[job->node->dim];
    Binding values = sorted_values(job);
    const Size *compares = size_sub(fixed(job, 1), lower_radix_sort(*job, x, result, values));
    if (size_is(compares, 0)) {
        return;
    }
    /* With no lines, nothing is launched or set aside. */
    job->outer = size_mul(job->outer, compares);
    job->word_count = sizeof(Argsort) / sizeof(int64_t);
    WORD(job, Argsort, values) = values;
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

/* The launches alternate between two buffers, and the one that has a whole line writes the result.
 */
static void merge_rows_on_cuda(Job *job) {
    const Size *bytes = size_times(job->length, sizeof(int64_t));
    Binding halves[] = {WORD(job, Lexsort, spare), new_workspace(job, bytes)};
    const Size *blocks = size_chunks(job->length, BLOCK_THREADS / LEXSORT_MERGED_RUNS);
    int turn = 0;
    for (int64_t span = 1; span == 1 || span < longest_line(job); span *= LEXSORT_MERGED_RUNS) {
        WORD(job, Lexsort, span) = number(fixed(job, span));
        WORD(job, Lexsort, runs) = halves[turn];
        turn = 1 - turn;
        WORD(job, Lexsort, spare) = halves[turn];
        const Size *is_needed = span == 1 ? fixed(job, 1) : exceeds(job->length, span);
        add_launch(job, ROUTINE_LEXSORT, size_mul(is_needed, blocks), NULL);
    }
}

void lower_lexsort(Job *job, Binding x, Binding result) {
    job->word_count = sizeof(Lexsort) / sizeof(int64_t);
    WORD(job, Lexsort, x) = x;
    WORD(job, Lexsort, result) = result;
    WORD(job, Lexsort, spare) = new_workspace(job, size_times(job->length, sizeof(int64_t)));
    WORD(job, Lexsort, rows) = number(job->length);
    WORD(job, Lexsort, columns) = number(job->inner);
    WORD(job, Lexsort, dtype) = number(fixed(job, job->dtype));
    if (job->on_cuda) {
        merge_rows_on_cuda(job);
    } else {
        add_launch(job, ROUTINE_LEXSORT, fixed(job, 1), NULL);
    }
}
