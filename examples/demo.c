/* Traces a small model once, shows what the compiler makes of it, and replays it at several batch
 * sizes beside eager mode. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <tracejit/tracejit.h>

#include "support.h"

enum {
    SIDE = 8,
    FEATURES = SIDE * SIDE,
    HIDDEN = 256,
    TRACED_BATCH = 4
};

static const int REPLAYED_BATCHES[] = {1, 7, 64, 1000};
static const double TOLERANCE = 1e-4;
static const double SECONDS_PER_TIMING = 0.1;

typedef struct {
    tj_tensor *norm_weight, *norm_bias;
    tj_tensor *up_weight, *up_bias;
    tj_tensor *down_weight, *down_bias;
} Weights;

/* ---- The model: ordinary C, which runs at once when called and is recorded when traced. */

static tj_tensor *mlp_block(const Weights *weights, tj_tensor *images) {
    /* In a trace tj_dim is a symbol, so every replay reads the batch size anew. */
    tj_tensor *x = tj_reshape(images, TJ_SHAPE(tj_dim(images, 0), -1));

    tj_tensor *normed =
        tj_layer_norm(x, TJ_SHAPE(FEATURES), weights->norm_weight, weights->norm_bias, 1e-5);
    tj_tensor *hidden = tj_gelu(tj_linear(normed, weights->up_weight, weights->up_bias));
    tj_tensor *update = tj_linear(hidden, weights->down_weight, weights->down_bias);

    /* The passes fold this square root to 0.5, and erase the detach. */
    tj_tensor *gain = tj_sqrt(tj_full(TJ_SCALAR_SHAPE, 0.25, tj_options_of(x)));
    return tj_add(tj_detach(x), tj_mul(update, gain));
}

/* What tj_trace calls. The names appear in listings and in the message of a failed guard. */
static void traced_mlp_block(tj_tensor *const *inputs, tj_tensor **outputs, void *weights) {
    tj_tensor *images = tj_name(inputs[0], "images");
    tj_name_size(tj_dim(images, 0), "batch");
    tj_name_size(tj_dim(images, 1), "height");
    tj_name_size(tj_dim(images, 2), "width");
    outputs[0] = tj_name(mlp_block(weights, images), "features");
}

/* ---- Made-up data. */

/* Uniform between -bound and bound. */
static tj_tensor *random_tensor(tj_shape shape, double bound, tj_device device) {
    tj_tensor *host = tj_empty(shape, (tj_options){.dtype = TJ_F32});
    require(host != NULL);
    float *values = tj_data_ptr(host);
    int64_t count = tj_size_value(tj_numel(host));
    for (int64_t i = 0; i < count; i++) {
        values[i] = (float)(bound * (2 * drand48() - 1));
    }
    tj_tensor *tensor = tj_to(host, (tj_options){.device = device, .dtype = TJ_F32}, false);
    require(tensor != NULL);
    return tensor;
}

static tj_tensor *random_images(int batch, tj_device device) {
    return random_tensor(TJ_SHAPE(batch, SIDE, SIDE), 1.0, device);
}

static Weights random_weights(tj_device device) {
    Weights weights;
    weights.norm_weight = random_tensor(TJ_SHAPE(FEATURES), 1.0, device);
    weights.norm_bias = random_tensor(TJ_SHAPE(FEATURES), 0.1, device);
    weights.up_weight = random_tensor(TJ_SHAPE(HIDDEN, FEATURES), 0.1, device);
    weights.up_bias = random_tensor(TJ_SHAPE(HIDDEN), 0.1, device);
    weights.down_weight = random_tensor(TJ_SHAPE(FEATURES, HIDDEN), 0.1, device);
    weights.down_bias = random_tensor(TJ_SHAPE(FEATURES), 0.1, device);
    return weights;
}

/* ---- Trace once. */

static void print_listing(const char *title, char *text) {
    require(text != NULL);
    printf("== %s\n%s\n", title, text);
    free(text);
}

