/* Deciding by the example, and recording the decision as a guard. These abandon on failure. */
#pragma once

#include "ir/graph.h"

/* Where the example satisfies the relation, guards it and gives true. Where it does not, nothing is
 * recorded, since the caller is about to refuse the op or to try something else. */
bool assume(const Size *left, Relation relation, const Size *right);
bool assume_constant(const Size *size, int64_t value);
bool assume_at_least(const Size *size, int64_t value);
/* Gives the example's answer, and guards whichever it is. */
bool decide(const Size *left, Relation relation, const Size *right);
