/* Takes one recipe through the library in every mode. */
#pragma once

#include "run.h"

typedef struct {
    tj_device device;
    bool only_compiles;     /* for CUDA, from a trace on the CPU */
    uint64_t aot_period;    /* of the seeds that are compiled to a library too; 0 for none */
    uint64_t sample_period; /* of those that run eagerly and from text too */
    bool is_verbose;        /* names each refusal */
    const char *keep_as;    /* a path without its extension, for the graph and the failing inputs */
} Settings;

typedef struct {
    Findings findings;
    uint64_t kernels;
    uint64_t replays; /* at points where the model is valid */
    uint64_t refused_replays;
    uint64_t invalid_replays; /* that were rightly refused */
    uint64_t eager_runs;
    uint64_t text_runs;
    uint64_t library_runs;
    bool is_refused;
} Report;

Report check_recipe(const Oracle *oracles, const Settings *settings);
