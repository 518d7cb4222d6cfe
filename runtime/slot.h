/* The arithmetic of a plan's integer program. */
#pragma once

#include "runtime/plan.h"

/* The value of a slot that combines two earlier ones. Sets `overflowed`, but never clears it. */
static inline int64_t slot_combine(SlotOp op, int64_t a, int64_t b, bool *overflowed) {
    int64_t result = 0;
    switch (op) {
    case SLOT_ADD:
        *overflowed |= __builtin_add_overflow(a, b, &result);
        return result;
    case SLOT_MUL:
        *overflowed |= __builtin_mul_overflow(a, b, &result);
        return result;
    case SLOT_DIV:
        /* Most divisors are tile sizes, and a chain of divisions is much of a small call. */
        return b > 0 && (b & (b - 1)) == 0 ? a >> __builtin_ctzll((uint64_t)b)
                                           : floor_div_i64(a, b);
    case SLOT_MOD:
        return floor_mod_i64(a, b);
    case SLOT_MIN:
        return min_i64(a, b);
    case SLOT_MAX:
        return max_i64(a, b);
    case SLOT_LESS:
        return a < b;
    default:
        return result;
    }
}
