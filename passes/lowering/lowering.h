/* What the files that turn fused groups into steps share. */
#pragma once

#include "passes/fusion/fusion.h"

typedef struct {
    const Fusion *fusion;
    Procedure *procedure;
    int *buffers; /* of each node in memory, plus one; 0 until it has one */
    int status_buffer;
} Lowering;

int lowering_buffer(Lowering *lowering, NodeId memory);
/* The address of the first element. */
Binding lowering_start(Lowering *lowering, Access access);
/* Scalar SSA for a group, with its loops already tidied. */
Kernel *lower_group(Lowering *lowering, const Group *group);
void lower_attention(Lowering *lowering, NodeId id);
void lower_distance(Lowering *lowering, NodeId id);
/* Adds `step`, the group's as if it were all one kernel, and a library's way to do the same. */
void lower_cuda_product(Lowering *lowering, const Group *group, Step step);
/* Adds the call that stores the node, to be made where `when` is 1. */
void lower_library_product(Lowering *lowering, NodeId id, const Size *when);
void lower_routine(Lowering *lowering, NodeId id);
void lower_fft(Lowering *lowering, NodeId id);
void lower_library_convolution(Lowering *lowering, NodeId id, const Size *when);
/* Adds the call that computes the node as sums of `depth` terms, where `step.tasks` is 1. */
void add_library_step(Lowering *lowering, NodeId id, Step step, const Size *depth);

/* ---- padding.c */

/* One element of a node that may be a chain of pads. */
typedef struct {
    NodeId node;
    Shape index; /* over the kernel's axes */
    NodeId fill; /* as for under_padding */
    ValueId fill_value;
    Access access; /* of what lies under the padding */
} PaddedRead;

ValueId lower_padded_load(Lowering *lowering, Kernel *kernel, const PaddedRead *read);
/* The same for the image of a convolution that does its own padding. */
ValueId lower_image_load(Lowering *lowering, Kernel *kernel, const Node *conv,
                         const PaddedRead *read);
/* The element of an unpadded convolution's image that meets these of its response and its weight.
 */
Shape image_index(const Graph *graph, const Node *conv, const Shape *response, const Shape *weight);
bool kernel_is_true(const Kernel *kernel, ValueId id);
/* `lt` or `and`, left out if it is sure to hold. */
ValueId kernel_fold_test(Kernel *kernel, Op op, ValueId a, ValueId b);

/* For the whole range, or for outer axes. NULL unless the result is small enough. */
Kernel *unroll_axes(const Kernel *kernel, uint32_t axes);
/* If the group's range is a few taps of a window: a kernel with no range, or one that slides. */
Kernel *unroll_windows(const Fusion *fusion, const Group *group, Kernel *kernel);
/* Gives the kernel the axes of a sliding schedule, if one suits it. */
bool try_slide_windows(const Graph *graph, const Group *group, Kernel *kernel);

/* Splits axes to be rid of divisions, and joins those that memory runs straight through. */
Kernel *tidy_loops(Kernel *kernel);
