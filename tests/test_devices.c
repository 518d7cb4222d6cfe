/* Copies between devices, eager and traced. Tracing them needs no GPU, so without one the graphs
 * are only planned for one, and run on the CPU alone. */
#include "support/folder.h"
#include "support/support.h"

static const tj_device cpu = {TJ_CPU, 0};
static const tj_device gpu = {TJ_CUDA, 0};

static tj_tensor *to(tj_device device, tj_tensor *x) {
    return tj_to(x, (tj_options){.device = device, .dtype = tj_options_of(x).dtype}, false);
}

#define HOST(...) succeeded(to(cpu, TENSOR(__VA_ARGS__)))

static void need_gpu(void) {
    if (!runs_on_cuda())
        skip();
}

static tj_compile_options *options_for(tj_device device) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, device));
    return options;
}

static tj_program *build_mixed(tj_model *model, void *user, tensor_list examples,
                               size_t n_outputs) {
    tj_graph *graph = trace_model(model, user, examples, n_outputs);
    if (runs_on_cuda())
        return compile_graph(graph, NULL);
    tj_compile_options *dry_run = back_end_options();
    assert_ok(tj_compile_options_set_dry_run(dry_run, true));
    listing(tj_program_text(compile_graph(graph, dry_run), TJ_STAGE_CUDA));
    return compile_graph(graph, options_for(cpu));
}

static void assert_on(tj_device device, const tj_tensor *t) {
    assert_int_equal(tj_options_of(t).device.type, runs_on_cuda() ? device.type : TJ_CPU);
}

TEST(every_layout_crosses_in_both_directions) {
    need_gpu();
    const array *values = sample_array("f32[5,7] ties");
    for (memory_layout layout = 0; layout < LAYOUT_COUNT; layout++) {
        tj_tensor *x = tensor_from_array(values, layout);
        const array *expected = array_from_tensor(x);
        assert_equals(tj_to(x, (tj_options){.dtype = TJ_F64}, false), naive_cast(expected, TJ_F64));
    }
    tj_tensor *x = HOST("i32[2,4]", 1, 2, 3, 4, 5, 6, 7, 8);
    assert_equals(to(gpu, tj_select(x, 1, 2)), ARRAY("i32[2]", 3, 7));
    assert_equals(to(gpu, tj_expand(tj_narrow(tj_select(x, 0, 1), 0, 0, 2), TJ_SHAPE(2, 2))),
                  ARRAY("i32[2,2]", 5, 6, 5, 6));
    assert_equals(to(cpu, to(gpu, tj_narrow(x, 1, 0, 0))), sample_array("i32[2,0]"));
    assert_equals(tj_to(tj_number_float(2.5), device_options(TJ_F16), true), ARRAY("f16[]", 2.5));
    assert_ok(tj_synchronize(gpu));
}

TEST(copy_crosses_devices) {
    need_gpu();
    tj_tensor *there = TENSOR("f32[2,2]", 0, 0, 0, 0);
    tj_tensor *here = HOST("f32[2,2]", 1, 2, 3, 4);
    assert_equals(tj_copy_(there, here), ARRAY("f32[2,2]", 1, 2, 3, 4));
    succeeded(tj_copy_(tj_select(there, 1, 0), HOST("i64[1]", 9)));
    succeeded(tj_copy_(tj_transpose(here, 0, 1), there));
    assert_equals(here, ARRAY("f32[2,2]", 9, 9, 2, 4));
    assert_refused(tj_copy_(there, HOST("f32[3]", 1, 2, 3)), TJ_INVALID, "copy_", "[3]");
}

MODEL(round_trip) {
    tj_tensor *there =
        tj_to(tj_add(in[0], (tj_tensor *)user), (tj_options){.device = gpu, .dtype = TJ_F64}, true);
    out[0] = tj_mul(there, 2);
    out[1] = tj_add(to(cpu, tj_sum_all(out[0])), 1);
    out[2] = tj_to(there, (tj_options){.dtype = TJ_I32}, false);
}

TEST(outputs_lie_where_eager_mode_puts_them) {
    tj_tensor *bias = HOST("f32[1]", 10);
    tj_program *program = build_mixed(round_trip, bias, INPUTS(HOST("f32[2]", 0, 0)), 3);
    assert_int_equal(tj_program_input_options(program, 0).device.type, TJ_CPU);
    tj_tensor *x = tj_slice(HOST("f32[5]", 1, 0, 2, 0, 3), 0, 0, TJ_END, 2);
    tj_tensor *out[3];
    assert_ok(tj_run(program, &x, 1, out, 3));
    assert_equals(out[0], ARRAY("f64[3]", 22, 24, 26));
    assert_equals(out[1], ARRAY("f64[]", 73));
    assert_equals(out[2], ARRAY("i32[3]", 11, 12, 13));
    assert_on(gpu, out[0]);
    assert_on(cpu, out[1]);
    assert_on(cpu, out[2]);

    succeeded(tj_fill_(bias, 20));
    assert_ok(tj_run_into(program, &x, 1, out, 3));
    assert_equals(out[2], current_back_end()->reloads ? ARRAY("i32[3]", 11, 12, 13)
                                                      : ARRAY("i32[3]", 21, 22, 23));

    x = tj_narrow(x, 0, 0, 0);
    assert_ok(tj_run(program, &x, 1, out, 3));
    assert_equals(out[1], ARRAY("f64[]", 1));
    assert_equals(out[2], sample_array("i32[0]"));
}

