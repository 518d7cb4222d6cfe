/* The vocabulary in which lowering writes a launch's arguments and conditions. A condition is a
 * size that is 1 or 0. */
#pragma once

#include "ir/kernel.h"

static inline Binding number(const Size *size) {
    return (Binding){NO_BUFFER, size};
}

static inline const Size *below(const Size *size, int64_t limit) {
    return size_less(size, size_constant(size->pool, limit));
}

static inline const Size *exceeds(const Size *size, int64_t limit) {
    return size_less(size_constant(size->pool, limit), size);
}

static inline const Size *unless(const Size *condition) {
    return size_sub(size_constant(condition->pool, 1), condition);
}

/* How many times `each` goes into `total`, rounded up. Both may be 0. */
static inline const Size *shares(const Size *total, const Size *each) {
    return size_ceil_div(total, size_at_least(each, 1));
}
