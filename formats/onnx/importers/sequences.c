/* Lists of tensors inside a model, as PyTorch writes them for split and unbind. Their lengths are
 * known while importing, so none reaches the graph: an empty tensor stands for each. */
#include "formats/onnx/importers/importers.h"
#include "tracer/trace.h"

typedef struct {
    tj_tensor **items;
    int count;
} Sequence;

static TableValue *entry_for(OnnxImport *import, const tj_tensor *t) {
    return table_at_pointer(&current_trace()->arena, &import->sequences, t);
}

tj_tensor *plain_tensor(OnnxImport *import, tj_tensor *t) {
    if (import->sequences.count > 0 && entry_for(import, t)->is_set) {
        abandon(TJ_UNSUPPORTED, "a sequence is used where only tensors are supported");
    }
    return t;
}

static Sequence sequence_input(const OnnxNode *node) {
    const TableValue *entry = entry_for(node->scope->import, input_at(node, 0));
    REQUIRE(entry->is_set, "its first input must be a sequence");
    return *(const Sequence *)entry->pointer;
}

static tj_tensor *stand_in_for(const OnnxNode *node, Sequence sequence) {
    tj_tensor *stand_in = checked(tj_zeros(TJ_SHAPE(0), typed(TJ_F32)));
    *entry_for(node->scope->import, stand_in) =
        (TableValue){.is_set = true, .pointer = COPY(&current_trace()->arena, &sequence, 1)};
    return stand_in;
}

static tj_tensor *construct(OnnxNode *node) {
    return stand_in_for(node, (Sequence){node->inputs, node->input_count});
}

static tj_tensor *split_to_sequence(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    int axis = axis_attribute(node, 0, tj_rank(x));
    OnnxSizes lengths = sizes_in(node, optional_input(node, 1));
    bool has_list = lengths.is_given && tj_rank(input_at(node, 1)) > 0;
    tj_size length = lengths.is_given && !has_list ? lengths.items[0] : tj_size_of(1);
    int64_t count =
        has_list ? lengths.count : fixed_size(node, size_divided_up(tj_dim(x, axis), length));
    require_unrollable(count);
    tj_tensor **parts = ROOM_FOR(tj_tensor *, count);
    if (has_list) {
        tj_split_with_sizes(x, lengths.items, axis, parts, (size_t)count);
    } else if (lengths.is_given || flag_attribute(node, "keepdims", true)) {
        tj_split(x, length, axis, parts, (size_t)count);
    } else {
        tj_unbind(x, axis, parts, (size_t)count);
    }
    return stand_in_for(node, (Sequence){parts, (int)count});
}

static int position_in(const OnnxNode *node, int index, int count, int last) {
    int64_t position = int_in(node, input_at(node, index));
    REQUIRE(position >= -count && position <= last, "there is no position %" PRId64 " among %d",
            position, count);
    return (int)(position < 0 ? position + count : position);
}

static tj_tensor *item_at(OnnxNode *node) {
    Sequence sequence = sequence_input(node);
    return sequence.items[position_in(node, 1, sequence.count, sequence.count - 1)];
}

static tj_tensor *length_op(OnnxNode *node) {
    return tj_full(TJ_SCALAR_SHAPE, sequence_input(node).count, typed(TJ_I64));
}

static tj_tensor *insert(OnnxNode *node) {
    Sequence old = sequence_input(node);
    int position = has_input_at(node, 2) ? position_in(node, 2, old.count, old.count) : old.count;
    require_unrollable(old.count + 1);
    tj_tensor **items = ROOM_FOR(tj_tensor *, old.count + 1);
    for (int i = 0; i < old.count; i++) {
        items[i + (i >= position)] = old.items[i];
    }
    items[position] = plain_tensor(node->scope->import, input_at(node, 1));
    return stand_in_for(node, (Sequence){items, old.count + 1});
}

static tj_tensor *concatenate(OnnxNode *node) {
    Sequence sequence = sequence_input(node);
    REQUIRE(sequence.count > 0, "its sequence is empty");
    bool stacks = flag_attribute(node, "new_axis", false);
    int axis = axis_attribute(node, 0, tj_rank(sequence.items[0]) + stacks);
    return (stacks ? tj_stack : tj_cat)(sequence.items, (size_t)sequence.count, axis);
}

const Importer SEQUENCE_IMPORTERS[] = {
    {"ConcatFromSequence", concatenate, 1, "axis new_axis", .takes_sequences = true},
    {"SequenceAt", item_at, 2, .takes_sequences = true},
    {"SequenceConstruct", construct, .max_inputs = ANY_INPUTS},
    {"SequenceEmpty", construct, 0, .attributes = "dtype"},
    {"SequenceInsert", insert, 3, .takes_sequences = true},
    {"SequenceLength", length_op, 1, .takes_sequences = true},
    {"SplitToSequence", split_to_sequence, 2, .attributes = "axis keepdims"},
    {0},
};
