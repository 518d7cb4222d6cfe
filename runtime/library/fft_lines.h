/* The CPU's FFT of any length, for a file that has defined Real, Pick and FOR_EACH_LANE. A length
 * with a large prime factor becomes Bluestein's convolution, and a real signal of even length a
 * complex one of half that. The inverse is the forward transform with the two parts swapped, before
 * and after.
 *
 * Each thread makes the tables anew in its workspace, so nothing is allocated or kept. */
#pragma once

#include <math.h>

#include "runtime/library/fft_layout.h"

typedef struct {
    Fft call;
    bool is_halved;
    int64_t length; /* of the complex transform */
    int64_t padded; /* of the stages: more than `length` for a convolution */
    Planes buffers[2];
    Planes roots;
    Planes chirp;      /* exp(-pi i k^2 / length) */
    Planes filter;     /* the spectrum of its conjugate, over `padded` */
    Planes real_roots; /* those of the signal's length, if it is halved */
} Transform;

static Planes swapped(Planes planes) {
    return (Planes){planes.im, planes.re};
}

/* The gap is room to read beyond the end, and keeps planes out of each other's cache sets. */
static Planes take_planes(Real **room, int64_t count) {
    count = (count / LANES + 5) * LANES;
    Planes planes = {*room, *room + count};
    *room += 2 * count;
    return planes;
}

/* exp(-2 pi i k / order) for k below `count`, each the product of a coarse and a fine one. */
static void fill_roots(Planes roots, int64_t count, int64_t order) {
    enum {
        MAX_FINE = 256
    };
    double fine[2][MAX_FINE] = {0};
    double angle = -2 * M_PI / (double)order;
    int64_t fine_count = min_i64((int64_t)sqrt((double)count) + 1, MAX_FINE);
    for (int64_t k = 0; k < fine_count; k++) {
        fine[0][k] = cos(angle * (double)k);
        fine[1][k] = sin(angle * (double)k);
    }
    for (int64_t first = 0; first < count; first += fine_count) {
        double coarse = angle * (double)(2 * first > order ? first - order : first);
        double re = cos(coarse);
        double im = sin(coarse);
        for (int64_t k = 0; k < min_i64(fine_count, count - first); k++) {
            roots.re[first + k] = (Real)(re * fine[0][k] - im * fine[1][k]);
            roots.im[first + k] = (Real)(re * fine[1][k] + im * fine[0][k]);
        }
    }
}

/* The first of 4, 5, 6, 8, 10, 12, ... that holds the convolution. */
static int64_t padded_length(int64_t length) {
    int64_t unit = 1;
    while (6 * unit < 2 * length - 1) {
        unit *= 2;
    }
    return unit * max_i64((2 * length - 2) / unit + 1, 4);
}

static void clear(Planes planes, int64_t begin, int64_t end) {
    memset(planes.re + begin, 0, (size_t)(end - begin) * sizeof(Real));
    memset(planes.im + begin, 0, (size_t)(end - begin) * sizeof(Real));
}

static void prepare_convolution(Transform *t) {
    Planes powers = t->buffers[1];
    Planes taps = t->buffers[0];
    fill_roots(powers, 2 * t->length, 2 * t->length);
    clear(taps, 0, t->padded);
    int64_t square = 0; /* modulo 2 * length, since a large angle would be inexact */
    for (int64_t k = 0; k < t->length; k++) {
        int64_t mirror = k ? t->padded - k : 0;
        taps.re[k] = taps.re[mirror] = t->chirp.re[k] = powers.re[square];
        taps.im[k] = taps.im[mirror] = -(t->chirp.im[k] = powers.im[square]);
        square += 2 * k + 1;
        square -= square >= 2 * t->length ? 2 * t->length : 0;
    }
    run_stages(t->buffers, t->roots, t->padded, 1);
    for (int64_t k = 0; k < t->padded; k++) {
        t->filter.re[k] = t->buffers[0].re[k] / (Real)t->padded;
        t->filter.im[k] = t->buffers[0].im[k] / (Real)t->padded;
    }
}

static void prepare(Transform *t, Real *room, int64_t batch) {
    t->is_halved = t->call.is_real && t->call.length % 2 == 0;
    t->length = t->is_halved ? t->call.length / 2 : t->call.length;
    t->padded = has_only_small_factors(t->length) ? t->length : padded_length(t->length);
    t->buffers[0] = take_planes(&room, (t->padded + 1) * batch);
    t->buffers[1] = take_planes(&room, (t->padded + 1) * batch);
    t->roots = take_planes(&room, t->padded);
    fill_roots(t->roots, t->padded, t->padded);
    if (t->is_halved) {
        t->real_roots = take_planes(&room, t->length / 2 + 1);
        fill_roots(t->real_roots, t->length / 2 + 1, t->call.length);
    }
    if (t->padded != t->length) {
        t->chirp = take_planes(&room, t->length);
        t->filter = take_planes(&room, t->padded);
        prepare_convolution(t);
    }
}

/* Multiplies element k of each line by factor k. */
FOR_EACH_VECTOR_WIDTH static void modulate(Planes z, Planes factors, int64_t count, int64_t lines) {
    for (int64_t k = 0; k < count; k += lines == 1 ? LANES : 1) {
        Vector zero = {0};
        Numbers factor =
            lines == 1 ? load(factors, k) : (Numbers){zero + factors.re[k], zero + factors.im[k]};
        Numbers x = load(z, k * lines);
        Numbers y = product(&x, &factor);
        store(z, k * lines, &y);
    }
}

