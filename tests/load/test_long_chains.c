/* Chains of a million nodes go through every stage on a small stack, where any recursion over a
 * graph would overflow. */
#include "crew.h"
#include "scale.h"
#include "support/folder.h"

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
static const size_t STACK_BYTES = 2 << 20; /* every local has guard bytes */
#else
static const size_t STACK_BYTES = 512 << 10;
#endif

typedef struct {
    tj_model *model;
    int links;
    tj_tensor *input;
    array *expected;
    const char *path;
    tj_compile_options *options;
} chain;

static void go_through_every_stage(int member, void *shared) {
    (void)member;
    chain *given = shared;
    tj_graph *traced = tj_trace(given->model, &given->links, &given->input, 1, 1);
    expect(tj_graph_save(traced, given->path) == TJ_OK);
    tj_graph_free(traced);
    tj_graph *loaded = tj_graph_load(given->path);
    char *picture = tj_graph_dot(loaded);
    expect(picture != NULL);
    free(picture);
    tj_program *program = tj_compile(loaded, given->options);
    tj_graph_free(loaded);
    expect(holds_values(result_of(program, INPUTS(given->input)), given->expected));
    tj_program_free(program);
}

/* The model's argument is the number of links. */
static void check_chain_in(const char *file, tj_model *model, int links, array *expected) {
    chain given = {model,
                   links,
                   TENSOR("f32[2,2]", 1, 2, 3, 4),
                   expected,
                   formatted("%s/%s", scratch_folder(), file),
                   back_end_options()};
    assert_ok(tj_compile_options_set_device(given.options, current_back_end()->device));
    run_on_stack_of(STACK_BYTES, go_through_every_stage, &given);
}

static void check_chain(tj_model *model, int links, array *expected) {
    check_chain_in("chain.tj", model, links, expected);
}

static int chain_length(void) {
    return short_or_full(8000, 1000000);
}

static tj_tensor *added_again_and_again(tj_tensor *x, int times) {
    tj_tensor *y = x;
    for (int i = 0; i < times; i++)
        y = tj_add(y, x);
    return y;
}

MODEL(sums) {
    out[0] = added_again_and_again(in[0], *(int *)user);
}

TEST(a_chain_of_sums) {
    double n = chain_length() + 1;
    check_chain(sums, chain_length(), ARRAY("f32[2,2]", n, 2 * n, 3 * n, 4 * n));
}

TEST(a_chain_through_onnx) {
    double n = chain_length() + 1;
    check_chain_in("chain.onnx", sums, chain_length(), ARRAY("f32[2,2]", n, 2 * n, 3 * n, 4 * n));
}

MODEL(gradient_of_sums) {
    tj_grad(tj_sum_all(tj_mul(in[0], added_again_and_again(in[0], *(int *)user))), in, 1, out);
}

TEST(the_gradient_of_a_chain) {
    double n = 2 * (chain_length() + 1);
    check_chain(gradient_of_sums, chain_length(), ARRAY("f32[2,2]", n, 2 * n, 3 * n, 4 * n));
}

/* Every link's value is kept for the way back. The slope at 1 is the number of factors. */
MODEL(gradient_of_products) {
    tj_tensor *x = tj_select(tj_select(in[0], 0, 0), 0, 0);
    tj_tensor *power = x;
    for (int i = 1; i < *(int *)user; i++)
        power = tj_mul(power, x);
    tj_grad(power, in, 1, out);
}

TEST(a_gradient_that_needs_every_link) {
    int factors = chain_length() / 4;
    check_chain(gradient_of_products, factors, ARRAY("f32[2,2]", factors, 0, 0, 0));
}

/* Each round ends where it began. */
static tj_tensor *viewed_again_and_again(tj_tensor *x, int times) {
    for (int i = 0; i < times; i += 4)
        x = tj_transpose(tj_select(tj_unsqueeze(tj_transpose(x, 0, 1), 0), 0, 0), 0, 1);
    return x;
}

MODEL(views) {
    out[0] = tj_neg(viewed_again_and_again(in[0], *(int *)user));
}

TEST(views_of_views) {
    check_chain(views, chain_length(), ARRAY("f32[2,2]", -1, -2, -3, -4));
}

MODEL(gradient_of_views) {
    tj_grad(tj_sum_all(tj_mul(in[0], viewed_again_and_again(in[0], *(int *)user))), in, 1, out);
}

TEST(the_gradient_of_views_of_views) {
    check_chain(gradient_of_views, chain_length(), ARRAY("f32[2,2]", 2, 4, 6, 8));
}

