/* Models that several tests compile ahead of time. Both map x[batch, FEATURES] to one output. */
#pragma once

#include "support/support.h"

enum {
    FEATURES = 20,
    HIDDEN = 32,
    CLASSES = 10,
    CLASSIFIER_WEIGHT_BYTES = (FEATURES * HIDDEN + HIDDEN * CLASSES + CLASSES) * sizeof(float)
};

/* Two layers and a softmax. */
tj_graph *trace_classifier(void);
/* Every kind of kernel, dtype and cast, for trying out a target. */
tj_graph *trace_medley(void);

tj_tensor *sample_batch(int batch);
/* What the JIT gives for the back end under test. */
tj_tensor *jit_result(const tj_graph *graph, tensor_list inputs);
