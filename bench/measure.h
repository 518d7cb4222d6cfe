/* Runs one workload, checks it, and times it as measure() in workloads.py times a peer. */
#pragma once

#include "suite.h"

typedef struct {
    double first_seconds; /* trace, compile and first run */
    double call_seconds;  /* the median of warm runs */
    size_t bytes_moved;   /* each input and output, once */
} figures;

figures measure(const workload *work, tj_device device);
