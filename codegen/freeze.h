/* The freeze option. Captures that no run can change are marked, and node_is_frozen then holds of
 * all that follows from them at fixed sizes. Passes add ordinary ops on such nodes, and
 * evaluate_frozen computes those once. */
#pragma once

#include "codegen/program.h"

/* Marks every capture but those whose memory the graph writes to or returns. Gives a new graph. */
Graph *freeze_captures(Graph *graph);

typedef LIST(NodeId) NodeList;

/* The frozen nodes that are to become captures of the program's own. */
NodeList choose_frozen_results(const Graph *graph, const tj_program *program);
/* The layout with each repeated dimension cut to one element. */
Layout without_repeats(Layout layout);

/* Gives a graph in which each frozen value that a run reads is a capture that only the program
 * holds, or a view of one. A result is row-major, so a pass that wants a layout ends with a clone.
 * A broadcast stays a broadcast. `owners` says what the outputs must share. */
Graph *evaluate_frozen(const Graph *original, const int *owners, const tj_program *program);
