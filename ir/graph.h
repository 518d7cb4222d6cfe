/* A graph is pure tensor SSA in an append-only array: a node's operands come before it, so a pass
 * is a loop, never a recursion. A pass reads one graph and builds another.
 *
 * Even a write is a value. `assign` gives its base with one region replaced; the region is a chain
 * of views over iota(numel(base)), and so holds row-major positions. `write` says what an input or
 * a capture holds after the run, and an output that views it shares that tensor's storage.
 *
 * A node has one result. Several results fit as nodes that pick from one producer, and a subgraph
 * as a node's attribute. A size that data decides is a symbol, which a `measure` node gives its
 * value. */
#pragma once

#include "ir/literal.h"
#include "ir/op.h"
#include "ir/shape.h"
#include "runtime/tensor.h"

enum {
    MAX_NODES = 1 << 24,
    MAX_GRAPH_PORTS = 1 << 16,
    NO_NODE = -1
};

typedef int32_t NodeId;
typedef struct AttentionForm AttentionForm;
typedef struct Convolution Convolution;

/* Whether a node has one shape and one value in all runs. */
typedef enum {
    FIXITY_NONE,
    FIXITY_CONSTANT, /* it is computed from nothing but constants */
    FIXITY_FROZEN    /* from those and frozen captures: see codegen/freeze.h */
} Fixity;

typedef struct {
    Op op;
    const NodeId *args;
    int arg_count;

    /* The caller of graph_add gives what the op cannot infer. */
    tj_dtype dtype;
    tj_device device;
    const Shape *shape;

    union {
        int64_t attribute;          /* all of the below, for comparing */
        int64_t index;              /* input, capture, measure; what keeps two clones apart */
        int64_t word;               /* constant, expect; the bits of a distance's p */
        int64_t dim;                /* slice, gather, scatter, cat, scans, argsort */
        int64_t reduced;            /* reductions: a bit for each dimension */
        int64_t panel_vectors;      /* packed_matmul */
        int64_t non_blocking;       /* to */
        uint8_t order[TJ_MAX_RANK]; /* permute */
        const char *message;        /* assert */
        const Convolution *convolution;
        const Shape *strides; /* as_strided */
        const AttentionForm *form;
    };
    /* size: the value; slice, pad, as_strided: the start; windows: the dilation; argsort, inside
     * passes: NULL, or the highest of keys that are not negative */
    const Size *size;
    union {
        int64_t step;       /* slice, windows; negative only inside passes */
        int64_t descending; /* argsort */
        struct {            /* scatter */
            Combine combine;
            Indices indices;
        };
    };

    Fixity fixity;      /* graph_add works it out */
    const char *source; /* the user's op, for messages and profiles; one pointer for each name */
    const char *name;
} Node;

typedef enum {
    RELATION_EQ,
    RELATION_NE,
    RELATION_LE
} Relation;

/* A guard may rely on those before it. */
typedef struct {
    Relation relation;
    const Size *left;
    const Size *right;
    const char *source;
    bool is_implied; /* by the inputs' shapes or by a node, so text need not state it */
} Guard;

/* A sparse input or output is three ports. Its values take its place; its indices and then its
 * extent come after the ports that the caller sees. */
typedef struct {
    int values;
    int indices;
    bool is_coalesced;
} SparsePort;

typedef LIST(SparsePort) SparsePorts;

typedef struct {
    Arena *arena;
    SizePool *sizes;
    LIST(Node) nodes;
    LIST(NodeId) inputs;
    LIST(NodeId) outputs;
    LIST(const char *) output_names; /* as the user gave them: NULL, or missing, for none */
    SparsePorts sparse_inputs;
    SparsePorts sparse_outputs;
    LIST(tj_tensor *) captures;
    LIST(Guard) guards;
    LIST(NodeId) reads;  /* expect and measure nodes, in the order that the model read them */
    LIST(NodeId) writes; /* at most one for each source */
    /* While tracing: the number of the user's op. Nodes of different ops are not shared, since a
     * gradient may be asked of one and not of the other. */
    int32_t generation;
    Table interned;
    Table texts;
} Graph;

Graph *graph_new(SizePool *sizes);

/* Checks the node, infers its type, and gives the id of the equal node if there is one. A reshape
 * or an expand that changes nothing is its operand. */
