/* Fusion walks the graph from its outputs back to its inputs.
 *
 * A group is a kernel in the making: a nest of axes, and the elements that it asks of nodes. When
 * the walk reaches a node it has seen every such request. It then either computes the node inside
 * each group that asked, which passes the requests on to the operands, or keeps the node in memory.
 * Groups are made in the reverse of the order that they run in, so no choice can close a cycle. */
#pragma once

#include "passes/passes.h"

typedef struct Group Group;

typedef struct Request {
    Group *group;
    NodeId node;
    Shape index;
    bool in_range;  /* something uses it inside the group's range */
    bool is_loaded; /* from the node's memory, not computed here */
    struct Request *operands[VALUE_ARGS];
    Shape range_index; /* of a reduction's or a matmul's first operand */
    ValueId value;     /* for lowering */
} Request;

typedef struct {
    Request *request;
    NodeId memory;
    const Size *address;
    uint32_t axes;
} Store;

/* Axis d stands for dimension d of the root. A range that the root lacks takes the axes after
 * those. */
enum {
    GROUP_AXES = 2 * TJ_MAX_RANK
};

struct Group {
    int id;
    const Shape *shape;
    const Size *extents[GROUP_AXES];
    uint32_t axes;
    uint32_t range;
    bool has_matmul;
    NodeId library_matmul;    /* if not NO_NODE, the group is just this */
    LIST(Request *) requests; /* users before their operands */
    LIST(Store) stores;
    int open_requests; /* not yet passed on: each may become a load, and so a launch's argument */
    int computed;
};

/* How to read a node straight from memory. */
typedef struct {
    NodeId memory;
    Placement placement;
} Access;

typedef struct {
    LIST(Request *) requests;
    bool in_memory;
    int first_direct_reader; /* the id of the earliest group that has an Access to it, plus one */
    Access operands[2];      /* of a matmul, and of a gather's source */

    /* Estimates of computing one element from what is sure to be in memory. */
    int cost;
    double bytes_read;
    NodeId family; /* union-find over the nodes that could share loads */
} NodeState;

typedef struct {
    const Graph *graph;
    const Placement *inputs;
    Target target;
    NodeState *nodes;
    LIST(Group *) groups;
    Table requests;
    Table latest_groups; /* by family and shape */
    Access *outputs;
} Fusion;

Fusion *fuse(const Graph *graph, const Placement *inputs, Target target);
Procedure *lower(const Fusion *fusion);

/* ---- fusion_access.c: reading views straight from memory. */

Placement memory_placement(const Fusion *fusion, NodeId memory);
/* A host scalar reaches a GPU's kernels as an argument, not as memory. */
bool is_passed_by_value(const Fusion *fusion, NodeId id);
/* Reads the node through its views if strides can express them; else puts it in memory whole. */
Access access_strided(Fusion *fusion, NodeId id);
Access access_output(Fusion *fusion, NodeId id, bool shares_base);
/* The same in a form that cuBLASLt takes. `folds_rows` joins the batch with the rows. */
Access access_matrices(Fusion *fusion, NodeId id, bool folds_rows);
Access access_row_major(Fusion *fusion, NodeId id);
/* The one stride that steps through the first `count` dimensions, or NULL. */
const Size *joint_stride(const Shape *shape, const Placement *placement, int count);

/* ---- fusion_legality.c and fusion_profit.c. Each `why_not` gives the reason for a refusal, or
 * NULL. */

/* Gives false unless the request visits each element of its node once. `axes` are those it runs
 * over. */
bool request_covers_node(const Fusion *fusion, const Request *request, uint32_t *axes);
const char *why_not_grow(const Request *request);
/* `range` is the axes that the reduction would run over, or 0 if the group must grow new ones. */
const char *why_not_reduce(const Fusion *fusion, const Request *request, uint32_t *range);
const char *why_not_multiply(const Fusion *fusion, const Request *request);

void estimate_costs(Fusion *fusion);
NodeId family_of(Fusion *fusion, NodeId id);
const char *why_not_recompute(const Fusion *fusion, NodeId id);
const char *why_not_add_pass(const Fusion *fusion, const Request *request, uint32_t range);
