/* A graph that mixes the CPU and a GPU runs wholly on the GPU. Each input or capture that lives
 * elsewhere becomes one more input of the program, which a run fills with a copy. So does a written
 * one of any graph that is compiled for another device. tracer/staged_run.c does the copying. */
#pragma once

#include "ir/graph.h"

enum {
    NO_INPUT = -1
};

typedef struct {
    int input; /* NO_INPUT for a capture */
    tj_tensor *capture;
    const char *description;
    bool is_written;
    bool non_blocking;
} StagedSource;

typedef struct {
    bool is_on_host;
    bool non_blocking;
} StagedOutput;

typedef struct {
    LIST(StagedSource) sources; /* their copies follow the caller's inputs */
    const StagedOutput *outputs;
    LIST(tj_tensor *) captures; /* all, as the caller knows them */
} Staging;

typedef struct {
    tj_device device;
    bool keeps_devices; /* of the traced inputs and outputs; else the nodes are moved already */
    Arena *lasting;     /* for the staging; NULL where nothing can be staged */
} StagingRequest;

/* Gives a graph on one device, without `to`, and may spoil the one that it is given. Leaves
 * `staging` alone if a run needs no copies. */
Graph *stage_graph(Graph *graph, StagingRequest request, const Staging **staging);
