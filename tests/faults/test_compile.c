/* Running out of memory in the compiler, and a disk cache that cannot be written. */
#include "models.h"

static bool compiles(instance *it, tj_program **program) {
    tj_graph *graph = trace_instance(it);
    tj_compile_options *options = options_for(it->sample);
    bool has_compiled = SUCCEEDS((*program = tj_compile(graph, options)) != NULL);
    cleanup_later(*program, free_program);
    return has_compiled;
}

/* The models share most of the compiler, so each fails only the lines that none before it has. */
static void compiling(void **state) {
    bool runs = !current_back_end()->only_compiles;
    tj_set_num_threads(1);
    tj_program *usual_program =
        compile_graph(trace_instance(new_instance(*state)), options_for(*state));
    const char *usual_plan = result_text(tj_program_text(usual_program, TJ_STAGE_PLAN));
    effects usual = runs ? usual_effects(*state) : (effects){0};
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        instance *it = watched(new_instance(*state));
        tj_program *program = NULL;
        if (!compiles(it, &program))
            continue;
        assert_string_equal(result_text(tj_program_text(program, TJ_STAGE_PLAN)), usual_plan);
        if (runs) {
            assert_ok(run_instance(it, program));
            assert_effects(it, &usual);
        }
    }
}

static void use_disk_cache(void *unused) {
    (void)unused;
    bypass_disk_cache(false);
}

static void make_new_code(fault_kind kind) {
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(sample_tensor("f32[3]")), 1);
    tj_compile_options *options = back_end_options();
    compile_graph(graph, options);
    bypass_disk_cache(true);
    cleanup_later(NULL, use_disk_cache);
    FOR_EACH_NEW_FAULT(kind) {
        tj_program *program = NULL;
        bool has_compiled = SUCCEEDS((program = tj_compile(graph, options)) != NULL);
        cleanup_later(program, free_program);
        assert_true(has_compiled || kind == FAULT_MEMORY);
        if (has_compiled && !current_back_end()->only_compiles)
            assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("f32[2]", 3, 5));
    }
}

TEST(making_and_caching_machine_code) {
    make_new_code(FAULT_MEMORY);
}

TEST(a_full_disk_fails_no_compile) {
    make_new_code(FAULT_FULL_DISK);
}

static tj_status compile_without_cache(const void *graph) {
    bypass_disk_cache(true);
    return tj_compile(graph, NULL) ? TJ_OK : tj_error_status();
}

TEST(a_kill_leaves_the_cached_kernel) {
    if (runs_on_cuda() || current_back_end()->only_compiles)
        skip(); /* A forked child cannot use CUDA. */
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(sample_tensor("f32[3]")), 1);
    compile_graph(graph, NULL);
    uint64_t compiled = tj_get_counters().kernels_compiled;
    long point = 0;
    for (; is_killed_at(point, compile_without_cache, graph); point++) {
        assert_equals(replay(compile_graph(graph, NULL), INPUTS(TENSOR("f32[2]", 1, 2))),
                      ARRAY("f32[2]", 3, 5));
    }
    assert_true(point > 2);
    assert_int_equal(tj_get_counters().kernels_compiled, compiled);
}

TEST(choosing_options) {
    tj_graph *graph = trace_instance(new_instance(&decoding));
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_compile_options *options = NULL;
        tj_program *program = NULL;
        bool has_worked = SUCCEEDS(
            (options = tj_compile_options_new()) &&
            tj_compile_options_set_dry_run(options, true) == TJ_OK &&
            tj_compile_options_set_target(options, runs_on_cuda() ? "sm_90" : "x86-64") == TJ_OK &&
            tj_compile_options_pin_size(options, 0, 0, 2) == TJ_OK &&
            tj_compile_options_pin_named_size(options, "count", 4) == TJ_OK &&
            (program = tj_compile(graph, options)));
        if (has_worked)
            assert_contains(result_text(tj_program_text(program, TJ_STAGE_OPTIMIZED)), "[2, 4, 8]");
        tj_program_free(program);
        tj_compile_options_free(options);
    }
}

static char *describe(const tj_program *program, int stage) {
    return stage < 0 ? tj_program_dot(program) : tj_program_text(program, (tj_stage)stage);
}

TEST(listing_a_program) {
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(sample_tensor("f32[3]")), 1);
    tj_program *program = compile_graph(graph, back_end_options());
    bool is_for_gpu = runs_on_cuda() || current_back_end()->only_compiles;
    const int stages[] = {-1, TJ_STAGE_OPTIMIZED, TJ_STAGE_KERNELS, TJ_STAGE_PLAN,
                          is_for_gpu ? TJ_STAGE_CUDA : TJ_STAGE_LLVM};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        const char *usual = result_text(describe(program, stages[i]));
        FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
            char *text = NULL;
            bool has_worked = SUCCEEDS((text = describe(program, stages[i])) != NULL);
            if (has_worked)
                assert_string_equal(result_text(text), usual);
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_EACH_MODEL(compiling),
        cmocka_unit_test(making_and_caching_machine_code),
        cmocka_unit_test(a_full_disk_fails_no_compile),
        cmocka_unit_test(a_kill_leaves_the_cached_kernel),
        cmocka_unit_test(choosing_options),
        cmocka_unit_test(listing_a_program),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
