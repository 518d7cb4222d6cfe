/* A matmul as a call into cuBLASLt. */
#include "passes/lowering/launch_sizes.h"
#include "passes/lowering/lowering.h"
#include "runtime/library/gemm.h"

typedef struct {
    Lowering *lowering;
    SizePool *sizes;
    Binding words[sizeof(Gemm) / sizeof(int64_t)];
} Call;

#define WORD(field) (offsetof(Gemm, field) / sizeof(int64_t))

static void set_operand(Call *call, size_t first, const Node *node, Access access,
                        bool folds_rows) {
    const Placement *placement = &access.placement;
    int last = node->shape->rank - 1;
    Binding *words = &call->words[first];
    words[WORD(a.data) - WORD(a)] = lowering_start(call->lowering, access);
    words[WORD(a.batch) - WORD(a)] = number(joint_stride(node->shape, placement, last - 1));
    words[WORD(a.row) - WORD(a)] = number(folds_rows ? joint_stride(node->shape, placement, last)
                                                     : placement->strides.dims[last - 1]);
    words[WORD(a.column) - WORD(a)] = number(placement->strides.dims[last]);
}

static void describe_call(Call *call, NodeId id) {
    Lowering *lowering = call->lowering;
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    const Node *left = graph_arg(graph, node, 0);
    const Access *operands = lowering->fusion->nodes[id].operands;
    int last = node->shape->rank - 1;
    bool folds_rows = graph_arg(graph, node, 1)->shape->rank == 2;
    Shape batch = shape_without(node->shape, BIT(last) | BIT(last - 1));
    const Size *matrices = shape_numel(call->sizes, &batch);
    const Size *rows = node->shape->dims[last - 1];

    set_operand(call, WORD(a), left, operands[0], folds_rows);
    set_operand(call, WORD(b), graph_arg(graph, node, 1), operands[1], false);
    call->words[WORD(batch)] = number(folds_rows ? size_constant(call->sizes, 1) : matrices);
    call->words[WORD(m)] = number(folds_rows ? size_mul(matrices, rows) : rows);
    call->words[WORD(n)] = number(node->shape->dims[last]);
    call->words[WORD(k)] = number(left->shape->dims[last]);
    call->words[WORD(operand_dtype)] = number(size_constant(call->sizes, left->dtype));
}

static Kernel *zero_fill(Lowering *lowering, NodeId id, const Size *count) {
    tj_dtype dtype = graph_node(lowering->fusion->graph, id)->dtype;
    Kernel *kernel = kernel_new(count->pool);
    kernel->axis_count = kernel->outer_count = 1;
    kernel->extents[0] = count;
    Value store =
        kernel_access(kernel, OP_STORE, dtype, lowering_buffer(lowering, id), size_axis(0, count));
    store.args[1] = kernel_constant(kernel, dtype, 0);
    kernel_add(kernel, store);
    return kernel;
}

void add_library_step(Lowering *lowering, NodeId id, Step step, const Size *depth) {
    Procedure *procedure = lowering->procedure;
    const Graph *graph = procedure->graph;
    const Node *node = graph_node(graph, id);
    const Size *count = shape_numel(graph->sizes, node->shape);
    const Size *when = step.tasks;
    step.tasks = size_mul(when, size_min(size_at_most(count, 1), depth));
    step.label = node->source ? node->source : op_info(node->op)->name;
    PUSH(graph->arena, procedure->steps, step);

    /* The library writes nothing when there is nothing to sum. */
    if (depth->low <= 0) {
        Step fill = {.kernel = zero_fill(lowering, id, count),
                     .tasks = size_mul(when, size_less(depth, size_constant(graph->sizes, 1))),
                     .label = step.label};
        PUSH(graph->arena, procedure->steps, fill);
    }
}

static void lower_library_matmul(Lowering *lowering, NodeId id, const Size *when) {
    const Graph *graph = lowering->fusion->graph;
    tj_dtype dtype = graph_node(graph, id)->dtype;
    const Size *zero = size_constant(graph->sizes, 0);
    BiasedMatmul biased = as_biased_matmul(lowering->fusion, id);
    bool has_bias = biased.matmul != NO_NODE;
    int workspace =
        procedure_add_workspace(lowering->procedure, size_times(when, GEMM_WORKSPACE_BYTES));

    Call call = {.lowering = lowering, .sizes = graph->sizes};
    describe_call(&call, has_bias ? biased.matmul : id);
    call.words[WORD(c)] = (Binding){lowering_buffer(lowering, id), zero};
    call.words[WORD(result_dtype)] = number(size_constant(graph->sizes, dtype));
    call.words[WORD(workspace)] = (Binding){workspace, zero};
    call.words[WORD(bias)] =
        has_bias ? lowering_start(lowering, lowering->fusion->nodes[id].operands[0]) : number(zero);

    Step step = {.library = LAUNCH_GEMM, .tasks = when};
    for (int i = 0; i < LENGTH(call.words); i++) {
        PUSH(graph->arena, step.arguments, call.words[i]);
    }
    add_library_step(lowering, id, step, call.words[WORD(k)].size);
}

void lower_library_product(Lowering *lowering, NodeId id, const Size *when) {
    bool convolves = op_is_convolution(graph_node(lowering->fusion->graph, id)->op);
    (convolves ? lower_library_convolution : lower_library_matmul)(lowering, id, when);
}
