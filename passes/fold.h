/* Constant folding, for the ops whose result every back end computes exactly. */
#pragma once

#include "ir/op.h"

/* Operands and result are words; `dtype` is the operands'. Tells whether it could fold. */
bool fold_words(Op op, tj_dtype dtype, const int64_t *operands, int64_t *result);