MODEL(reshapes_and_slices) {
    tj_tensor *x = in[0];
    tj_shape shape = TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1));
    for (int i = 0; i < *(int *)user; i += 3)
        x = tj_reshape(tj_slice(tj_flatten(x, 0, 1), 0, 0, TJ_END, 1), shape);
    out[0] = tj_neg(x);
}

TEST(reshapes_of_slices) {
    check_chain(reshapes_and_slices, chain_length(), ARRAY("f32[2,2]", -1, -2, -3, -4));
}

/* No pass may merge these: whether each one copies decides what the output shares. */
MODEL(reshapes_handed_out) {
    tj_shape shape = tj_shape_of(in[0]);
    out[0] = in[0];
    for (int i = 0; i < *(int *)user; i += 2)
        out[0] = tj_reshape(tj_flatten(out[0], 0, 1), shape);
}

TEST(reshapes_from_an_input_to_an_output) {
    check_chain(reshapes_handed_out, chain_length(), ARRAY("f32[2,2]", 1, 2, 3, 4));
}

MODEL(write_through_views) {
    out[0] = tj_clone(in[0]);
    tj_add_(tj_select(viewed_again_and_again(out[0], *(int *)user), 0, 1), 10);
}

TEST(a_write_through_views_of_views) {
    check_chain(write_through_views, chain_length(), ARRAY("f32[2,2]", 1, 2, 13, 14));
}

MODEL(writes) {
    out[0] = tj_clone(in[0]);
    for (int i = 0; i < *(int *)user; i++)
        tj_add_(out[0], 1);
}

TEST(a_chain_of_writes) {
    double n = chain_length();
    check_chain(writes, chain_length(), ARRAY("f32[2,2]", n + 1, n + 2, n + 3, n + 4));
}

MODEL(gradient_of_writes) {
    writes(in, out, user);
    tj_grad(tj_sum_all(tj_mul(in[0], out[0])), in, 1, out);
}

TEST(the_gradient_of_a_chain_of_writes) {
    double n = chain_length();
    check_chain(gradient_of_writes, chain_length(), ARRAY("f32[2,2]", n + 2, n + 4, n + 6, n + 8));
}

MODEL(row_writes) {
    out[0] = tj_clone(in[0]);
    for (int i = 0; i < *(int *)user; i++)
        tj_add_(tj_select(out[0], 0, i % 2), 1);
}

TEST(a_chain_of_writes_to_parts) {
    int n = chain_length() / 20;
    check_chain(row_writes, 2 * n, ARRAY("f32[2,2]", n + 1, n + 2, n + 3, n + 4));
}

/* Each round, of about eight nodes, leaves y as it was but needs a kernel and a buffer. */
MODEL(reductions) {
    tj_tensor *y = in[0];
    for (int i = 0; i < *(int *)user; i += 8)
        y = tj_add(tj_sub(y, tj_amax(y, i / 8 % 2, true)), tj_amax(in[0], i / 8 % 2, true));
    out[0] = y;
}

TEST(a_chain_of_kernels) {
    check_chain(reductions, chain_length(), ARRAY("f32[2,2]", 1, 2, 3, 4));
}

static void view_eagerly(int member, void *shared) {
    (void)member;
    const chain *given = shared;
    expect(holds_values(viewed_again_and_again(given->input, given->links), given->expected));
}

TEST(eager_views_of_views) {
    array *values = ARRAY("f32[2,2]", 1, 2, 3, 4);
    chain given = {.links = chain_length(),
                   .input = tensor_from_array(values, LAYOUT_CONTIGUOUS),
                   .expected = values};
    run_on_stack_of(STACK_BYTES, view_eagerly, &given);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_of_sums),
        cmocka_unit_test(a_chain_through_onnx),
        cmocka_unit_test(the_gradient_of_a_chain),
        cmocka_unit_test(views_of_views),
        cmocka_unit_test(the_gradient_of_views_of_views),
        cmocka_unit_test(reshapes_of_slices),
        cmocka_unit_test(reshapes_from_an_input_to_an_output),
        cmocka_unit_test(a_gradient_that_needs_every_link),
        cmocka_unit_test(a_chain_of_writes_to_parts),
        cmocka_unit_test(a_write_through_views_of_views),
        cmocka_unit_test(a_chain_of_writes),
        cmocka_unit_test(the_gradient_of_a_chain_of_writes),
        cmocka_unit_test(a_chain_of_kernels),
        cmocka_unit_test(eager_views_of_views),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
