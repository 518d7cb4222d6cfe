/* Candidates gather in a buffer of about twice the wanted count. When it is full it is sorted and
 * cut back, and its last survivor becomes the bar that later elements must beat. Few do, so most of
 * a long line is only compared; and even if all do, the cost is length * log(count). */
#include "runtime/library/argsort.h"

#include "runtime/library/sort_keys.h"

enum {
    SORTED_RUN = 8,
    BLOCK = 16
};

/* Each goes straight to its rank: branches would be mispredicted half the time. */
static void sort_run(const Candidate *from, Candidate *to, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t rank = 0;
        for (int64_t j = 0; j < i; j++) {
            rank += from[j].key <= from[i].key;
        }
        for (int64_t j = i + 1; j < count; j++) {
            rank += from[j].key < from[i].key;
        }
        to[rank] = from[i];
    }
}

/* Stops after `wanted`. */
static void merge(const Candidate *from, int64_t middle, int64_t end, Candidate *to,
                  int64_t wanted) {
    int64_t left = 0;
    int64_t right = middle;
    int64_t done = 0;
    for (; done < wanted && left < middle && right < end; done++) {
        int64_t takes_right = from[right].key < from[left].key;
        to[done] = from[left + (right - left) * takes_right];
        right += takes_right;
        left += 1 - takes_right;
    }
    memcpy(to + done, from + (left < middle ? left : right), (size_t)(wanted - done) * sizeof *to);
}

typedef struct {
    Candidate *items;
    Candidate *spare;
    int64_t count;
} Pool;

static void swap_halves(Pool *pool) {
    Candidate *filled = pool->spare;
    pool->spare = pool->items;
    pool->items = filled;
}

/* Candidates with equal keys are in order of position, and stay so. */
static void keep_first(Pool *pool, int64_t wanted) {
    int64_t count = pool->count;
    for (int64_t at = 0; at < count; at += SORTED_RUN) {
        sort_run(pool->items + at, pool->spare + at, min_i64(SORTED_RUN, count - at));
    }
    swap_halves(pool);
    for (int64_t run = SORTED_RUN; run < count; run *= 2) {
        for (int64_t at = 0; at < count; at += 2 * run) {
            int64_t end = min_i64(2 * run, count - at);
            merge(pool->items + at, min_i64(run, end), end, pool->spare + at, min_i64(end, wanted));
        }
        swap_halves(pool);
    }
    pool->count = wanted;
}

/* The comparisons in `may_beat` have a fixed count, and so become vectors. A NaN passes them. */
#define DEFINE_GATHERING(name, Element, key_of)                                                    \
    static bool name##_may_beat(const Element x[], Element bar, bool descending) {                 \
        int not_above = 0;                                                                         \
        int not_below = 0;                                                                         \
        for (int i = 0; i < BLOCK; i++) {                                                          \
            not_above += x[i] <= bar;                                                              \
            not_below += x[i] >= bar;                                                              \
        }                                                                                          \
        return (descending ? not_above : not_below) < BLOCK;                                       \
    }                                                                                              \
                                                                                                   \
    static void name(const Argsort *sort, int64_t start, Pool *pool) {                             \
        const Element *x = (const Element *)sort->x + start;                                       \
        uint64_t flip = sort->descending ? UINT64_MAX : 0;                                         \
        const Candidate *bar = NULL;                                                               \
        for (int64_t at = 0; at < sort->length; at += BLOCK) {                                     \
            int64_t end = min_i64(at + BLOCK, sort->length);                                       \
            if (bar && sort->inner == 1 && end == at + BLOCK &&                                    \
                !name##_may_beat(x + at, x[bar->position], sort->descending)) {                    \
                continue;                                                                          \
            }                                                                                      \
            for (int64_t i = at; i < end; i++) {                                                   \
                uint64_t key = key_of(x[i * sort->inner]) ^ flip;                                  \
                pool->items[pool->count] = (Candidate){key, i};                                    \
                pool->count += !bar || key < bar->key;                                             \
                if (pool->count == sort->capacity) {                                               \
                    keep_first(pool, sort->count);                                                 \
                    bar = &pool->items[sort->count - 1];                                           \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_GATHERING(gather_floats, float, key_of_real)
DEFINE_GATHERING(gather_doubles, double, key_of_real)
DEFINE_GATHERING(gather_short_integers, int32_t, key_of_integer)
DEFINE_GATHERING(gather_integers, int64_t, key_of_integer)

void argsort_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    static void (*const GATHER[])(const Argsort *, int64_t,
                                  Pool *) = {[TJ_F32] = gather_floats,
                                             [TJ_F64] = gather_doubles,
                                             [TJ_I32] = gather_short_integers,
                                             [TJ_I64] = gather_integers};
    Argsort sort;
    memcpy(&sort, arguments, sizeof sort);
    int64_t last = min_i64(end * sort.lines_per_task, sort.outer * sort.inner);
    for (int64_t line = begin * sort.lines_per_task; line < last; line++) {
        int64_t outer = line / sort.inner;
        int64_t column = line % sort.inner;
        Pool pool = {scratch, (Candidate *)scratch + sort.capacity, 0};
        GATHER[sort.dtype](&sort, outer * sort.length * sort.inner + column, &pool);
        keep_first(&pool, sort.count);
        for (int64_t i = 0; i < sort.count; i++) {
            sort.result[(outer * sort.count + i) * sort.inner + column] = pool.items[i].position;
        }
    }
}
