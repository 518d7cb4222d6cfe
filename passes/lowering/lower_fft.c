/* A Fourier transform as a routine on the CPU, or as a call into cuFFT. */
#include "passes/lowering/lowering.h"
#include "runtime/library/fft.h"

/* Each task has a workspace of its own, so they are few. */
enum {
    TASK_ELEMENTS = 1 << 15,
    MAX_TASKS = 64
};

typedef struct {
    Binding words[sizeof(Fft) / sizeof(int64_t)];
} Call;

#define WORD(call, field) ((call)->words[offsetof(Fft, field) / sizeof(int64_t)])

/* Gives the number of tasks. */
static const Size *share_lines(Call *call, int64_t part_bytes) {
    const Size *lines = WORD(call, lines).size;
    const Size *length = WORD(call, length).size;
    SizePool *sizes = length->pool;
    int64_t lanes = FFT_VECTOR_BYTES / part_bytes;
    const Size *is_short = size_less(length, size_constant(sizes, FFT_LONGEST_BATCHED + 1));
    const Size *batch = size_plus(size_times(is_short, lanes - 1), 1);
    const Size *enough =
        size_ceil_div(size_constant(sizes, TASK_ELEMENTS), size_at_least(length, 1));
    const Size *wanted = size_max(enough, size_chunks(lines, MAX_TASKS));
    const Size *per_task = size_mul(size_ceil_div(wanted, batch), batch);

    const Size *copies = size_plus(size_times(batch, 2), FFT_TABLES);
    const Size *bytes = size_times(size_mul(length, copies), 2 * part_bytes * FFT_GROWTH);
    WORD(call, lines_per_task).size = per_task;
    WORD(call, task_bytes).size = size_round_up(size_plus(bytes, FFT_SPARE_BYTES), HOST_ALIGNMENT);
    return size_ceil_div(lines, size_at_least(per_task, 1));
}

static Call describe_call(Lowering *lowering, NodeId id) {
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    const Node *operand = graph_arg(graph, node, 0);
    Shape leading = shape_without(node->shape, BIT(node->dim));
    Access access = lowering->fusion->nodes[id].operands[0];
    Call call;
    for (int i = 0; i < LENGTH(call.words); i++) {
        call.words[i] = (Binding){NO_BUFFER, size_constant(graph->sizes, 0)};
    }
    WORD(&call, x) = lowering_start(lowering, access);
    WORD(&call, result).buffer = lowering_buffer(lowering, id);
    WORD(&call, lines).size = shape_numel(graph->sizes, &leading);
    WORD(&call, length).size = (node->op == OP_RFFT ? operand : node)->shape->dims[node->dim];
    WORD(&call, is_inverse).size =
        size_constant(graph->sizes, node->op == OP_IFFT || node->op == OP_IRFFT);
    WORD(&call, is_real).size = size_constant(graph->sizes, node->dtype != operand->dtype);
    WORD(&call, is_double).size =
        size_constant(graph->sizes, dtype_of_parts(node->dtype) == TJ_F64);
    return call;
}

void lower_fft(Lowering *lowering, NodeId id) {
    const Graph *graph = lowering->fusion->graph;
    const Node *node = graph_node(graph, id);
    const Node *operand = graph_arg(graph, node, 0);
    Call call = describe_call(lowering, id);
    Step step = {.tasks = size_at_most(shape_numel(graph->sizes, node->shape), 1),
                 .label = node->source ? node->source : op_info(node->op)->name};
    const Size *bytes;
    if (lowering->fusion->target.device.type == TJ_CUDA) {
        step.library = LAUNCH_FFT;
        int64_t width = node->dtype == operand->dtype ? 0 : (int64_t)tj_dtype_size(operand->dtype);
        bytes = size_times(shape_numel(graph->sizes, operand->shape), width);
    } else {
        tj_dtype part = dtype_of_parts(node->dtype);
        step.kernel = kernel_new(graph->sizes);
        step.kernel->routine = (Routine){ROUTINE_FFT, node->op, .dtype = part};
        step.tasks = size_mul(step.tasks, share_lines(&call, (int64_t)tj_dtype_size(part)));
        bytes = size_mul(step.tasks, WORD(&call, task_bytes).size);
    }
    WORD(&call, workspace).buffer = procedure_add_workspace(lowering->procedure, bytes);
    for (int i = 0; i < LENGTH(call.words); i++) {
        if (step.kernel) {
            PUSH(graph->arena, step.kernel->bindings, call.words[i]);
        } else {
            PUSH(graph->arena, step.arguments, call.words[i]);
        }
    }
    PUSH(graph->arena, lowering->procedure->steps, step);
}
