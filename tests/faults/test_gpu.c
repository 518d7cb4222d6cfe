/* A GPU that runs out of memory, and a bad index there. The next run works. */
#include "models.h"

static const tj_options ON_HOST = {.dtype = TJ_F32};

static void require_gpu(void) {
    if (!runs_on_cuda())
        skip();
}

static void compiling_and_running(void **state) {
    require_gpu();
    effects usual = usual_effects(*state);
    FOR_EACH_FAULT(FAULT_GPU_MEMORY) {
        instance *it = watched(new_instance(*state));
        tj_graph *graph = trace_instance(it);
        tj_compile_options *options = options_for(*state);
        tj_program *program = NULL;
        bool has_run =
            SUCCEEDS((program = tj_compile(graph, options)) && run_instance(it, program) == TJ_OK);
        cleanup_later(program, free_program);
        if (has_run)
            assert_effects(it, &usual);
    }
}

MODEL(count_in_steps) {
    tj_add_(in[0], tj_sum_all(tj_add_(in[1], 1)));
    tj_add_(in[2], tj_amax_all(in[0]));
}

/* The fourth run makes a CUDA graph. */
TEST(a_run_does_without_its_graph) {
    require_gpu();
    tensor_list examples =
        INPUTS(TENSOR("i64[2]", 0, 0), TENSOR("i64[3]", 0, 0, 0), TENSOR("i64[1]", 0));
    tj_graph *graph = trace_model(count_in_steps, NULL, examples, 0);
    FOR_EACH_FAULT(FAULT_GPU_MEMORY) {
        tj_tensor *counts[] = {TENSOR("i64[2]", 0, 0), TENSOR("i64[3]", 0, 0, 0),
                               TENSOR("i64[1]", 0)};
        tj_program *program = compile_graph(graph, NULL);
        for (int run = 0; run < 3; run++)
            assert_ok(tj_run(program, counts, 3, NULL, 0));
        assert_true(SUCCEEDS(tj_run(program, counts, 3, NULL, 0) == TJ_OK));
        assert_equals(counts[2], ARRAY("i64[1]", 3 + 9 + 18 + 30));
    }
}

MODEL(update_on_both_devices) {
    tj_tensor *there = tj_to(tj_add_(in[0], 1), device_options(TJ_F32), false);
    out[0] = tj_to(tj_mul(tj_add_(in[1], there), 2), ON_HOST, false);
}

static void mix_devices(fault_kind kind) {
    require_gpu();
    tj_tensor *examples[] = {tj_zeros(TJ_SHAPE(2), ON_HOST), TENSOR("f32[2]", 0, 0)};
    tj_program *program = build(update_on_both_devices, (tensor_list){examples, 2});
    FOR_EACH_FAULT(kind) {
        tj_tensor *rows =
            untouched_by_failure(tj_to(TENSOR("f32[2,2]", 1, 2, 3, 4), ON_HOST, false));
        tj_tensor *inputs[] = {tj_select(rows, 1, 0),
                               untouched_by_failure(TENSOR("f32[2]", 10, 20))};
        tj_tensor *doubled = NULL;
        if (!SUCCEEDS(tj_run(program, inputs, 2, &doubled, 1) == TJ_OK))
            continue;
        assert_equals(rows, ARRAY("f32[2,2]", 2, 2, 4, 4));
        assert_equals(doubled, ARRAY("f32[2]", 24, 48));
    }
}

TEST(two_devices_without_host_memory) {
    mix_devices(FAULT_MEMORY);
}

TEST(two_devices_without_gpu_memory) {
    mix_devices(FAULT_GPU_MEMORY);
}

TEST(queued_copies) {
    require_gpu();
    FOR_EACH_FAULT(FAULT_GPU_MEMORY) {
        tj_tensor *x = tj_full(TJ_SHAPE(2), 3, ON_HOST);
        bool has_worked =
            SUCCEEDS((x = tj_to(tj_to(x, device_options(TJ_F32), true), ON_HOST, true)) != NULL);
        if (!has_worked)
            continue;
        assert_ok(tj_synchronize(current_back_end()->device));
        assert_equals(x, ARRAY("f32[2]", 3, 3));
    }
}

MODEL(count_and_spread) {
    tj_add_(in[0], 1);
    out[0] = tj_add(tj_unsqueeze(in[1], 0), tj_unsqueeze(in[1], 1));
}

TEST(a_result_of_sixteen_terabytes) {
    require_gpu();
    tj_tensor *count = TENSOR("i64[1]", 0);
    tj_tensor *small = TENSOR("f32[2]", 1, 2);
    tj_tensor *large = tj_zeros(TJ_SHAPE(1 << 21), device_options(TJ_F32));
    tj_program *program = build(count_and_spread, INPUTS(count, small));
    assert_status(replay_status(program, INPUTS(count, large)), TJ_NO_MEMORY, "bytes on cuda:0");
    assert_refused(tj_zeros(TJ_SHAPE(1 << 21, 1 << 21), device_options(TJ_F32)), TJ_NO_MEMORY,
                   "bytes on cuda:0");
    assert_equals(replay(program, INPUTS(count, small)), ARRAY("f32[2,2]", 2, 3, 3, 4));
    assert_equals(count, ARRAY("i64[1]", 1));
}

MODEL(look_up_and_add) {
    tj_tensor *rows = tj_index_select(in[0], 0, in[1]);
    out[0] = tj_index_add(tj_zeros_like(in[0]), 0, in[1], tj_add(rows, tj_sum_all(rows)));
}

/* On both sides of the run that makes a CUDA graph. */
TEST(the_run_after_a_bad_index_works) {
    static const double BAD[] = {3, -1, 0x1p31, 0x1p40, -0x1p62};
    tj_tensor *table = TENSOR("f32[3]", 1, 2, 3);
    tj_tensor *good = TENSOR("i64[2]", 2, 0);
    tj_program *program = build(look_up_and_add, INPUTS(table, good));
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        tj_tensor *bad = TENSOR("i64[2]", 1, BAD[i]);
        assert_status(replay_status(program, INPUTS(table, bad)), TJ_OUT_OF_RANGE, "index");
        assert_equals(replay(program, INPUTS(table, good)), ARRAY("f32[3]", 5, 0, 7));
        assert_equals(table, ARRAY("f32[3]", 1, 2, 3));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_EACH_MODEL(compiling_and_running),
        cmocka_unit_test(a_run_does_without_its_graph),
        cmocka_unit_test(two_devices_without_host_memory),
        cmocka_unit_test(two_devices_without_gpu_memory),
        cmocka_unit_test(queued_copies),
        cmocka_unit_test(a_result_of_sixteen_terabytes),
        cmocka_unit_test(the_run_after_a_bad_index_works),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