static tj_program *trace_and_compile(Weights *weights, tj_device device) {
    tj_tensor *example = random_images(TRACED_BATCH, device);
    tj_graph *graph = tj_trace(traced_mlp_block, weights, &example, 1, 1);
    require(graph != NULL);
    print_listing("The graph as traced", tj_graph_text(graph));

    tj_program *program = tj_compile(graph, NULL);
    require(program != NULL);
    tj_graph_free(graph);
    print_listing("The graph after the passes", tj_program_text(program, TJ_STAGE_OPTIMIZED));
    printf("Fusion left %zu kernels.\n\n", tj_program_kernel_count(program));
    return program;
}

/* ---- Replay at any size. */

typedef struct {
    const Weights *weights;
    tj_program *program;
    tj_device device;
} Demo;

typedef tj_tensor *Runner(const Demo *demo, tj_tensor *images);

static tj_tensor *run_eagerly(const Demo *demo, tj_tensor *images) {
    return mlp_block(demo->weights, images);
}

static tj_tensor *replay(const Demo *demo, tj_tensor *images) {
    tj_tensor *features;
    return tj_run(demo->program, &images, 1, &features, 1) == TJ_OK ? features : NULL;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The fastest of many calls, which is the one that other processes disturbed least. */
static double best_microseconds(Runner *run, const Demo *demo, tj_tensor *images) {
    double best = INFINITY;
    double deadline = seconds_now() + SECONDS_PER_TIMING;
    do {
        double start = seconds_now();
        tj_scope scope = tj_scope_open();
        require(run(demo, images) != NULL);
        require(tj_synchronize(demo->device) == TJ_OK);
        tj_scope_close(scope);
        best = fmin(best, seconds_now() - start);
    } while (seconds_now() < deadline);
    return best * 1e6;
}

static void compare_at(const Demo *demo, int batch) {
    tj_tensor *images = random_images(batch, demo->device);
    double difference = largest_difference(run_eagerly(demo, images), replay(demo, images));
    if (isnan(difference) || difference > TOLERANCE) {
        die("at batch size %d, replay and eager mode differ by %g", batch, difference);
    }
    double eager_time = best_microseconds(run_eagerly, demo, images);
    double replay_time = best_microseconds(replay, demo, images);
    printf("%6d %12.1f %12.1f %8.1fx %11.1e\n", batch, eager_time, replay_time,
           eager_time / replay_time, difference);
}

static void compare_with_eager_mode(const Demo *demo) {
    printf("== Traced at batch size %d, replayed at others\n", TRACED_BATCH);
    printf("%6s %12s %12s %9s %11s\n", "batch", "eager (us)", "replay (us)", "speedup",
           "difference");
    for (size_t i = 0; i < sizeof REPLAYED_BATCHES / sizeof REPLAYED_BATCHES[0]; i++) {
        compare_at(demo, REPLAYED_BATCHES[i]);
    }
}

static void show_a_refusal(const Demo *demo) {
    tj_tensor *too_wide = random_tensor(TJ_SHAPE(2, SIDE, SIDE + 1), 1.0, demo->device);
    if (replay(demo, too_wide)) {
        die("images that do not fit the weights were not refused");
    }
    require(tj_error_status() == TJ_GUARD_FAILED);
    printf("\n== Images that do not fit the weights are refused\n%s\n", tj_error_message());
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fputs("usage: demo [cpu | cuda | cuda:N]\n", stderr);
        return 2;
    }
    tj_device device;
    require(tj_device_parse(argc == 2 ? argv[1] : "cpu", &device) == TJ_OK);

    tj_scope scope = tj_scope_open();
    Weights weights = random_weights(device);
    Demo demo = {&weights, trace_and_compile(&weights, device), device};
    compare_with_eager_mode(&demo);
    show_a_refusal(&demo);
    tj_program_free(demo.program);
    tj_scope_close(scope);
    return 0;
}
