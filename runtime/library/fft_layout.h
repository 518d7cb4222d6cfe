/* Between the caller's lines and the planes of fft_stages.h, in which lines are interleaved. */
#pragma once

#include "runtime/library/fft_stages.h"

#define UNROLLED_LANES _Pragma("GCC unroll 8")

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef Pick Picks __attribute__((vector_size(FFT_VECTOR_BYTES)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Picks){__VA_ARGS__})
#endif

/* Lanes of two vectors, as x86 pairs them in one instruction: within each half, or by halves. */
#define HALF (LANES / 2)
#define ZIP_LOW(j) ((j) % 2 * LANES + (j) / HALF * HALF + (j) % HALF / 2)
#define ZIP_HIGH(j) (ZIP_LOW(j) + HALF / 2)
#define LOW_HALVES(j) ((j) / HALF * LANES + (j) % HALF)
#define HIGH_HALVES(j) (LOW_HALVES(j) + HALF)

/* Transposes each half of HALF rows: every round rotates the bits of row and lane by one. */
INLINED void transpose_halves(Vector *rows) {
    UNROLLED for (int span = 1; span < HALF; span *= 2) {
        Vector zipped[HALF];
        UNROLLED for (ptrdiff_t i = 0; i < HALF / 2; i++) {
            zipped[2 * i] = SHUFFLE(rows[i], rows[i + HALF / 2], FOR_EACH_LANE(ZIP_LOW));
            zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + HALF / 2], FOR_EACH_LANE(ZIP_HIGH));
        }
        UNROLLED for (int i = 0; i < HALF; i++) {
            rows[i] = zipped[i];
        }
    }
}

INLINED void transpose(Vector *rows) {
    transpose_halves(rows);
    transpose_halves(rows + HALF);
    UNROLLED for (int i = 0; i < HALF; i++) {
        Vector top = rows[i];
        rows[i] = SHUFFLE(top, rows[i + HALF], FOR_EACH_LANE(LOW_HALVES));
        rows[i + HALF] = SHUFFLE(top, rows[i + HALF], FOR_EACH_LANE(HIGH_HALVES));
    }
}

/* Where number n of the lines lies, if an element has `parts` numbers. */
INLINED Real *place_of(Planes z, int64_t n, int parts, int64_t lines) {
    return (n & (parts - 1) ? z.im : z.re) + (n >> (parts - 1)) * lines;
}

/* How many numbers of each line move in squares. */
INLINED int64_t in_squares(int64_t numbers, int64_t lines) {
    return lines == LANES ? numbers / LANES * LANES : 0;
}

/* These two move `count` elements of each line. A real line has no second part. */
INLINED void take_in(Planes z, const Real *x, int64_t count, int parts, int64_t lines) {
    int64_t numbers = count * parts;
    int64_t whole = in_squares(numbers, lines);
    for (int64_t first = 0; first < whole; first += LANES) {
        Vector square[LANES];
        UNROLLED_LANES for (int i = 0; i < LANES; i++) {
            square[i] = *(const Vector *)(x + i * numbers + first);
        }
        transpose(square);
        UNROLLED_LANES for (int j = 0; j < LANES; j++) {
            *(Vector *)(place_of(z, j, parts, LANES) + first / parts * LANES) = square[j];
        }
    }
    for (int64_t k = whole / parts; k < count; k++) {
        for (int64_t i = 0; i < lines; i++) {
            z.re[k * lines + i] = x[(i * count + k) * parts];
            if (parts == 2) {
                z.im[k * lines + i] = x[(i * count + k) * 2 + 1];
            }
        }
    }
    if (parts == 1) {
        memset(z.im, 0, (size_t)(count * lines) * sizeof(Real));
    }
}

INLINED void give_out(Real *y, Planes z, int64_t count, int parts, int64_t lines) {
    int64_t numbers = count * parts;
    int64_t whole = in_squares(numbers, lines);
    for (int64_t first = 0; first < whole; first += LANES) {
        Vector square[LANES];
        UNROLLED_LANES for (int j = 0; j < LANES; j++) {
            square[j] = *(const Vector *)(place_of(z, j, parts, LANES) + first / parts * LANES);
        }
        transpose(square);
        UNROLLED_LANES for (int i = 0; i < LANES; i++) {
            *(Vector *)(y + i * numbers + first) = square[i];
        }
    }
    for (int64_t k = whole / parts; k < count; k++) {
        for (int64_t i = 0; i < lines; i++) {
            y[(i * count + k) * parts] = z.re[k * lines + i];
            if (parts == 2) {
                y[(i * count + k) * 2 + 1] = z.im[k * lines + i];
            }
        }
    }
}
