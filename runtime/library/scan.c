/* Float32 is accumulated in double, as PyTorch does on the CPU. */
#include "runtime/library/scan.h"

#include "runtime/common.h"

/* Fewer adjacent lines than this are walked one after another. */
enum {
    VECTOR_LINES = 5
};

typedef struct {
    int64_t start; /* of its elements */
    int64_t length;
    int64_t width;
    int64_t first_total; /* that of part 0 of its first line */
    int64_t part;
} Band;

static int64_t bands_across(const Scan *scan) {
    return (scan->inner + SCAN_BAND_WIDTH - 1) / SCAN_BAND_WIDTH;
}

static Band band_at(const Scan *scan, int64_t index) {
    int64_t across = bands_across(scan);
    int64_t column = index % across * SCAN_BAND_WIDTH;
    int64_t part = index / across % scan->parts;
    int64_t line = index / across / scan->parts;
    int64_t skipped = part * scan->part_length;
    return (Band){(line * scan->length + skipped) * scan->inner + column,
                  min_i64(scan->part_length, scan->length - skipped),
                  min_i64(SCAN_BAND_WIDTH, scan->inner - column),
                  line * scan->parts * scan->inner + column, part};
}

/* Along a line, four elements are joined among themselves first, so that the carry waits for only
 * one operation in four. Across lines, the compiler makes vectors. With no y, only totals count. */
#define DEFINE_SCAN(name, Element, Total, OPERATOR, identity)                                      \
    static inline Total name##_along(const Element x[], Element y[], int64_t length, int64_t step, \
                                     Total carry) {                                                \
        int64_t i = 0;                                                                             \
        for (; i + 3 * step < length * step; i += 4 * step) {                                      \
            Total one = x[i];                                                                      \
            Total two = one OPERATOR x[i + step];                                                  \
            Total three = two OPERATOR x[i + 2 * step];                                            \
            Total four = three OPERATOR x[i + 3 * step];                                           \
            if (y) {                                                                               \
                y[i] = (Element)(carry OPERATOR one);                                              \
                y[i + step] = (Element)(carry OPERATOR two);                                       \
                y[i + 2 * step] = (Element)(carry OPERATOR three);                                 \
                y[i + 3 * step] = (Element)(carry OPERATOR four);                                  \
            }                                                                                      \
            carry = carry OPERATOR four;                                                           \
        }                                                                                          \
        for (; i < length * step; i += step) {                                                     \
            carry = carry OPERATOR x[i];                                                           \
            if (y) {                                                                               \
                y[i] = (Element)carry;                                                             \
            }                                                                                      \
        }                                                                                          \
        return carry;                                                                              \
    }                                                                                              \
                                                                                                   \
    static void name##_across(const Element x[restrict], Element y[restrict], int64_t width,       \
                              Total carries[restrict]) {                                           \
        for (int64_t j = 0; j < width; j++) {                                                      \
            carries[j] = carries[j] OPERATOR x[j];                                                 \
            if (y) {                                                                               \
                y[j] = (Element)carries[j];                                                        \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void name##_band(const Scan *scan, Band band) {                                         \
        typedef Element Item;                                                                      \
        typedef Total Sum;                                                                         \
        const Item *x = (const Item *)scan->x + band.start;                                        \
        Item *y = scan->only_totals ? NULL : (Item *)scan->result + band.start;                    \
        Sum *totals = scan->totals;                                                                \
        Sum carries[SCAN_BAND_WIDTH];                                                              \
        int64_t step = scan->inner;                                                                \
        for (int64_t j = 0; j < band.width; j++) {                                                 \
            carries[j] = identity;                                                                 \
            for (int64_t part = 0; y && part < band.part; part++) {                                \
                carries[j] = carries[j] OPERATOR totals[band.first_total + part * step + j];       \
            }                                                                                      \
            if (step < VECTOR_LINES) {                                                             \
                carries[j] = name##_along(x + j, y ? y + j : NULL, band.length, step, carries[j]); \
            }                                                                                      \
        }                                                                                          \
        for (int64_t i = 0; step >= VECTOR_LINES && i < band.length; i++) {                        \
            name##_across(x + i * step, y ? y + i * step : NULL, band.width, carries);             \
        }                                                                                          \
        for (int64_t j = 0; !y && j < band.width; j++) {                                           \
            totals[band.first_total + band.part * step + j] = carries[j];                          \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void name(const Scan *scan, int64_t begin, int64_t end) {                               \
        typedef Element Item;                                                                      \
        bool are_whole_rows = scan->inner == 1 && scan->parts == 1;                                \
        int64_t length = scan->length;                                                             \
        for (int64_t i = begin; i < end; i++) {                                                    \
            if (are_whole_rows) {                                                                  \
                name##_along((const Item *)scan->x + i * length,                                   \
                             (Item *)scan->result + i * length, length, 1, identity);              \
            } else {                                                                               \
                name##_band(scan, band_at(scan, i));                                               \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_SCAN(sum_floats, float, double, +, 0)
DEFINE_SCAN(sum_doubles, double, double, +, 0)
DEFINE_SCAN(sum_integers, uint64_t, uint64_t, +, 0)
DEFINE_SCAN(multiply_floats, float, double, *, 1)
DEFINE_SCAN(multiply_doubles, double, double, *, 1)
DEFINE_SCAN(multiply_integers, uint64_t, uint64_t, *, 1)

void scan_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    static void (*const SCANS[][2])(const Scan *, int64_t,
                                    int64_t) = {[TJ_F32] = {sum_floats, multiply_floats},
                                                [TJ_F64] = {sum_doubles, multiply_doubles},
                                                [TJ_I64] = {sum_integers, multiply_integers}};
    (void)scratch;
    Scan scan;
    memcpy(&scan, arguments, sizeof scan);
    int64_t bands = scan.outer * scan.parts * bands_across(&scan);
    SCANS[scan.dtype][scan.is_product](&scan, begin * scan.bands_per_task,
                                       min_i64(end * scan.bands_per_task, bands));
}
