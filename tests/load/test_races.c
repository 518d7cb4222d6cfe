/* Threads meet in every part of the library that they share. `make races` runs this under
 * ThreadSanitizer. */
#include "crew.h"
#include "scale.h"
#include "support/folder.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADS = 6,
    LONG_LINE = 70000
};

static tj_tensor *filled(tj_shape shape, double value) {
    return tj_full(shape, value, device_options(TJ_F32));
}

/* Sorts and scans are C code, whose accesses the sanitizer sees, unlike those of kernels. */
MODEL(total_of_the_sorted_front) {
    tj_tensor *sorted = NULL;
    tj_sort(in[0], 0, false, &sorted, NULL);
    out[0] = tj_select(tj_cumsum(sorted, 0), 0, 99);
}

static void use_the_pool(int member, void *program) {
    tj_tensor *falling = tj_arange(LONG_LINE + member, 0, -1, device_options(TJ_F32));
    for (int round = 0; round < 6; round++) {
        tj_set_num_threads(2 + (member + round) % 7);
        expect(holds_number(result_of(program, INPUTS(falling)), 5050));
        usleep(1000 * member); /* so that helpers are met spinning, dozing off and asleep */
    }
}

TEST(threads_compete_for_the_pool) {
    tj_program *program = build(total_of_the_sorted_front, INPUTS(sample_tensor("f32[1000]")));
    run_crew(1, use_the_pool, program);
    run_crew(THREADS, use_the_pool, program);
}

MODEL(add_a_baked_size) {
    out[0] = tj_mul(tj_select(in[0], 0, 0), 2);
    tj_size_value(tj_dim(in[0], 0));
}

static void call_with_more_sizes_than_are_kept(int member, void *jitted) {
    for (int i = 0; i < 40; i++) {
        tj_tensor *input = filled(TJ_SHAPE(2 + (i + member) % 40), i);
        tj_tensor *output = NULL;
        tj_jit_run(jitted, &input, 1, &output, 1);
        expect(holds_number(output, 2 * i));
        expect(tj_jit_program_count(jitted) <= 32);
        free(tj_jit_retrace_reason(jitted));
    }
}

static void count_warning(const char *message, void *count) {
    (void)message;
    ++*(atomic_int *)count;
}

TEST(threads_trace_and_evict_in_one_function) {
    static atomic_int warnings;
    tj_set_warning_handler(count_warning, &warnings);
    tj_jitted *jitted = tj_jit(add_a_baked_size, NULL, NULL);
    run_crew(THREADS, call_with_more_sizes_than_are_kept, jitted);
    tj_jit_free(jitted);
    assert_int_equal(warnings, 1);
}

static void call_eager_ops(int member, void *x) {
    for (int i = 0; i < 3; i++) {
        switch ((i + member) % 3) {
        case 0:
            expect(holds_number(tj_amax(tj_abs(x), 0, false), 4));
            break;
        case 1:
            expect(holds_number(tj_matmul(x, x), 25));
            break;
        default:
            expect(holds_number(tj_sum_all(tj_add_(tj_clone(x), member)), 2 * member - 1));
        }
    }
}

TEST(threads_make_the_first_eager_calls) {
    run_crew(THREADS, call_eager_ops, TENSOR("f32[2]", 3, -4));
}

static void slice_by_new_steps(int member, void *x) {
    for (int step = 2 + member; step < 2500; step += THREADS) {
        tj_scope scope = tj_scope_open();
        expect(holds_number(tj_select(tj_slice(x, 0, 0, TJ_END, step), 0, 1), step));
        expect(holds_number(tj_select(tj_slice(x, 0, 0, TJ_END, 2), 0, 1), 2));
        tj_scope_close(scope);
    }
}

TEST(threads_evict_eager_programs) {
    run_crew(THREADS, slice_by_new_steps, tj_arange(0, 2500, 1, device_options(TJ_F32)));
}

typedef struct {
    tj_program *program;
    tj_tensor *inputs[LAYOUT_COUNT];
    array *expected;
} layouts;

static void replay_every_layout(int member, void *shared) {
    const layouts *all = shared;
    for (int i = 0; i < LAYOUT_COUNT; i++) {
        tj_tensor *input = all->inputs[(i + member / 2) % LAYOUT_COUNT];
        expect(holds_values(result_of(all->program, INPUTS(input)), all->expected));
        free(tj_program_text(all->program, TJ_STAGE_PLAN));
    }
}

TEST(threads_meet_new_strides) {
    array *rows = ARRAY("f32[2,3]", 1, 2, 3, 1, 2, 3);
    layouts all = {.program = build(twice_plus_one, INPUTS(sample_tensor("f32[4,5]"))),
                   .expected = ARRAY("f32[2,3]", 3, 5, 7, 3, 5, 7)};
    for (memory_layout layout = 0; layout < LAYOUT_COUNT; layout++)
        all.inputs[layout] = tensor_from_array(rows, layout);
    run_crew(THREADS, replay_every_layout, &all);
}

MODEL(project_and_total) {
    out[0] = tj_sum_all(tj_relu(tj_matmul(in[0], tj_mul((tj_tensor *)user, 5))));
}

typedef struct {
    tj_tensor *weight;
    tj_graph *graph;
    const char *folder;
} shared_model;