static void swap_parts(Transform *t) {
    t->buffers[0] = swapped(t->buffers[0]);
}

static void transform(Transform *t, int64_t lines) {
    if (t->padded == t->length) {
        run_stages(t->buffers, t->roots, t->length, lines);
        return;
    }
    modulate(t->buffers[0], t->chirp, t->length, lines);
    clear(t->buffers[0], t->length * lines, t->padded * lines);
    run_stages(t->buffers, t->roots, t->padded, lines);
    modulate(t->buffers[0], t->filter, t->padded, lines);
    swap_parts(t);
    run_stages(t->buffers, t->roots, t->padded, lines);
    swap_parts(t);
    modulate(t->buffers[0], t->chirp, t->length, lines);
}

/* Between the spectrum of a real signal and that of its pairs. The same step, on elements k and
 * length - k, leads either way, and doubles the result unless `scale` undoes that. */
INLINED void untangle_lines(const Transform *t, int64_t lines, Real scale) {
    Real *restrict re = t->buffers[0].re;
    Real *restrict im = t->buffers[0].im;
    for (int64_t k = 0; k <= t->length / 2; k++) {
        Real cosine = t->call.is_inverse ? -t->real_roots.re[k] : t->real_roots.re[k];
        Real sine = t->real_roots.im[k];
        int64_t low = k * lines;
        int64_t high = (t->length - k) * lines;
        Real results[4][LANES];
        for (int64_t i = 0; i < lines; i++) {
            Real even[] = {re[low + i] + re[high + i], im[low + i] - im[high + i]};
            Real odd[] = {im[low + i] + im[high + i], re[high + i] - re[low + i]};
            Real turned[] = {odd[0] * cosine - odd[1] * sine, odd[0] * sine + odd[1] * cosine};
            results[0][i] = scale * (even[0] + turned[0]);
            results[1][i] = scale * (even[1] + turned[1]);
            results[2][i] = scale * (even[0] - turned[0]);
            results[3][i] = scale * (turned[1] - even[1]);
        }
        memcpy(re + low, results[0], (size_t)lines * sizeof(Real));
        memcpy(im + low, results[1], (size_t)lines * sizeof(Real));
        memcpy(re + high, results[2], (size_t)lines * sizeof(Real));
        memcpy(im + high, results[3], (size_t)lines * sizeof(Real));
    }
}

INLINED void from_real(Transform *t, const Real *x, Real *y, int64_t lines) {
    size_t row_bytes = (size_t)lines * sizeof(Real);
    if (t->is_halved) {
        take_in(t->buffers[0], x, t->length, 2, lines);
        transform(t, lines);
        memcpy(t->buffers[0].re + t->length * lines, t->buffers[0].re, row_bytes);
        memcpy(t->buffers[0].im + t->length * lines, t->buffers[0].im, row_bytes);
        untangle_lines(t, lines, 0.5);
    } else {
        take_in(t->buffers[0], x, t->length, 1, lines);
        transform(t, lines);
        clear((Planes){t->buffers[0].im, t->buffers[0].im}, 0, lines);
    }
    give_out(y, t->buffers[0], t->call.length / 2 + 1, 2, lines);
}

/* The imaginary parts that a real signal's spectrum cannot have must be 0. */
INLINED void to_real(Transform *t, const Real *x, Real *y, int64_t lines) {
    Planes z = t->buffers[0];
    take_in(z, x, t->call.length / 2 + 1, 2, lines);
    if (t->is_halved) {
        untangle_lines(t, lines, 1);
    }
    for (int64_t k = t->call.length / 2 + 1; k < t->length; k++) {
        for (int64_t i = 0; i < lines; i++) {
            z.re[k * lines + i] = z.re[(t->length - k) * lines + i];
            z.im[k * lines + i] = -z.im[(t->length - k) * lines + i];
        }
    }
    swap_parts(t);
    transform(t, lines);
    give_out(y, swapped(t->buffers[0]), t->length, t->is_halved ? 2 : 1, lines);
}

INLINED void run_lines(Transform *t, int64_t first, int64_t lines) {
    const Real *x =
        (const Real *)((const char *)t->call.x + first * fft_line_bytes(&t->call, false));
    Real *y = (Real *)((char *)t->call.result + first * fft_line_bytes(&t->call, true));
    if (!t->call.is_real) {
        take_in(t->call.is_inverse ? swapped(t->buffers[0]) : t->buffers[0], x, t->length, 2,
                lines);
        transform(t, lines);
        give_out(y, t->call.is_inverse ? swapped(t->buffers[0]) : t->buffers[0], t->length, 2,
                 lines);
    } else if (t->call.is_inverse) {
        to_real(t, x, y, lines);
    } else {
        from_real(t, x, y, lines);
    }
}

FOR_EACH_VECTOR_WIDTH static void run_batch(Transform *t, int64_t first) {
    run_lines(t, first, LANES);
}

static void run_tasks(const int64_t *arguments, int64_t begin, int64_t end) {
    Fft call;
    memcpy(&call, arguments, sizeof call);
    Transform t = {.call = call};
    int64_t line = begin * t.call.lines_per_task;
    int64_t last = min_i64(end * t.call.lines_per_task, t.call.lines);
    bool batches = t.call.length <= FFT_LONGEST_BATCHED && last - line >= LANES;
    prepare(&t, (Real *)((char *)t.call.workspace + begin * t.call.task_bytes),
            batches ? LANES : 1);
    for (; batches && line + LANES <= last; line += LANES) {
        run_batch(&t, line);
    }
    for (; line < last; line++) {
        run_lines(&t, line, 1);
    }
}
