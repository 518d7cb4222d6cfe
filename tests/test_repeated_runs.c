/* On a GPU, kernels that have run a few times become a CUDA graph, which later runs patch. */
#include "support/support.h"

#include <pthread.h>
#include <stdio.h>

enum {
    RUNS = 6,
    THREADS = 4
};

MODEL(two_layers) {
    tj_tensor *hidden = tj_softmax(tj_matmul(in[0], in[1]), -1);
    out[0] = tj_cumsum(tj_matmul(hidden, tj_transpose(in[1], 0, 1)), -1);
}

static array *naive_two_layers(array *x, array *weight) {
    array *hidden = naive_softmax(naive_matmul(x, weight), -1);
    return naive_scan(naive_matmul(hidden, naive_transpose(weight, 0, 1)), -1, false);
}

static tj_tensor *matrix(int rows, int columns) {
    char text[64];
    snprintf(text, sizeof text, "f32[%d,%d] positive", rows, columns);
    return sample_tensor(text);
}

/* Every input and result stays alive, so each run has other addresses. */
TEST(each_run_has_its_own_sizes_and_addresses) {
    static const int SIZES[][2] = {{5, 12},  {9, 12}, {5, 13},  {0, 12},
                                   {2, 600}, {5, 12}, {1, 9000}};
    tj_program *program = build(two_layers, INPUTS(matrix(3, 12), matrix(12, 8)));
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        tj_tensor *inputs[RUNS];
        tj_tensor *results[RUNS];
        tj_tensor *weight = tj_div(matrix(SIZES[i][1], 8), SIZES[i][1]);
        for (int run = 0; run < RUNS; run++) {
            inputs[run] = tj_add(matrix(SIZES[i][0], SIZES[i][1]), run);
            assert_ok(tj_run(program, (tj_tensor *[]){inputs[run], weight}, 2, &results[run], 1));
        }
        for (int run = 0; run < RUNS; run++) {
            assert_close(results[run], naive_two_layers(array_from_tensor(inputs[run]),
                                                        array_from_tensor(weight)));
        }
    }
}

MODEL(count_while_small) {
    double is_small = 0;
    tj_item(tj_lt(tj_sum_all(tj_cumsum(in[0], 0)), 3 * RUNS), &is_small);
    tj_add_(in[0], 1);
    out[0] = tj_cumsum(in[0], 0);
}

TEST(a_guard_between_kernels_still_stops_a_write) {
    tj_tensor *x = TENSOR("f32[2]", 0, 0);
    tj_program *program = build(count_while_small, INPUTS(x));
    for (int run = 1; run <= RUNS; run++) {
        assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", run, 2 * run));
    }
    assert_int_equal(replay_status(program, INPUTS(x)), TJ_GUARD_FAILED);
    assert_equals(x, ARRAY("f32[2]", RUNS, RUNS));
}

MODEL(sum_of_picked) {
    out[0] = tj_cumsum(tj_index_select(in[0], 0, in[1]), 0);
}

TEST(a_bad_index_is_reported_and_then_forgotten) {
    tj_tensor *x = TENSOR("f32[3]", 1, 10, 100);
    tj_tensor *good = TENSOR("i64[2]", 2, 0);
    tj_program *program = build(sum_of_picked, INPUTS(x, good));
    for (int run = 0; run < RUNS; run++) {
        assert_equals(replay(program, INPUTS(x, good)), ARRAY("f32[2]", 100, 101));
        assert_int_equal(replay_status(program, INPUTS(x, TENSOR("i64[2]", 0, 3))),
                         TJ_OUT_OF_RANGE);
    }
}

typedef struct {
    tj_program *program;
    tj_tensor *inputs[2];
    double total;
} worker;

static void *add_up_runs(void *argument) {
    worker *own = argument;
    for (int run = 0; run < 10 * RUNS; run++) {
        tj_tensor *result = NULL;
        double last = 0;
        tj_run(own->program, own->inputs, 2, &result, 1);
        tj_item(tj_select(result, 0, -1), &last);
        own->total += last;
    }
    return NULL;
}

TEST(threads_do_not_see_each_others_arguments) {
    tj_tensor *x = TENSOR("f32[4]", 1, 2, 3, 4);
    tj_program *program = build(sum_of_picked, INPUTS(x, TENSOR("i64[2]", 0, 0)));
    worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){program, {x, TENSOR("i64[2]", i, i)}, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, add_up_runs, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal((int)workers[i].total, 10 * RUNS * 2 * (i + 1));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_run_has_its_own_sizes_and_addresses),
        cmocka_unit_test(a_guard_between_kernels_still_stops_a_write),
        cmocka_unit_test(a_bad_index_is_reported_and_then_forgotten),
        cmocka_unit_test(threads_do_not_see_each_others_arguments),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
