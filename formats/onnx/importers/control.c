/* A graph has no branches or loops, so If takes one branch, and Loop and Scan are unrolled. */
#include "formats/onnx/importers/importers.h"
#include "tracer/trace.h"

typedef LIST(tj_tensor *) Tensors;

/* The state that a body passes from one step to the next, and what each step has left. */
typedef struct {
    const Onnx__GraphProto *body;
    tj_tensor **inputs;
    int carried;
    Tensors *collected;
} Unrolling;

static tj_tensor *branch(OnnxNode *node) {
    bool is_true = truth_in(node, input_at(node, 0));
    const Onnx__GraphProto *graph = graph_attribute(node, is_true ? "then_branch" : "else_branch");
    REQUIRE(graph->n_output == (size_t)node->output_count, "its branch has %zu outputs, not %d",
            graph->n_output, node->output_count);
    tj_tensor **outputs = onnx_run_subgraph(node, graph, NULL, 0);
    memcpy(node->outputs, outputs, graph->n_output * sizeof *outputs);
    return node->outputs[0];
}

/* `leading` counts the body's outputs before those of the node. */
static Unrolling start_unrolling(const OnnxNode *node, int carried, int leading) {
    Unrolling loop = {.body = graph_attribute(node, "body"), .carried = carried};
    REQUIRE(carried >= 0 && node->output_count >= carried &&
                loop.body->n_output == (size_t)leading + (size_t)node->output_count,
            "its inputs and outputs do not fit those of its body");
    loop.inputs = COPY(&current_trace()->arena, node->inputs, node->input_count);
    loop.collected = ROOM_FOR(Tensors, node->output_count);
    return loop;
}

static void finish_step(const OnnxNode *node, const Unrolling *loop, tj_tensor **state,
                        tj_tensor *const *outputs) {
    memcpy(state, outputs, (size_t)loop->carried * sizeof *state);
    for (int i = loop->carried; i < node->output_count; i++) {
        PUSH(&current_trace()->arena, loop->collected[i],
             plain_tensor(node->scope->import, outputs[i]));
    }
}

static tj_tensor *stacked(const Tensors *steps) {
    if (steps->count == 0) {
        abandon(TJ_UNSUPPORTED, "collecting the outputs of no steps is not supported");
    }
    return checked(tj_stack(steps->items, (size_t)steps->count, 0));
}

static tj_tensor *loop_op(OnnxNode *node) {
    Unrolling loop = start_unrolling(node, node->input_count - 2, 1);
    int64_t most = has_input_at(node, 0) ? int_in(node, input_at(node, 0)) : INT64_MAX;
    bool has_condition = has_input_at(node, 1);
    if (!has_condition) {
        loop.inputs[1] = tj_ones(TJ_SCALAR_SHAPE, typed(TJ_BOOL));
    }
    for (int64_t step = 0; step < most && (!has_condition || int_in(node, loop.inputs[1]));
         step++) {
        require_unrollable(step + 1);
        loop.inputs[0] = tj_full(TJ_SCALAR_SHAPE, step, typed(TJ_I64));
        tj_tensor **outputs =
            onnx_run_subgraph(node, loop.body, loop.inputs, (size_t)node->input_count);
        loop.inputs[1] = outputs[0];
        finish_step(node, &loop, loop.inputs + 2, outputs + 1);
    }
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i] = i < loop.carried ? loop.inputs[2 + i] : stacked(&loop.collected[i]);
    }
    return node->outputs[0];
}

static int64_t entry_or_zero(const OnnxNode *node, const char *name, int index) {
    OnnxInts list = ints_attribute(node, name);
    REQUIRE(!list.is_given || index < list.count, "attribute %s is too short", name);
    return list.is_given ? list.items[index] : 0;
}

/* With its steps first, in the order that they are taken. */
static tj_tensor *scanned_input(const OnnxNode *node, int carried, int index) {
    tj_tensor *x = input_at(node, carried + index);
    x = tj_movedim(x, axis_within(entry_or_zero(node, "scan_input_axes", index), tj_rank(x)), 0);
    return entry_or_zero(node, "scan_input_directions", index) ? tj_flip(x, TJ_DIMS(0)) : x;
}

static tj_tensor *scan_output(const OnnxNode *node, const Tensors *steps, int index) {
    tj_tensor *y = stacked(steps);
    int axis = axis_within(entry_or_zero(node, "scan_output_axes", index), tj_rank(y));
    y = entry_or_zero(node, "scan_output_directions", index) ? tj_flip(y, TJ_DIMS(0)) : y;
    return tj_movedim(y, 0, axis);
}

static tj_tensor *scan(OnnxNode *node) {
    int count = count_attribute(node, "num_scan_inputs");
    Unrolling loop = start_unrolling(node, node->input_count - count, 0);
    tj_tensor **scanned = ROOM_FOR(tj_tensor *, count);
    for (int i = 0; i < count; i++) {
        scanned[i] = scanned_input(node, loop.carried, i);
        require_sizes(node, tj_dim(scanned[i], 0), RELATION_EQ, tj_dim(scanned[0], 0),
                      "its inputs must have one length");
    }
    int64_t steps = fixed_size(node, tj_dim(scanned[0], 0));
    require_unrollable(steps);
    for (int64_t step = 0; step < steps; step++) {
        for (int i = 0; i < count; i++) {
            loop.inputs[loop.carried + i] = tj_select(scanned[i], 0, step);
        }
        finish_step(node, &loop, loop.inputs,
                    onnx_run_subgraph(node, loop.body, loop.inputs, (size_t)node->input_count));
    }
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i] = i < loop.carried
                               ? loop.inputs[i]
                               : scan_output(node, &loop.collected[i], i - loop.carried);
    }
    return node->outputs[0];
}

const Importer CONTROL_IMPORTERS[] = {
    {"If", branch, 1, .attributes = "then_branch else_branch"},
    {"Loop", loop_op, ANY_INPUTS, "body", .takes_sequences = true},
    {"Scan", scan, ANY_INPUTS,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     .since = 9},
    {0},
};
