/* What the passes make of small models: the choices that no test of values can see. */
#include "internal.h"

#include <stdlib.h>

#include <tracejit/tracejit.h>

#include "codegen/program.h"
#include "tracer/trace.h"

static const tj_options ON_HOST;

static tj_program *compile(tj_model *model, tj_shape shape) {
    tj_tensor *examples[] = {tj_empty(shape, ON_HOST), tj_empty(shape, ON_HOST)};
    tj_graph *graph = tj_trace(model, NULL, examples, 2, 1);
    tj_program *program = tj_compile(graph, NULL);
    tj_graph_free(graph);
    assert_non_null(program);
    return program;
}

static int count_ops(const tj_program *program, Op op) {
    int count = 0;
    for (NodeId id = 0; id < program->graph->nodes.count; id++) {
        count += graph_node(program->graph, id)->op == op;
    }
    return count;
}

static int count_in_kernels(const tj_program *program, const char *phrase) {
    char *listing = tj_program_text(program, TJ_STAGE_KERNELS);
    assert_non_null(listing);
    int count = 0;
    for (const char *at = strstr(listing, phrase); at; at = strstr(at + 1, phrase)) {
        count++;
    }
    free(listing);
    return count;
}

#define MODEL(name)                                                                                \
    static void name(tj_tensor *const *in, tj_tensor **out, __attribute__((unused)) void *user)

MODEL(redundant) {
    tj_tensor *six = tj_mul(tj_full(TJ_SCALAR_SHAPE, 2, ON_HOST), 3);
    tj_tensor *same = tj_transpose(tj_transpose(tj_mul(tj_detach(in[0]), 1), 0, 1), 1, 0);
    tj_tanh(in[0]);
    out[0] = tj_sub(tj_exp(tj_add(same, in[1])), tj_div(tj_exp(tj_add(in[1], in[0])), six));
}

static void simplify_folds_shares_and_drops(void **state) {
    (void)state;
    tj_program *program = compile(redundant, TJ_SHAPE(3, 5));
    assert_int_equal(count_ops(program, OP_ADD), 1);
    assert_int_equal(count_ops(program, OP_EXP), 1);
    assert_int_equal(count_ops(program, OP_MUL), 0);
    assert_int_equal(count_ops(program, OP_PERMUTE), 0);
    assert_int_equal(count_ops(program, OP_DETACH), 0);
    assert_int_equal(count_ops(program, OP_TANH), 0);
    tj_program_free(program);
}

MODEL(plain_sum) {
    out[0] = tj_add(in[0], in[1]);
}

MODEL(transposed_sum) {
    out[0] = tj_add(in[0], tj_transpose(in[1], 0, 1));
}

MODEL(row_softmax) {
    out[0] = tj_softmax(in[0], -1);
}

MODEL(column_maxima) {
    out[0] = tj_amax(in[0], 0, false);
}

MODEL(activated_product) {
    out[0] = tj_relu(tj_matmul(in[0], in[1]));
}

static void check_kernels(tj_model *model, tj_shape shape, const char *phrase, int count) {
    tj_program *program = compile(model, shape);
    assert_int_equal(tj_program_kernel_count(program), 1);
    assert_int_equal(count_in_kernels(program, phrase), count);
    tj_program_free(program);
}

static void contiguous_loops_collapse(void **state) {
    (void)state;
    check_kernels(plain_sum, TJ_SHAPE(3, 5, 7), "for i", 1);
}

static void schedules_follow_the_accesses(void **state) {
    (void)state;
    check_kernels(plain_sum, TJ_SHAPE(9, 9), "schedule flat", 1);
    check_kernels(transposed_sum, TJ_SHAPE(9, 9), "schedule tiles", 1);
    check_kernels(row_softmax, TJ_SHAPE(9, 9), "schedule rows", 1);
    check_kernels(column_maxima, TJ_SHAPE(9, 9), "schedule columns",
                  2); /* parts, then their join */
    check_kernels(activated_product, TJ_SHAPE(9, 9), "schedule matmul", 1);
}

enum {
    LAYERS = 12
};

MODEL(deep) {
    out[0] = in[0];
    for (int layer = 0; layer < LAYERS; layer++) {
        out[0] = tj_relu(tj_matmul(out[0], in[1]));
    }
}

static void equal_kernels_compile_once(void **state) {
    (void)state;
    tj_program *program = compile(deep, TJ_SHAPE(9, 9));
    const Plan *plan = &program->variants->plan;
    assert_int_equal(tj_program_kernel_count(program), LAYERS);
    for (int i = 0; i < plan->launch_count; i++) {
        assert_in_range(plan->launches[i].kernel, 0, 1); /* for many rows, and for few */
    }
    tj_program_free(program);
}

static void dead_buffers_are_reused(void **state) {
    (void)state;
    tj_program *program = compile(deep, TJ_SHAPE(9, 9));
    const Plan *plan = &program->variants->plan;
    tj_tensor *inputs[] = {tj_empty(TJ_SHAPE(100, 64), ON_HOST),
                           tj_empty(TJ_SHAPE(64, 64), ON_HOST)};
    int64_t *values = test_calloc((size_t)plan->slot_count, sizeof *values);
    assert_true(plan_evaluate(plan, inputs, 0, values));
    /* One layer's input and its output. */
    assert_int_equal(values[plan->workspace_bytes_slot], sizeof(float[2][100][64]));
    test_free(values);
    tj_program_free(program);
}

MODEL(product) {
    out[0] = tj_matmul(in[0], in[1]);
}

static size_t kernels_on_a_gpu(tj_tensor *weight) {
    tj_tensor *inputs[2];
    inputs[0] = tj_empty(TJ_SHAPE(3, 4), ON_HOST);
    inputs[1] = weight;
    tj_graph *graph = tj_trace(product, NULL, inputs, 2, 1);
    tj_compile_options *options = tj_compile_options_new();
    tj_compile_options_set_device(options, (tj_device){TJ_CUDA, 0});
    tj_compile_options_set_dry_run(options, true);
    tj_program *program = program_new(graph->graph, options, inputs);
    size_t count = tj_program_kernel_count(program);
    tj_program_free(program);
    tj_compile_options_free(options);
    tj_graph_free(graph);
    return count;
}

static void the_library_gets_a_copy_of_what_it_cannot_stride_through(void **state) {
    (void)state;
    tj_tensor *wide = tj_ones(TJ_SHAPE(4, 10), ON_HOST);
    assert_int_equal(kernels_on_a_gpu(wide), 1);
    assert_int_equal(kernels_on_a_gpu(tj_slice(wide, 1, 0, TJ_END, 2)), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplify_folds_shares_and_drops),
        cmocka_unit_test(contiguous_loops_collapse),
        cmocka_unit_test(schedules_follow_the_accesses),
        cmocka_unit_test(equal_kernels_compile_once),
        cmocka_unit_test(dead_buffers_are_reused),
        cmocka_unit_test(the_library_gets_a_copy_of_what_it_cannot_stride_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