static tj_graph *graph_of_its_own(int member, const shared_model *model, tj_tensor *x) {
    if (member % 3 == 1)
        return tj_trace(project_and_total, model->weight, &x, 1, 1);
    char path[512];
    snprintf(path, sizeof path, "%s/%d.%s", model->folder, member, member % 3 ? "onnx" : "tj");
    expect(tj_graph_save(model->graph, path) == TJ_OK);
    return tj_graph_load(path);
}

static void compile_and_check(const tj_graph *graph, bool freezes, tj_tensor *x) {
    tj_compile_options *options = tj_compile_options_new();
    tj_compile_options_set_device(options, current_back_end()->device);
    tj_compile_options_set_freeze(options, freezes);
    tj_program *program = tj_compile(graph, options);
    expect(holds_number(result_of(program, INPUTS(x)), 4 * 5 * 10));
    tj_program_free(program);
    tj_compile_options_free(options);
}

static void compile_the_shared_model(int member, void *shared) {
    const shared_model *model = shared;
    tj_set_num_threads(3);
    tj_tensor *x = filled(TJ_SHAPE(4, 2), 1);
    compile_and_check(model->graph, member % 2, x);
    tj_graph *own = graph_of_its_own(member, model, x);
    compile_and_check(own, member % 2, x);
    tj_graph_free(own);
    free(tj_graph_text(model->graph));
    free(tj_system_text());
}

/* They also write and read the same entries of the disk cache. */
TEST(threads_compile_one_graph_and_capture_one_weight) {
    shared_model model = {.weight = TENSOR("f32[2,2]", 1, 2, 3, 4), .folder = scratch_folder()};
    model.graph =
        trace_model(project_and_total, model.weight, INPUTS(sample_tensor("f32[4,2]")), 1);
    run_crew(THREADS, compile_the_shared_model, &model);
}

static void swap_tensors(int member, void *shared) {
    _Atomic(tj_tensor *) *mailbox = shared;
    for (int i = 0; i < 200; i++) {
        tj_scope scope = tj_scope_open();
        tj_tensor *made = tj_full(TJ_SHAPE(1 + member + i), 7, (tj_options){.dtype = TJ_F32});
        tj_tensor *received = atomic_exchange(mailbox, tj_retain(tj_select(made, 0, 0)));
        expect(!received || holds_number(received, 7));
        tj_release(received);
        tj_scope_close(scope);
        if (i % 50 == member)
            tj_empty_cache();
    }
}

TEST(threads_release_each_others_tensors) {
    _Atomic(tj_tensor *) mailbox = NULL;
    run_crew(THREADS, swap_tensors, (void *)&mailbox);
    tj_release(mailbox);
}

static void draw_and_seed(int member, void *unused) {
    (void)unused;
    for (int i = 0; i < 20; i++) {
        double drawn = -1;
        tj_item(tj_rand(TJ_SHAPE(1), TJ_NONE, device_options(TJ_F32)), &drawn);
        expect(drawn >= 0 && drawn < 1);
        expect(member > 0 || tj_manual_seed(i) == TJ_OK);
    }
}

TEST(threads_draw_from_the_default_state) {
    run_crew(THREADS, draw_and_seed, NULL);
}

MODEL(look_up_and_divide) {
    out[0] = tj_floor_divide(tj_index_select(in[0], 0, in[1]), in[2]);
}

static tj_tensor *integers(int64_t count, int64_t value) {
    return tj_full(TJ_SHAPE(count), value, device_options(TJ_I64));
}

static bool fails_with(tj_program *program, tensor_list inputs, const char *phrase) {
    tj_error_clear();
    return replay_status(program, inputs) != TJ_OK && strstr(tj_error_message(), phrase);
}

static void fail_in_every_way(int member, void *program) {
    tj_set_num_threads(3);
    tj_tensor *table = integers(3, 12);
    tj_tensor *good = integers(LONG_LINE, 2);
    tj_tensor *bad = integers(LONG_LINE, 3);
    tj_tensor *zeros = integers(LONG_LINE, 0);
    char own_size[32];
    snprintf(own_size, sizeof own_size, "is %d", 100 + member);
    for (int i = 0; i < 8; i++) {
        expect(fails_with(program, INPUTS(table, bad, good), "index is out of range"));
        expect(fails_with(program, INPUTS(table, good, zeros), "by zero"));
        expect(fails_with(program, INPUTS(table, good, integers(100 + member, 1)), own_size));
        expect(holds_number(tj_select(result_of(program, INPUTS(table, good, good)), 0, -1), 6));
    }
}

TEST(threads_get_only_their_own_errors) {
    tj_tensor *example = integers(5, 1);
    run_crew(THREADS, fail_in_every_way,
             build(look_up_and_divide, INPUTS(integers(3, 1), example, tj_clone(example))));
}

int main(int argc, char **argv) {
    use_empty_disk_cache();
    ignore_warnings();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_make_the_first_eager_calls), /* which also start LLVM */
        cmocka_unit_test(threads_compete_for_the_pool),
        cmocka_unit_test(threads_evict_eager_programs),
        cmocka_unit_test(threads_meet_new_strides),
        cmocka_unit_test(threads_compile_one_graph_and_capture_one_weight),
        cmocka_unit_test(threads_release_each_others_tensors),
        cmocka_unit_test(threads_draw_from_the_default_state),
        cmocka_unit_test(threads_get_only_their_own_errors),
        cmocka_unit_test(threads_trace_and_evict_in_one_function),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
