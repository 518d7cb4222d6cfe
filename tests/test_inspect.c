/* Listings, pictures and profiles, through the C API. */
#include <stdlib.h>
#include <string.h>

#include "support/folder.h"
#include "support/support.h"

static const tj_profile *profile_of(tj_program *program, tensor_list inputs) {
    tj_profile *profile = tj_program_profile(program, inputs.items, inputs.count, 3);
    assert_succeeded(profile != NULL);
    return cleanup_later(profile, free);
}

static uint64_t bytes_moved(tj_model *model, tensor_list inputs) {
    const tj_profile *profile = profile_of(build(model, inputs), inputs);
    assert_int_equal(profile->launch_count, 1);
    return profile->launches[0].bytes;
}

MODEL(biased_tanh) {
    tj_name_size(tj_dim(in[0], 0), "rows");
    out[0] = tj_tanh(tj_add(in[0], in[1]));
}

static tj_graph *trace_biased_tanh(void) {
    return trace_model(biased_tanh, NULL,
                       INPUTS(sample_tensor("f32[3,4]"), sample_tensor("f32[4]")), 1);
}

TEST(a_profile_is_for_the_sizes_that_it_is_given) {
    tj_program *program = compile_graph(trace_biased_tanh(), back_end_options());
    tj_tensor *bias = sample_tensor("f32[50]");
    const tj_profile *profile = profile_of(program, INPUTS(sample_tensor("f32[7,50]"), bias));
    assert_int_equal(profile->launch_count, 1);
    assert_string_equal(profile->launches[0].ops, "add tanh");
    assert_int_equal(profile->launches[0].bytes, (7 * 50 + 50 + 7 * 50) * sizeof(float));
    assert_true(profile->launches[0].seconds > 0);

    profile = profile_of(program, INPUTS(sample_tensor("f32[7,50] transposed"), bias));
    assert_int_equal(profile->launches[0].bytes, (7 * 50 + 50 + 7 * 50) * sizeof(float));
    assert_int_equal(profile_of(program, INPUTS(sample_tensor("f32[0,50]"), bias))->launch_count,
                     0);
}

MODEL(softmax) {
    out[0] = tj_softmax(in[0], -1);
}

MODEL(product) {
    out[0] = tj_matmul(in[0], in[1]);
}

MODEL(lookup) {
    out[0] = tj_index_select(in[0], 0, in[1]);
}

TEST(an_element_counts_once_and_only_if_it_is_used) {
    assert_int_equal(bytes_moved(softmax, INPUTS(sample_tensor("f32[5,40]"))), 2 * 5 * 40 * 4);
    assert_int_equal(
        bytes_moved(product, INPUTS(sample_tensor("f32[20,30]"), sample_tensor("f32[30,40]"))),
        (20 * 30 + 30 * 40 + 20 * 40) * 4);
    assert_int_equal(
        bytes_moved(lookup, INPUTS(sample_tensor("f32[100,16]"), TENSOR("i64[2]", 3, 9))),
        2 * 8 + 2 * (2 * 16 * 4));
}

TEST(a_profile_refuses_what_a_run_would) {
    tj_program *program = compile_graph(trace_biased_tanh(), back_end_options());
    tj_tensor *inputs[] = {sample_tensor("f32[3,4]"), sample_tensor("f32[5]")};
    assert_refused(tj_program_profile(program, inputs, 2, 1), TJ_GUARD_FAILED, "guard failed");
    assert_refused(tj_program_profile(program, inputs, 1, 1), TJ_INVALID, "2 inputs");
    assert_refused(tj_program_profile(program, inputs, 2, 0), TJ_INVALID, "at least 1 repeat");
    assert_refused(tj_program_profile(NULL, inputs, 2, 1), TJ_INVALID, "NULL");
}

static tj_compile_options *dry_run_options(tj_device_type type) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, (tj_device){type, 0}));
    assert_ok(tj_compile_options_set_dry_run(options, true));
    return options;
}

static tj_program *dry_run(const tj_graph *graph, tj_device_type type) {
    return compile_graph(graph, dry_run_options(type));
}

MODEL(negated) {
    out[0] = tj_neg(in[0]);
}

MODEL(exponential) {
    out[0] = tj_exp(in[0]);
}

MODEL(looked_up) {
    out[0] = tj_gather(in[0], 0, tj_cast(in[0], TJ_I64));
}

MODEL(outer_product_of_a_column) {
    tj_tensor *last_column = tj_select(tj_reshape(in[0], TJ_SHAPE(-1, 1024)), 1, -1);
    out[0] = tj_mul(tj_unsqueeze(last_column, 1), last_column);
}

static bool has_for_avx512(tj_model *model, const char *text) {
    tj_tensor *x = tj_empty(TJ_SHAPE(1 << 22), (tj_options){.dtype = TJ_F64});
    tj_compile_options *options = dry_run_options(TJ_CPU);
    assert_ok(tj_compile_options_set_target(options, "x86-64-v4"));
    tj_program *program = compile_graph(trace_model(model, NULL, INPUTS(x), 1), options);
    return strstr(listing(tj_program_text(program, TJ_STAGE_LLVM)), text) != NULL;
}

