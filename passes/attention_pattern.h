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

typedef struct {
    NodeId query;
    NodeId transposed_key;
    NodeId value;
    NodeId product;
    const Shape *shape;                /* of the scores */
    AttentionForm form;                /* its scale is that of the query and the key alone */
    ScoreStep steps[MOST_SCORE_STEPS]; /* the last one first */
    int step_count;
} AttentionPattern;

typedef struct {
    const Graph *graph;
    int *use_counts;
    NodeId *last_users;
    /* The operand that leads to a matmul through steps that nothing else uses, plus one; or 0. */
    uint8_t *ways_to_product;
} Survey;

/* ---- attention_pattern.c */

Survey survey_graph(const Graph *graph);
/* Whether the node is the last product of attention, and nothing else needs its scores. */
bool match_attention(const Survey *survey, NodeId id, AttentionPattern *pattern);
/* Whether the node is a reshape that keeps the last two dimensions. */
bool regroups_batch(const Graph *graph, const Node *node);
NodeId unexpanded(const Graph *graph, NodeId id);
/* Whether a float constant fills the node. */
bool is_number(const Graph *graph, NodeId id, double *value);
/* Whether scaling by it earlier or later changes little more than the rounding. */
bool is_plain_factor(double factor);

/* ---- causal_masks.c */

/* The d for which the condition, broadcast to `shape`, is `wanted` exactly where column <= row + d.
 * NULL if there is none. */
const Size *diagonal_of(const Graph *graph, NodeId condition, bool wanted, const Shape *shape);

/* ---- assemble_attention.c */

/* Adds the node to the graph that is being rebuilt. Its heads may have two dimensions. */
NodeId assemble_attention(const Rebuild *rebuild, const AttentionPattern *pattern,
                          tj_device device);
