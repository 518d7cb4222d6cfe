/* Traces a small classifier, saves it as text, loads it again and replays it at a new size.
 *
 *     export FILE.tj */
#include <stdio.h>
#include <stdlib.h>

#include <tracejit/tracejit.h>

#include "support.h"

enum {
    FEATURES = 16,
    CLASSES = 3
};

typedef struct {
    tj_tensor *weight;
    tj_tensor *bias;
} Classifier;

/* The names go into the file, and from there to the command line and to generated headers. */
static void classify(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    const Classifier *classifier = user;
    tj_tensor *features = tj_name(inputs[0], "features");
    tj_name_size(tj_dim(features, 0), "batch");
    tj_tensor *weight = tj_name(classifier->weight, "weight");
    tj_tensor *bias = tj_name(classifier->bias, "bias");
    tj_tensor *scores = tj_name(tj_linear(features, weight, bias), "scores");
    outputs[0] = tj_name(tj_softmax(scores, -1), "probabilities");
}

static tj_tensor *made_up(int rows, int columns) {
    tj_tensor *steps = tj_arange(0, rows * columns, 1, (tj_options){0});
    return tj_reshape(tj_sin(steps), TJ_SHAPE(rows, columns));
}

static void save(Classifier *classifier, const char *path) {
    tj_tensor *example = made_up(4, FEATURES);
    tj_graph *graph = tj_trace(classify, classifier, &example, 1, 1);
    require(tj_graph_save(graph, path) == TJ_OK);
    tj_graph_free(graph);
}

/* This needs neither the model's code nor its weights. */
static tj_tensor *load_and_run(const char *path, tj_tensor *features) {
    tj_graph *graph = tj_graph_load(path);
    tj_program *program = tj_compile(graph, NULL);
    tj_tensor *probabilities = NULL;
    require(tj_run(program, &features, 1, &probabilities, 1) == TJ_OK);
    tj_program_free(program);
    tj_graph_free(graph);
    return probabilities;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        die("usage: export FILE.tj");
    }
    tj_scope scope = tj_scope_open();
    Classifier classifier = {made_up(CLASSES, FEATURES), tj_flatten(made_up(1, CLASSES), 0, 1)};
    save(&classifier, argv[1]);

    tj_tensor *features = made_up(100, FEATURES);
    tj_tensor *eager = NULL;
    classify(&features, &eager, &classifier);
    double difference = largest_difference(load_and_run(argv[1], features), eager);
    printf("Saved %s. At batch 100 it differs from eager mode by %g.\n", argv[1], difference);
    tj_scope_close(scope);
    return difference < 1e-5 ? EXIT_SUCCESS : EXIT_FAILURE;
}
