/* Shows that tracing and the passes take time in proportion to the graph, for graphs of several
 * shapes. The passes are a dry run, which stops before machine code.
 *
 * Usage: tracejit_graph_bench [cpu | cuda] [SHAPE [NODES]] */
#include <stdio.h>
#include <string.h>

#include "fail.h"
#include "timing.h"

enum {
    WIDTH = 16,
    ROWS = 64,
    PROBE_REPEATS = 2 * ROWS
};

static const int NODE_COUNTS[] = {10000, 100000};

/* Each shape repeats some piece of work on a [ROWS, WIDTH] input. */
typedef tj_tensor *graph_shape(tj_tensor *x, int repeats, tj_tensor **weights);

static tj_tensor *chain(tj_tensor *x, int repeats, tj_tensor **weights) {
    for (int i = 0; i < repeats; i++)
        x = tj_add(tj_mul(tj_abs(x), 0.5), tj_select(weights[i % 2], 0, 0));
    return x;
}

/* Branches that all start at the input, and are all alive until the end. */
static tj_tensor *wide(tj_tensor *x, int repeats, tj_tensor **weights) {
    tj_tensor **branches = allocate(repeats, sizeof *branches);
    for (int i = 0; i < repeats; i++)
        branches[i] = tj_amax(tj_mul(x, tj_select(weights[i], 0, 0)), 1, false);
    tj_tensor *all = tj_stack(branches, repeats, 0);
    free(branches);
    return all;
}

static tj_tensor *outputs(tj_tensor *x, int repeats, tj_tensor **weights) {
    for (int i = 0; i < repeats; i++)
        tj_add_output(tj_relu(tj_sub(tj_mul(weights[i], 0.5), tj_select(x, 0, 0))));
    return x;
}

static tj_tensor *transformer(tj_tensor *x, int repeats, tj_tensor **weights) {
    x = tj_unsqueeze(x, 0);
    for (int i = 0; i < repeats; i++) {
        tj_tensor *normed = tj_layer_norm(x, TJ_SHAPE(WIDTH), TJ_NONE, TJ_NONE, 1e-5);
        tj_tensor *query = tj_gelu(tj_linear(normed, weights[i], TJ_NONE));
        x = tj_add(x, tj_scaled_dot_product_attention(query, x, x, TJ_NONE, true, TJ_NONE));
    }
    return x;
}

/* The transformer with its gradients, and an update of each weight in place. */
static tj_tensor *training(tj_tensor *x, int repeats, tj_tensor **weights) {
    tj_tensor *loss = tj_sum_all(transformer(x, repeats, weights));
    tj_tensor **gradients = allocate(repeats, sizeof *gradients);
    require(tj_grad(loss, weights, repeats, gradients) == TJ_OK, "training");
    for (int i = 0; i < repeats; i++)
        tj_sub_(weights[i], tj_mul(gradients[i], 0.01));
    free(gradients);
    return loss;
}

/* One weight serves every step, so its gradient has a term from each. */
static tj_tensor *recurrence(tj_tensor *x, int repeats, tj_tensor **weights) {
    tj_tensor *state = tj_narrow(x, 0, 0, 1);
    for (int i = 0; i < repeats; i++)
        state = tj_tanh(tj_add(tj_matmul(state, weights[0]), tj_select(x, 0, i % ROWS)));
    tj_tensor *gradient;
    require(tj_grad(tj_sum_all(state), weights, 1, &gradient) == TJ_OK, "recurrence");
    return gradient;
}

static tj_tensor *writes(tj_tensor *x, int repeats, tj_tensor **weights) {
    for (int i = 0; i < repeats; i++) {
        tj_tensor *above = tj_mul(tj_select(x, 0, i % ROWS), tj_select(weights[0], 0, 0));
        tj_add_(tj_select(x, 0, (i + 1) % ROWS), above);
    }
    return tj_sum_all(x);
}