TEST(text_names_the_device_of_each_copy) {
    const char *text = listing(
        tj_graph_text(trace_model(round_trip, HOST("f32[1]", 1), INPUTS(HOST("f32[2]", 0, 0)), 3)));
    assert_int_equal(occurrences(text, " = to %"), 3);
    assert_contains(text, " non_blocking on cuda:0\n");
    assert_int_equal(occurrences(text, " on cpu\n"), 2);
}

MODEL(shared_and_apart) {
    out[0] = to(cpu, to(gpu, in[0]));
    out[1] = tj_narrow(out[0], 0, 1, 2);
    out[2] = tj_narrow(in[0], 0, 1, 2);
    out[3] = tj_zeros_like(in[0]);
    out[4] = to(cpu, tj_zeros(tj_shape_of(in[0]), (tj_options){.device = gpu}));
}

TEST(outputs_alias_what_they_would_eagerly) {
    tj_tensor *x = HOST("f32[3]", 1, 2, 3);
    tj_tensor *out[5];
    assert_ok(tj_run(build_mixed(shared_and_apart, NULL, INPUTS(x), 5), &x, 1, out, 5));
    assert_equals(out[1], ARRAY("f32[2]", 2, 3));
    assert_ptr_not_equal(tj_data_ptr(out[0]), tj_data_ptr(x));
    assert_ptr_equal(tj_data_ptr(out[1]), (float *)tj_data_ptr(out[0]) + 1);
    assert_ptr_equal(tj_data_ptr(out[2]), (float *)tj_data_ptr(x) + 1);
    assert_ptr_not_equal(tj_data_ptr(out[3]), tj_data_ptr(out[4]));
    assert_equals(out[4], ARRAY("f32[3]", 0, 0, 0));
}

MODEL(gradient_through_copies) {
    tj_tensor *loss = tj_sum_all(to(cpu, tj_square(to(gpu, in[0]))));
    tj_grad(loss, in, 1, out);
    assert_int_equal(tj_options_of(out[0]).device.type, TJ_CPU);
}

TEST(a_gradient_comes_back_to_its_tensors_device) {
    tj_program *program =
        build_mixed(gradient_through_copies, NULL, INPUTS(HOST("f32[2]", 0, 0)), 1);
    tj_tensor *gradient = replay(program, INPUTS(HOST("f32[3]", 1, 2, 3)));
    assert_equals(gradient, ARRAY("f32[3]", 2, 4, 6));
    assert_on(cpu, gradient);
}

MODEL(gradient_of_a_host_scalar) {
    tj_tensor *scale = tj_sum_all(tj_square(in[1]));
    tj_grad(tj_sum_all(tj_mul(to(gpu, in[0]), scale)), in + 1, 1, out);
    assert_int_equal(tj_options_of(out[0]).device.type, TJ_CPU);
}

TEST(a_gradient_returns_to_the_host_through_a_0d_tensor) {
    tj_tensor *in[] = {HOST("f32[2]", 1, 2), HOST("f32[2]", 5, 6)};
    tj_program *program = build_mixed(gradient_of_a_host_scalar, NULL, INPUTS(in[0], in[1]), 1);
    assert_equals(replay(program, INPUTS(in[0], in[1])), ARRAY("f32[2]", 30, 36));
}

/* The inputs are a log on the host, the place to write in it, and a vector. */
MODEL(log_sum) {
    tj_tensor *total = tj_sum_all(to(gpu, in[2]));
    tj_copy_(tj_select(in[0], 0, tj_size_from(in[1])), total);
    tj_add_(in[1], 1);
    out[0] = total;
}

TEST(written_host_inputs_are_written_back_after_the_guards) {
    tj_tensor *room = HOST("f32[2,2]", 0, 7, 0, 7);
    tj_tensor *log = tj_select(room, 1, 0);
    tj_tensor *place = HOST("i64[]", 0);
    tj_tensor *x = HOST("f32[2]", 1, 2);
    tj_program *program = build_mixed(log_sum, NULL, INPUTS(log, place, x), 1);
    assert_equals(replay(program, INPUTS(log, place, x)), ARRAY("f32[]", 3));
    replay(program, INPUTS(log, place, HOST("f32[3]", 1, 2, 3)));
    assert_status(replay_status(program, INPUTS(log, place, x)), TJ_GUARD_FAILED, "select");
    assert_equals(place, ARRAY("i64[]", 2));

    succeeded(tj_zero_(place));
    assert_status(replay_status(program, INPUTS(log, place, tj_select(room, 0, 0))), TJ_INVALID,
                  "writes to input", "overlaps");
    assert_equals(room, ARRAY("f32[2,2]", 3, 7, 6, 7));
}

