/* A written value is computed straight into the caller's tensor where that is safe. Here it may not
 * be: the op wants row-major memory, or a later pass still reads the old value. */
#include "support/folder.h"
#include "support/support.h"

typedef array *expectation(array *const *in);

/* The model's one output is its first input, which it writes. */
static void check_written(tj_model *model, expectation *expect, const char *inputs,
                          const char *points) {
    const memory_layout layouts[] = {LAYOUT_CONTIGUOUS, LAYOUT_TRANSPOSED, LAYOUT_STEPPED,
                                     LAYOUT_MISALIGNED};
    tj_program *program = NULL;
    for (size_point point; next_size_point(&points, &point);) {
        operand_list operands = make_operands(inputs, &point, LAYOUT_CONTIGUOUS);
        array *values[MAX_OPERANDS] = {NULL};
        tj_tensor *tensors[MAX_OPERANDS] = {NULL};
        for (size_t i = 0; i < operands.count; i++) {
            values[i] = operands.items[i].values;
            tensors[i] = tensor_from_array(values[i], LAYOUT_CONTIGUOUS);
        }
        tensor_list given = {tensors, operands.count};
        program = program ? program : build(model, given);
        const array *expected = expect(values);
        for (size_t i = 0; i < COUNT_OF(layouts); i++) {
            tensors[0] = tensor_from_array(values[0], layouts[i]);
            replay(program, given);
            assert_matches(tensors[0], expected, MATCH_SCALED,
                           formatted("%s, %s", point.text, layout_names[layouts[i]]));
        }
    }
}

/* On a GPU, cuBLASLt adds the bias to a narrow product whose depth is fixed. */
MODEL(write_linear) {
    tj_size_value(tj_dim(in[2], 1));
    out[0] = tj_copy_(in[0], tj_linear(in[1], in[2], in[3]));
}

static array *expect_linear(array *const *in) {
    return naive_linear(in[1], in[2], in[3]);
}

TEST(a_product_with_a_bias_is_written_in_any_layout) {
    const char *points = "24x16x32 33x17x32 1x1x32 0x3x32";
    check_written(write_linear, expect_linear, "bf16[n,m]; bf16[n,k]; bf16[m,k]; bf16[m]", points);
    check_written(write_linear, expect_linear, "f32[n,m]; f32[n,k]; f32[m,k]; f32[m]", points);
}

MODEL(write_product) {
    out[0] = tj_copy_(in[0], tj_matmul(in[1], in[2]));
}

static array *expect_product(array *const *in) {
    return naive_matmul(in[1], in[2]);
}

TEST(a_product_is_written_in_any_layout) {
    const char *points = "24x16x32 33x17x9 3x5x33000 1x1x1 0x3x4";
    check_written(write_product, expect_product, "f64[n,m]; f64[n,k]; f64[k,m]", points);
    check_written(write_product, expect_product, "f32[n,m]; f32[n,k]; f32[k,m]", points);
}

MODEL(write_running_sums) {
    out[0] = tj_copy_(in[0], tj_cumsum(in[1], 1));
}

static array *expect_running_sums(array *const *in) {
    return naive_scan(in[1], 1, false);
}

TEST(a_scan_is_written_in_any_layout) {
    check_written(write_running_sums, expect_running_sums, "f32[n,m]; f32[n,m]",
                  "5x7 33x17 1x1 0x3");
}

/* The first pass over a row gives the new value of x, and the second reads the old one. */
MODEL(write_first_of_two_sums) {
    tj_tensor *x = in[0];
    tj_tensor *first = tj_sum(tj_mul(x, in[1]), 1, true);
    tj_tensor *second = tj_sum(tj_mul(tj_add(in[1], first), x), 1, true);
    tj_copy_(x, first);
    out[0] = second;
}

TEST(a_sum_does_not_replace_what_the_next_sum_reads) {
    tj_program *program = build(write_first_of_two_sums,
                                INPUTS(sample_tensor("f32[5,1]"), sample_tensor("f32[5,40]")));
    const char *points = "5x40 1x1 3x17 33x9 2x70000 0x3";
    for (size_point point; next_size_point(&points, &point);) {
        operand_list operands =
            make_operands("f32[n,1] positive; f32[n,m] positive", &point, LAYOUT_CONTIGUOUS);
        array *x = operands.items[0].values;
        array *rows = operands.items[1].values;
        array *first = naive_reduce("sum", naive_mul(x, rows), TJ_DIMS(1), true);
        array *second = naive_reduce("sum", naive_mul(naive_add(rows, first), x), TJ_DIMS(1), true);
        tj_tensor *written = tensor_from_array(x, LAYOUT_CONTIGUOUS);
        assert_close(replay(program, INPUTS(written, tensor_from_array(rows, LAYOUT_CONTIGUOUS))),
                     second);
        assert_close(written, first);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_with_a_bias_is_written_in_any_layout),
        cmocka_unit_test(a_product_is_written_in_any_layout),
        cmocka_unit_test(a_scan_is_written_in_any_layout),
        cmocka_unit_test(a_sum_does_not_replace_what_the_next_sum_reads),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
