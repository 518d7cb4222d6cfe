/* Stockham's FFT, for a file that has defined the type Real. Real and imaginary parts lie in planes
 * of their own, so that the arithmetic is plain vectors, and several lines may be interleaved.
 *
 * A stage of radix r takes `stride` interleaved signals of length r m. It leaves r times as many of
 * length m, so that after the last stage the spectrum is in order. */
#pragma once

#include <string.h>

#include "runtime/library/fft.h"

/* No variant fuses a multiply with an add, so all give the same bits. ThreadSanitizer would
 * instrument the code that chooses one, which runs before the sanitizer has started. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define FOR_EACH_VECTOR_WIDTH __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_VECTOR_WIDTH
#endif
#define INLINED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 5")

enum {
    LANES = FFT_VECTOR_BYTES / sizeof(Real),
    MAX_RADIX = 31
};

typedef Real Vector __attribute__((vector_size(FFT_VECTOR_BYTES), aligned(sizeof(Real))));

typedef struct {
    Vector re;
    Vector im;
} Numbers;

/* Each may be read a vector beyond its end. */
typedef struct {
    Real *re;
    Real *im;
} Planes;

typedef struct {
    Planes from;
    Planes to;
    Planes roots;      /* exp(-2 pi i k / n) for the whole length n */
    int64_t root_step; /* n / (r m) */
    int64_t m;
    int64_t stride;
} Stage;

INLINED Numbers load(Planes planes, int64_t at) {
    return (Numbers){*(Vector *)(planes.re + at), *(Vector *)(planes.im + at)};
}

INLINED void store(Planes planes, int64_t at, const Numbers *z) {
    *(Vector *)(planes.re + at) = z->re;
    *(Vector *)(planes.im + at) = z->im;
}

INLINED Numbers product(const Numbers *a, const Numbers *b) {
    return (Numbers){a->re * b->re - a->im * b->im, a->re * b->im + a->im * b->re};
}

/* a + ib and a - ib. */
INLINED void turn(const Numbers *a, const Numbers *b, Numbers *plus, Numbers *minus) {
    *plus = (Numbers){a->re - b->im, a->im + b->re};
    *minus = (Numbers){a->re + b->im, a->im - b->re};
}

/* a + b and a - b, in their place. */
INLINED void cross(Numbers *a, Numbers *b) {
    Numbers sum = {a->re + b->re, a->im + b->im};
    *b = (Numbers){a->re - b->re, a->im - b->im};
    *a = sum;
}

INLINED void odd_butterfly(const Stage *stage, int radix, Numbers *x, Numbers *y) {
    int pairs = radix / 2;
    y[0] = x[0];
    UNROLLED for (int j = 1; j <= pairs; j++) {
        cross(&x[j], &x[radix - j]);
        y[0] = (Numbers){y[0].re + x[j].re, y[0].im + x[j].im};
    }
    UNROLLED for (int k = 1; k <= pairs; k++) {
        Numbers even = x[0];
        Numbers odd = {{0}, {0}};
        int power = 0;
        UNROLLED for (int j = 1; j <= pairs; j++) {
            power += power + k < radix ? k : k - radix;
            Real cosine = stage->roots.re[power * stage->m * stage->root_step];
            Real sine = stage->roots.im[power * stage->m * stage->root_step];
            even = (Numbers){even.re + cosine * x[j].re, even.im + cosine * x[j].im};
            odd = (Numbers){odd.re + sine * x[radix - j].re, odd.im + sine * x[radix - j].im};
        }
        turn(&even, &odd, &y[k], &y[radix - k]);
    }
}

/* The transform of `radix` vectors, the first of which is at `at`. */
INLINED void butterfly(const Stage *stage, int radix, int64_t at, Numbers *y) {
    Numbers x[MAX_RADIX];
    x[0] = load(stage->from, at);
    UNROLLED for (int j = 1; j < radix; j++) {
        x[j] = load(stage->from, at + j * stage->m * stage->stride);
    }
    if (radix % 2) {
        odd_butterfly(stage, radix, x, y);
        return;
    }
    if (radix == 4) {
        cross(&x[0], &x[2]);
        cross(&x[1], &x[3]);
        turn(&x[2], &x[3], &y[3], &y[1]);
    }
    cross(&x[0], &x[1]);
    y[0] = x[0];
    y[radix / 2] = x[1];
}

