/* The typing rules of the primitives. Users' mistakes are caught earlier, in tracer/ops, with their
 * own op's name; what fails here is a malformed graph. */
#pragma once

#include "ir/graph.h"

/* Checks the node that has or will have this id, and fills in its dtype, device and shape. A shape
 * that is given stays, since guards can make sizes equal that do not look it. */
void node_infer(const Graph *graph, Node *node, NodeId id);

/* Whether the op cannot infer its shape from its operands. */
bool op_is_given_shape(Op op);
/* The frequencies that rfft keeps. */
const Size *spectrum_length(const Size *signal_length);
