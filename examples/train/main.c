/* Trains a transformer by replaying one traced step. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "arguments.h"
#include "corpus.h"
#include "step.h"
#include "support.h"

/* Rises for some steps, and then falls with the inverse square root. */
static double learning_rate(int64_t step) {
    const double peak = 2e-3;
    const double warm_up_steps = 20;
    double progress = (double)step / warm_up_steps;
    return peak * fmin(progress, 1 / sqrt(progress));
}

static void make_inputs(const Arguments *arguments, const Corpus *corpus, int64_t step,
                        tj_tensor **inputs) {
    double rate = learning_rate(step);
    inputs[INPUT_TOKENS] = corpus_batch(corpus, step, arguments->batch_size, 0, arguments->device);
    inputs[INPUT_TARGETS] = corpus_batch(corpus, step, arguments->batch_size, 1, arguments->device);
    inputs[INPUT_LEARNING_RATE] =
        tj_from_data(&rate, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_F64});
}

static tj_program *compile_step(const Arguments *arguments, const Corpus *corpus, State *state) {
    tj_tensor *examples[INPUT_COUNT];
    make_inputs(arguments, corpus, 1, examples);
    tj_graph *graph = tj_trace(train_step, state, examples, INPUT_COUNT, 1);
    tj_program *program = tj_compile(graph, NULL);
    require(program != NULL);
    tj_graph_free(graph);
    return program;
}

static double milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

typedef struct {
    int64_t step;
    double milliseconds;
} Moment;

/* Reading the loss waits for a GPU, so the time is taken after it. */
static Moment report(int64_t step, tj_tensor *loss, Moment previous) {
    double value;
    require(tj_item(loss, &value) == TJ_OK);
    Moment now = {step, milliseconds_now()};
    double each = (now.milliseconds - previous.milliseconds) / (double)(step - previous.step);
    tj_counters counters = tj_get_counters();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%6" PRId64 " %10.7f %9.6f %8.2f %9" PRIu64 " %8.1f\n", step, value, learning_rate(step),
           each, counters.kernels_compiled + counters.kernels_from_cache,
           (double)usage.ru_maxrss / 1024);
    fflush(stdout);
    return now;
}

static int64_t steps_taken(const State *state) {
    int64_t count;
    require(tj_read(state->step, &count, sizeof count) == TJ_OK);
    if (count < 0 || count > INT_MAX) {
        die("the checkpoint claims %" PRId64 " steps", count);
    }
    return count;
}

static void train(const Arguments *arguments, const Corpus *corpus, State *state) {
    tj_program *program = compile_step(arguments, corpus, state);
    printf("One step is %zu fused kernels.\n", tj_program_kernel_count(program));
    puts("  step       loss      rate  ms/step  compiled  peak MB");
    Moment reported = {steps_taken(state), milliseconds_now()};
    for (int64_t step = reported.step + 1; step <= arguments->last_step; step++) {
        tj_scope scope = tj_scope_open();
        tj_tensor *inputs[INPUT_COUNT];
        tj_tensor *loss;
        make_inputs(arguments, corpus, step, inputs);
        require(tj_run(program, inputs, INPUT_COUNT, &loss, 1) == TJ_OK);
        if (step % arguments->log_every == 0 || step == arguments->last_step) {
            reported = report(step, loss, reported);
        }
        tj_scope_close(scope);
    }
    tj_program_free(program);
}

int main(int argc, char **argv) {
    Arguments arguments = arguments_parse(argc, argv);
    Corpus corpus = corpus_read(arguments.text_path);
    tj_scope scope = tj_scope_open();
    State state = {.model.dropout = arguments.dropout};
    state_start(&state, arguments.device);
    if (arguments.resume_path) {
        state_load(&state, arguments.resume_path);
    }
    train(&arguments, &corpus, &state);
    if (arguments.save_path) {
        state_save(&state, arguments.save_path);
    }
    tj_scope_close(scope);
    free(corpus.bytes);
    return 0;
}
