/* Times MiniLM through the JIT and as an ahead-of-time library, and checks that the two agree.
 * Usage: tracejit_aot_bench MINILM.tj FOLDER [cpu | cuda]. The library is written to FOLDER. */
#include <tracejit/tracejit.h>

#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

#include "fail.h"
#include "timing.h"

enum {
    HIDDEN = 384,
    TOKENS = 100, /* few enough for any vocabulary */
    ROUNDS = 15
};

static const double ROUND_SECONDS = 0.1;
/* Each side has its own thread pool, which spins a little while after its last job. */
static const struct timespec PAUSE = {.tv_nsec = 2000000};
static const int SIZES[][2] = {{1, 16}, {8, 64}, {16, 128}};

typedef struct {
    size_t (*workspace)(int64_t batch, int64_t length);
    /* The CPU's form has no stream, and ignores a spare argument. */
    int (*run)(int64_t batch, int64_t length, const void *ids, const void *mask, void *embeddings,
               void *workspace, size_t workspace_bytes, void *stream);
    const char *(*explain)(int code);
} library;

typedef struct {
    tj_device device;
    tj_program *program;
    library compiled;

    int64_t batch;
    int64_t length;
    tj_tensor *inputs[2];
    tj_tensor *jit_result;
    tj_tensor *aot_result;
    tj_tensor *workspace;
    size_t workspace_bytes;
} contest;

static void *symbol_of(void *handle, const char *name) {
    void *address = handle ? dlsym(handle, name) : NULL;
    if (!address)
        errx(EXIT_FAILURE, "%s", dlerror());
    return address;
}

static void check_code(const library *compiled, int code) {
    if (code != 0)
        errx(EXIT_FAILURE, "the library: %s", compiled->explain(code));
}

static library open_library(const char *folder, tj_device device) {
    char path[4096];
    snprintf(path, sizeof path, "%s/libminilm.so", folder);
    void *handle = dlopen(path, RTLD_NOW);
    library compiled = {symbol_of(handle, "minilm_workspace"), symbol_of(handle, "minilm_run"),
                        symbol_of(handle, "minilm_error")};
    if (device.type == TJ_CUDA) {
        int (*load)(int device) = symbol_of(handle, "minilm_load");
        check_code(&compiled, load(device.index));
    }
    return compiled;
}

static void compile_both(contest *c, const char *model, const char *folder) {
    tj_graph *graph = tj_graph_load(model);
    tj_compile_options *options = tj_compile_options_new();
    require(graph && tj_compile_options_set_device(options, c->device) == TJ_OK, model);
    c->program = tj_compile(graph, options);
    require(c->program && tj_compile_library(graph, options, folder, "minilm") == TJ_OK, model);
    c->compiled = open_library(folder, c->device);
    tj_compile_options_free(options);
    tj_graph_free(graph);
}

static tj_options on_device(const contest *c, tj_dtype dtype) {
    return (tj_options){.device = c->device, .dtype = dtype};
}

static void make_tensors(contest *c) {
    tj_shape shape = TJ_SHAPE(c->batch, c->length);
    tj_tensor *counting = tj_arange(0, c->batch * c->length, 1, on_device(c, TJ_I64));
    c->inputs[0] = tj_reshape(tj_remainder(counting, TOKENS), shape);
    c->inputs[1] = tj_ones(shape, on_device(c, TJ_BOOL));
    c->jit_result = tj_zeros(TJ_SHAPE(c->batch, HIDDEN), on_device(c, TJ_F32));
    c->aot_result = tj_ones_like(c->jit_result);
    c->workspace_bytes = c->compiled.workspace(c->batch, c->length);
    c->workspace = tj_empty(TJ_SHAPE((int64_t)c->workspace_bytes), on_device(c, TJ_U8));
    require(c->inputs[0] && c->inputs[1] && c->aot_result && c->workspace, "making tensors");
}

static void run_jit(const contest *c) {
    require(tj_run_into(c->program, c->inputs, 2, &c->jit_result, 1) == TJ_OK, "the JIT");
}

static void run_aot(const contest *c) {
    int code = c->compiled.run(c->batch, c->length, tj_data_ptr(c->inputs[0]),
                               tj_data_ptr(c->inputs[1]), tj_data_ptr(c->aot_result),
                               tj_data_ptr(c->workspace), c->workspace_bytes, NULL);
    check_code(&c->compiled, code);
}

static double seconds_per_call(const contest *c, void (*run)(const contest *)) {
    nanosleep(&PAUSE, NULL);
    double start = now();
    int calls = 0;
    do {
        run(c);
        require(tj_synchronize(c->device) == TJ_OK, "waiting");
        calls++;
    } while (now() - start < ROUND_SECONDS);
    return (now() - start) / calls;
}

static void check_agreement(const contest *c) {
    double agrees = 0;
    require(tj_item(tj_all_all(tj_eq(c->jit_result, c->aot_result)), &agrees) == TJ_OK,
            "comparing");
    if (agrees == 0)
        errx(EXIT_FAILURE, "the library's embeddings differ from the JIT's");
}

/* The two take turns, so that a drift in the machine's speed falls on both. */
static void compare(contest *c) {
    make_tensors(c);
    run_jit(c);
    run_aot(c);
    check_agreement(c);
    double jit[ROUNDS];
    double aot[ROUNDS];
    double ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        jit[round] = seconds_per_call(c, run_jit);
        aot[round] = seconds_per_call(c, run_aot);
        ratios[round] = aot[round] / jit[round];
    }
    printf("%5d %6d %9.3f %9.3f %9.3f %13.1f\n", (int)c->batch, (int)c->length,
           1e3 * median(jit, ROUNDS), 1e3 * median(aot, ROUNDS), median(ratios, ROUNDS),
           1e-6 * (double)c->workspace_bytes);
}

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4)
        errx(2, "usage: tracejit_aot_bench MINILM.tj FOLDER [cpu | cuda]");
    contest c = {0};
    require(tj_device_parse(argc == 4 ? argv[3] : "cpu", &c.device) == TJ_OK, "the device");
    compile_both(&c, argv[1], argv[2]);
    printf("batch length    JIT ms    AOT ms   AOT/JIT  workspace MB\n");
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++) {
        tj_scope scope = tj_scope_open();
        c.batch = SIZES[i][0];
        c.length = SIZES[i][1];
        compare(&c);
        tj_scope_close(scope);
    }
    tj_program_free(c.program);
    return 0;
}
