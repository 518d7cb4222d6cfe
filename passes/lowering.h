/* What the files that turn fused groups into steps share. */
#pragma once

#include "passes/fusion.h"

typedef struct {
    const Fusion *fusion;
    Procedure *procedure;
    int *buffers; /* of each node in memory, plus one; 0 until it has one */
    int status_buffer;
    int library_buffer;
} Lowering;

int lowering_buffer(Lowering *lowering, NodeId memory);
/* Scalar SSA for a group, with its loops already tidied. */
Kernel *lower_group(Lowering *lowering, const Group *group);
void lower_library_matmul(Lowering *lowering, NodeId matmul);
void lower_routine(Lowering *lowering, NodeId id);

/* Splits axes to be rid of divisions, and joins those that memory runs straight through. */
Kernel *tidy_loops(Kernel *kernel);
