#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tracejit/tracejit.h>

static void scale_plus_one(tj_tensor *const *in, tj_tensor **out, void *factor) {
    out[0] = tj_add(tj_mul(in[0], *(int *)factor), 1);
}

static tj_graph *reloaded(const tj_graph *graph) {
    char path[] = "/tmp/tracejit-XXXXXX.tj";
    close(mkstemps(path, strlen(".tj")));
    tj_graph *loaded = tj_graph_save(graph, path) == TJ_OK ? tj_graph_load(path) : NULL;
    remove(path);
    return loaded;
}

static tj_tensor *replayed(const tj_graph *graph, tj_tensor *x) {
    tj_program *program = tj_compile(graph, NULL);
    tj_tensor *y = NULL;
    tj_run(program, &x, 1, &y, 1);
    tj_program_free(program);
    return y;
}

static bool holds(tj_tensor *t, double expected) {
    double value = 0;
    return tj_item(t, &value) == TJ_OK && value == expected;
}

bool plugin_has_device(const char *device) {
    return strcmp(device, "cpu") == 0 || tj_cuda_device_count() > 0;
}

bool plugin_computes_right(const char *device, int factor) {
    tj_options options = {.dtype = TJ_F32};
    tj_device_parse(device, &options.device);
    tj_tensor *x = tj_from_data(&(float){3}, TJ_SHAPE(1), options);
    tj_tensor *eager = NULL;
    scale_plus_one(&x, &eager, &factor);
    tj_graph *graph = tj_trace(scale_plus_one, &factor, &x, 1, 1);
    tj_graph *loaded = reloaded(graph);
    double expected = 3 * factor + 1;
    bool is_right = holds(eager, expected) && holds(replayed(graph, x), expected) &&
                    holds(replayed(loaded, x), expected);
    tj_graph_free(loaded);
    tj_graph_free(graph);
    fputs(tj_error_message(), stderr);
    return is_right;
}
