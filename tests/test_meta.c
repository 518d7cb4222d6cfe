/* Shapes, programs and memory needs with no data. */
#include "support/support.h"

static const tj_options META = {.device = {TJ_META, 0}};

static tj_tensor *on_meta(tj_shape shape) {
    return succeeded(tj_empty(shape, META));
}

static tj_program *dry_run(tj_model *model, void *user, tensor_list examples) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    assert_ok(tj_compile_options_set_dry_run(options, true));
    return compile_graph(trace_model(model, user, examples, 1), options);
}

static tj_memory_need need_of(tj_program *program, tensor_list inputs) {
    tj_memory_need need;
    assert_ok(tj_program_memory(program, inputs.items, inputs.count, &need));
    return need;
}

MODEL(three_layers) {
    out[0] = tj_matmul(tj_matmul(tj_matmul(in[0], user), user), user);
}

TEST(the_memory_of_a_model_that_fits_no_machine_is_known) {
    const int64_t width = 1 << 18;
    const int64_t rows = 1 << 22;
    const uint64_t layer = (uint64_t)(rows * width) * sizeof(float);
    tj_program *program = dry_run(three_layers, on_meta(TJ_SHAPE(width, width)),
                                  INPUTS(on_meta(TJ_SHAPE(64, width))));
    tj_memory_need need = need_of(program, INPUTS(on_meta(TJ_SHAPE(rows, width))));
    assert_int_equal(need.captures, (uint64_t)(width * width) * sizeof(float));
    assert_int_equal(need.results, layer);
    assert_true(2 * layer <= need.peak_live && need.peak_live <= need.workspace);
    assert_true(need.workspace < 4 * layer);
    assert_int_equal(need_of(program, INPUTS(on_meta(TJ_SHAPE(0, width)))).results, 0);

    tj_tensor *wrong = on_meta(TJ_SHAPE(2, 3));
    assert_status(tj_program_memory(program, &wrong, 1, &need), TJ_GUARD_FAILED, "matmul");
    assert_status(tj_program_memory(program, &wrong, 0, &need), TJ_INVALID, "1 inputs");
    assert_status(tj_program_memory(NULL, &wrong, 1, &need), TJ_INVALID, "NULL");
}

TEST(a_program_with_weights_on_meta_runs_only_there) {
    tj_graph *graph =
        trace_model(three_layers, on_meta(TJ_SHAPE(8, 8)), INPUTS(on_meta(TJ_SHAPE(3, 8))), 1);
    tj_program *program = compile_graph(graph, back_end_options());
    tj_tensor *x = on_meta(TJ_SHAPE(70, 8));
    tj_tensor *y = replay(program, INPUTS(x));
    assert_int_equal(tj_options_of(y).device.type, TJ_META);
    assert_int_equal(tj_size_value(tj_dim(y, 0)), 70);

    assert_status(replay_status(program, INPUTS(on_meta(TJ_SHAPE(3, 9)))), TJ_GUARD_FAILED,
                  "matmul");
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[3,8]"))), TJ_GUARD_FAILED,
                  "on meta");
    assert_status(tj_run_into(program, &x, 1, &y, 1), TJ_GUARD_FAILED, "on meta");
    assert_refused(tj_program_profile(program, &x, 1, 1), TJ_INVALID, "on meta");
}

MODEL(transposed) {
    out[0] = tj_transpose(in[0], 0, 1);
}

TEST(a_view_of_an_input_needs_no_memory) {
    tensor_list inputs = INPUTS(sample_tensor("f32[3,4]"));
    tj_memory_need need = need_of(dry_run(transposed, NULL, inputs), inputs);
    assert_int_equal(need.workspace + need.results + need.captures, 0);
}

MODEL(coordinates_of_nonzeros) {
    out[0] = tj_nonzero(in[0]);
}

MODEL(counted_ones) {
    out[0] = tj_ones(TJ_SHAPE(tj_size_from(in[0])), device_options(TJ_F32));
}

MODEL(measured_ones) {
    out[0] = tj_ones(TJ_SHAPE(tj_size_from(tj_add(in[0], 1))), device_options(TJ_F32));
}

TEST(a_size_that_data_decides_counts_at_its_limit) {
    tj_program *program = dry_run(coordinates_of_nonzeros, NULL, INPUTS(on_meta(TJ_SHAPE(3, 4))));
    assert_int_equal(need_of(program, INPUTS(on_meta(TJ_SHAPE(50, 70)))).results, 50 * 70 * 2 * 8);

    tj_tensor *count = tj_full(TJ_SCALAR_SHAPE, 9, (tj_options){.dtype = TJ_I64});
    program = dry_run(counted_ones, NULL, INPUTS(count));
    assert_int_equal(need_of(program, INPUTS(count)).results, 9 * 4);

    tj_memory_need need;
    tj_tensor *unknown = tj_cast(on_meta(TJ_SCALAR_SHAPE), TJ_I64);
    assert_status(tj_program_memory(program, &unknown, 1, &need), TJ_INVALID, "is a size");
    program = dry_run(measured_ones, NULL, INPUTS(count));
    assert_status(tj_program_memory(program, &unknown, 1, &need), TJ_UNSUPPORTED, "no limit");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_memory_of_a_model_that_fits_no_machine_is_known),
        cmocka_unit_test(a_program_with_weights_on_meta_runs_only_there),
        cmocka_unit_test(a_view_of_an_input_needs_no_memory),
        cmocka_unit_test(a_size_that_data_decides_counts_at_its_limit),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
