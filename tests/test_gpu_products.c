/* On a GPU a product is a generated kernel or a library's, as each run's sizes decide. These rows
 * are traced at sizes for each shape of tile, and replayed across the limits of all of them. */
#include "cases/spatial.h"
#include "support/support.h"

#include <string.h>

/* The sum is an output too, so that a library has to store it. */
static void run_residual(library_call *call) {
    call->out[0] = tj_matmul(call->in[0], call->in[1]);
    call->out[1] = tj_add(tj_relu(call->out[0]), call->in[2]);
}

static void expect_residual(naive_call *call) {
    call->out[0] = naive_matmul(call->in[0], call->in[1]);
    call->out[1] = naive_add(naive_unary("relu", call->out[0]), call->in[2]);
}

static void run_linear(library_call *call) {
    call->out[0] = tj_neg(tj_linear(call->in[0], call->in[1], call->in[2]));
}

static void expect_linear(naive_call *call) {
    call->out[0] = naive_unary("neg", naive_linear(call->in[0], call->in[1], call->in[2]));
}

static void run_convolution(library_call *call) {
    tj_tensor **in = call->in;
    call->out[0] =
        tj_relu(tj_conv2d(in[0], in[1], in[2], TJ_DIMS(1, 2), TJ_DIMS(1, 1), TJ_DIMS(1, 1), 1));
}

static void expect_convolution(naive_call *call) {
    window_settings is = {.stride = {1, 2}, PADDED(1, 1), .dilation = {1, 1}, .groups = 1};
    call->out[0] = naive_unary("relu", naive_conv(call->in[0], call->in[1], call->in[2], &is));
}

/* Rows, columns and depth: edges of tiles, clusters of 1 to 8 blocks, and a depth for a library. */
#define ANY_SIZES                                                                                  \
    " 1x1x1x2 0x3x4x2 3x4x0x2 4x32x128x1 5x33x129x2 63x31x31x1 65x33x97x3 9x40x160x1 7x5x290x2"    \
    " 3x70x420x1 2x3x1000x1 5x2x1700x1 33x2x4100x1 3x5x33000x2"

static const op_case cases[] = {
    CASE(residual, "f32[n,k]; f32[k,m]; f32[n,m]", "70x40x50x2" ANY_SIZES, CLOSE),
    CASE(residual, "f32[b,n,k]; f32[b,k,m]; f32[m]", "20x40x50x2 2x3x2x9000" ANY_SIZES, CLOSE),
    CASE(residual, "f32[n,k] transposed; f32[k,m]; f32[n,1]", "40x3x50x2" ANY_SIZES, CLOSE),
    CASE(linear, "f32[b,n,k]; f32[m,k]; f32[m]", "3x40x50x2" ANY_SIZES, CLOSE),
    CASE(linear, "f32[n,k]; f32[m,k]; f32[m]", "70x40x48x2" ANY_SIZES, CLOSE),
    CASE(linear, "f32[k]; f32[m,k]; f32[m]", "3x40x48x2" ANY_SIZES, CLOSE),
    CASE(linear, "bf16[b,n,k]; bf16[m,k]; bf16[m]",
         "3x40x48x2 5x33x0x2 65x64x64x1 3x5x7x1 1x70x2056x1", CLOSE),
    CASE(residual, "f16[n,k]; f16[k,m]; f16[m]", "3x40x48x2 0x8x8x1 9x72x1032x1 5x33x16x1", CLOSE),
    CASE(linear, "bf16[b,n,24]; bf16[m,24]; bf16[m]", "13x40x1x2 0x3x1x2 5x33x1x2 65x64x1x1",
         CLOSE),
    CASE(linear, "f16[n,24]; f16[m,24]; f16[m] misaligned", "13x40x1x2 1x1x1x1 65x64x1x1", CLOSE),
    CASE(convolution, "f32[b,k,n,m]; f32[40,k,3,3]; f32[40]",
         "6x7x4x2 1x1x1x1 9x17x33x3 3x3x0x2 3x3x920x1", CLOSE),
    END_OF_CASES,
};

MODEL(frozen_layers) {
    tj_tensor *const *weights = user;
    out[0] = tj_matmul(tj_linear(in[0], weights[0], TJ_NONE), weights[1]);
}

/* Their first steps are copied early, and the second layer has more steps than that. */
TEST(frozen_weights_give_the_same_products) {
    static const char *const INPUT_KINDS[] = {"f32[3,40]", "f32[70,40]"};
    tj_tensor *weights[] = {sample_tensor("f32[3000,40]"), sample_tensor("f32[3000,36]")};
    for (size_t i = 0; i < COUNT_OF(INPUT_KINDS); i++) {
        tj_tensor *x = sample_tensor(INPUT_KINDS[i]);
        tj_compile_options *options = back_end_options();
        assert_ok(tj_compile_options_set_freeze(options, true));
        tj_program *program =
            compile_graph(trace_model(frozen_layers, weights, INPUTS(x), 1), options);
        if (current_back_end()->only_compiles)
            continue;
        array *hidden = naive_linear(array_from_tensor(x), array_from_tensor(weights[0]), NULL);
        assert_close(replay(program, INPUTS(x)),
                     naive_matmul(hidden, array_from_tensor(weights[1])));
    }
}

MODEL(three_projections) {
    tj_tensor *const *weights = user;
    out[0] = tj_linear(in[0], weights[0], weights[1]);
    out[0] = tj_mul(out[0], tj_linear(in[0], weights[2], weights[3]));
    out[0] = tj_linear(out[0], weights[0], weights[3]);
}

TEST(narrow_sums_are_never_stored_in_float32) {
    tj_tensor *weights[] = {sample_tensor("bf16[8,8]"), sample_tensor("bf16[8]"),
                            sample_tensor("bf16[8,8] positive"), sample_tensor("bf16[8] positive")};
    tj_graph *graph =
        trace_model(three_projections, weights, INPUTS(sample_tensor("bf16[50,8]")), 1);
    for (int freezes = 0; freezes < 2; freezes++) {
        tj_compile_options *options = back_end_options();
        assert_ok(tj_compile_options_set_device(options, (tj_device){TJ_CUDA, 0}));
        assert_ok(tj_compile_options_set_dry_run(options, true));
        assert_ok(tj_compile_options_set_freeze(options, freezes));
        const char *text =
            listing(tj_program_text(compile_graph(graph, options), TJ_STAGE_KERNELS));
        assert_non_null(strstr(text, "bfloat16 = load"));
        assert_null(strstr(text, "float32 = load"));
    }
}

int main(int argc, char **argv) {
    const op_case *const tables[] = {cases};
    const struct CMUnitTest others[] = {cmocka_unit_test(frozen_weights_give_the_same_products),
                                        cmocka_unit_test(narrow_sums_are_never_stored_in_float32)};
    return run_cases(tables, COUNT_OF(tables), others, COUNT_OF(others), argc, argv);
}
