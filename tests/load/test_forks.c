/* A fork copies every lock as it is, but not the thread that holds it. Here other threads are in
 * the middle of their work when the process forks, and the child must be able to do the same. */
#include "crew.h"
#include "scale.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEADLOCK_SECONDS = 30
};

typedef struct {
    bool (*work)(void);
    int forks;
    atomic_bool is_over;
} scene;

static bool works_in_a_child(bool (*work)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(DEADLOCK_SECONDS);
        _exit(work() ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void fork_or_keep_working(int member, void *shared) {
    scene *play = shared;
    tj_set_num_threads(2);
    if (member == 0) {
        for (int i = 0; i < play->forks && expect(works_in_a_child(play->work)); i++)
            usleep(100);
        play->is_over = true;
    }
    while (!play->is_over) {
        tj_scope scope = tj_scope_open();
        expect(play->work());
        tj_scope_close(scope);
    }
}

static void fork_amid(bool (*work)(void), int forks) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* the child could inherit a held lock of the sanitizer's own malloc */
#endif
    run_crew(3, fork_or_keep_working, &(scene){work, .forks = forks});
}

static tj_tensor *three;
static tj_jitted *jitted;
static tj_program *program;

static bool call_the_function(void) {
    tj_tensor *output = NULL;
    tj_jit_run(jitted, &three, 1, &output, 1);
    return holds_number(output, 7);
}

TEST(while_other_threads_call_a_function) {
    three = TENSOR("f32[1]", 3);
    jitted = cleanup_later(tj_jit(twice_plus_one, NULL, NULL), free_jitted);
    assert_true(call_the_function());
    fork_amid(call_the_function, short_or_full(40, 2000));
}

MODEL(scaled) {
    out[0] = tj_mul(in[0], *(int *)user);
}

static bool compile_a_new_kernel(void) {
    static atomic_int factors = 2;
    int factor = factors++;
    tj_graph *graph = tj_trace(scaled, &factor, &three, 1, 1);
    tj_program *compiled = tj_compile(graph, NULL);
    bool is_right = holds_number(result_of(compiled, INPUTS(three)), 3 * factor);
    tj_program_free(compiled);
    tj_graph_free(graph);
    return is_right;
}

TEST(while_other_threads_compile) {
    three = TENSOR("f32[1]", 3);
    fork_amid(compile_a_new_kernel, short_or_full(8, 500));
}

/* ---- A thread stops inside a compile, in its progress handler, until the child has ended. */

static sem_t has_stopped;
static sem_t may_go_on;
static atomic_bool has_compiled;

static void stop_once(size_t done, size_t total, void *unused) {
    (void)done, (void)total, (void)unused;
    tj_set_progress_handler(NULL, NULL);
    has_compiled = true;
    sem_post(&has_stopped);
    sem_wait(&may_go_on);
}

static void fork_or_stop(int member, void *shared) {
    const scene *play = shared;
    if (member == 0) {
        sem_wait(&has_stopped);
        expect(works_in_a_child(play->work));
        sem_post(&may_go_on);
    } else {
        tj_set_progress_handler(stop_once, NULL);
        expect(play->work());
        if (!expect(has_compiled))
            sem_post(&has_stopped);
    }
}

static void fork_inside(bool (*work)(void)) {
    has_compiled = false;
    sem_init(&has_stopped, 0, 0);
    sem_init(&may_go_on, 0, 0);
    run_crew(2, fork_or_stop, &(scene){.work = work});
}

MODEL(add_four) {
    out[0] = tj_add(in[0], 4);
}

TEST(while_another_thread_traces_a_function) {
    three = TENSOR("f32[1]", 3);
    jitted = cleanup_later(tj_jit(add_four, NULL, NULL), free_jitted);
    fork_inside(call_the_function);
}

static tj_tensor *stepped;

static bool replay_with_new_strides(void) {
    return holds_number(tj_select(result_of(program, INPUTS(stepped)), 0, 1), 7);
}

TEST(while_another_thread_compiles_for_new_strides) {
    program = build(add_four, INPUTS(sample_tensor("f32[5]")));
    stepped = tensor_from_array(ARRAY("f32[2]", 1, 3), LAYOUT_STEPPED);
    fork_inside(replay_with_new_strides);
}

static bool draw_a_number(void) {
    double drawn = -1;
    tj_item(tj_rand(TJ_SHAPE(1), TJ_NONE, device_options(TJ_F32)), &drawn);
    return drawn >= 0 && drawn < 1;
}

TEST(while_another_thread_draws_from_the_default_state) {
    fork_inside(draw_a_number);
}

int main(int argc, char **argv) {
    use_empty_disk_cache();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(while_another_thread_traces_a_function),
        cmocka_unit_test(while_another_thread_compiles_for_new_strides),
        cmocka_unit_test(while_another_thread_draws_from_the_default_state),
        cmocka_unit_test(while_other_threads_call_a_function),
        cmocka_unit_test(while_other_threads_compile),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
