/* For the files of the size algebra: the bounds of a size, from those of its parts. INT64_MIN and
 * INT64_MAX mean no bound. */
#pragma once

#include "ir/size.h"

typedef struct {
    int64_t low;
    int64_t high;
} SizeBounds;

SizeBounds size_bounds_of_sum(int64_t constant, const Term *terms, int count);
SizeBounds size_bounds_of_product(SizeBounds a, const Size *b);
SizeBounds size_bounds_of_quotient(const Size *a, const Size *b);
