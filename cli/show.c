#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "model.h"
#include "report.h"
#include "svg.h"

typedef enum {
    LISTING_NONE,
    LISTING_GRAPH,
    LISTING_PROGRAM,
    LISTING_DOT
} ListingKind;

typedef struct {
    const char *name;
    ListingKind kind;
    tj_stage of_program;
} Stage;

static const Stage STAGES[] = {
    {"graph", .kind = LISTING_GRAPH},
    {"optimized", LISTING_PROGRAM, TJ_STAGE_OPTIMIZED},
    {"kernels", LISTING_PROGRAM, TJ_STAGE_KERNELS},
    {"plan", LISTING_PROGRAM, TJ_STAGE_PLAN},
    {"llvm", LISTING_PROGRAM, TJ_STAGE_LLVM},
    {"cuda", LISTING_PROGRAM, TJ_STAGE_CUDA},
    {"dot", .kind = LISTING_DOT},
};

static Stage chosen_stage(const Arguments *arguments) {
    if (!arguments->stage) {
        return (Stage){.kind = arguments->svg ? LISTING_NONE : LISTING_GRAPH};
    }
    for (size_t i = 0; i < LENGTH(STAGES); i++) {
        if (strcmp(STAGES[i].name, arguments->stage) == 0) {
            return STAGES[i];
        }
    }
    die_of_usage("show", "there is no stage \"%s\"", arguments->stage);
}

/* The last stage of each back end implies its device. */
static tj_device device_for(Stage stage, const Arguments *arguments) {
    if (stage.of_program != TJ_STAGE_LLVM && stage.of_program != TJ_STAGE_CUDA) {
        return arguments->device;
    }
    tj_device_type type = stage.of_program == TJ_STAGE_CUDA ? TJ_CUDA : TJ_CPU;
    if ((arguments->given & (OPTION_DEVICE | OPTION_CPU)) && arguments->device.type != type) {
        die_of_usage("show", "that device has no stage \"%s\"", stage.name);
    }
    return (tj_device){type, arguments->device.index};
}

static tj_program *dry_run(const tj_graph *graph, const Arguments *arguments, tj_device device) {
    tj_compile_options *options = options_from(arguments);
    require(tj_compile_options_set_device(options, device) == TJ_OK, NULL);
    require(tj_compile_options_set_dry_run(options, true) == TJ_OK, NULL);
    tj_program *program = tj_compile(graph, options);
    tj_compile_options_free(options);
    require(program != NULL, arguments->model);
    return program;
}

static char *listing_for(Stage stage, const tj_graph *graph, const tj_program *program) {
    switch (stage.kind) {
    case LISTING_GRAPH:
        return tj_graph_text(graph);
    case LISTING_DOT:
        return tj_program_dot(program);
    default:
        return tj_program_text(program, stage.of_program);
    }
}

static void show(const Arguments *arguments) {
    Stage stage = chosen_stage(arguments);
    tj_device device = device_for(stage, arguments);
    tj_graph *graph = load_graph(arguments);
    tj_program *program = stage.kind == LISTING_GRAPH ? NULL : dry_run(graph, arguments, device);
    if (stage.kind != LISTING_NONE) {
        char *listing = listing_for(stage, graph, program);
        require(listing != NULL, arguments->model);
        fputs(listing, stdout);
        finish_output(); /* before the picture, which a failure must not leave behind */
        free(listing);
    }
    if (arguments->svg) {
        char *picture = program ? tj_program_dot(program) : tj_graph_dot(graph);
        require(picture != NULL, arguments->model);
        write_svg(picture, arguments->svg);
        free(picture);
    }
    tj_program_free(program);
    tj_graph_free(graph);
}

// clang-format off
const Command SHOW_COMMAND = {
    .name = "show",
    .summary = "list or draw a model at any stage of compiling",
    .help =
        "usage: tracejit show MODEL [--stage STAGE] [--svg FILE] [OPTIONS]\n\n"
        "Lists a model at one stage of compiling, or draws it. No stage needs a GPU.\n\n"
        "  --stage STAGE      graph      as it was traced (the default)\n"
        "                     optimized  without detach, and simplified\n"
        "                     kernels    the fused kernels and their schedules\n"
        "                     plan       sizes, guards, buffers and launches\n"
        "                     llvm       LLVM IR, for the CPU\n"
        "                     cuda       CUDA source, for a GPU\n"
        "                     dot        the picture, in Graphviz's language\n"
        "  --svg FILE         draw it with Graphviz's dot, each fused group in a box;\n"
        "                     with --stage graph, as it was traced\n"
        HELP_EXAMPLES HELP_DEVICE HELP_CPU HELP_PIN,
    .operands = {"MODEL"},
    .optional = OPTION_INPUT | OPTION_STAGE | OPTION_SVG | OPTION_DEVICE | OPTION_CPU | OPTION_PIN,
    .carry_out = show,
};
// clang-format on
