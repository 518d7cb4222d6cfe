/* Checks and times one workload, as peer.py times a peer. */
#pragma once

#include "trial.h"

/* Starts the device, the compiler and the matmul library, which no first result should pay for. */
void warm_up(tj_device device);

/* Traces, compiles and calls. */
double seconds_to_first_result(trial *t);

/* Makes the second call. It exits if a reference disagrees. A network has none, and leaves samples
 * for compare.py to hold against PyTorch's. Returns the bytes of a table's inputs and outputs. */
size_t check_second_call(trial *t);

double median_seconds_per_call(trial *t);