/* The lanes are signals. The last vector may overlap the one before it. */
INLINED void run_wide_stage(const Stage *stage, int radix) {
    int64_t stride = stage->stride;
    for (int64_t p = 0; p < stage->m; p++) {
        for (int64_t next = 0; next < stride; next += LANES) {
            int64_t q = min_i64(next, stride - LANES);
            Numbers y[MAX_RADIX];
            butterfly(stage, radix, p * stride + q, y);
            store(stage->to, radix * p * stride + q, &y[0]);
            UNROLLED for (int k = 1; k < radix; k++) {
                Real re = stage->roots.re[k * p * stage->root_step];
                Real im = stage->roots.im[k * p * stage->root_step];
                Numbers z = {y[k].re * re - y[k].im * im, y[k].re * im + y[k].im * re};
                store(stage->to, (radix * p + k) * stride + q, &z);
            }
        }
    }
}

/* With fewer signals than lanes, each lane has a root and a destination of its own. */
INLINED void run_narrow_stage(const Stage *stage, int radix) {
    int64_t stride = stage->stride;
    int64_t p = 0;
    int64_t q = 0;
    while (p < stage->m) {
        Numbers y[MAX_RADIX];
        butterfly(stage, radix, p * stride + q, y);
        for (int lane = 0; lane < LANES && p < stage->m; lane++) {
            int64_t at = radix * p * stride + q;
            stage->to.re[at] = y[0].re[lane];
            stage->to.im[at] = y[0].im[lane];
            UNROLLED for (int k = 1; k < radix; k++) {
                Real re = stage->roots.re[k * p * stage->root_step];
                Real im = stage->roots.im[k * p * stage->root_step];
                stage->to.re[at + k * stride] = y[k].re[lane] * re - y[k].im[lane] * im;
                stage->to.im[at + k * stride] = y[k].re[lane] * im + y[k].im[lane] * re;
            }
            q = q + 1 < stride ? q + 1 : 0;
            p += q == 0;
        }
    }
}

INLINED void run_radix(Stage stage, int radix) {
    if (stage.stride >= LANES) {
        run_wide_stage(&stage, radix);
    } else {
        run_narrow_stage(&stage, radix);
    }
}

/* A constant radix keeps the butterfly in registers. */
FOR_EACH_VECTOR_WIDTH static void run_stage(const Stage *stage, int radix) {
    switch (radix) {
    case 2:
        run_radix(*stage, 2);
        break;
    case 3:
        run_radix(*stage, 3);
        break;
    case 4:
        run_radix(*stage, 4);
        break;
    case 5:
        run_radix(*stage, 5);
        break;
    default:
        run_radix(*stage, radix | 1);
    }
}

/* 0 if the length has no small factor. */
static int next_radix(int64_t length) {
    if (length % 4 == 0) {
        return 4;
    }
    for (int radix = 2; radix <= MAX_RADIX; radix++) {
        if (length % radix == 0) {
            return radix;
        }
    }
    return 0;
}

static bool has_only_small_factors(int64_t length) {
    while (length > 1 && next_radix(length)) {
        length /= next_radix(length);
    }
    return length == 1;
}

/* Transforms the lines that are interleaved in buffers[0]. The buffers may change places. */
static void run_stages(Planes buffers[2], Planes roots, int64_t length, int64_t lines) {
    Stage stage = {.roots = roots, .root_step = 1, .m = length, .stride = lines};
    while (stage.m > 1) {
        int radix = next_radix(stage.m);
        stage.from = buffers[0];
        stage.to = buffers[1];
        stage.m /= radix;
        run_stage(&stage, radix);
        stage.root_step *= radix;
        stage.stride *= radix;
        buffers[0] = stage.to;
        buffers[1] = stage.from;
    }
}
