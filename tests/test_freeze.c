/* The freeze option: which values a program keeps, and what it computes ahead of its runs. */
#include "support/support.h"

static tj_program *build_frozen(tj_model *model, void *user, tensor_list examples,
                                size_t n_outputs) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_freeze(options, true));
    return compile_graph(trace_model(model, user, examples, n_outputs), options);
}

MODEL(uses_weight_twice) {
    tj_tensor *weight = user;
    out[0] = tj_add(tj_mul(in[0], tj_sum(weight, 0, false)), weight);
}

TEST(a_later_change_reaches_no_part_of_the_program) {
    tj_tensor *weight = TENSOR("f32[2]", 1, 2);
    tj_program *program =
        build_frozen(uses_weight_twice, weight, INPUTS(sample_tensor("f32[3,2]")), 1);
    assert_int_equal(tj_program_kernel_count(program), 1);
    if (current_back_end()->only_compiles)
        return;

    succeeded(tj_fill_(weight, 100));
    tj_tensor *x = TENSOR("f32[2,2]", 1, 2, 3, 4);
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2,2]", 4, 8, 10, 14));
    /* This compiles a plan for other strides. */
    assert_equals(replay(program, INPUTS(tj_transpose(x, 0, 1))), ARRAY("f32[2,2]", 4, 11, 7, 14));
}

MODEL(scales_by_host_scalar) {
    out[0] = tj_mul(in[0], tj_add(user, 1));
}

TEST(a_host_scalar_is_frozen_too) {
    tj_tensor *scale = tj_full(TJ_SCALAR_SHAPE, 2, (tj_options){.dtype = TJ_F32});
    tj_program *program =
        build_frozen(scales_by_host_scalar, scale, INPUTS(sample_tensor("f32[3]")), 1);
    if (current_back_end()->only_compiles)
        return;

    succeeded(tj_fill_(scale, 100));
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("f32[2]", 3, 6));
}

MODEL(counts_and_returns) {
    tj_tensor **captured = user;
    tj_add_(captured[0], captured[1]);
    out[0] = tj_mul(tj_mul(in[0], captured[0]), captured[2]);
    out[1] = tj_narrow(captured[2], 0, 1, 1);
}

TEST(written_and_returned_tensors_stay_held_by_reference) {
    tj_tensor *captured[] = {TENSOR("f32[2]", 0, 0), TENSOR("f32[2]", 1, 2),
                             TENSOR("f32[2]", 1, 1)};
    tj_tensor *x = TENSOR("f32[2]", 1, 10);
    tj_program *program = build_frozen(counts_and_returns, captured, INPUTS(x), 2);
    if (current_back_end()->only_compiles || current_back_end()->reloads)
        return;

    tj_tensor *outputs[2];
    assert_ok(tj_run(program, &x, 1, outputs, 2));
    succeeded(tj_fill_(outputs[1], 3));
    succeeded(tj_fill_(captured[1], 100));
    assert_ok(tj_run(program, &x, 1, outputs, 2));
    assert_equals(captured[0], ARRAY("f32[2]", 2, 4));
    assert_equals(outputs[0], ARRAY("f32[2]", 2, 120));
}

MODEL(returns_constants) {
    out[0] = tj_mul(user, 2);
    out[1] = tj_narrow(out[0], 0, 1, 1);
    out[2] = tj_mul(user, 2);
    out[3] = tj_add(in[0], out[2]);
}

TEST(a_constant_output_is_new_on_each_run) {
    tj_tensor *x = TENSOR("f32[2]", 10, 20);
    tj_program *program = build_frozen(returns_constants, TENSOR("f32[2]", 1, 2), INPUTS(x), 4);
    for (int run = 0; run < 2 && !current_back_end()->only_compiles; run++) {
        tj_tensor *outputs[4];
        assert_ok(tj_run(program, &x, 1, outputs, 4));
        succeeded(tj_fill_(outputs[1], 7));
        assert_equals(outputs[0], ARRAY("f32[2]", 2, 7));
        assert_equals(outputs[2], ARRAY("f32[2]", 2, 4));
        assert_equals(outputs[3], ARRAY("f32[2]", 12, 24));
        succeeded(tj_fill_(outputs[2], 9));
    }
}

enum {
    HUGE_SIDE = 1 << 20
};

MODEL(picks_from_huge_broadcasts) {
    tj_tensor **captured = user;
    tj_tensor *sums = tj_add(tj_unsqueeze(tj_neg(captured[0]), 1), captured[0]);
    tj_size rows = tj_dim(in[0], 0);
    tj_tensor *corner = tj_narrow(tj_narrow(tj_add(sums, captured[1]), 0, 0, rows), 1, 0, 2);
    out[0] = tj_add(in[0], corner);
}

/* Written out, either would take terabytes. */
TEST(broadcasts_stay_broadcasts) {
    tj_tensor *line = tj_arange(0, HUGE_SIDE, 1, device_options(TJ_F32));
    tj_tensor *captured[] = {line,
                             tj_expand(TENSOR("f32[1,1]", 10), TJ_SHAPE(HUGE_SIDE, HUGE_SIDE))};
    if (current_back_end()->reloads || current_back_end()->only_compiles)
        return;

    tj_tensor *x = TENSOR("f32[2,2]", 0, 0, 0, 100);
    tj_program *program = build_frozen(picks_from_huge_broadcasts, captured, INPUTS(x), 1);
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2,2]", 10, 11, 9, 110));
}

MODEL(adds_looked_up_row) {
    tj_tensor **captured = user;
    out[0] = tj_add(in[0], tj_index_select(captured[0], 0, captured[1]));
}

TEST(a_fault_among_the_constants_fails_the_compile) {
    tj_tensor *captured[] = {TENSOR("f32[2]", 1, 2), TENSOR("i64[2]", 0, 2)};
    tj_graph *graph = trace_model(adds_looked_up_row, captured, INPUTS(sample_tensor("f32[2]")), 1);
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_freeze(options, true));
    assert_refused(tj_compile(graph, options), TJ_OUT_OF_RANGE, "index_select");
    assert_status(tj_compile_options_set_freeze(NULL, true), TJ_INVALID, "freeze");
}

TEST(jit_freezes_when_it_traces) {
    if (current_back_end()->only_compiles)
        return;

    tj_tensor *weight = TENSOR("f32[2]", 1, 2);
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_freeze(options, true));
    tj_jitted *jitted = tj_jit(uses_weight_twice, weight, options);
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    for (int run = 0; run < 2; run++) {
        tj_tensor *y;
        assert_ok(tj_jit_run(jitted, &x, 1, &y, 1));
        assert_equals(y, ARRAY("f32[2]", 4, 8));
        succeeded(tj_fill_(weight, 100));
    }
    tj_jit_free(jitted);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_change_reaches_no_part_of_the_program),
        cmocka_unit_test(a_host_scalar_is_frozen_too),
        cmocka_unit_test(written_and_returned_tensors_stay_held_by_reference),
        cmocka_unit_test(a_constant_output_is_new_on_each_run),
        cmocka_unit_test(broadcasts_stay_broadcasts),
        cmocka_unit_test(a_fault_among_the_constants_fails_the_compile),
        cmocka_unit_test(jit_freezes_when_it_traces),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
