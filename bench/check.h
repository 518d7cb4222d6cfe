/* Compares a workload's outputs with its references. */
#pragma once

#include "suite.h"

/* Exits with a message if an output has the wrong dtype, shape or values. */
void check_outputs(const workload *work, int64_t rows, const array *inputs,
                   tj_tensor *const *outputs);
