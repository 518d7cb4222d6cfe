/* RNN, GRU and LSTM, unrolled over a fixed length. */
#include "formats/onnx/importers/importers.h"

enum {
    INPUT_WEIGHT = 1,
    STATE_WEIGHT,
    BIAS,
    LENGTHS,
    FIRST_HIDDEN,
    FIRST_CELL,
    PEEPHOLES
};

/* One direction of a layer. */
typedef struct {
    const OnnxNode *node;
    int direction;
    tj_size width;
    tj_tensor *weight; /* for the hidden state, and so is the bias */
    tj_tensor *bias;
    tj_tensor *hidden;
    tj_tensor *cell;
} Recurrence;

/* Updates the state, from the input's share of each gate. */
typedef void RecurrentStep(Recurrence *layer, tj_tensor *fed);

static tj_tensor *gate_of(const Recurrence *layer, tj_tensor *gates, int dim, int index) {
    return tj_narrow(gates, dim, tj_size_mul(layer->width, index), layer->width);
}

static tj_tensor *clipped(const Recurrence *layer, tj_tensor *x) {
    double limit = float_attribute(layer->node, "clip", INFINITY);
    return isinf(limit) ? x : tj_clamp(x, -limit, limit);
}

/* Of `count` activations for each direction. The first is a gate's sigmoid, if there are more. */
static tj_tensor *activate(const Recurrence *layer, int index, int count, tj_tensor *x) {
    const Onnx__AttributeProto *list = onnx_attribute(layer->node, "activations");
    if (!list) {
        return index == 0 && count > 1 ? tj_sigmoid(x) : tj_tanh(x);
    }
    size_t position = (size_t)layer->direction * count + index;
    REQUIRE(position < list->n_strings && !list->has_s, "it has too few activations");
    uint8_t initial = list->strings[position].data[0];
    return initial == 'S' ? tj_sigmoid(x) : initial == 'T' ? tj_tanh(x) : tj_relu(x);
}

static void plain_step(Recurrence *layer, tj_tensor *fed) {
    tj_tensor *sum = tj_add(fed, tj_linear(layer->hidden, layer->weight, layer->bias));
    layer->hidden = activate(layer, 0, 1, clipped(layer, sum));
}

static void gated_step(Recurrence *layer, tj_tensor *fed) {
    tj_tensor *recalled = tj_linear(layer->hidden, layer->weight, layer->bias);
    tj_tensor *gates = activate(layer, 0, 2, clipped(layer, tj_add(fed, recalled)));
    tj_tensor *update = gate_of(layer, gates, 1, 0);
    tj_tensor *reset = gate_of(layer, gates, 1, 1);
    recalled = flag_attribute(layer->node, "linear_before_reset", false)
                   ? tj_mul(reset, gate_of(layer, recalled, 1, 2))
                   : tj_linear(tj_mul(reset, layer->hidden), gate_of(layer, layer->weight, 0, 2),
                               gate_of(layer, layer->bias, 0, 2));
    tj_tensor *fresh =
        activate(layer, 1, 2, clipped(layer, tj_add(gate_of(layer, fed, 1, 2), recalled)));
    layer->hidden = tj_add(tj_mul(tj_sub(1, update), fresh), tj_mul(update, layer->hidden));
}

static tj_tensor *memory_gate(const Recurrence *layer, tj_tensor *gates, int index) {
    tj_tensor *sum = gate_of(layer, gates, 1, index);
    if (has_input_at(layer->node, PEEPHOLES)) {
        tj_tensor *peepholes = tj_select(input_at(layer->node, PEEPHOLES), 0, layer->direction);
        sum = tj_add(sum, tj_mul(gate_of(layer, peepholes, 0, index), layer->cell));
    }
    return activate(layer, 0, 3, clipped(layer, sum));
}

/* The gates are in the order input, output, forget, cell. */
static void memory_step(Recurrence *layer, tj_tensor *fed) {
    tj_tensor *gates = tj_add(fed, tj_linear(layer->hidden, layer->weight, layer->bias));
    tj_tensor *admit = memory_gate(layer, gates, 0);
    tj_tensor *keep = flag_attribute(layer->node, "input_forget", false)
                          ? tj_sub(1, admit)
                          : memory_gate(layer, gates, 2);
    tj_tensor *fresh = activate(layer, 1, 3, clipped(layer, gate_of(layer, gates, 1, 3)));
    layer->cell = tj_add(tj_mul(keep, layer->cell), tj_mul(admit, fresh));
    layer->hidden = tj_mul(memory_gate(layer, gates, 1), activate(layer, 2, 3, layer->cell));
}

static tj_tensor *swap_for_layout(const OnnxNode *node, tj_tensor *x) {
    return flag_attribute(node, "layout", false) ? tj_transpose(x, 0, 1) : x;
}

