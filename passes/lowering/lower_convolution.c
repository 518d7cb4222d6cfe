/* A convolution as a call into cuDNN. */
#include "ir/spatial.h"
#include "passes/lowering/lowering.h"
#include "runtime/library/convolution.h"

typedef struct {
    SizePool *sizes;
    Binding words[sizeof(ConvolutionCall) / sizeof(int64_t)];
} Call;

#define WORD(field) (offsetof(ConvolutionCall, field) / sizeof(int64_t))

/* Room for any algorithm's tables. Those for tensor cores also copy the tensors into their order.
 */
enum {
    LEAST_WORKSPACE_BYTES = 32 << 20,
    WORKSPACE_COPIES = 2
};

static void set_number(Call *call, size_t word, int64_t value) {
    call->words[word] = (Binding){NO_BUFFER, size_constant(call->sizes, value)};
}

/* The library has no convolution in one dimension, so that gets a height of 1. */
static void describe_geometry(Call *call, const Node *node, const Shape *const *shapes) {
    int added = node->shape->rank == FIRST_SPATIAL_DIM + 1;
    set_number(call, WORD(problem.rank), node->shape->rank + added);
    for (size_t which = 0; which < CONVOLUTION_TENSORS; which++) {
        Shape shape =
            added ? shape_with_one(call->sizes, shapes[which], FIRST_SPATIAL_DIM) : *shapes[which];
        for (int d = 0; d < shape.rank; d++) {
            call->words[WORD(problem.sizes) + which * CONVOLUTION_MAX_RANK + d].size =
                shape.dims[d];
        }
    }
    set_number(call, WORD(problem.stride), 1);
    set_number(call, WORD(problem.dilation), 1);
    for (int i = 0; i < node->shape->rank - FIRST_SPATIAL_DIM; i++) {
        set_number(call, WORD(problem.stride) + added + i, node->convolution->stride[i]);
        set_number(call, WORD(problem.padding) + added + i, node->convolution->padding[i]);
        set_number(call, WORD(problem.dilation) + added + i, node->convolution->dilation[i]);
    }
}

static void describe_tensors(Call *call, Lowering *lowering, NodeId id) {
    const Node *node = graph_node(lowering->fusion->graph, id);
    ConvolutionGoal goal = node->op == OP_CONV             ? FIND_RESPONSE
                           : node->op == OP_CONV_TRANSPOSE ? FIND_IMAGE
                                                           : FIND_WEIGHT;
    ConvolutionGoal operands[] = {goal == FIND_IMAGE ? FIND_RESPONSE : FIND_IMAGE,
                                  goal == FIND_WEIGHT ? FIND_RESPONSE : FIND_WEIGHT};
    set_number(call, WORD(problem.goal), goal);
    set_number(call, WORD(problem.dtype), node->dtype);
    call->words[WORD(tensors) + goal].buffer = lowering_buffer(lowering, id);
    for (int i = 0; i < LENGTH(operands); i++) {
        Access access = lowering->fusion->nodes[id].operands[i];
        call->words[WORD(tensors) + operands[i]] = lowering_start(lowering, access);
    }
}

void lower_library_convolution(Lowering *lowering, NodeId id, const Size *when) {
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    ConvolutionShapes of = convolution_shapes(graph, node);
    const Shape *shapes[] = {
        [FIND_RESPONSE] = of.response, [FIND_IMAGE] = of.image, [FIND_WEIGHT] = of.weight};
    Call call = {.sizes = graph->sizes};
    for (size_t word = 0; word < LENGTH(call.words); word++) {
        set_number(&call, word, 0);
    }
    describe_geometry(&call, node, shapes);
    describe_tensors(&call, lowering, id);

    const Size *bytes = size_constant(graph->sizes, LEAST_WORKSPACE_BYTES);
    for (int which = 0; which < CONVOLUTION_TENSORS; which++) {
        int64_t width = WORKSPACE_COPIES * (int64_t)tj_dtype_size(node->dtype);
        bytes = size_add(bytes, size_times(shape_numel(graph->sizes, shapes[which]), width));
    }
    call.words[WORD(workspace)].buffer =
        procedure_add_workspace(lowering->procedure, size_mul(bytes, when));
    call.words[WORD(problem.workspace_bytes)].size = bytes;

    Step step = {.library = LAUNCH_CONVOLUTION, .tasks = when};
    for (int i = 0; i < LENGTH(call.words); i++) {
        PUSH(graph->arena, step.arguments, call.words[i]);
    }
    const Size *depth = node->op == OP_CONV             ? of.weight->dims[1]
                        : node->op == OP_CONV_TRANSPOSE ? of.weight->dims[0]
                                                        : of.image->dims[0];
    add_library_step(lowering, id, step, depth);
}
