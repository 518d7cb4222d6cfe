/* The oracle does not hold one value for each element, but the range that a right result may lie
 * in. Exact ops on exact operands keep that range a single number. A sum or an exp widens it by its
 * rounding error, and a comparison that could go either way gives an unknown element. So no
 * tolerance is wider than its element needs, and no discontinuity raises a false alarm. */
#pragma once

#include "support/naive.h"

typedef struct {
    double low; /* -0 counts as less than 0. Both bounds are NaN for a NaN */
    double high;
    int64_t integer;
    int32_t node; /* on the tape, or 0 where no gradient flows */
    bool is_unknown;
    bool is_reordered; /* it follows from a float sum, whose order fusion may change */
} Element;

Element exact_real(double value);
Element exact_integer(int64_t value, tj_dtype dtype);
Element element_of(const array *values, int64_t index);

bool is_exact(Element x);
bool is_bounded(Element x);
double magnitude_of(Element x);
bool element_admits(Element x, const array *values, int64_t index);

/* These keep the node and the flags. */
Element widened(Element x, double slack);
Element rounded(Element x, tj_dtype dtype);
Element with_either_zero(Element x);
Element covering(Element x, double value);

double epsilon_of(tj_dtype dtype);
/* What an op of that dtype computes in. */
tj_dtype working_dtype(tj_dtype dtype);
/* The error of adding up so many terms, relative to the sum of their magnitudes. */
double summing_error(int64_t count, tj_dtype dtype, bool is_by_index);