static tj_tensor *first_state(const Recurrence *layer, int index, tj_tensor *x) {
    if (!has_input_at(layer->node, index)) {
        return tj_zeros(TJ_SHAPE(tj_dim(x, 1), layer->width), typed(type_of(x)));
    }
    tj_tensor *states = swap_for_layout(layer->node, input_at(layer->node, index));
    return tj_select(states, 0, layer->direction);
}

/* Gives the input's share of the gates, for all steps at once. */
static tj_tensor *start_direction(Recurrence *layer, tj_tensor *x) {
    const OnnxNode *node = layer->node;
    layer->weight = tj_select(ranked_input(node, STATE_WEIGHT, 3), 0, layer->direction);
    layer->width = tj_dim(layer->weight, 1);
    if (has_attribute(node, "hidden_size")) {
        require_sizes(node, layer->width, RELATION_EQ,
                      tj_size_of(count_attribute(node, "hidden_size")),
                      "its weights must have the hidden_size");
    }
    tj_shape halves = TJ_SHAPE(2, tj_dim(layer->weight, 0));
    tj_tensor *biases =
        has_input_at(node, BIAS)
            ? tj_reshape(tj_select(input_at(node, BIAS), 0, layer->direction), halves)
            : tj_zeros(halves, typed(type_of(x)));
    layer->bias = tj_select(biases, 0, 1);
    layer->hidden = first_state(layer, FIRST_HIDDEN, x);
    layer->cell = first_state(layer, FIRST_CELL, x);
    return tj_linear(x, tj_select(input_at(node, INPUT_WEIGHT), 0, layer->direction),
                     tj_select(biases, 0, 0));
}

/* Past the end of a sequence its state stays, and its output is 0. */
static tj_tensor *take_step(Recurrence *layer, RecurrentStep *step, tj_tensor *fed, int64_t time) {
    Recurrence before = *layer;
    step(layer, tj_select(fed, 0, time));
    if (!has_input_at(layer->node, LENGTHS)) {
        return layer->hidden;
    }
    tj_tensor *goes_on = tj_unsqueeze(tj_gt(input_at(layer->node, LENGTHS), time), 1);
    layer->hidden = tj_where(goes_on, layer->hidden, before.hidden);
    layer->cell = tj_where(goes_on, layer->cell, before.cell);
    return tj_where(goes_on, layer->hidden, 0);
}

static tj_tensor *unroll(OnnxNode *node, RecurrentStep *step) {
    tj_tensor *x = swap_for_layout(node, ranked_input(node, 0, 3));
    int64_t length = fixed_size(node, tj_dim(x, 0));
    require_unrollable(length);
    int directions = attribute_is(node, "direction", "bidirectional") ? 2 : 1;
    tj_tensor *outputs[2];
    tj_tensor *hidden[2];
    tj_tensor *cells[2];
    for (int direction = 0; direction < directions; direction++) {
        Recurrence layer = {.node = node, .direction = direction};
        tj_tensor *fed = start_direction(&layer, x);
        bool is_backward = direction == 1 || attribute_is(node, "direction", "reverse");
        tj_tensor **steps = ROOM_FOR(tj_tensor *, length);
        for (int64_t i = 0; i < length; i++) {
            int64_t time = is_backward ? length - 1 - i : i;
            steps[time] = checked(take_step(&layer, step, fed, time));
        }
        outputs[direction] = tj_stack(steps, (size_t)length, 0);
        hidden[direction] = layer.hidden;
        cells[direction] = layer.cell;
    }
    node->outputs[1] = swap_for_layout(node, tj_stack(hidden, (size_t)directions, 0));
    node->outputs[2] = swap_for_layout(node, tj_stack(cells, (size_t)directions, 0));
    tj_tensor *y = tj_stack(outputs, (size_t)directions, 1);
    return flag_attribute(node, "layout", false) ? tj_movedim(y, 2, 0) : y;
}

static tj_tensor *rnn(OnnxNode *node) {
    return unroll(node, plain_step);
}

static tj_tensor *gru(OnnxNode *node) {
    return unroll(node, gated_step);
}

static tj_tensor *lstm(OnnxNode *node) {
    return unroll(node, memory_step);
}

#define SHARED                                                                                     \
    "activations=Sigmoid|Tanh|Relu clip direction=forward|reverse|bidirectional hidden_size "      \
    "layout"

const Importer RECURRENT_IMPORTERS[] = {
    {"RNN", rnn, 6, SHARED, .since = 7},
    {"GRU", gru, 6, SHARED " linear_before_reset", .since = 7},
    {"LSTM", lstm, 8, SHARED " input_forget", .since = 7},
    {0},
};
