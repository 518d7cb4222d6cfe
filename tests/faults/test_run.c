/* Running out of memory in a replay, which must then have written nothing. */
#include "models.h"

#include <math.h>

static instance *compiled_instance(const sample_model *sample, tj_program **program) {
    instance *it = new_instance(sample);
    *program = compile_graph(trace_instance(it), options_for(sample));
    return it;
}

/* Puts back the values that a run has changed, and watches them. */
static instance *refreshed(instance *it) {
    const instance *fresh = new_instance(it->sample);
    for (size_t i = 0; i < it->n_inputs; i++)
        succeeded(tj_copy_(it->inputs[i], fresh->inputs[i]));
    for (size_t i = 0; i < it->n_weights; i++)
        succeeded(tj_copy_(it->weights[i], fresh->weights[i]));
    return watched(it);
}

static void running(void **state) {
    effects usual = usual_effects(*state);
    tj_program *program = NULL;
    instance *it = compiled_instance(*state, &program);
    FOR_EACH_FAULT(FAULT_MEMORY) {
        refreshed(it);
        if (SUCCEEDS(run_instance(it, program) == TJ_OK))
            assert_effects(it, &usual);
    }
}

/* No kernel writes to such outputs, so the results are copied after the run. */
static void running_into_strided_outputs(void **state) {
    effects usual = usual_effects(*state);
    tj_program *program = NULL;
    instance *it = compiled_instance(*state, &program);
    size_t count = it->sample->n_outputs;
    FOR_EACH_FAULT(FAULT_MEMORY) {
        refreshed(it);
        for (size_t i = 0; i < count; i++) {
            array *zeros = array_new(usual.arrays[i]->dtype, usual.arrays[i]->shape);
            it->outputs[i] = untouched_by_failure(tensor_from_array(zeros, LAYOUT_STEPPED));
        }
        if (SUCCEEDS(tj_run_into(program, it->inputs, it->n_inputs, it->outputs, count) == TJ_OK))
            assert_effects(it, &usual);
    }
}

TEST(a_refused_decomposition_leaves_written_tensors) {
    tj_program *program = NULL;
    instance *it = compiled_instance(&spectral, &program);
    const array *before = array_from_tensor(it->weights[0]);
    succeeded(tj_fill_(it->inputs[0], NAN));
    assert_status(run_instance(it, program), TJ_INVALID, "eigvalsh");
    assert_equals(it->weights[0], before);
}

static void checking_a_trace(void **state) {
    tj_program *program = NULL;
    instance *it = compiled_instance(*state, &program);
    const array *first_weight = array_from_tensor(it->weights[0]);
    FOR_EACH_FAULT(FAULT_MEMORY) {
        watched(it);
        if (SUCCEEDS(tj_check_trace(it->sample->model, it->weights, program, it->inputs,
                                    it->n_inputs, it->sample->n_outputs, 1e-4, 1e-4) == TJ_OK))
            assert_equals(it->weights[0], first_weight);
    }
}

enum {
    MANY = 70 /* more than a new scope, and every array on a run's stack, has room for */
};

MODEL(count_up) {
    for (int i = 0; i < MANY; i++)
        out[i] = tj_add(tj_add_(in[i], 1), 1);
}

TEST(running_with_many_tensors) {
    if (runs_on_cuda())
        skip(); /* Its rounds would wait for the GPU some 100,000 times. */
    tj_tensor *inputs[MANY];
    tj_tensor *outputs[MANY];
    for (int i = 0; i < MANY; i++)
        inputs[i] = TENSOR("i32[1]", i);
    tj_program *program = build_program(count_up, NULL, (tensor_list){inputs, MANY}, MANY);
    FOR_EACH_FAULT(FAULT_MEMORY) {
        for (int i = 0; i < MANY; i++)
            inputs[i] = TENSOR("i32[1]", i);
        untouched_by_failure(inputs[0]);
        if (SUCCEEDS(tj_run(program, inputs, MANY, outputs, MANY) == TJ_OK))
            assert_equals(outputs[MANY - 1], ARRAY("i32[1]", MANY + 1));
    }
}

MODEL(double_in_place) {
    out[0] = tj_add(tj_mul_(in[0], 2), 1);
}

