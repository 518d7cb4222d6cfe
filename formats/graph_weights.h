/* Deciding how the tensors that a graph captured are stored. */
#pragma once

#include "ir/graph.h"

typedef struct {
    const char **captures; /* for each capture, the text that gives its data */
    const char **keys;     /* with `tensors`, what goes into the file of weights */
    tj_tensor **tensors;
    int count;
} StoredWeights;

/* Abandons on failure. */
StoredWeights weights_arrange(const Graph *graph);
