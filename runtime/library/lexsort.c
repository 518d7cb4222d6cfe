#include "runtime/library/lexsort.h"

#include "runtime/library/sort_keys.h"

typedef bool RowTest(const Lexsort *sort, int64_t row, int64_t other);

#define DEFINE_IS_LESS(name, Element, key_of)                                                      \
    static bool name(const Lexsort *sort, int64_t row, int64_t other) {                            \
        const Element *a = (const Element *)sort->x + row * sort->columns;                         \
        const Element *b = (const Element *)sort->x + other * sort->columns;                       \
        for (int64_t i = 0; i < sort->columns; i++) {                                              \
            if (a[i] != b[i] && key_of(a[i]) != key_of(b[i])) {                                    \
                return key_of(a[i]) < key_of(b[i]);                                                \
            }                                                                                      \
        }                                                                                          \
        return false;                                                                              \
    }

DEFINE_IS_LESS(floats_are_less, float, key_of_real)
DEFINE_IS_LESS(doubles_are_less, double, key_of_real)
DEFINE_IS_LESS(short_integers_are_less, int32_t, key_of_integer)
DEFINE_IS_LESS(integers_are_less, int64_t, key_of_integer)

static void merge(const Lexsort *sort, const int64_t *from, int64_t middle, int64_t end,
                  int64_t *to) {
    static RowTest *const IS_LESS[] = {[TJ_F32] = floats_are_less,
                                       [TJ_F64] = doubles_are_less,
                                       [TJ_I32] = short_integers_are_less,
                                       [TJ_I64] = integers_are_less};
    RowTest *is_less = IS_LESS[sort->dtype];
    int64_t left = 0;
    int64_t right = middle;
    for (int64_t done = 0; done < end; done++) {
        bool takes_right =
            left == middle || (right < end && is_less(sort, from[right], from[left]));
        to[done] = takes_right ? from[right++] : from[left++];
    }
}

void lexsort_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    if (begin == end) {
        return;
    }
    Lexsort sort;
    memcpy(&sort, arguments, sizeof sort);
    int64_t *order = sort.result;
    int64_t *spare = sort.spare;
    for (int64_t row = 0; row < sort.rows; row++) {
        order[row] = row;
    }
    for (int64_t run = 1; run < sort.rows; run *= 2) {
        for (int64_t at = 0; at < sort.rows; at += 2 * run) {
            int64_t length = min_i64(2 * run, sort.rows - at);
            merge(&sort, order + at, min_i64(run, length), length, spare + at);
        }
        int64_t *merged = spare;
        spare = order;
        order = merged;
    }
    memmove(sort.result, order, (size_t)sort.rows * sizeof *order);
}