MODEL(accumulate) {
    out[0] = tj_mul(in[0], tj_add_((tj_tensor *)user, 1));
}

static void check_accumulates(tj_tensor *state, tj_tensor *example, tj_tensor *x,
                              const tj_compile_options *options) {
    tj_graph *graph = owned_graph(tj_trace(accumulate, state, &example, 1, 1));
    tj_program *program = compile_graph(graph, options);
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 1, 2));
    succeeded(tj_add_(state, 10));
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 12, 24));
    assert_equals(tj_amax_all(state), ARRAY("f32[]", 12));

    tj_program *loaded = compile_graph(reload(graph), options);
    replay(loaded, INPUTS(x));
    assert_equals(replay(loaded, INPUTS(x)), ARRAY("f32[2]", 14, 28));
    assert_equals(tj_amax_all(state), ARRAY("f32[]", 12));
}

TEST(a_written_capture_on_another_device_stays_the_callers) {
    need_gpu();
    tj_tensor *here = HOST("f32[2]", 1, 2);
    tj_tensor *there = to(gpu, here);
    check_accumulates(HOST("f32[2]", 0, 0), here, there, options_for(gpu));
    check_accumulates(HOST("f32[]", 0), here, there, options_for(gpu));
    check_accumulates(TENSOR("f32[2]", 0, 0), there, here, options_for(cpu));
    check_accumulates(HOST("f32[]", 0), there, there, NULL);
}

MODEL(negate_on_gpu) {
    out[0] = to(cpu, tj_neg(to(gpu, in[0])));
}

MODEL(call_graph) {
    tj_graph_call(user, in, 1, out, 1);
}

TEST(a_called_graph_keeps_its_devices) {
    tj_tensor *x = HOST("f32[2]", 1, 2);
    tj_graph *callee = trace_model(negate_on_gpu, NULL, INPUTS(x), 1);
    assert_contains(listing(tj_graph_text(trace_model(call_graph, callee, INPUTS(x), 1))),
                    "on cuda:0");
    assert_equals(replay(build_mixed(call_graph, callee, INPUTS(x), 1), INPUTS(x)),
                  ARRAY("f32[2]", -1, -2));
    tj_tensor *meta = tj_empty(TJ_SHAPE(2), (tj_options){.device = {TJ_META, 0}});
    assert_refused(tj_trace(call_graph, callee, &meta, 1, 1), TJ_GUARD_FAILED, "must be on cpu");
}

TEST(a_mixed_graph_is_planned_for_the_gpu_without_one) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_dry_run(options, true));
    tj_tensor *meta = tj_empty(TJ_SHAPE(2), (tj_options){.device = {TJ_META, 0}});
    tj_program *program = compile_graph(trace_model(negate_on_gpu, NULL, INPUTS(meta), 1), options);
    assert_int_equal(tj_program_kernel_count(program), 1);
    assert_contains(listing(tj_program_text(program, TJ_STAGE_CUDA)), "__global__");
    assert_int_equal(tj_program_input_options(program, 0).device.type, TJ_CPU);
    tj_program_input_options(program, 1);
    assert_error(TJ_OUT_OF_RANGE, "the program has 1");
}

MODEL(across_two_gpus) {
    out[0] = to((tj_device){TJ_CUDA, 1}, to(gpu, in[0]));
}

TEST(two_gpus_and_mixed_libraries_are_refused) {
    tj_tensor *x = HOST("f32[2]", 1, 2);
    assert_refused(tj_compile(trace_model(across_two_gpus, NULL, INPUTS(x), 1), NULL),
                   TJ_UNSUPPORTED, "cuda:0 and cuda:1");
    tj_graph *mixed = trace_model(negate_on_gpu, NULL, INPUTS(x), 1);
    assert_status(tj_compile_library(mixed, NULL, scratch_folder(), "mixed"), TJ_UNSUPPORTED,
                  "both the cpu and cuda:0");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_crosses_in_both_directions),
        cmocka_unit_test(copy_crosses_devices),
        cmocka_unit_test(outputs_lie_where_eager_mode_puts_them),
        cmocka_unit_test(text_names_the_device_of_each_copy),
        cmocka_unit_test(outputs_alias_what_they_would_eagerly),
        cmocka_unit_test(a_gradient_comes_back_to_its_tensors_device),
        cmocka_unit_test(a_gradient_returns_to_the_host_through_a_0d_tensor),
        cmocka_unit_test(written_host_inputs_are_written_back_after_the_guards),
        cmocka_unit_test(a_written_capture_on_another_device_stays_the_callers),
        cmocka_unit_test(a_called_graph_keeps_its_devices),
        cmocka_unit_test(a_mixed_graph_is_planned_for_the_gpu_without_one),
        cmocka_unit_test(two_gpus_and_mixed_libraries_are_refused),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
