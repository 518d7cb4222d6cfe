/* Small models that between them reach most of the tracer, the passes and the formats. */
#pragma once

#include "sweep.h"

enum {
    MOST_RESULTS = 4
};

typedef struct {
    tj_model *model; /* its user data is the array of weights */
    const char *inputs;
    const char *weights;
    size_t n_outputs;
    bool freezes;
} sample_model;

extern const sample_model training, decoding, vision, selecting, sampling, spectral, sparse_update;

/* A test whose state is one of the above. */
#define WITH_MODEL(test, sample) {#test "(" #sample ")", test, .initial_state = (void *)&sample}
#define WITH_EACH_MODEL(test)                                                                      \
    WITH_MODEL(test, training), WITH_MODEL(test, decoding), WITH_MODEL(test, vision),              \
        WITH_MODEL(test, selecting), WITH_MODEL(test, sampling), WITH_MODEL(test, spectral),       \
        WITH_MODEL(test, sparse_update)

/* A model with tensors of its own, whose values are the same each time. */
typedef struct {
    const sample_model *sample;
    tj_tensor *inputs[MAX_OPERANDS];
    tj_tensor *weights[MAX_OPERANDS];
    tj_tensor *outputs[MOST_RESULTS];
    size_t n_inputs;
    size_t n_weights;
} instance;

instance *new_instance(const sample_model *sample);
/* Makes its inputs and weights untouched_by_failure. */
instance *watched(instance *it);
/* Gives NULL on failure. The caller frees the graph. */
tj_graph *try_to_trace(instance *it);
tj_graph *trace_instance(instance *it);
tj_compile_options *options_for(const sample_model *sample);
tj_status run_instance(instance *it, tj_program *program);

/* What a run leaves in its outputs, its inputs and its weights. */
typedef struct {
    const array *arrays[MOST_RESULTS + 2 * MAX_OPERANDS];
} effects;

/* Of a run that meets no fault. */
effects usual_effects(const sample_model *sample);
void assert_effects(const instance *it, const effects *expected);
