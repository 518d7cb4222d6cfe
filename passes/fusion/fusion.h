/* Fusion walks the graph from its outputs back to its inputs.
 *
 * A group is a kernel in the making: a nest of axes, and the elements that it asks of nodes. When
 * the walk reaches a node it has seen every such request. It then either computes the node inside
 * each group that asked, which passes the requests on to the operands, or keeps the node in memory.
 * Groups are made in the reverse of the order that they run in, so no choice can close a cycle. */
#pragma once

#include "ir/spatial.h"
#include "passes/passes.h"

enum {
    MOST_DIRECT_OPERANDS = 8
};

typedef struct Group Group;

typedef struct Request {
    Group *group;
    NodeId node;
    Shape index;
    bool in_range;  /* something uses it inside the group's range */
    bool is_loaded; /* from the node's memory, not computed here */
    struct Request *operands[VALUE_ARGS];
    Shape range_index; /* of a reduction's or a matmul's first operand; of a conv's weight */
    ValueId value;     /* for lowering */
} Request;

typedef struct {
    Request *request;
    NodeId memory;
    const Size *address;
    uint32_t axes;

    /* Where data decides, the address moves on by this many strides. Such a store is its group's
     * only one, and the group's range is the order in which it happens. */
    Request *position;
    const Size *stride;
    NodeId scatter;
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
    NodeId read;              /* that the run looks at once the group has run, or NO_NODE */
    NodeId awaits_reduction;  /* the row's value for which it took a range, until it reduces */
    LIST(Request *) requests; /* users before their operands */
    LIST(Store) stores;
    int open_requests; /* not yet passed on: each may become a load, and so a launch's argument */
    int computed;
};

static inline bool group_scatters(const Group *group) {
    return group->stores.count > 0 && group->stores.items[0].position;
}

/* How to read a node straight from memory. */
typedef struct {
    NodeId memory;
    Placement placement;
} Access;

typedef struct {
    LIST(Request *) requests;
    bool in_memory;
    int first_direct_reader;  /* the id of the earliest group that has an Access to it, plus one */
    Access *operands;         /* of a product or a routine, and of a gather's or a pad's source */
    LIST(int) direct_readers; /* group ids */
    LIST(int) writers;        /* likewise, the last to run first */

    NodeId overwrites; /* the node whose memory it takes over, or NO_NODE */
    NodeId home;       /* the first node to have that memory */
    NodeId blamed;     /* the patch or the write that needs more caution if overwriting fails */
    NodeId write;      /* of a source: the node that writes to it, or NO_NODE */
    NodeId copied_for; /* the view on the way to an output whose copy it holds, or NO_NODE */
    bool is_overwritten;
    bool is_output;   /* its memory is handed to the caller */
    bool is_isolated; /* if it is needed, a group of its own puts it in memory */
    bool is_blamed;

    /* Estimates of computing one element from what is sure to be in memory. */
    int cost;
    double bytes_read;
    /* The one large tensor that it is an elementwise function of, which may be itself. */
    NodeId origin;
    NodeId toward_origin; /* the operand on the costliest way there */
    int cost_from_origin;
    NodeId family; /* union-find over the nodes that could share loads */
} NodeState;

/* How far a patch or a write has retreated from working in place. */
enum {
    CAUTION_NONE,
    CAUTION_SOME, /* a patch: parts of its base are read early. A write: it has its own group */
    CAUTION_COPY  /* a patch works on a copy of its base. A write is a copy at the very end */
};

typedef struct {
    const Graph *graph;
    const Placement *inputs;
    Target target;
    NodeState *nodes;
    LIST(Group *) groups;
    Table requests;
    Table latest_groups; /* by family and shape */
    Access *outputs;

    int *cautions; /* by node; they last from one attempt to the next */
    bool is_unsound;
    int final_copy_count; /* the first groups, which run last */
} Fusion;

Procedure *lower(const Fusion *fusion);
/* Why the group that asked cannot or should not compute the element itself, or NULL. */
const char *why_not_compute(const Fusion *fusion, const Request *request);

/* ---- early_range.c */

void take_range_early(const Fusion *fusion, const Request *request);
/* Marks this attempt as unsound if a group took a range for a reduction that it did not get. */
void check_early_ranges(Fusion *fusion);

/* ---- fusion_requests.c */

