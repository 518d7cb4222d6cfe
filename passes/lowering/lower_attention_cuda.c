/* How a GPU shares out attention and its gradients. */
#include "passes/lowering/attention_job.h"
#include "passes/schedule/schedule.h"

enum {
    TILE_THREADS = 128,
    ROW_THREADS = 256,
    PARTIAL_BYTES = 16, /* also those of a row's summary */
    GRADIENT_TILE = 32,
    ENOUGH_BLOCKS = 256,
    MOST_PARTS = 64,
    SHORTEST_PART = 128,
    FEW_ROWS = 6144,
    MOST_UNSKIPPED_ROWS = 192, /* of a small batch, since skipping takes another launch */
    BAND_BYTES = 32 << 20      /* of keys and values, which then stay in the cache */
};

/* 1 where the rows of the query, the key, the value and any gradient are whole aligned vectors. */
static const Size *has_aligned_rows(const Job *job) {
    const Size *lanes = fixed(job, VECTOR_ACCESS_BYTES / element_bytes(job));
    const Size *total =
        size_add(size_mod(SIZE(job, depth), lanes), size_mod(SIZE(job, width), lanes));
    const Binding *operands[] = {&WORD(job, query), &WORD(job, key), &WORD(job, value),
                                 &GRADIENT_WORD(job, gradient)};
    for (int i = 0; i < LENGTH(operands) && operands[i]->buffer != NO_BUFFER; i++) {
        total = size_add(total, buffer_misalignment(job->lowering->procedure, operands[i]->buffer));
        total = size_add(total, size_mod(operands[i]->size, fixed(job, VECTOR_ACCESS_BYTES)));
        for (size_t word = 1; word < sizeof(AttentionOperand) / sizeof(int64_t); word++) {
            total = size_add(total, size_mod(operands[i][word].size, lanes));
        }
    }
    return below(total, 1);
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
        bool is_small = rows <= 32 || SIZE(job, matrices)->example * rows <= FEW_ROWS;
        schedule.items = is_small ? 2 : 4;
    }
    return schedule;
}

static void choose_band(Job *job) {
    const Size *keys = size_mul(SIZE(job, matrices), SIZE(job, keys));
    const Size *bands =
        size_chunks(keys, BAND_BYTES / (2 * element_bytes(job) * head_capacity(job)));
    SIZE(job, band) = size_ceil_div(SIZE(job, matrices), size_at_least(bands, 1));
}

static void launch_tiles(Job *job, const Size *when) {
    Schedule schedule = tile_schedule(job);
    const Size *rows = SIZE(job, rows);
    choose_band(job);
    if (job->node->size) {
        const Size *is_long = size_less(fixed(job, MOST_UNSKIPPED_ROWS), rows);
        const Size *is_many = size_less(fixed(job, FEW_ROWS), size_mul(SIZE(job, matrices), rows));
        const Size *misses_keys = size_less(size_add(rows, SIZE(job, diagonal)), SIZE(job, keys));
        SIZE(job, skips) = size_min(size_max(is_long, is_many), unless(misses_keys));
    }
    const Size *matrices = size_mul(when, SIZE(job, matrices));
    const Size *tiles = size_chunks(rows, (int64_t)schedule.threads / 16 * schedule.items);
    add_attention_launch(job, ROUTINE_ATTENTION_TILES, schedule, size_mul(matrices, tiles), NULL);
    add_attention_launch(job, ROUTINE_SPREAD_NANS, (Schedule){.threads = TILE_THREADS},
                         size_mul(matrices, SIZE(job, skips)), NULL);
}

/* Few rows would leave processors idle, so their keys are cut into parts. Gives 1 where they are.
 */
static const Size *cut_keys(Job *job, const Size *all_rows) {
    const Size *wanted = size_div(fixed(job, ENOUGH_BLOCKS), size_at_least(all_rows, 1));
    const Size *even =
        size_ceil_div(SIZE(job, keys), size_at_most(size_at_least(wanted, 1), MOST_PARTS));
    SIZE(job, part_length) = size_at_least(size_round_up(even, SHORTEST_PART), SHORTEST_PART);
    SIZE(job, parts) = size_at_least(size_ceil_div(SIZE(job, keys), SIZE(job, part_length)), 1);
    return size_less(fixed(job, 1), SIZE(job, parts));
}

static void launch_rows(Job *job, const Size *when, const Size *is_aligned) {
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
    add_attention_launch(job, ROUTINE_ATTENTION_ROWS, wide, size_mul(is_aligned, blocks), NULL);
    add_attention_launch(job, ROUTINE_ATTENTION_ROWS, general, size_mul(unless(is_aligned), blocks),
                         NULL);
    add_attention_launch(job, ROUTINE_JOIN_ATTENTION, (Schedule){.threads = TILE_THREADS}, cut_rows,
                         NULL);
}

void attend_on_cuda(Job *job) {
    const Size *is_aligned = has_aligned_rows(job);
    const Size *widest = size_max(SIZE(job, depth), SIZE(job, width));
    const Size *longest = size_max(SIZE(job, rows), SIZE(job, keys));
    const Size *fits =
        size_min(below(widest, head_capacity(job) + 1), below(longest, LONGEST_TILED));
    const Size *is_tall = size_less(fixed(job, FEWEST_TILED_ROWS - 1), SIZE(job, rows));
    const Size *in_tiles = size_min(size_min(is_aligned, fits), is_tall);
    launch_tiles(job, in_tiles);
    launch_rows(job, unless(in_tiles), is_aligned);
}

void differentiate_on_cuda(Job *job) {
    const Size *matrices = SIZE(job, matrices);
    const Size *summaries = size_times(size_mul(matrices, SIZE(job, rows)), PARTIAL_BYTES);
    WORD(job, partials).buffer = procedure_add_workspace(job->lowering->procedure, summaries);
    SIZE(job, skips) = fixed(job, 1);
    choose_band(job);
    const Size *is_aligned = has_aligned_rows(job);
    for (int by_keys = 0; by_keys < 2; by_keys++) {
        const Size *tiles = size_chunks(by_keys ? SIZE(job, keys) : SIZE(job, rows), GRADIENT_TILE);
        for (int is_wide = 0; is_wide < 2; is_wide++) {
            Schedule schedule = {
                .lanes = head_capacity(job), .threads = TILE_THREADS, .items = is_wide ? 4 : 1};
            const Size *when = is_wide ? is_aligned : unless(is_aligned);
            add_attention_launch(job, by_keys ? ROUTINE_KEY_GRADIENTS : ROUTINE_QUERY_GRADIENT,
                                 schedule, size_mul(when, size_mul(matrices, tiles)), NULL);
        }
    }
}
