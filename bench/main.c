/* TraceJIT's side of the benchmark. It prints one JSON line for each workload, as workloads.py does
 * for a peer, and fails at the first wrong result. */
#include "measure.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2
#define USAGE "usage: tracejit_bench --device cpu|cuda [--group GROUP]... [NAME]..."

/* The workloads that some words of the command line pick. With no word, all are picked. */
typedef struct {
    bool restricted;
    bool picked[SUITE_SIZE];
} filter;

typedef struct {
    tj_device device;
    filter groups;
    filter names;
} arguments;

static const char *group_of(const workload *work) {
    return work->group;
}

static const char *name_of(const workload *work) {
    return work->name;
}

/* Returns whether any workload has `word` in that field. */
static bool pick(filter *chosen, const char *field(const workload *), const char *word) {
    bool known = false;
    for (size_t i = 0; i < SUITE_SIZE; i++) {
        if (strcmp(field(&suite[i]), word) == 0) {
            chosen->picked[i] = true;
            known = true;
        }
    }
    chosen->restricted = true;
    return known;
}

static bool allows(filter chosen, size_t index) {
    return !chosen.restricted || chosen.picked[index];
}

static void parse_arguments(int argc, char **argv, arguments *parsed) {
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'},
        {"group", required_argument, NULL, 'g'},
        {0},
    };
    const char *device = NULL;
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
        if (option == 'd')
            device = optarg;
        else if (option != 'g')
            errx(EXIT_USAGE, USAGE);
        else if (!pick(&parsed->groups, group_of, optarg))
            errx(EXIT_USAGE, "no group is named '%s'", optarg);
    }
    for (int i = optind; i < argc; i++)
        if (!pick(&parsed->names, name_of, argv[i]))
            errx(EXIT_USAGE, "no workload is named '%s'", argv[i]);
    if (!device || tj_device_parse(device, &parsed->device) != TJ_OK ||
        parsed->device.type == TJ_META)
        errx(EXIT_USAGE, USAGE);
}

static void print_figures(const workload *work, figures result) {
    printf("{\"name\": \"%s\", \"group\": \"%s\", \"peer\": \"tracejit\", "
           "\"first_ms\": %.1f, \"us\": %.2f, \"gbps\": %.1f}\n",
           work->name, work->group, result.first_seconds * 1e3, result.call_seconds * 1e6,
           result.bytes_moved / result.call_seconds / 1e9);
    fflush(stdout);
}

int main(int argc, char **argv) {
    arguments parsed = {0};
    parse_arguments(argc, argv, &parsed);
    for (size_t i = 0; i < SUITE_SIZE; i++)
        if (allows(parsed.groups, i) && allows(parsed.names, i) &&
            (parsed.device.type == TJ_CUDA || suite[i].cpu_rows > 0))
            print_figures(&suite[i], measure(&suite[i], parsed.device));
    return EXIT_SUCCESS;
}
