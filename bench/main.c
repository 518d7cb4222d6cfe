/* TraceJIT's side of the benchmark. It prints one JSON line for each workload, as peer.py does for
 * a peer, and fails at the first wrong result. */
#include "fail.h"
#include "measure.h"
#include "profile.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#define EXIT_USAGE 2
#define USAGE                                                                                      \
    "usage: tracejit_bench --device cpu|cuda [OPTION]... [NAME]...\n"                              \
    "  --group GROUP  add a group's workloads to the named ones; with neither, all run\n"          \
    "  --threads N    use N threads on the CPU\n"                                                  \
    "  --first-only   stop at the first result\n"                                                  \
    "  --profile      also print the time of each launch\n"                                        \
    "  --save FILE    write the graph as .tj or .onnx, and time nothing"

typedef struct {
    tj_device device;
    bool first_only;
    bool profiles;
    const char *graph_path;
    size_t picked_count;
    bool *picked; /* for each workload */
} arguments;

static void pick(arguments *parsed, const char *word, bool is_group) {
    size_t count_before = parsed->picked_count;
    for (size_t i = 0; i < suite_size; i++) {
        if (strcmp(is_group ? suite[i].group : suite[i].name, word) == 0) {
            parsed->picked[i] = true;
            parsed->picked_count++;
        }
    }
    if (parsed->picked_count == count_before)
        errx(EXIT_USAGE, "no %s is named '%s'", is_group ? "group" : "workload", word);
}

static void parse_option(arguments *parsed, int option) {
    switch (option) {
    case 'd':
        if (tj_device_parse(optarg, &parsed->device) != TJ_OK)
            errx(EXIT_USAGE, "%s", tj_error_message());
        break;
    case 'g':
        pick(parsed, optarg, true);
        break;
    case 't':
        tj_set_num_threads((int)strtol(optarg, NULL, 10));
        break;
    case 'f':
        parsed->first_only = true;
        break;
    case 'p':
        parsed->profiles = true;
        break;
    case 's':
        parsed->graph_path = optarg;
        break;
    default:
        errx(EXIT_USAGE, USAGE);
    }
}

static arguments parse_arguments(int argc, char **argv) {
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'},
        {"group", required_argument, NULL, 'g'},
        {"threads", required_argument, NULL, 't'},
        {"first-only", no_argument, NULL, 'f'},
        {"profile", no_argument, NULL, 'p'},
        {"save", required_argument, NULL, 's'},
        {0},
    };
    arguments parsed = {.device.type = TJ_META, .picked = allocate(suite_size, sizeof(bool))};
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1)
        parse_option(&parsed, option);
    for (int i = optind; i < argc; i++)
        pick(&parsed, argv[i], false);
    if (parsed.device.type == TJ_META)
        errx(EXIT_USAGE, USAGE);
    if (parsed.graph_path && parsed.picked_count != 1)
        errx(EXIT_USAGE, "--save takes exactly one workload");
    return parsed;
}

static void save_graph(const trial *t, const char *path) {
    tj_graph *graph = trial_trace(t);
    require(tj_graph_save(graph, path) == TJ_OK, t->work->name);
    tj_graph_free(graph);
}

static void print_samples(const trial *t) {
    printf(", \"samples\": \"");
    for (size_t i = 0; i < t->sample_count; i++)
        printf("%s%.7g", i > 0 ? " " : "", t->samples[i]);
    printf("\"");
}

static void print_memory(const trial *t) {
    tj_memory_need need;
    require(tj_program_memory(t->program, t->inputs, t->input_count, &need) == TJ_OK,
            t->work->name);
    printf(", \"peak_mb\": %.3f", (double)(need.workspace + need.results) * 1e-6);
    if (need.peak_live > 0)
        printf(", \"workspace_over_live\": %.2f", (double)need.workspace / (double)need.peak_live);
}

static void print_figures(trial *t, bool first_only) {
    double first_seconds = seconds_to_first_result(t);
    size_t bytes = first_only ? 0 : check_second_call(t);
    double seconds = first_only ? 0 : median_seconds_per_call(t);
    printf("{\"name\": \"%s\", \"peer\": \"tracejit\", \"first_ms\": %.1f", t->work->name,
           first_seconds * 1e3);
    if (!first_only)
        printf(", \"us\": %.2f", seconds * 1e6);
    if (bytes > 0)
        printf(", \"gbps\": %.1f", (double)bytes / seconds * 1e-9);
    if (!first_only)
        print_memory(t);
    if (t->sample_count > 0)
        print_samples(t);
    printf("}\n");
}

static void carry_out(const arguments *parsed, const workload *work) {
    tj_scope scope = tj_scope_open();
    trial *t = trial_new(work, parsed->device);
    if (parsed->graph_path) {
        save_graph(t, parsed->graph_path);
    } else {
        print_figures(t, parsed->first_only);
        if (parsed->profiles)
            print_profile(t);
    }
    fflush(stdout);
    trial_free(t);
    tj_scope_close(scope);
    tj_empty_cache();
}

int main(int argc, char **argv) {
    arguments parsed = parse_arguments(argc, argv);
    warm_up(parsed.device);
    for (size_t i = 0; i < suite_size; i++) {
        bool is_picked = parsed.picked_count == 0 || parsed.picked[i];
        if (is_picked && workload_rows(&suite[i], parsed.device) > 0)
            carry_out(&parsed, &suite[i]);
    }
    free(parsed.picked);
    return EXIT_SUCCESS;
}
