/* How many bytes a launch must move, which is the yardstick for its time. */
#pragma once

#include "passes/passes.h"

/* For each step, at the sizes of these inputs. An element counts once when it is read and once when
 * it is written, however often a kernel visits it. Abandons on failure. */
const int64_t *traffic_of_steps(const Procedure *procedure, tj_tensor *const *inputs);
