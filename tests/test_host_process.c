/* The library as a guest in someone else's process, whose state LLVM, NVRTC and LAPACKE could
 * change. Each scene plays in a child: this program again, as `test_host_process --play SCENE`. */
#include <errno.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/child.h"
#include "support/folder.h"
#include "support/support.h"

enum {
    EXIT_UNAVAILABLE = 77
};

static const char *own_path;
/* Exit handlers use these. */
static tj_tensor *one;
static tj_program *program;

/* ---- The scenes. */

/* Its kernel calls into the C library. */
MODEL(arctangent) {
    out[0] = tj_atan(in[0]);
}

/* `gpu` is an architecture, or NULL for the CPU. */
static tj_program *compile_for(const char *gpu) {
    tj_compile_options *options = tj_compile_options_new();
    if (gpu) {
        tj_compile_options_set_device(options, (tj_device){TJ_CUDA, 0});
        tj_compile_options_set_target(options, gpu);
    }
    tj_graph *graph = tj_trace(arctangent, NULL, &one, 1, 1);
    tj_program *compiled = tj_compile(graph, options);
    tj_graph_free(graph);
    tj_compile_options_free(options);
    return compiled;
}

static void run_and_free(void) {
    tj_tensor *y = NULL;
    double angle = 0;
    tj_run(program, &one, 1, &y, 1);
    tj_item(y, &angle);
    printf("%.3f", angle);
    tj_release(y);
    tj_program_free(program);
}

static void run_at_exit(void) {
    atexit(run_and_free);
    program = compile_for(NULL);
}

static void compile_and_tell(void) {
    tj_program_free(compile_for(NULL));
    printf("%s", tj_error_message());
}

static void compile_at_exit(void) {
    atexit(compile_and_tell);
    tj_program_free(compile_for(NULL));
}

static atomic_int compiles;

static void *keep_compiling(void *unused) {
    for (tj_program *compiled; (compiled = compile_for(NULL)); compiles++)
        tj_program_free(compiled);
    return unused;
}

static void linger(void) {
    usleep(50000);
}

static void exit_during_a_compile(void) {
    atexit(linger);
    pthread_t thread;
    pthread_create(&thread, NULL, keep_compiling, NULL);
    pthread_detach(thread);
    while (compiles < 2)
        usleep(1000);
}

/* As systemd's MemoryDenyWriteExecute does. */
static void compile_without_executable_memory(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        exit(EXIT_UNAVAILABLE);
    compile_and_tell();
}

static void print_signals(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("%d:%p,%d ", number, (void *)action.sa_handler, sigismember(&blocked, number));
    }
    stack_t alternative;
    sigaltstack(NULL, &alternative);
    printf("%p ", alternative.ss_sp);
}

static void print_state(void) {
    print_signals();
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        printf("%lu ", (unsigned long)limit.rlim_cur);
    }
    size_t environment_bytes = 0;
    for (char **entry = environ; *entry; entry++)
        environment_bytes += strlen(*entry);
    volatile float tiny = 1e-38F;
    char folder[4096];
    printf("%zu %s %s %o %d %g\n", environment_bytes, setlocale(LC_ALL, NULL),
           getcwd(folder, sizeof folder), umask(027), fegetround(), tiny / 4);
}

/* Anything on stderr fails the test. */
static void require(bool has_succeeded) {
    if (!has_succeeded && tj_error_status() == TJ_DEVICE_ERROR &&
        strstr(tj_error_message(), "cannot load"))
        exit(EXIT_UNAVAILABLE);
    if (!has_succeeded)
        fputs(tj_error_message(), stderr);
}

static void watch_a_compile_for(const char *gpu) {
    umask(027);
    print_state();
    program = compile_for(gpu);
    require(program != NULL);
    tj_program_free(program);
    print_state();
}

static void use_llvm(void) {
    watch_a_compile_for(NULL);
}

static void use_nvrtc(void) {
    watch_a_compile_for("sm_90");
}

static void use_lapacke(void) {
    umask(027);
    print_state();
    tj_scope scope = tj_scope_open();
    require(tj_eigvalsh(tj_ones(TJ_SHAPE(3, 3), (tj_options){0}), false) != NULL);
    tj_scope_close(scope);
    print_state();
}

static int play(const char *name) {
    static const struct {
        const char *name;
        void (*play)(void);
    } SCENES[] = {{"run_at_exit", run_at_exit},
                  {"compile_at_exit", compile_at_exit},
                  {"exit_during_a_compile", exit_during_a_compile},
                  {"compile_without_executable_memory", compile_without_executable_memory},
                  {"use_llvm", use_llvm},
                  {"use_nvrtc", use_nvrtc},
                  {"use_lapacke", use_lapacke}};
    one = tj_from_data(&(float){1}, TJ_SHAPE(1), (tj_options){0});
    for (size_t i = 0; i < COUNT_OF(SCENES); i++) {
        if (strcmp(SCENES[i].name, name) == 0) {
            SCENES[i].play();
            return 0;
        }
    }
    return 1;
}

/* ---- The tests. */

/* The child must exit with 0, and with nothing on stderr. */
static const char *output_of_scene(const char *scene) {
    outcome result = RUN("env", "TRACEJIT_CACHE_DIR=", own_path, "--play", scene);
    if (result.status == EXIT_UNAVAILABLE)
        skip();
    assert_string_equal(result.err, "");
    return output_of(result);
}

TEST(an_exit_handler_can_run_and_free_a_program) {
    assert_string_equal(output_of_scene("run_at_exit"), "0.785");
}

TEST(an_exit_handler_is_refused_a_compile) {
    assert_contains(output_of_scene("compile_at_exit"), "the process is exiting");
}

TEST(the_process_can_exit_while_a_thread_compiles) {
    assert_string_equal(output_of_scene("exit_during_a_compile"), "");
}

TEST(a_ban_on_executable_memory_is_an_error_with_its_cause) {
    assert_contains(output_of_scene("compile_without_executable_memory"), strerror(EPERM));
}

static void assert_state_is_kept(const char *scene) {
    const char *before = output_of_scene(scene);
    const char *after = strchr(before, '\n') + 1;
    assert_string_equal(formatted("%.*s", (int)(after - before), before), after);
}

TEST(llvm_leaves_signals_limits_and_settings) {
    assert_state_is_kept("use_llvm");
}

TEST(nvrtc_leaves_signals_limits_and_settings) {
    assert_state_is_kept("use_nvrtc");
}

TEST(lapacke_leaves_signals_limits_and_settings) {
    assert_state_is_kept("use_lapacke");
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--play") == 0)
        return play(argv[2]);
    own_path = argv[0];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exit_handler_can_run_and_free_a_program),
        cmocka_unit_test(an_exit_handler_is_refused_a_compile),
        cmocka_unit_test(the_process_can_exit_while_a_thread_compiles),
        cmocka_unit_test(a_ban_on_executable_memory_is_an_error_with_its_cause),
        cmocka_unit_test(llvm_leaves_signals_limits_and_settings),
        cmocka_unit_test(nvrtc_leaves_signals_limits_and_settings),
        cmocka_unit_test(lapacke_leaves_signals_limits_and_settings),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