Group *fusion_new_group(Fusion *fusion, const Shape *shape);
Request *request_whole(Fusion *fusion, Group *group, NodeId id);
void read_directly(Fusion *fusion, const Group *group, NodeId user, int position, Access access);
/* The index with the group's range in place of the reduced dimensions. */
Shape index_over_range(Group *group, const Shape *index, const Shape *operand, int64_t reduced);
/* Computes the element in the group that asked, which passes the request on to the operands. */
void compute_request(Fusion *fusion, Request *request);
bool node_is_product(const Node *node);
/* Where the operands of a product on a GPU lie, in a form that a library takes. */
void read_for_library(Fusion *fusion, const Group *group, NodeId product);

/* ---- fuse_patches.c */

void write_pieces(Fusion *fusion, NodeId id);
void write_patch(Fusion *fusion, NodeId id);
void copy_at_the_end(Fusion *fusion, NodeId write);

/* ---- overwrite.c and order_groups.c */

bool node_is_patch(const Node *node);
void isolate_endangered_reads(Fusion *fusion);
void choose_overwrites(Fusion *fusion);
/* Marks this attempt at fusion as unsound. */
void demand_caution(Fusion *fusion, NodeId blamed);
void order_groups(Fusion *fusion);

/* ---- fusion_access.c: reading views straight from memory. */

Placement memory_placement(const Fusion *fusion, NodeId memory);
/* Keeps the node out of the caller's memory, unless that is row-major. */
void require_row_major(Fusion *fusion, NodeId memory);
/* A host scalar reaches a GPU's kernels as an argument, not as memory. */
bool is_passed_by_value(const Fusion *fusion, NodeId id);
/* Reads the node through its views if strides can express them; else puts it in memory whole. */
Access access_strided(Fusion *fusion, NodeId id);
Access access_output(Fusion *fusion, NodeId id, bool shares_base);
/* The same in a form that cuBLASLt takes. `folds_rows` joins the batch with the rows. */
Access access_matrices(Fusion *fusion, NodeId id, bool folds_rows);
Access access_row_major(Fusion *fusion, NodeId id);
/* The same, such that it is row-major from dimension `first` on. */
Access access_rows(Fusion *fusion, NodeId id, int first);
/* What lies under the node's pads with this fill. NO_NODE stands for a fill of 0. */
NodeId under_padding(const Graph *graph, NodeId id, NodeId fill);
/* The one stride that steps through the first `count` dimensions, or NULL. */
const Size *joint_stride(const Shape *shape, const Placement *placement, int count);

/* ---- fusion_legality.c and fusion_profit.c. Each `why_not` gives the reason for a refusal, or
 * NULL. */

/* Gives false unless the request visits each element of its node once. `axes` are those it runs
 * over. */
bool request_covers_node(const Fusion *fusion, const Request *request, uint32_t *axes);
const char *why_not_grow(const Request *request);
bool group_can_store(const Group *group);
/* Whether a node that the group has not asked for would leave room to compute its operands too. */
bool group_has_room_to_spare(const Group *group);
/* `range` is the axes that the reduction would run over, or 0 if the group must grow new ones. */
const char *why_not_reduce(const Fusion *fusion, const Request *request, uint32_t *range);
const char *why_not_multiply(const Fusion *fusion, const Request *request);
/* Whether the node is a product for which no kernel is generated, or one with a bias as below. */
bool is_left_to_library(const Fusion *fusion, NodeId id);

/* A float16 or bfloat16 matmul on a GPU and the bias that is added to its rows before rounding.
 * cuBLASLt does both, which spares storing the sums in float32. */
typedef struct {
    NodeId matmul; /* NO_NODE if the node is no such thing */
    NodeId bias;
} BiasedMatmul;

BiasedMatmul as_biased_matmul(const Fusion *fusion, NodeId id);

void estimate_costs(Fusion *fusion);
/* Whether a gather is left to the sort that gives its index, which has the elements at hand. */
bool is_sorted_values(const Fusion *fusion, NodeId id);
/* Whether the node gathers from an iota, which then needs no memory, however long it is. */
bool only_checks_index(const Graph *graph, const Node *node);
NodeId family_of(Fusion *fusion, NodeId id);
const char *why_not_recompute(const Fusion *fusion, NodeId id);
const char *why_not_add_pass(const Fusion *fusion, const Request *request, uint32_t range);
