/* The freeze option: which values a program keeps, and what it computes ahead of its runs. */
#include <string.h>

#include "support/support.h"

#define ONE TJ_DIMS(1)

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

/* Compares with the eager ops, at another batch size than the traced one. */
static tj_program *check_frozen(tj_model *model, void *user, const char *example,
                                const char *input) {
    tj_program *program = build_frozen(model, user, INPUTS(sample_tensor(example)), 1);
    if (!current_back_end()->only_compiles) {
        tj_tensor *x = sample_tensor(input);
        tj_tensor *eager;
        model(&x, &eager, user);
        assert_close(replay(program, INPUTS(x)), array_from_tensor(succeeded(eager)));
    }
    return program;
}

static int count_in_graph(const tj_program *program, const char *word) {
    int count = 0;
    const char *text = listing(tj_program_text(program, TJ_STAGE_OPTIMIZED));
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

/* Different weights of any shape, out of one sample. */
static tj_tensor *weight_at(tj_tensor *pool, int start, tj_shape shape) {
    tj_size count = tj_size_of(1);
    for (int d = 0; d < shape.rank; d++)
        count = tj_size_mul(count, shape.dims[d]);
    return tj_reshape(tj_narrow(pool, 0, start, count), shape);
}

static tj_tensor *normalized(tj_tensor *pool, tj_tensor *x) {
    tj_shape channels = TJ_SHAPE(tj_dim(x, 1));
    tj_tensor *variance = tj_add(tj_abs(weight_at(pool, 11, channels)), 1);
    return tj_batch_norm(x, weight_at(pool, 7, channels), variance, weight_at(pool, 13, channels),
                         weight_at(pool, 17, channels), false, 0.1, 1e-5);
}

MODEL(convolves_and_normalizes) {
    tj_tensor *bias = weight_at(user, 3, TJ_SHAPE(6));
    tj_tensor *x = tj_conv1d(in[0], weight_at(user, 0, TJ_SHAPE(6, 2, 3)), bias, ONE, ONE, ONE, 2);
    x = tj_relu(normalized(user, x));
    tj_tensor *spread = weight_at(user, 5, TJ_SHAPE(6, 4, 3));
    out[0] =
        normalized(user, tj_conv_transpose1d(x, spread, TJ_NONE, TJ_DIMS(2), ONE, ONE, 1, ONE));
}

TEST(batch_norms_fold_into_convolutions) {
    tj_program *program = check_frozen(convolves_and_normalizes, sample_tensor("f32[200]"),
                                       "f32[2,4,9]", "f32[3,4,17]");
    assert_int_equal(count_in_graph(program, "batch_norm"), 0);
}

MODEL(scales_a_linear_layer) {
    tj_tensor *x = tj_linear(in[0], weight_at(user, 0, TJ_SHAPE(5, 8)), TJ_NONE);
    x = tj_div(tj_sub(tj_mul(weight_at(user, 3, TJ_SHAPE(5)), x), 0.5), 3);
    out[0] = normalized(user, x);
}

TEST(scales_fold_into_a_matmul_of_each_dtype) {
    const char *const specs[][3] = {{"f64[50]", "f64[3,8]", "f64[7,8]"},
                                    {"bf16[50]", "bf16[3,8]", "bf16[7,8]"}};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        tj_program *program = check_frozen(scales_a_linear_layer, sample_tensor(specs[i][0]),
                                           specs[i][1], specs[i][2]);
        assert_int_equal(count_in_graph(program, "= mul") + count_in_graph(program, "= div"), 0);
    }
}

MODEL(scales_beyond_float16) {
    out[0] = tj_mul(tj_cast(tj_matmul(in[0], user), TJ_F32), 0x1p16);
    out[1] = tj_mul(tj_cast(tj_matmul(in[0], tj_neg(user)), TJ_F32), 0x1p-30);
}

TEST(a_scale_takes_no_float16_weight_out_of_range) {
    tj_tensor *x = TENSOR("f16[1,2]", 1, 2);
    tj_program *program =
        build_frozen(scales_beyond_float16, TENSOR("f16[2,2]", 2, 4, -2, 2), INPUTS(x), 2);
    if (current_back_end()->only_compiles)
        return;

    tj_tensor *outputs[2];
    assert_ok(tj_run(program, &x, 1, outputs, 2));
    assert_equals(outputs[0], ARRAY("f32[1,2]", -0x1p17, 0x1p19));
    assert_equals(outputs[1], ARRAY("f32[1,2]", 0x1p-29, -0x1p-27));
}

MODEL(attends_to_constants) {
    tj_tensor *keys = weight_at(user, 0, TJ_SHAPE(8, 40));
    tj_tensor *values = weight_at(user, 7, TJ_SHAPE(40, 24));
    out[0] = tj_matmul(tj_softmax(tj_matmul(in[0], keys), -1), values);
}

TEST(attention_takes_no_packed_weight_for_a_plain_one) {
    check_frozen(attends_to_constants, sample_tensor("f32[1000]"), "f32[9,8]", "f32[5,8]");
}

MODEL(has_scales_that_cannot_fold) {
    tj_tensor *shared = tj_matmul(in[0], weight_at(user, 0, TJ_SHAPE(4, 4)));
    tj_tensor *by_rows =
        tj_matmul(tj_add(tj_mul(shared, 3), shared), weight_at(user, 1, TJ_SHAPE(4, 4)));
    by_rows = tj_mul(by_rows, weight_at(user, 2, TJ_SHAPE(4, 1)));
    out[0] = tj_sub(2, tj_matmul(by_rows, weight_at(user, 3, TJ_SHAPE(4, 4))));
}

TEST(other_scales_stay_where_they_are) {
    check_frozen(has_scales_that_cannot_fold, sample_tensor("f32[50]"), "f32[2,4,4]", "f32[3,4,4]");
}

MODEL(projects_three_ways) {
    tj_tensor *query =
        tj_linear(in[0], weight_at(user, 0, TJ_SHAPE(5, 8)), weight_at(user, 9, TJ_SHAPE(5)));
    tj_tensor *key = tj_linear(in[0], weight_at(user, 1, TJ_SHAPE(19, 8)), TJ_NONE);
    tj_tensor *value = tj_add(weight_at(user, 4, TJ_SHAPE(1)),
                              tj_matmul(in[0], weight_at(user, 2, TJ_SHAPE(8, 3))));
    out[0] = tj_cat((tj_tensor *[]){value, tj_mul(query, 0.25), key}, 3, -1);
}

TEST(projections_of_one_operand_merge) {
    const char *const specs[][3] = {{"f32[200]", "f32[2,3,8]", "f32[3,5,8]"},
                                    {"bf16[200]", "bf16[3,8]", "bf16[1,8]"}};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        tj_program *program =
            check_frozen(projects_three_ways, sample_tensor(specs[i][0]), specs[i][1], specs[i][2]);
        assert_int_equal(count_in_graph(program, "matmul %"), 1);
    }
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
        cmocka_unit_test(batch_norms_fold_into_convolutions),
        cmocka_unit_test(scales_fold_into_a_matmul_of_each_dtype),
        cmocka_unit_test(a_scale_takes_no_float16_weight_out_of_range),
        cmocka_unit_test(attention_takes_no_packed_weight_for_a_plain_one),
        cmocka_unit_test(other_scales_stay_where_they_are),
        cmocka_unit_test(projections_of_one_operand_merge),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
