/* Reverse-mode differentiation of the current trace. A rule emits ordinary nodes, so its result can
 * be differentiated again, and fuses with the forward pass. */
#pragma once

#include "tracer/ops/build.h"

/* The gradient of a slice, which is a part of the gradient of its operand. */
typedef struct {
    NodeId slice;
    NodeId gradient;
    int dim;
    const Size *start;
    const Size *length;
    int64_t step;
    int arrival;
} Part;

typedef struct {
    bool is_reached; /* the scalar depends on it */
    bool is_target;
    bool needs_rule; /* it depends on a target */
    NodeId sum;      /* of what its users have given so far, or NO_NODE */
    LIST(Part) parts;
} Adjoint;

typedef struct {
    Arena *scratch;
    Adjoint *adjoints; /* for each node that was there before the pass */
} Backward;

/* One node, as its rule sees it. */
typedef struct {
    Backward *pass;
    Node node;
    NodeId result;
    NodeId gradient; /* of the result, in its dtype and shape */
} Step;

/* Gives each float operand its share, whether or not that is needed: unused nodes are dropped. */
typedef void Rule(const Step *step);

/* ---- accumulate.c */

/* `gradient` has the operand's dtype, and its shape unless the operand is 0-d. */
void give(const Step *step, int operand, NodeId gradient);
void give_to_node(Backward *pass, NodeId id, NodeId gradient);
void slice_rule(const Step *step);
/* Everything that the node was given, or NO_NODE. */
NodeId total_gradient(Backward *pass, NodeId id);

NodeId filled(tj_dtype dtype, const Shape *shape, tj_device device, double value);
NodeId filled_like(NodeId x, double value);
/* A sum that also takes narrow floats. The reduced dimensions stay. */
NodeId sum_over(NodeId x, uint32_t dims);

/* ---- rules.c */

/* Whether a gradient can pass from the node to that operand. */
bool gradient_flows(const Graph *graph, const Node *node, int operand);
void apply_rule(const Step *step);
_Noreturn void refuse_gradient(const Step *step);

/* ---- elementwise.c, reductions.c, views.c, scans.c, distances.c, indexing.c and spatial.c */

Rule elementwise_rule;
Rule sum_rule, prod_rule, extreme_rule, matmul_rule;
Rule reshape_rule, permute_rule, expand_rule, as_strided_rule, cat_rule;
Rule distance_rule;
Rule cumsum_rule, cumprod_rule, fft_rule;
Rule gather_rule, scatter_rule, assign_rule;
Rule pad_rule, windows_rule, convolution_rule;

/* `order` as in the permute primitive. */
NodeId permute(NodeId x, const uint8_t *order);
/* x as [rows, 1, length], with these dimensions in the length; and those elements laid out as x. */
NodeId as_rows(NodeId x, uint32_t dims);
NodeId from_rows(NodeId rows, NodeId x, uint32_t dims);
/* [rows, length, length]: copy i of each row has 1 in place of its element i. */
NodeId leaving_each_out(NodeId rows);
/* Those that an expand adds or repeats. */
uint32_t repeated_dims(NodeId expanded);

static inline bool wants_gradient(const Backward *pass, NodeId id) {
    return pass->adjoints[id].is_target || pass->adjoints[id].needs_rule;
}

/* A copy, since emitting moves the graph's nodes. */
static inline Node node_at(NodeId id) {
    return *graph_node(current_trace()->graph, id);
}

static inline NodeId times(NodeId a, NodeId b) {
    return binary(OP_MUL, a, b);
}

static inline NodeId over(NodeId a, NodeId b) {
    return binary(OP_DIV, a, b);
}

/* x where the condition holds, and 0 elsewhere even if x is NaN. */
static inline NodeId only_where(NodeId condition, NodeId x) {
    return where(condition, x, constant(dtype_of(x), 0));
}
