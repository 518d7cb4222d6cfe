/* Finding softmax(q k^T * scale + mask) v in a simplified graph, however it was written. */
#pragma once

#include "ir/attention.h"

enum {
    MOST_SCORE_STEPS = 24
};

/* What is done to the scores between their product and the softmax. */
typedef struct {
    Op op; /* mul, div, add, sub or where */
    NodeId operand;
    bool is_kept_if_true;
    double fill;
} ScoreStep;

/* The product that gives an operand's gradient. */
typedef struct {
    NodeId node;
    bool is_transposed;
} GradientRoot;

typedef struct {
    NodeId query;
    NodeId transposed_key;
    NodeId value;
    NodeId product;
    const Shape *shape;                /* of the scores */
    AttentionForm form;                /* its scale is that of the query and the key alone */
    ScoreStep steps[MOST_SCORE_STEPS]; /* the last one first */
    int step_count;
    NodeId gradient;         /* of the result, or NO_NODE */
    NodeId transposed_value; /* as the gradients use it, or else the value */
    GradientRoot gradients[ATTENTION_VALUE + 1];
} AttentionPattern;

typedef struct {
    const Graph *graph;
    int *use_counts;
    int *first_uses; /* where each node's users start in the list */
    NodeId *users;
    /* The operand that leads to a matmul through steps that nothing else uses, plus one; or 0. */
    uint8_t *ways_to_product;
} Survey;

/* ---- attention_survey.c */

Survey survey_graph(const Graph *graph);
NodeId unexpanded(const Graph *graph, NodeId id);
/* Whether a float constant fills the node. */
bool is_number(const Graph *graph, NodeId id, double *value);
bool is_float_cast(const Graph *graph, const Node *node);
/* Whether the node is a reshape that keeps the last two dimensions. */
bool regroups_batch(const Graph *graph, const Node *node);
/* Whether the node has its operand's matrices, but for rounding. */
bool only_passes_on(const Graph *graph, const Node *node);

/* ---- attention_pattern.c */

/* Whether the node is the last product of attention, and nothing needs its scores but perhaps its
 * own gradients. */
bool match_attention(const Survey *survey, NodeId id, AttentionPattern *pattern);
/* Whether scaling by it earlier or later changes little more than the rounding. */
bool is_plain_factor(double factor);

/* ---- attention_gradients.c */

bool match_gradients(const Survey *survey, NodeId weights, AttentionPattern *pattern);

/* ---- causal_masks.c */

/* The d for which the condition, broadcast to `shape`, is `wanted` exactly where column <= row + d.
 * NULL if there is none. */
const Size *diagonal_of(const Graph *graph, NodeId condition, bool wanted, const Shape *shape);

/* ---- assemble_attention.c */

/* Adds the node to the graph that is being rebuilt. Its heads may have two dimensions. */
NodeId assemble_attention(const Rebuild *rebuild, const AttentionPattern *pattern,
                          tj_device device);
/* The node of all three gradients, and one of them from it. */
NodeId assemble_gradients(Graph *graph, NodeId attention, NodeId gradient);
NodeId gradient_by(Graph *graph, NodeId gradients, AttentionRole role, bool is_transposed);
