/* Sixteen threads replay one program at mixed sizes and layouts, and check every result. */
#include "crew.h"
#include "footprint.h"
#include "scale.h"

#include <stdlib.h>

enum {
    THREADS = 16,
    CASES = 256,
    IN_FLIGHT = 20, /* replays between two waits */
    SCALE = 3
};

typedef struct {
    tj_program *program;
    tj_tensor *inputs[CASES];
    array *results[CASES];
    int replays_each;
} workload;

/* The sums lie in the workspace, so runs that shared one would mix up their results. */
MODEL(add_row_and_column_sums) {
    tj_tensor *sums = tj_add(tj_sum(in[0], 0, true), tj_sum(in[0], 1, true));
    out[0] = tj_add(tj_mul(in[0], (tj_tensor *)user), sums);
}

static void add_case(workload *load, int index, int64_t rows, int64_t columns) {
    array *x = array_new(TJ_F32, EXTENTS(rows, columns));
    for (int64_t i = 0; i < x->count; i++)
        array_set_real(x, i, (double)((i * 7 + index) % 11));
    array *sums = naive_add(naive_reduce("sum", x, TJ_DIMS(0), true),
                            naive_reduce("sum", x, TJ_DIMS(1), true));
    load->results[index] = naive_add(naive_mul(x, naive_int(SCALE)), sums);

    static const memory_layout LAYOUTS[] = {LAYOUT_CONTIGUOUS, LAYOUT_TRANSPOSED,
                                            LAYOUT_MISALIGNED};
    load->inputs[index] = tensor_from_array(x, LAYOUTS[index % COUNT_OF(LAYOUTS)]);
}

/* Most are small, from empty upwards. Two are large enough for the thread pool. */
static void add_cases(workload *load) {
    for (int i = 0; i < CASES - 2; i++)
        add_case(load, i, i % 19, i * 5 % 67);
    add_case(load, CASES - 2, 300, 401);
    add_case(load, CASES - 1, 3, 30011);
}

static void replay_cases(const workload *load, const int cases[IN_FLIGHT]) {
    tj_scope scope = tj_scope_open();
    tj_tensor *results[IN_FLIGHT];
    for (int i = 0; i < IN_FLIGHT; i++) {
        tj_scope inner = tj_scope_open();
        tj_tensor *result = result_of(load->program, INPUTS(load->inputs[cases[i]]));
        results[i] = tj_scope_return(inner, tj_to(result, (tj_options){.dtype = TJ_F32}, true));
    }
    expect(tj_synchronize(current_back_end()->device) == TJ_OK);
    for (int i = 0; i < IN_FLIGHT; i++)
        expect(holds_values(results[i], load->results[cases[i]]));
    tj_scope_close(scope);
}

static void replay_every_case(int member, void *load) {
    tj_set_num_threads(4);
    for (int first = member; first < member + CASES; first += IN_FLIGHT) {
        int cases[IN_FLIGHT];
        for (int i = 0; i < IN_FLIGHT; i++)
            cases[i] = (first + i) % CASES;
        replay_cases(load, cases);
    }
}

static void replay_at_random(int member, void *shared) {
    const workload *load = shared;
    tj_set_num_threads(1 + member % 4);
    unsigned seed = member;
    for (int done = 0; done < load->replays_each; done += IN_FLIGHT) {
        int cases[IN_FLIGHT];
        for (int i = 0; i < IN_FLIGHT; i++)
            cases[i] = rand_r(&seed) % CASES;
        replay_cases(load, cases);
    }
}

TEST(sixteen_threads_replay_one_program_in_flat_memory) {
    workload *load = scratch_memory(sizeof *load);
    load->program = build_program(add_row_and_column_sums, TENSOR("f32[1]", SCALE),
                                  INPUTS(sample_tensor("f32[9,40]")), 1);
    load->replays_each = short_or_full(16000, 1000000) / THREADS;
    add_cases(load);

    run_crew(THREADS, replay_every_case, load);
    footprint before = measure_footprint();
    run_crew(THREADS, replay_at_random, load);
    /* The driver's queues and graphs fill up slowly. */
    assert_flat_since(before, runs_on_cuda() ? 8 << 20 : 256 << 10);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_threads_replay_one_program_in_flat_memory),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
