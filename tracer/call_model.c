#include "tracer/dispatch.h"

static tj_status check_results(const char *function, const Error *first, tj_tensor *const *results,
                               size_t count) {
    if (first->status != TJ_OK) {
        return fail(first->status, "%s", first->message);
    }
    for (size_t i = 0; i < count; i++) {
        if (!results[i] || results[i] == TJ_NONE) {
            return fail(TJ_INVALID, "%s: the model did not set output %zu", function, i);
        }
    }
    return TJ_OK;
}

tj_status call_model(const char *function, tj_model *model, void *user, tj_tensor *const *inputs,
                     tj_tensor **outputs, size_t n_outputs) {
    if (n_outputs > MAX_GRAPH_PORTS) {
        return fail(TJ_UNSUPPORTED, "%s: a model has at most %d outputs", function,
                    MAX_GRAPH_PORTS);
    }
    size_t bytes = n_outputs * sizeof *outputs;
    tj_tensor **results = host_acquire(bytes);
    if (!results) {
        return TJ_NO_MEMORY;
    }
    Error first = {TJ_OK, ""};
    Error *outer_latch = error_latch(&first);
    model(inputs, memset(results, 0, bytes), user);
    error_latch(outer_latch);

    tj_status status = check_results(function, &first, results, n_outputs);
    for (size_t i = 0; i < n_outputs; i++) {
        outputs[i] = status == TJ_OK ? results[i] : NULL;
    }
    host_release(results);
    return status;
}
