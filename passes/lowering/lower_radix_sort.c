/* The launches of a radix sort. They are skipped where comparing is better: for short lines, for a
 * few of many elements, and for lines too long for 32-bit positions. */
#include "passes/lowering/routine_job.h"
#include "runtime/library/argsort.h"
#include "runtime/library/radix_sort.h"

_Static_assert(sizeof(RadixSort) <= MAX_WORDS * sizeof(int64_t), "room for a sort's words");

static int key_bytes(const Job *job) {
    return (int)tj_dtype_size(job->dtype);
}

static const Size *suits_radix(const Job *job, const Size *count) {
    enum {
        CPU_LENGTH_FOR_A_PASS = 32,
        CPU_LEAST_SHARE = 16,
        CUDA_LEAST_COUNT = 256
    };
    int64_t least = job->on_cuda ? ARGSORT_RUN : CPU_LENGTH_FOR_A_PASS * key_bytes(job);
    const Size *fits = size_less(job->length, fixed(job, INT64_C(1) << 31));
    const Size *takes_many = job->on_cuda
                                 ? exceeds(count, CUDA_LEAST_COUNT)
                                 : size_less(job->length, size_times(count, CPU_LEAST_SHARE));
    return size_mul(size_mul(exceeds(job->length, least), fits), takes_many);
}

static const Size *cut_into_parts(Job *job, const Size *part_length) {
    const Size *parts = shares(job->length, part_length);
    WORD(job, RadixSort, parts) = number(parts);
    WORD(job, RadixSort, part_length) = number(part_length);
    return parts;
}

/* 1 unless the byte is known to be 0 in every key. */
static const Size *may_vary(const Job *job, int pass) {
    const Size *highest = job->node->size;
    return highest && pass > 0 ? exceeds(highest, (INT64_C(1) << 8 * pass) - 1) : fixed(job, 1);
}

static void add_stage(Job *job, RadixStage stage, const Size *tasks, const Size *scratch) {
    WORD(job, RadixSort, stage) = number(fixed(job, stage));
    add_launch(job, ROUTINE_RADIX_SORT, tasks, scratch);
}

static void radix_sort_for_cpu(Job *job, const Size *applies) {
    enum {
        MOST_PARTS = 32,
        LEAST_PART = 1 << 14
    };
    const Size *line_bytes = size_times(job->length, INT64_C(4) * key_bytes(job));
    const Size *is_long = exceeds(job->length, 2 * (int64_t)LEAST_PART);
    const Size *is_cut = size_mul(applies, is_long);
    const Size *is_whole = size_sub(applies, is_cut);
    cut_into_parts(job, size_at_least(job->length, 1));
    add_stage(job, RADIX_WHOLE_LINE, size_mul(is_whole, line_count(job)),
              size_mul(is_whole, line_bytes));

    const Size *lines = size_mul(is_cut, line_count(job));
    const Size *part_length = size_at_least(size_chunks(job->length, MOST_PARTS), LEAST_PART);
    const Size *tasks = size_mul(lines, cut_into_parts(job, part_length));
    WORD(job, RadixSort, items) = new_workspace(job, size_mul(lines, line_bytes));
    WORD(job, RadixSort, counts) =
        new_workspace(job, size_times(tasks, RADIX_DIGITS * sizeof(uint32_t)));
    WORD(job, RadixSort, varying) = new_workspace(job, size_times(tasks, sizeof(uint64_t)));
    add_stage(job, RADIX_LOAD, tasks, NULL);
    for (int pass = 0; pass < key_bytes(job); pass++) {
        WORD(job, RadixSort, pass) = number(fixed(job, pass));
        add_stage(job, RADIX_COUNT, size_mul(may_vary(job, pass), tasks), NULL);
        add_stage(job, RADIX_MOVE, size_mul(may_vary(job, pass), tasks), NULL);
    }
    add_stage(job, RADIX_STORE, tasks, NULL);
}

static void radix_sort_for_cuda(Job *job, const Size *applies) {
    enum {
        MOST_GROUPS = 128,
        LEAST_GROUP = 32
    };
    int64_t part_length = RADIX_PART_BYTES / key_bytes(job);
    const Size *lines = size_mul(applies, line_count(job));
    const Size *parts = cut_into_parts(job, fixed(job, part_length));
    const Size *blocks = size_mul(lines, parts);
    const Size *group_parts = size_at_least(size_chunks(parts, MOST_GROUPS), LEAST_GROUP);
    const Size *groups_in_line = size_at_most(size_chunks(parts, LEAST_GROUP), MOST_GROUPS);
    const Size *groups = size_mul(lines, groups_in_line);
    WORD(job, RadixSort, groups) = number(groups_in_line);
    WORD(job, RadixSort, group_parts) = number(group_parts);
    const Size *total_count = size_times(groups, (int64_t)key_bytes(job) * RADIX_DIGITS);
    int64_t item_bytes = key_bytes(job) + (int64_t)sizeof(uint32_t);
    WORD(job, RadixSort, items) =
        new_workspace(job, size_times(blocks, 2 * part_length * item_bytes));
    WORD(job, RadixSort, counts) =
        new_workspace(job, size_times(blocks, RADIX_DIGITS * sizeof(uint32_t)));
    WORD(job, RadixSort, varying) = new_workspace(job, size_times(applies, sizeof(uint64_t)));
    WORD(job, RadixSort, totals) = new_workspace(job, size_times(total_count, sizeof(uint32_t)));
    WORD(job, RadixSort, total_count) = number(total_count);
    add_launch(job, ROUTINE_RADIX_CLEAR, size_chunks(total_count, BLOCK_THREADS), NULL);
    for (int pass = 0; pass < key_bytes(job); pass++) {
        WORD(job, RadixSort, pass) = number(fixed(job, pass));
        add_launch(job, ROUTINE_RADIX_COUNT, size_mul(may_vary(job, pass), blocks), NULL);
        add_launch(job, ROUTINE_RADIX_PLACE, size_mul(may_vary(job, pass), groups), NULL);
        add_launch(job, ROUTINE_RADIX_SORT, size_mul(may_vary(job, pass), blocks), NULL);
    }
}

const Size *lower_radix_sort(Job job, Binding x, Binding result, Binding values) {
    const Size *count = job.node->shape->dims[job.node->dim];
    const Size *applies = suits_radix(&job, count);
    if (size_is(applies, 0)) {
        return applies;
    }
    job.word_count = sizeof(RadixSort) / sizeof(int64_t);
    WORD(&job, RadixSort, x) = x;
    WORD(&job, RadixSort, result) = result;
    WORD(&job, RadixSort, values) = values;
    WORD(&job, RadixSort, outer) = number(job.outer);
    WORD(&job, RadixSort, length) = number(job.length);
    WORD(&job, RadixSort, inner) = number(job.inner);
    WORD(&job, RadixSort, count) = number(count);
    WORD(&job, RadixSort, descending) = number(fixed(&job, job.node->descending));
    WORD(&job, RadixSort, dtype) = number(fixed(&job, job.dtype));
    (job.on_cuda ? radix_sort_for_cuda : radix_sort_for_cpu)(&job, applies);
    return applies;
}