TEST(running_on_new_strides) {
    tj_program *program = build(double_in_place, INPUTS(sample_tensor("f32[2,3]")));
    FOR_EACH_FAULT(FAULT_MEMORY) {
        tj_tensor *x = tensor_from_array(ARRAY("f32[2,2]", 1, 2, 3, 4), LAYOUT_TRANSPOSED);
        tj_tensor *y = NULL;
        untouched_by_failure(x);
        if (SUCCEEDS(tj_run(program, &x, 1, &y, 1) == TJ_OK))
            assert_equals(y, ARRAY("f32[2,2]", 3, 5, 7, 9));
    }
}

TEST(starting_threads) {
    tj_tensor *ones = tj_ones(TJ_SHAPE(1 << 20), device_options(TJ_F32));
    tj_program *program = build(twice_plus_one, INPUTS(ones));
    FOR_EACH_FAULT(FAULT_MEMORY) {
        tj_tensor *threes = NULL;
        tj_set_num_threads(tj_get_num_threads() + 63);
        bool has_run = SUCCEEDS(tj_run(program, &ones, 1, &threes, 1) == TJ_OK);
        tj_set_num_threads(1);
        if (has_run)
            assert_equals(tj_sum_all(threes), ARRAY("f32[]", 3 << 20));
    }
}

MODEL(add_doubled_output) {
    tj_add_output(tj_add(tj_mul_(in[0], 2), 1));
}

TEST(tracing_on_demand) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_pin_size(options, 0, 0, 2));
    FOR_EACH_FAULT(FAULT_MEMORY) {
        tj_tensor *x = untouched_by_failure(TENSOR("f32[2]", 1, 2));
        tj_jitted *jitted = NULL;
        tj_jit_result result = {0};
        bool has_run = SUCCEEDS((jitted = tj_jit(add_doubled_output, NULL, options)) &&
                                tj_jit_run_variadic(jitted, &x, 1, &result) == TJ_OK);
        cleanup_later(jitted, free_jitted);
        if (has_run)
            assert_equals(result.outputs[0], ARRAY("f32[2]", 3, 5));
        free_result(result.outputs);
    }
}

TEST(tracing_again_keeps_the_first_program) {
    tj_jitted *jitted = cleanup_later(tj_jit(double_in_place, NULL, NULL), free_jitted);
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *floats = TENSOR("f32[2]", 1, 2);
        tj_tensor *integers = untouched_by_failure(TENSOR("i32[2]", 1, 2));
        tj_tensor *y = NULL;
        assert_ok(tj_jit_run(jitted, &floats, 1, &y, 1));
        assert_equals(y, ARRAY("f32[2]", 3, 5));
        if (SUCCEEDS(tj_jit_run(jitted, &integers, 1, &y, 1) == TJ_OK))
            assert_equals(y, ARRAY("i32[2]", 3, 5));
    }
    assert_int_equal(tj_jit_program_count(jitted), 2);
}

TEST(measuring_a_run) {
    tj_tensor *x = sample_tensor("f32[100]");
    tj_tensor *meta = tj_empty(TJ_SHAPE(7), (tj_options){.device.type = TJ_META});
    tj_program *program = build(twice_plus_one, INPUTS(x));
    tj_program *from_meta = build(twice_plus_one, INPUTS(meta));
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_memory_need need = {0};
        tj_profile *profile = NULL;
        tj_tensor *y = NULL;
        bool has_worked = SUCCEEDS(tj_program_memory(program, &x, 1, &need) == TJ_OK &&
                                   tj_run(from_meta, &meta, 1, &y, 1) == TJ_OK &&
                                   (profile = tj_program_profile(program, &x, 1, 1)));
        if (!has_worked)
            continue;
        assert_int_equal(need.results, 400);
        assert_int_equal(tj_size_value(tj_dim(y, 0)), 7);
        assert_int_equal(profile->launch_count, 1);
        free_result(profile);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_EACH_MODEL(running),
        WITH_MODEL(running_into_strided_outputs, decoding),
        WITH_MODEL(running_into_strided_outputs, selecting),
        cmocka_unit_test(a_refused_decomposition_leaves_written_tensors),
        WITH_MODEL(checking_a_trace, sampling),
        cmocka_unit_test(running_with_many_tensors),
        cmocka_unit_test(running_on_new_strides),
        cmocka_unit_test(starting_threads),
        cmocka_unit_test(tracing_on_demand),
        cmocka_unit_test(tracing_again_keeps_the_first_program),
        cmocka_unit_test(measuring_a_run),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
