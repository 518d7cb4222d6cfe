/* Sparse inputs and outputs. To a graph each is three ports (`SparsePort`), and to the caller one.
 */
#pragma once

#include <tracejit/trace.h>

#include "ir/graph.h"

/* The tensors of one call. */
typedef struct {
    tj_tensor *const *inputs;
    size_t n_inputs;
    tj_tensor **outputs;
    size_t n_outputs;
} Ports;

static inline bool graph_has_sparse_ports(const Graph *graph) {
    return graph->sparse_inputs.count + graph->sparse_outputs.count > 0;
}

/* The ports that the caller does not see. */
static inline size_t hidden_port_count(const SparsePorts *ports) {
    return 2 * (size_t)ports->count;
}

static inline size_t visible_output_count(const Graph *graph) {
    return (size_t)graph->outputs.count - hidden_port_count(&graph->sparse_outputs);
}

/* The tensors with each sparse one taken apart, in the arena. Fills `ports`, and adds to `count`.
 * Abandons on failure. */
tj_tensor **spread_parts(Arena *arena, tj_tensor *const *tensors, size_t *count,
                         SparsePorts *ports);
/* The same for all the inputs of a graph, which are first checked for their layouts. */
tj_tensor **spread_inputs(const char *function, Arena *arena, const Graph *graph,
                          tj_tensor *const *inputs, size_t count);
/* Puts sparse tensors in the places of their values, unless they are there already. */
tj_status join_parts(const char *function, const SparsePorts *ports, tj_tensor **tensors);

/* Whether the tensor is sparse as the input is, with as many sparse dimensions and as coalesced. */
bool input_has_layout(const Graph *graph, size_t input, const tj_tensor *t);

typedef tj_status DenseCall(void *context, const Ports *ports);
/* Makes a call with the parts of sparse ports spread out. `input_count` includes those. */
tj_status call_on_parts(const char *function, const Graph *graph, size_t input_count,
                        const Ports *ports, DenseCall *call, void *context);
/* The same for a program, which may have no sparse port. It is in replay.c. */
tj_status call_program(const char *function, tj_program *program, const Ports *ports,
                       DenseCall *call, void *context);