NodeId graph_add(Graph *graph, Node node);
/* A node of its own with the same value, which copying the graph drops again. */
NodeId graph_add_twin(Graph *graph, NodeId id);
NodeId graph_add_constant(Graph *graph, tj_dtype dtype, int64_t word);
/* Hands a reference to the arena. NULL abandons, with the error that caused it. */
tj_tensor *arena_adopt(Arena *arena, tj_tensor *tensor);
/* These retain the tensor for as long as the graph's arena lives. Where `device` is not the
 * tensor's, compiling copies the tensor there. */
NodeId graph_add_capture(Graph *graph, tj_tensor *tensor);
NodeId graph_add_capture_on(Graph *graph, tj_tensor *tensor, tj_device device);
/* The graph's own copy of a text, which may come from a file. NULL passes through. */
const char *graph_intern_text(Graph *graph, const char *text);
/* Does nothing if the guard is proven or already there, and tells whether it was added. */
bool graph_add_guard(Graph *graph, Guard guard);
/* The same, but refuses a guard that can never hold. */
void graph_require(Graph *graph, Guard guard);
/* Adds the guards without which the node could give a wrong result or leave its memory. */
void graph_require_node(Graph *graph, NodeId id);
/* Checks again what graph_add did, for a graph that is already whole. */
void graph_verify(const Graph *graph);

static inline const Node *graph_node(const Graph *graph, NodeId id) {
    return &graph->nodes.items[id];
}

static inline const Node *graph_arg(const Graph *graph, const Node *node, int position) {
    return graph_node(graph, node->args[position]);
}

static inline bool node_is(const Node *node, OpClass class) {
    return op_info(node->op)->class == class;
}

/* Ops on frozen nodes and constants cost a run nothing. Never true without the freeze option. */
static inline bool node_is_frozen(const Node *node) {
    return node->fixity == FIXITY_FROZEN;
}

/* For each input, whether a size reads its value. Only for a graph that has not been lowered. */
bool *graph_size_inputs(Arena *arena, const Graph *graph);
bool node_widens_narrow_float(const Graph *graph, const Node *node);
/* Such a value mixes with tensors on any device. */
bool node_is_host_scalar(const Node *node);
/* The first node under `id` that is no view. */
NodeId graph_view_base(const Graph *graph, NodeId id);
/* Whether the node is an input or a capture, as it is before the run or after it. */
bool node_is_callers_memory(const Node *node);
/* The views that lead from `base` to `view`, applied to `onto` instead. */
NodeId graph_repeat_views(Graph *graph, NodeId view, NodeId base, NodeId onto);
/* The index into a view's operand of the element that has `index` in the view. */
Shape graph_view_index(const Graph *graph, const Node *view, const Shape *index);
/* Whether the run waits for the node's one element, and looks at it. */
bool node_is_read(const Node *node);
const Size *measured_symbol(SizePool *sizes, int64_t measure, int64_t example);
int graph_measure_count(const Graph *graph);
/* How many measures must have run before the guard can be checked. */
int guard_stage(const Guard *guard);
/* 1 where the guard holds, and 0 elsewhere. */
const Size *guard_holds(const Guard *guard);

/* Copies the nodes that the outputs need into a new graph, numbered in the order that they need
 * them. `visit` adds each to `to`, its operands and sizes already translated. */
typedef struct Rebuild {
    const Graph *from;
    Graph *to;
    NodeId (*visit)(struct Rebuild *rebuild, Node node); /* NULL: graph_add */
    void *context;                                       /* for `visit` */
    SizeRewriter *sizes;                                 /* NULL: both graphs share a pool */
    bool resolves_sizes;
    bool keeps_outputs_apart; /* where different nodes may come out as one */
    NodeId original;          /* for `visit`: the node's id in `from` */
    const NodeId *copies;     /* and the id in `to` of each node that has been visited */
} Rebuild;

Graph *graph_rebuild(Rebuild rebuild);
/* A size rewriter's swap that makes the same symbol in another pool. */
const Size *symbol_import(SizeRewriter *rewriter, const Size *symbol);

/* Clones what it must, so that output i shares storage with output j only if owners[i] ==
 * owners[j], and with an input or a capture only if owners[i] is negative. */
void graph_separate_outputs(Graph *graph, const int *owners);
/* The owners that describe what the outputs share now. */
const int *graph_output_owners(const Graph *graph);
/* Where outputs share a computed base, puts a numbered clone in its place, which passes leave
 * alone. The storage then has that base's layout, whatever the base turns out to be a view of. */
void graph_fix_shared_storage(Graph *graph);

void graph_print(Text *text, const Graph *graph);
void guard_print(Text *text, const Guard *guard);
