/* Starting one launch of a plan. `values` are the plan's slots, and `words` the launch's arguments.
 * Each device has a file of its own, so that an ahead-of-time library links only its own. */
#pragma once

#include "runtime/plan.h"

/* Returns when the tasks are done. The workers' scratch follows the buffers in `workspace`. */
void launch_on_cpu(const Plan *plan, const Launch *launch, const int64_t *values,
                   const int64_t *words, char *workspace, int threads);

/* Queues the work on the current stream. Call it inside the device's context. */
tj_status launch_on_cuda(const Plan *plan, const Launch *launch, const int64_t *values,
                         int64_t *words);
