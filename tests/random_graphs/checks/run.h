/* One run of a recipe's model through the library, and what the oracle says of it. */
#pragma once

#include "buffers.h"
#include "random_graphs/oracle/oracle.h"

typedef struct {
    const Oracle *oracle;
    const char *mode; /* for messages */
    tj_device device;
    Buffer leaves[MAX_STEPS + 1];
    tj_tensor *inputs[MAX_STEPS];
    size_t input_count;
    tj_tensor *outputs[MAX_RESULTS];
    Buffer given_outputs[MAX_RESULTS];              /* where the caller provides them */
    bool has_own_captures;                          /* which cannot be seen from outside */
    const array *seen[MAX_STEPS + 1 + MAX_RESULTS]; /* written leaves, then the outputs */
} Run;

typedef struct {
    char text[600]; /* of the first mismatch; empty if there is none */
    Point point;
    uint64_t elements;         /* that were compared with the oracle */
    uint64_t unknown_elements; /* of those, the ones that it could not bound */
} Findings;

/* With new inputs. The captures are those of `sharing`, set back, or new ones if that is NULL. */
Run *run_new(const Oracle *oracle, const char *mode, tj_device device, const Run *sharing);
void run_provide_outputs(Run *run);
/* A tj_model, whose user data is a run. */
void recipe_model(tj_tensor *const *inputs, tj_tensor **outputs, void *user);

/* ---- compare.c. Each gives false after it has noted a mismatch. */
bool mismatch(Findings *findings, const Run *run, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Of outputs, written leaves and guard bytes; and which of them share memory. */
bool matches_oracle(Findings *findings, Run *run);
/* After that: the same bits, wherever no float sum leaves room for others. */
bool matches_run(Findings *findings, const Run *run, const Run *other);
bool wrote_nothing(Findings *findings, const Run *run);

/* ---- library.c */
typedef struct Library Library;
/* NULL after an error. */
Library *library_build(const tj_graph *graph, const tj_compile_options *options, tj_device device);
/* Gives NULL, or the reason why it failed. The run must provide its outputs. */
const char *library_call(const Library *library, Run *run);
