/* Float32 is accumulated in double, as PyTorch does on the CPU. */
#include "runtime/library/scan.h"

#include "runtime/common.h"

typedef struct {
    int64_t start; /* of its elements */
    int64_t length;
    int64_t width;
    int64_t first_total; /* that of part 0 of its first line */
    int64_t part;
} Band;

static Band band_at(const Scan *scan, int64_t index, int64_t bands_across) {
    int64_t column = index % bands_across * SCAN_BAND_WIDTH;
    int64_t part = index / bands_across % scan->parts;
    int64_t line = index / bands_across / scan->parts;
    int64_t skipped = part * scan->part_length;
    return (Band){(line * scan->length + skipped) * scan->inner + column,
                  min_i64(scan->part_length, scan->length - skipped),
                  min_i64(SCAN_BAND_WIDTH, scan->inner - column),
                  line * scan->parts * scan->inner + column, part};
}

/* Along a contiguous line, four elements are joined among themselves first, so that the carry waits
 * for only one operation in four. Across lines, the compiler makes vectors. */
#define DEFINE_SCAN(name, Element, Total, OPERATOR, identity)                                      \
    static Total name##_along(const Element x[], Element y[], int64_t length, Total carry) {       \
        int64_t i = 0;                                                                             \
        for (; i + 4 <= length; i += 4) {                                                          \
            Total two = (Total)x[i] OPERATOR x[i + 1];                                             \
            Total three = two OPERATOR x[i + 2];                                                   \
            Total four = three OPERATOR x[i + 3];                                                  \
            if (y) {                                                                               \
                y[i] = (Element)(carry OPERATOR x[i]);                                             \
                y[i + 1] = (Element)(carry OPERATOR two);                                          \
                y[i + 2] = (Element)(carry OPERATOR three);                                        \
                y[i + 3] = (Element)(carry OPERATOR four);                                         \
            }                                                                                      \
            carry = carry OPERATOR four;                                                           \
        }                                                                                          \
        for (; i < length; i++) {                                                                  \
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
    static void name(const Scan *scan, Band band) {                                                \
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
        }                                                                                          \
        if (step == 1 && band.width == 1) {                                                        \
            carries[0] = name##_along(x, y, band.length, carries[0]);                              \
        }                                                                                          \
        for (int64_t i = 0; step > 1 && i < band.length; i++) {                                    \
            name##_across(x + i * step, y ? y + i * step : NULL, band.width, carries);             \
        }                                                                                          \
        for (int64_t j = 0; !y && j < band.width; j++) {                                           \
            totals[band.first_total + band.part * step + j] = carries[j];                          \
        }                                                                                          \
    }

DEFINE_SCAN(sum_floats, float, double, +, 0)
DEFINE_SCAN(sum_doubles, double, double, +, 0)
DEFINE_SCAN(sum_integers, uint64_t, uint64_t, +, 0)
DEFINE_SCAN(multiply_floats, float, double, *, 1)
DEFINE_SCAN(multiply_doubles, double, double, *, 1)
DEFINE_SCAN(multiply_integers, uint64_t, uint64_t, *, 1)

void scan_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    static void (*const SCANS[][2])(const Scan *, Band) = {
        [TJ_F32] = {sum_floats, multiply_floats},
        [TJ_F64] = {sum_doubles, multiply_doubles},
        [TJ_I64] = {sum_integers, multiply_integers}};
    (void)scratch;
    Scan scan;
    memcpy(&scan, arguments, sizeof scan);
    int64_t bands_across = (scan.inner + SCAN_BAND_WIDTH - 1) / SCAN_BAND_WIDTH;
    int64_t last = min_i64(end * scan.bands_per_task, scan.outer * scan.parts * bands_across);
    bool are_whole_rows = scan.inner == 1 && scan.parts == 1; /* which need no divisions */
    for (int64_t i = begin * scan.bands_per_task; i < last; i++) {
        Band band = are_whole_rows ? (Band){i * scan.length, scan.length, 1, 0, 0}
                                   : band_at(&scan, i, bands_across);
        SCANS[scan.dtype][scan.is_product](&scan, band);
    }
}
