/* Winograd's 3 x 3 convolution. A tile of m x m results needs a square of m + 2 inputs a side, and
 * between three small linear maps takes one product for each of those, not nine for each result.
 *
 * The primitive `winograd` is any of the maps. All have the channels last, and with s = m + 2:
 *
 *   of the image     [n, m * rows + 2, m * columns + 2, c] -> [n, rows, columns, s, s, c]
 *   of the weight    [filters, 3, 3, c]                    -> [filters, 1, 1, s, s, c]
 *   of the products  [n, rows, columns, s, s, filters]     -> [n, height, width, filters] */
#pragma once

#include <stdint.h>

enum {
    WINOGRAD_TAPS = 3,
    MAX_WINOGRAD_SIDE = 6
};

typedef enum {
    WINOGRAD_OF_IMAGE,
    WINOGRAD_OF_WEIGHT,
    WINOGRAD_OF_PRODUCTS,
    WINOGRAD_MAPS
} WinogradMap;

/* A map takes a square x to matrix * x * transpose(matrix). */
typedef struct {
    WinogradMap map;
    int tile; /* m */
    int outputs;
    int inputs;
    double matrix[MAX_WINOGRAD_SIDE][MAX_WINOGRAD_SIDE];
} Winograd;

/* The word of a node or a value, for a tile of 2 or 4. */
int64_t winograd_word(WinogradMap map, int tile);
Winograd winograd_of_word(int64_t word);
