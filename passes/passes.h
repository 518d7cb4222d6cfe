/* The way from a graph to a plan. Each pass has a file of its own, and each abandons on failure.
 *
 *   erase_detach, simplify    graph -> graph
 *   fold_scales, merge_projections    the same, under the freeze option
 *   expand_convolutions       graph -> graph, for one kind of device
 *   pack_matmuls              graph -> graph, for the CPU, after all other such passes
 *   group_scatters_by_sorting graph -> graph, for CUDA
 *   recognize_attention       graph -> graph, for one device
 *   fuse, lower               graph -> procedure, with one step for each fused group
 *   schedule                  gives each step its variants, schedules and task counts
 *   build_plan                places buffers, and flattens it all for the runtime */
#pragma once

#include "ir/graph.h"
#include "ir/kernel.h"
#include "runtime/plan.h"

/* What the passes need to know of the machine. */
typedef struct {
    tj_device device;
    int vector_bytes;     /* CPU */
    int vector_registers; /* CPU */
    int architecture;     /* CUDA: 90 for sm_90 */
} Target;

enum {
    AMPERE = 80, /* copies to shared memory that a thread does not wait for */
    HOPPER = 90  /* clusters of blocks, and early starts */
};

typedef struct {
    BufferKind kind;
    int index;
    const Size *bytes;
} Buffer;

typedef struct {
    Kernel *kernel;          /* NULL for a call into a library */
    int32_t library;         /* LAUNCH_GEMM or one of its kind */
    LIST(Binding) arguments; /* of that call: the words of a Gemm, for instance */
    const Size *tasks;       /* until it is scheduled: 1 if the step is to run, else 0 */
    const Size *scratch_bytes;
    const Size *cluster_blocks; /* CUDA; NULL is 1 */
    const char *label;
    bool overwrites;  /* what it reads, so that it must not run twice */
    const Node *read; /* that the run looks at after the step, or NULL */
    int read_buffer;
    const int32_t *fault_codes; /* that a routine may raise, up to a 0; or NULL */
} Step;

typedef struct {
    int buffer;
    const Node *node;
    Placement placement;
} Result;

/* What one fused group holds, for pictures. Several groups may compute the same node. */
typedef struct {
    const char *label;
    LIST(NodeId) computed;
    LIST(NodeId) stored; /* those of them that it leaves in memory */
} GroupContents;

typedef struct {
    const Graph *graph;
    Target target;
    LIST(Buffer) buffers;
    LIST(Step) steps;
    LIST(Result) results;
    const GroupContents *groups; /* in the order that they run */
    int fused_count;
} Procedure;

Graph *erase_detach(const Graph *graph);
/* Folds constants, drops identities, joins views, and shares and drops nodes. It changes no bit of
 * any result, nor which outputs share storage. */
Graph *simplify(Graph *graph);

/* These two rewrite products with frozen weights, and may spoil the graph that they are given. The
 * first moves scales of the result's channels into the weight, and the second joins matmuls that
 * share their other operand. */
Graph *fold_scales(Graph *graph);
Graph *merge_projections(Graph *graph, Target target);

/* A product with at most this many rows or columns only streams its other factor through. */
enum {
    FEW_PRODUCT_LINES = 8
};

/* The most taps of a window that a kernel writes out instead of looping. */
enum {
    MAX_UNROLLED_TAPS = 49
};

/* Whether the node's kernel has chosen the order of its result's dimensions. */
typedef bool LayoutTest(const Node *node);
/* Moves the permutes that follow such nodes past the ops after them. Outputs may come to share a
 * node. */
Graph *propagate_layouts(const Graph *graph, LayoutTest *chose_layout);

const Graph *expand_convolutions(const Graph *graph, Target target);
const Graph *pack_matmuls(const Graph *graph, Target target);
const Graph *group_scatters_by_sorting(const Graph *graph, Target target);
const Graph *recognize_attention(const Graph *graph, Target target);

/* `inputs` says how each input lies in memory. */
Procedure *fuse_and_lower(const Graph *graph, const Placement *inputs, Target target);
void schedule(Procedure *procedure);

int procedure_add_workspace(Procedure *procedure, const Size *bytes);
void procedure_print(Text *text, const Procedure *procedure);

/* A range of the workspace, for buffers whose lives do not meet. */
typedef struct {
    const Size *bytes;
    LIST(int) below; /* earlier bins; it starts where the highest of them ends */
} Bin;

/* The first and last bins are empty, and mark the workspace's ends. */
typedef struct {
    LIST(Bin) bins;
    int *bin_of_buffer; /* 0 for one outside the workspace */
} WorkspaceLayout;

WorkspaceLayout plan_memory(const Procedure *procedure);

typedef struct {
    Plan plan;                    /* all but its kernels' code */
    LIST(const Kernel *) kernels; /* bound, and each different from the others */
} Blueprint;

/* The plan goes in `arena`, so that it outlives the procedure. */
Blueprint build_plan(const Procedure *procedure, Arena *arena);
void plan_print(Text *text, const Plan *plan);
