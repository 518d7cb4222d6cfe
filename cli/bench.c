#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "commands.h"
#include "model.h"
#include "report.h"

enum {
    FEWEST_REPEATS = 5,
    MOST_REPEATS = 100,
    LONGEST_BURST = 1000
};

/* Replays are timed in bursts this long, beside which the clock and the wait for a GPU cost little.
 */
static const double BURST_SECONDS = 2e-3;
static const double BUDGET_SECONDS = 0.5;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The mean time of one replay. */
static double time_burst(const Model *model, int replays) {
    double start = now();
    for (int i = 0; i < replays; i++) {
        tj_scope scope = tj_scope_open();
        model_run(model);
        tj_scope_close(scope);
    }
    model_wait(model);
    return (now() - start) / replays;
}

static int clamp_count(double count, int lowest, int highest) {
    return count < lowest ? lowest : count < highest ? (int)count : highest;
}

static int compare_seconds(const void *left, const void *right) {
    const double *a = left;
    const double *b = right;
    return *a < *b ? -1 : *a > *b;
}

static double median_of_bursts(const Model *model, int bursts, int replays) {
    double *seconds = allocate((size_t)bursts, sizeof *seconds);
    for (int i = 0; i < bursts; i++) {
        seconds[i] = time_burst(model, replays);
    }
    qsort(seconds, (size_t)bursts, sizeof *seconds, compare_seconds);
    double median = seconds[bursts / 2];
    free(seconds);
    return median;
}

static void print_figures(const char *title, double seconds, uint64_t bytes) {
    double rate = seconds > 0 ? (double)bytes / seconds : 0;
    printf("%6s %12.1f %12.3f %9.1f", title, seconds * 1e6, (double)bytes * 1e-6, rate * 1e-9);
}

static void print_table(const tj_profile *profile, double replay_seconds) {
    printf("%6s %12s %12s %9s  %s\n", "launch", "time (us)", "moved (MB)", "GB/s", "ops");
    double seconds = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < profile->launch_count; i++) {
        const tj_launch_profile *launch = &profile->launches[i];
        char number[24];
        snprintf(number, sizeof number, "%zu", i + 1);
        print_figures(number, launch->seconds, launch->bytes);
        printf("  %s\n", launch->ops);
        seconds += launch->seconds;
        bytes += launch->bytes;
    }
    print_figures("sum", seconds, bytes);
    putchar('\n');
    print_figures("replay", replay_seconds, bytes);
    putchar('\n');
}

static void bench(const Arguments *arguments) {
    Model model = model_open(arguments);
    time_burst(&model, 1); /* the first replay pays for its memory */
    double estimate = time_burst(&model, 1);
    int replays = clamp_count(BURST_SECONDS / estimate, 1, LONGEST_BURST);
    int affordable = clamp_count(BUDGET_SECONDS / estimate, FEWEST_REPEATS, MOST_REPEATS);
    int repeats = arguments->repeats ? arguments->repeats : affordable;

    double replay_seconds = median_of_bursts(&model, repeats, replays);
    tj_profile *profile =
        tj_program_profile(model.program, model.inputs, model.input_count, repeats);
    if (!profile) {
        model_die(&model);
    }
    print_table(profile, replay_seconds);
    free(profile);
    model_close(&model);
}

// clang-format off
const Command BENCH_COMMAND = {
    .name = "bench",
    .summary = "time a model and each of its kernels",
    .help =
        "usage: tracejit bench MODEL -i IN.safetensors [OPTIONS]\n\n"
        "Replays a model, and prints for each launch its median time, the bytes that it must\n"
        "move, and the ops that it computes. The last line times whole replays.\n\n"
        HELP_INPUT
        "  --repeats N        samples for each median; by default 5 to 100, as time allows\n"
        HELP_DEVICE HELP_CPU HELP_THREADS HELP_PIN,
    .operands = {"MODEL"},
    .required = OPTION_INPUT,
    .optional = OPTION_REPEATS | OPTION_DEVICE | OPTION_CPU | OPTION_THREADS | OPTION_PIN,
    .carry_out = bench,
};
// clang-format on
