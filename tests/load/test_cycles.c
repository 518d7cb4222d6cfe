/* Programs come and go for a long time, and leave nothing behind. */
#include "crew.h"
#include "footprint.h"
#include "scale.h"

enum {
    THREADS = 4,
    /* NVRTC is slow, so CUDA's kernels recur. Each program still loads modules of its own. */
    CUDA_FACTORS = 127,
    OFFSETS = 21,
    RUNS_FOR_A_CUDA_GRAPH = 5
};

typedef struct {
    int first;
    int end;
    void (*run)(int cycle);
} cycles;

static void take_cycles(int member, void *shared) {
    cycles *all = shared;
    tj_set_num_threads(1);
    for (int cycle = all->first + member; cycle < all->end; cycle += THREADS) {
        tj_scope scope = tj_scope_open();
        all->run(cycle);
        tj_scope_close(scope);
    }
}

static void run_cycles(void (*run)(int cycle), int first, int count) {
    run_crew(THREADS, take_cycles, &(cycles){first, first + count, run});
}

static tj_tensor *threes(int count) {
    return tj_full(TJ_SHAPE(count), 3, device_options(TJ_F32));
}

typedef struct {
    int factor;
    int offset;
    tj_tensor *weight;
} constants;

MODEL(scale_and_shift) {
    const constants *with = user;
    out[0] = tj_sum_all(tj_mul(tj_mul(in[0], with->weight), with->factor));
    out[1] = tj_add(in[1], with->offset);
}

static void compile_run_and_free(int cycle) {
    int length = 1 + cycle % 50;
    constants with = {2 + (runs_on_cuda() ? cycle % CUDA_FACTORS : cycle), 1 + cycle % OFFSETS,
                      threes(1)};
    tj_tensor *inputs[] = {threes(length), threes(1)};
    tj_graph *graph = tj_trace(scale_and_shift, &with, INPUTS(threes(7), threes(2)).items, 2, 2);
    tj_program *program = tj_compile(graph, NULL);
    tj_graph_free(graph);
    tj_tensor *outputs[2] = {NULL};
    for (int i = 0; i < RUNS_FOR_A_CUDA_GRAPH; i++)
        expect(tj_run(program, inputs, 2, outputs, 2) == TJ_OK);
    tj_program_free(program);
    expect(holds_number(outputs[0], 9.0 * with.factor * length));
    expect(holds_number(outputs[1], 3 + with.offset));
}

static int64_t spare_bytes(void) {
    return runs_on_cuda() ? 4 << 20 : 128 << 10;
}

TEST(distinct_programs_are_compiled_and_freed_in_flat_memory) {
    int warm_up = short_or_full(8, 100);
    int count = short_or_full(40, 10000);
    run_cycles(compile_run_and_free, 0, warm_up);
    footprint before = measure_footprint();
    uint64_t compiled_before = tj_get_counters().kernels_compiled;
    run_cycles(compile_run_and_free, warm_up, count);
    assert_flat_since(before, spare_bytes());

    int distinct =
        runs_on_cuda() && warm_up + count > CUDA_FACTORS ? CUDA_FACTORS - warm_up : count;
    assert_true(tj_get_counters().kernels_compiled - compiled_before >= (uint64_t)distinct);
}

static tj_jitted *jitted;

MODEL(add_with_a_baked_size) {
    tj_size_value(tj_dim(in[0], 0));
    out[0] = tj_select(tj_add(in[0], 1), 0, 0);
}

static void call_at_a_new_size(int cycle) {
    tj_tensor *output = NULL;
    tj_jit_run(jitted, INPUTS(threes(2 + cycle)).items, 1, &output, 1);
    expect(holds_number(output, 4));
}

TEST(a_function_that_is_traced_again_and_again_stays_flat) {
    enum {
        KEPT = 32
    };
    int count = short_or_full(40, 1000);
    ignore_warnings();
    jitted = tj_jit(add_with_a_baked_size, NULL, NULL);
    run_cycles(call_at_a_new_size, 0, KEPT + THREADS);
    footprint before = measure_footprint();
    run_cycles(call_at_a_new_size, KEPT + THREADS, count);
    assert_flat_since(before, spare_bytes());
    assert_int_equal(tj_jit_trace_count(jitted), KEPT + THREADS + count);
    tj_jit_free(jitted);
}

enum {
    KEPT_EAGER_PROGRAMS = 2048
};

/* A step is part of an eager op's program, though a view needs no kernel. */
static void slice_by_a_new_step(int cycle) {
    tj_tensor *every_other = tj_slice(threes(2 * (cycle + 2)), 0, 0, TJ_END, cycle + 2);
    expect(holds_number(tj_sum_all(every_other), 6));
}

static void rectify_by_a_new_slope(int cycle) {
    expect(holds_number(tj_leaky_relu(tj_neg(threes(1)), cycle), -3.0 * cycle));
}

TEST(eager_ops_with_ever_new_attributes_stay_flat) {
    bool needs_kernels = short_or_full(false, true) && !runs_on_cuda();
    void (*run)(int) = needs_kernels ? rectify_by_a_new_slope : slice_by_a_new_step;
    int warm_up = KEPT_EAGER_PROGRAMS + 200;
    run_cycles(run, 0, warm_up);
    footprint before = measure_footprint();
    run_cycles(run, warm_up, 1000);
    assert_flat_since(before, runs_on_cuda() ? spare_bytes() : 1 << 20);
}

int main(int argc, char **argv) {
    use_empty_disk_cache();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distinct_programs_are_compiled_and_freed_in_flat_memory),
        cmocka_unit_test(a_function_that_is_traced_again_and_again_stays_flat),
        cmocka_unit_test(eager_ops_with_ever_new_attributes_stay_flat),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
