/* What fusion keeps in memory for later kernels, for how long, and where. */
#include "support/support.h"

enum {
    DEPTH = 8,
    ROWS = 4096,
    WIDTH = 128
};

typedef struct {
    tj_tensor *weights[DEPTH];
    tj_tensor *scales[DEPTH];
    tj_tensor *(*layer)(tj_tensor *x, tj_tensor *weight, tj_tensor *scale);
} network;

MODEL(descend) {
    network *net = user;
    tj_tensor *x = in[0];
    tj_tensor *parameters[2 * DEPTH];
    tj_tensor *gradients[2 * DEPTH];
    for (int i = 0; i < DEPTH; i++) {
        parameters[i] = net->weights[i];
        parameters[DEPTH + i] = net->scales[i];
        x = net->layer(x, net->weights[i], net->scales[i]);
    }
    out[0] = tj_sum_all(tj_square(x));
    tj_grad(out[0], parameters, COUNT_OF(parameters), gradients);
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        tj_sub_(parameters[i], tj_mul(gradients[i], 0.1));
}

/* The most that a step of training holds at once, in tensors of ROWS by WIDTH. */
static double activations_held(network net) {
    for (int i = 0; i < DEPTH; i++) {
        net.weights[i] = tj_zeros(TJ_SHAPE(WIDTH, WIDTH), device_options(TJ_F32));
        net.scales[i] = tj_zeros(TJ_SHAPE(WIDTH), device_options(TJ_F32));
    }
    tj_tensor *x = tj_empty(TJ_SHAPE(ROWS, WIDTH), device_options(TJ_F32));
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_dry_run(options, true));
    tj_program *program = compile_graph(trace_model(descend, &net, INPUTS(x), 1), options);

    tj_memory_need with_rows;
    tj_memory_need without_rows;
    tj_tensor *row = tj_narrow(x, 0, 0, 1);
    tj_set_num_threads(1);
    assert_ok(tj_program_memory(program, &x, 1, &with_rows));
    assert_ok(tj_program_memory(program, &row, 1, &without_rows));
    return (double)(with_rows.peak_live - without_rows.peak_live) / (ROWS * WIDTH * sizeof(float));
}

static tj_tensor *plain_layer(tj_tensor *x, tj_tensor *weight, tj_tensor *scale) {
    (void)scale;
    return tj_matmul(x, weight);
}

static tj_tensor *gelu_layer(tj_tensor *x, tj_tensor *weight, tj_tensor *scale) {
    return tj_gelu_tanh(tj_linear(x, weight, scale));
}

static tj_tensor *residual_layer(tj_tensor *x, tj_tensor *weight, tj_tensor *scale) {
    return tj_add(x, tj_matmul(tj_layer_norm(x, TJ_SHAPE(WIDTH), scale, TJ_NONE, 1e-5), weight));
}

/* Each layer's input, and a few gradients on their way. */
TEST(a_layers_gradient_is_released_before_the_next_layers) {
    assert_true(activations_held((network){.layer = plain_layer}) < DEPTH + 3);
}

TEST(an_activation_keeps_only_its_input_and_its_result) {
    assert_true(activations_held((network){.layer = gelu_layer}) < 2 * DEPTH + 3);
}

TEST(a_norm_keeps_only_its_input_and_its_result) {
    assert_true(activations_held((network){.layer = residual_layer}) < 2 * DEPTH + 3);
}

MODEL(scales_and_scaled_rows) {
    out[0] = tj_sqrt(tj_sum(tj_square(in[0]), 1, true));
    out[1] = tj_div(in[0], out[0]);
}

/* Another kernel needs the sums first, so the last one cannot compute them. */
MODEL(scales_whose_sums_are_shared) {
    tj_tensor *sums = tj_sum(tj_square(in[0]), 1, true);
    out[2] = tj_sum_all(sums);
    out[0] = tj_sqrt(sums);
    out[1] = tj_div(in[0], out[0]);
}

static size_t check_scaled_rows(tj_model *model, size_t output_count) {
    tj_program *program =
        build_program(model, NULL, INPUTS(sample_tensor("f32[6,40]")), output_count);
    const char *inputs[] = {"f32[0,5]", "f32[1,1] positive", "f32[9,33]"};
    for (size_t i = 0; i < COUNT_OF(inputs) && !current_back_end()->only_compiles; i++) {
        tj_tensor *x = sample_tensor(inputs[i]);
        tj_tensor *outputs[3];
        assert_ok(tj_run(program, &x, 1, outputs, output_count));
        array *rows = sample_array(inputs[i]);
        array *scales =
            naive_unary("sqrt", naive_reduce("sum", naive_mul(rows, rows), TJ_DIMS(1), true));
        assert_close(outputs[0], scales);
        assert_close(outputs[1], naive_div(rows, scales));
    }
    return tj_program_kernel_count(program);
}