TEST(no_kernel_both_gathers_and_streams) {
    assert_true(has_for_avx512(negated, "!nontemporal"));
    assert_false(has_for_avx512(exponential, "!nontemporal"));
    assert_false(has_for_avx512(looked_up, "!nontemporal"));
    assert_true(has_for_avx512(outer_product_of_a_column, "!nontemporal"));
    assert_true(has_for_avx512(outer_product_of_a_column, "+prefer-no-gather"));
}

TEST(a_dry_run_lists_either_back_end_and_compiles_nothing) {
    tj_graph *graph = trace_biased_tanh();
    tj_counters before = tj_get_counters();
    tj_program *for_cpu = dry_run(graph, TJ_CPU);
    tj_program *for_gpu = dry_run(graph, TJ_CUDA);
    assert_contains(listing(tj_program_text(for_cpu, TJ_STAGE_LLVM)), "define ");
    assert_contains(listing(tj_program_text(for_gpu, TJ_STAGE_CUDA)), "__global__");
    assert_refused(tj_program_text(for_cpu, TJ_STAGE_CUDA), TJ_INVALID, "no CUDA source");
    assert_refused(tj_program_text(for_gpu, TJ_STAGE_LLVM), TJ_INVALID, "no LLVM IR");
    tj_counters after = tj_get_counters();
    assert_memory_equal(&before, &after, sizeof before);

    tensor_list inputs = INPUTS(sample_tensor("f32[3,4]"), sample_tensor("f32[4]"));
    assert_status(replay_status(for_cpu, inputs), TJ_INVALID, "dry run");
}

MODEL(prefix) {
    out[0] = tj_neg(tj_narrow(in[0], 0, 0, tj_size_from(in[1])));
}

TEST(a_size_input_stays_on_the_host) {
    tj_tensor *count = tj_from_data(&(int64_t){2}, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_I64});
    tj_graph *graph = trace_model(prefix, NULL, INPUTS(sample_tensor("f32[4]"), count), 1);
    tj_program *program = dry_run(graph, TJ_CUDA);
    assert_int_equal(tj_program_input_options(program, 0).device.type, TJ_CUDA);
    assert_int_equal(tj_program_input_options(program, 1).device.type, TJ_CPU);
    assert_int_equal(tj_program_input_options(program, 1).dtype, TJ_I64);
    tj_program_input_options(program, 2);
    assert_error(TJ_OUT_OF_RANGE, "no input 2");
}

TEST(a_size_is_pinned_by_its_name) {
    tj_graph *graph = trace_biased_tanh();
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_pin_named_size(options, "rows", 6));
    tj_program *program = compile_graph(graph, options);
    tj_tensor *bias = sample_tensor("f32[4]");
    assert_ok(replay_status(program, INPUTS(sample_tensor("f32[6,4]"), bias)));
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[3,4]"), bias)), TJ_GUARD_FAILED,
                  "rows == 6");

    assert_status(tj_compile_options_pin_named_size(options, "rows", -1), TJ_INVALID, "negative");
    assert_ok(tj_compile_options_pin_named_size(options, "columns", 4));
    assert_refused(tj_compile(graph, options), TJ_INVALID, "no size \"columns\"", "rows");
}

/* The sum is cheap, so each of the two kernels computes it for itself. */
MODEL(shared_sum) {
    tj_tensor *sum = tj_name(tj_add(in[0], 1), "shared");
    out[0] = tj_add(sum, in[1]);
    out[1] = tj_mul(sum, in[2]);
}

TEST(a_node_is_drawn_in_each_group_that_computes_it) {
    tensor_list inputs =
        INPUTS(sample_tensor("f32[4]"), sample_tensor("f32[3,4]"), sample_tensor("f32[2,5,4]"));
    tj_graph *graph = trace_model(shared_sum, NULL, inputs, 2);
    const char *plain = listing(tj_graph_dot(graph));
    assert_int_equal(occurrences(plain, "subgraph cluster"), 0);
    assert_int_equal(occurrences(plain, "\"shared"), 1);

    const char *fused = listing(tj_program_dot(compile_graph(graph, back_end_options())));
    assert_int_equal(occurrences(fused, "subgraph cluster"), 2);
    assert_int_equal(occurrences(fused, "\"shared"), 2);
}

TEST(a_missing_part_of_the_system_is_no_error) {
    assert_contains(listing(tj_system_text()), "CUDA driver");
    assert_int_equal(tj_error_status(), TJ_OK);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_is_for_the_sizes_that_it_is_given),
        cmocka_unit_test(an_element_counts_once_and_only_if_it_is_used),
        cmocka_unit_test(a_profile_refuses_what_a_run_would),
        cmocka_unit_test(no_kernel_both_gathers_and_streams),
        cmocka_unit_test(a_dry_run_lists_either_back_end_and_compiles_nothing),
        cmocka_unit_test(a_size_input_stays_on_the_host),
        cmocka_unit_test(a_size_is_pinned_by_its_name),
        cmocka_unit_test(a_node_is_drawn_in_each_group_that_computes_it),
        cmocka_unit_test(a_missing_part_of_the_system_is_no_error),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
