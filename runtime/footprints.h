/* Shows in one sweep that many tensors lie apart, where asking of each pair would take longer than
 * the run. */
#pragma once

#include "runtime/tensor.h"

typedef struct Footprint Footprint;

typedef struct {
    Footprint *items;
    int count;
} Footprints;

/* With few pairs to ask about, or without memory, this gives a list that shows nothing. */
Footprints footprints_begin(int written_count, int total_count);
/* Gives the first one's place in the list. */
int footprints_add(Footprints *list, tj_tensor *const *tensors, int count);
void footprints_mark_written(const Footprints *list, int place);
/* Ends the list. True only if no written tensor's addresses meet those of any other. */
bool footprints_prove_apart(Footprints *list);