TEST(one_kernel_stores_both_a_rows_scale_and_the_scaled_row) {
    assert_int_equal(check_scaled_rows(scales_and_scaled_rows, 2), 1);
}

TEST(a_rows_scale_is_stored_when_another_kernel_has_its_sums) {
    check_scaled_rows(scales_whose_sums_are_shared, 3);
}

/* Sorting keeps each value in memory: first a wide matrix, and then three narrow ones at once. */
MODEL(wide_then_narrow) {
    tj_tensor *sorted[4];
    tj_tensor *order;
    tj_sort(tj_matmul(in[0], in[1]), 1, false, &sorted[0], &order);
    tj_tensor *least = tj_narrow(sorted[0], 1, 0, 1);
    for (int i = 1; i < 4; i++)
        sorted[i] = tj_cumsum(tj_mul(tj_add(least, in[2]), i), 1);
    out[0] = tj_add(tj_add(sorted[1], sorted[2]), sorted[3]);
}

TEST(small_buffers_share_a_large_ones_place_even_when_they_outgrow_it) {
    tensor_list examples = INPUTS(sample_tensor("f32[64,2]"), sample_tensor("f32[2,512]"),
                                  sample_tensor("f32[64,100]"));
    tj_program *program = build(wide_then_narrow, examples);
    tj_memory_need need;
    assert_ok(tj_program_memory(program, examples.items, examples.count, &need));
    assert_true((double)need.workspace <= 1.2 * (double)need.peak_live);

    const char *specs[] = {"f32[5,2] positive", "f32[2,3] positive", "f32[5,301] positive"};
    array *product = naive_matmul(sample_array(specs[0]), sample_array(specs[1]));
    array *terms =
        naive_add(naive_reduce("amin", product, TJ_DIMS(1), true), sample_array(specs[2]));
    tj_tensor *found = replay(
        program, INPUTS(sample_tensor(specs[0]), sample_tensor(specs[1]), sample_tensor(specs[2])));
    assert_close(found, naive_mul(naive_scan(terms, 1, false), naive_float(6)));
}

MODEL(joined_heads) {
    tj_tensor *pieces[2];
    for (int i = 0; i < 2; i++)
        pieces[i] = tj_flatten(tj_transpose(tj_matmul(in[0], in[i + 1]), 0, 1), 1, 2);
    out[0] = tj_cat(pieces, 2, 1);
}

TEST(products_store_their_joined_heads_straight_into_a_cat) {
    const char *specs[] = {"f32[3,7,5]", "f32[3,5,9]", "f32[3,5,17]"};
    tj_program *program =
        build(joined_heads, INPUTS(sample_tensor("f32[2,24,8]"), sample_tensor("f32[2,8,16]"),
                                   sample_tensor("f32[2,8,32]")));
    array *pieces[2];
    for (int i = 0; i < 2; i++) {
        array *heads = naive_matmul(sample_array(specs[0]), sample_array(specs[i + 1]));
        pieces[i] = naive_reshape(naive_transpose(heads, 0, 1), (extents){2, {7, i ? 51 : 27}});
    }
    tj_tensor *found = replay(
        program, INPUTS(sample_tensor(specs[0]), sample_tensor(specs[1]), sample_tensor(specs[2])));
    assert_close(found, naive_cat(pieces, 2, 1));
    if (!runs_on_cuda())
        assert_int_equal(tj_program_kernel_count(program), 2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layers_gradient_is_released_before_the_next_layers),
        cmocka_unit_test(an_activation_keeps_only_its_input_and_its_result),
        cmocka_unit_test(a_norm_keeps_only_its_input_and_its_result),
        cmocka_unit_test(one_kernel_stores_both_a_rows_scale_and_the_scaled_row),
        cmocka_unit_test(a_rows_scale_is_stored_when_another_kernel_has_its_sums),
        cmocka_unit_test(small_buffers_share_a_large_ones_place_even_when_they_outgrow_it),
        cmocka_unit_test(products_store_their_joined_heads_straight_into_a_cat),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
