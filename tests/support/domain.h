/* The sets that test values are drawn from. */
#pragma once

#include "array.h"

/* `domain` is one of the names in domain.c. Operands at different positions get different values.
 * `limit` bounds the indices of the domain "below". */
void fill_from_domain(array *values, const char *domain, size_t position, int64_t limit);
