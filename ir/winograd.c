/* The matrices, by Toom and Cook's construction: evaluate two polynomials at some points and at
 * infinity, multiply, and interpolate. */
#include "ir/winograd.h"

#include <math.h>

/* All are exact in binary, as are the maps of the image and of the products. The larger set has
 * about half the error of the usual 0, 1, -1, 2, -2. */
static const double POINTS_OF_2[] = {0, 1, -1};
static const double POINTS_OF_4[] = {0, 0.625, -0.625, 1.5, -1.5};

typedef struct {
    const double *at;
    int count;
} Points;

int64_t winograd_word(WinogradMap map, int tile) {
    return (int64_t)tile * WINOGRAD_MAPS + map;
}

/* The coefficients of the product of (x - p) over all points but the one that is left out. */
static void multiply_out(Points points, int left_out, double *coefficients) {
    coefficients[0] = 1;
    for (int p = 0; p < points.count; p++) {
        for (int power = points.count; p != left_out && power >= 0; power--) {
            double lower = power > 0 ? coefficients[power - 1] : 0;
            coefficients[power] = lower - points.at[p] * coefficients[power];
        }
    }
}

static double product_of_gaps(Points points, int from) {
    double product = 1;
    for (int p = 0; p < points.count; p++) {
        product *= p == from ? 1 : points.at[from] - points.at[p];
    }
    return product;
}

/* What a coefficient adds to its polynomial's value. The point after the last is infinity. */
static double evaluation(Points points, int p, int power, int degree) {
    return p == points.count ? power == degree : pow(points.at[p], power);
}

static void fill_point(Winograd *w, Points points, int p) {
    if (w->map == WINOGRAD_OF_IMAGE) {
        multiply_out(points, p, w->matrix[p]);
    } else if (w->map == WINOGRAD_OF_WEIGHT) {
        double scale = p == points.count ? 1 : product_of_gaps(points, p);
        for (int tap = 0; tap < WINOGRAD_TAPS; tap++) {
            w->matrix[p][tap] = evaluation(points, p, tap, WINOGRAD_TAPS - 1) / scale;
        }
    } else {
        for (int result = 0; result < w->tile; result++) {
            w->matrix[result][p] = evaluation(points, p, result, w->tile - 1);
        }
    }
}

Winograd winograd_of_word(int64_t word) {
    Winograd w = {.map = (WinogradMap)(word % WINOGRAD_MAPS), .tile = (int)(word / WINOGRAD_MAPS)};
    int side = w.tile + WINOGRAD_TAPS - 1;
    w.outputs = w.map == WINOGRAD_OF_PRODUCTS ? w.tile : side;
    w.inputs = w.map == WINOGRAD_OF_WEIGHT ? WINOGRAD_TAPS : side;
    Points points = {w.tile == 2 ? POINTS_OF_2 : POINTS_OF_4, side - 1};
    for (int p = 0; p < side; p++) {
        fill_point(&w, points, p);
    }
    return w;
}