static const struct {
    const char *name;
    graph_shape *build;
} SHAPES[] = {{"chain", chain},       {"wide", wide},
              {"outputs", outputs},   {"transformer", transformer},
              {"training", training}, {"recurrence", recurrence},
              {"writes", writes}};

typedef struct {
    graph_shape *build;
    int repeats;
    tj_tensor **weights;
} recipe;

typedef struct {
    size_t nodes;
    double trace_seconds;
    double pass_seconds;
} costs;

static void model(tj_tensor *const *in, tj_tensor **out, void *user) {
    const recipe *plan = user;
    out[0] = plan->build(in[0], plan->repeats, plan->weights);
}

/* The listing has a line for each node, and a few more. */
static size_t count_nodes(const tj_graph *graph) {
    char *text = tj_graph_text(graph);
    require(text != NULL, "listing");
    size_t count = 0;
    for (const char *at = strstr(text, " = "); at; at = strstr(at + 1, " = "))
        count++;
    free(text);
    return count;
}

static costs measure(const char *name, recipe plan, const tj_compile_options *options) {
    tj_scope scope = tj_scope_open();
    tj_options meta = {.device = {TJ_META, 0}, .dtype = TJ_F32};
    tj_tensor *example = tj_empty(TJ_SHAPE(ROWS, WIDTH), meta);
    plan.weights = allocate(plan.repeats + 1, sizeof *plan.weights);
    for (int i = 0; i <= plan.repeats; i++)
        plan.weights[i] = tj_empty(TJ_SHAPE(WIDTH, WIDTH), meta);

    double start = now();
    tj_graph *graph = tj_trace(model, &plan, &example, 1, 1);
    require(graph != NULL, name);
    double traced = now();
    tj_program *program = tj_compile(graph, options);
    require(program != NULL, name);
    costs result = {.trace_seconds = traced - start, .pass_seconds = now() - traced};
    result.nodes = count_nodes(graph);

    tj_program_free(program);
    tj_graph_free(graph);
    free(plan.weights);
    tj_scope_close(scope);
    return result;
}

static void report(const char *name, graph_shape *build, int nodes,
                   const tj_compile_options *options) {
    size_t probed =
        measure(name, (recipe){.build = build, .repeats = PROBE_REPEATS}, options).nodes;
    size_t twice =
        measure(name, (recipe){.build = build, .repeats = 2 * PROBE_REPEATS}, options).nodes;
    int repeats = (int)((size_t)nodes * PROBE_REPEATS / (twice - probed)) + 1;
    costs found = measure(name, (recipe){.build = build, .repeats = repeats}, options);
    printf("| %s | %zu | %.0f | %.0f | %.1f |\n", name, found.nodes, found.trace_seconds * 1e3,
           found.pass_seconds * 1e3,
           (found.trace_seconds + found.pass_seconds) * 1e6 / (double)found.nodes);
    fflush(stdout);
}

int main(int argc, char **argv) {
    tj_device device;
    tj_compile_options *options = tj_compile_options_new();
    require(tj_device_parse(argc > 1 ? argv[1] : "cpu", &device) == TJ_OK &&
                tj_compile_options_set_device(options, device) == TJ_OK &&
                tj_compile_options_set_dry_run(options, true) == TJ_OK,
            "options");
    puts("| graph | nodes | tracing, ms | passes, ms | µs a node |\n|---|--:|--:|--:|--:|");
    for (size_t i = 0; i < sizeof SHAPES / sizeof *SHAPES; i++) {
        if (argc > 2 && strcmp(argv[2], SHAPES[i].name) != 0)
            continue;
        if (argc > 3) {
            report(SHAPES[i].name, SHAPES[i].build, (int)strtol(argv[3], NULL, 10), options);
            continue;
        }
        for (size_t size = 0; size < sizeof NODE_COUNTS / sizeof *NODE_COUNTS; size++)
            report(SHAPES[i].name, SHAPES[i].build, NODE_COUNTS[size], options);
    }
    tj_compile_options_free(options);
    return EXIT_SUCCESS;
}
