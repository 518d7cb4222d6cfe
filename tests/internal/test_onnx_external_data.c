/* Weights beside an ONNX file, with a limit far below the real 2 GB. */
#include <tracejit/tracejit.h>

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

#include "formats/onnx/export/save.h"
#include "tracer/trace.h"

enum {
    COUNT = 1500,
    LIMIT = 4000
};

static void scale_and_shift(tj_tensor *const *in, tj_tensor **out, void *user) {
    tj_tensor *const *weights = user;
    out[0] = tj_add(tj_mul(in[0], weights[0]), weights[1]);
}

static tj_status save(const char *path, int shift, size_t limit) {
    tj_options options = {.dtype = TJ_I32};
    tj_tensor *weights[] = {tj_arange(0, COUNT, 1, options),
                            tj_full(TJ_SHAPE(COUNT), shift, options)};
    tj_graph *graph = tj_trace(scale_and_shift, weights, weights, 1, 1);
    assert_non_null(graph);
    tj_status status = onnx_save(graph->graph, path, limit);
    tj_graph_free(graph);
    return status;
}

static void check_saved(const char *path, int shift) {
    tj_graph *graph = tj_graph_load(path);
    tj_program *program = tj_compile(graph, NULL);
    tj_tensor *x = tj_full(TJ_SHAPE(COUNT), 3, (tj_options){.dtype = TJ_I32});
    tj_tensor *y = NULL;
    int32_t values[COUNT];
    assert_int_equal(tj_run(program, &x, 1, &y, 1), TJ_OK);
    assert_int_equal(tj_read(y, values, sizeof values), TJ_OK);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(values[i], 3 * i + shift);
    tj_program_free(program);
    tj_graph_free(graph);
}

static size_t count_data_files(void) {
    glob_t found = {0};
    glob("*.data", 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void weights_last_as_long_as_a_model_mentions_them(void **state) {
    (void)state;
    char folder[] = "/tmp/tracejit-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(save("a.onnx", 1, LIMIT), TJ_OK);
    assert_int_equal(link("a.onnx", "backup.onnx"), 0);
    assert_int_equal(save("a.onnx", 2, LIMIT), TJ_OK);
    assert_int_equal(save("a.onnx", 3, LIMIT), TJ_OK);
    assert_int_equal(save("a.onnx", 4, 10), TJ_UNSUPPORTED);
    assert_int_equal(count_data_files(), 2);
    check_saved("a.onnx", 3);
    check_saved("backup.onnx", 1);

    assert_int_equal(save("a.onnx", 5, MOST_ONNX_FILE_BYTES), TJ_OK);
    assert_int_equal(save("backup.onnx", 5, MOST_ONNX_FILE_BYTES), TJ_OK);
    assert_int_equal(unlink("a.onnx") + unlink("backup.onnx") + rmdir(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_last_as_long_as_a_model_mentions_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
