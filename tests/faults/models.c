#include "models.h"

/* Gradients, and an update of the weights in place. */
MODEL(train) {
    tj_tensor *const *weights = user;
    tj_tensor *hidden = tj_gelu(tj_linear(tj_name(in[0], "x"), weights[0], weights[1]));
    tj_tensor *loss = tj_cross_entropy(hidden, in[1]);
    tj_tensor *gradients[2];
    tj_grad(loss, weights, 2, gradients);
    for (int i = 0; i < 2; i++)
        tj_sub_(weights[i], tj_mul(gradients[i], 0.1));
    out[0] = tj_name(loss, "loss");
}

/* Writes through views, attention, and an output that views a weight. */
MODEL(decode) {
    tj_tensor *cache = ((tj_tensor *const *)user)[0];
    tj_size count = tj_name_size(tj_dim(in[0], 1), "count");
    tj_tensor *rows = tj_narrow(cache, 1, 2, count);
    tj_copy_(rows, in[0]);
    out[0] = tj_scaled_dot_product_attention(in[0], cache, cache, TJ_NONE, false, TJ_NONE);
    out[1] = tj_transpose(rows, 1, 2);
}

MODEL(see) {
    tj_tensor *const *weights = user;
    tj_tensor *maps =
        tj_conv2d(in[0], tj_mul(weights[0], 2), TJ_NONE, TJ_DIMS(1), TJ_DIMS(1), TJ_DIMS(1), 1);
    maps =
        tj_max_pool2d(tj_relu(maps), TJ_DIMS(2), TJ_SAME_AS_KERNEL, TJ_DIMS(0), TJ_DIMS(1), false);
    out[0] = tj_matmul(tj_mean_dims(maps, TJ_DIMS(2, 3), false), weights[1]);
}

/* A write, then a guarded value and a size that data decides. */
MODEL(select_some) {
    double is_finite = 0;
    tj_add_(((tj_tensor *const *)user)[0], 1);
    tj_item(tj_all_all(tj_isfinite(in[0])), &is_finite);
    out[0] = tj_masked_select(in[0], tj_gt(in[0], is_finite - 1));
}

MODEL(draw) {
    tj_tensor *const *weights = user;
    tj_tensor *kept = tj_dropout(tj_embedding(in[0], weights[0]), 0.5, true, weights[1]);
    out[0] = tj_argsort(kept, -1, false);
    tj_index_add_(weights[0], 0, in[0], kept);
}

/* A write before a call into a library, which has memory of its own to ask for. */
MODEL(decompose) {
    tj_tensor *matrix = tj_add_(((tj_tensor *const *)user)[0], in[0]);
    out[0] = tj_abs(tj_rfft(tj_eigvalsh(matrix, false), tj_size_of(4), -1, TJ_FFT_BACKWARD));
}

MODEL(update_sparsely) {
    tj_tensor *entries = tj_sparse_coo_tensor(in[0], in[1], TJ_SHAPE(6));
    tj_mul_(((tj_tensor *const *)user)[0], 2);
    out[0] = tj_mul(entries, 3);
}

const sample_model training = {train, "f32[3,5]; i64[3] below 4", "f32[4,5]; f32[4]", 1, false};
const sample_model decoding = {decode, "f32[2,3,8]", "f32[2,6,8]", 2, false};
const sample_model vision = {see, "f32[1,2,6,6]", "f32[4,2,3,3]; f32[4,5]", 1, true};
const sample_model selecting = {select_some, "f32[9]", "f32[20]", 1, false};
const sample_model sampling = {draw, "i64[3] below 5", "f32[5,4]; i64[2]", 1, false};
const sample_model spectral = {decompose, "f32[4,4]", "f32[4,4]", 1, false};
const sample_model sparse_update = {update_sparsely, "i64[1,3] below 6; f32[3]", "f32[2]", 1,
                                    false};

static size_t make_tensors(const char *text, tj_tensor **tensors) {
    operand_list list = make_operands(text, &(size_point){0}, LAYOUT_CONTIGUOUS);
    for (size_t i = 0; i < list.count; i++)
        tensors[i] = tensor_from_array(list.items[i].values, LAYOUT_CONTIGUOUS);
    return list.count;
}

instance *new_instance(const sample_model *sample) {
    instance *it = scratch_memory(sizeof *it);
    it->sample = sample;
    it->n_inputs = make_tensors(sample->inputs, it->inputs);
    it->n_weights = make_tensors(sample->weights, it->weights);
    return it;
}

instance *watched(instance *it) {
    for (size_t i = 0; i < it->n_inputs; i++)
        untouched_by_failure(it->inputs[i]);
    for (size_t i = 0; i < it->n_weights; i++)
        untouched_by_failure(it->weights[i]);
    return it;
}

tj_graph *try_to_trace(instance *it) {
    return tj_trace(it->sample->model, it->weights, it->inputs, it->n_inputs,
                    it->sample->n_outputs);
}

tj_graph *trace_instance(instance *it) {
    return owned_graph(try_to_trace(it));
}

tj_compile_options *options_for(const sample_model *sample) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_freeze(options, sample->freezes));
    return options;
}

tj_status run_instance(instance *it, tj_program *program) {
    return tj_run(program, it->inputs, it->n_inputs, it->outputs, it->sample->n_outputs);
}

/* NULL past the last. */
static tj_tensor *affected_tensor(const instance *it, size_t index) {
    if (index < it->sample->n_outputs)
        return succeeded(tj_to_dense(it->outputs[index]));
    index -= it->sample->n_outputs;
    if (index < it->n_inputs)
        return it->inputs[index];
    index -= it->n_inputs;
    return index < it->n_weights ? it->weights[index] : NULL;
}

effects usual_effects(const sample_model *sample) {
    instance *it = new_instance(sample);
    assert_ok(run_instance(it, compile_graph(trace_instance(it), options_for(sample))));
    effects usual = {0};
    for (size_t i = 0; affected_tensor(it, i); i++)
        usual.arrays[i] = array_from_tensor(affected_tensor(it, i));
    return usual;
}

void assert_effects(const instance *it, const effects *expected) {
    for (size_t i = 0; expected->arrays[i]; i++)
        assert_equals(affected_tensor(it, i), expected->arrays[i]);
}
