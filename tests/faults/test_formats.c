/* Running out of memory while a file is spelled out or read. The models share most of that code, so
 * each fails only the lines that none before it has. */
#include "models.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *text_in(const char *path) {
    return result_text(tj_graph_text(owned_graph(tj_graph_load(path))));
}

static void load(const char *path) {
    const char *usual = text_in(path);
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_graph *graph = NULL;
        bool has_worked = SUCCEEDS((graph = tj_graph_load(path)) != NULL);
        if (has_worked)
            assert_string_equal(result_text(tj_graph_text(owned_graph(graph))), usual);
        else
            assert_contains(tj_error_message(), path);
    }
}

static void save_and_load(const sample_model *sample, const char *path) {
    enter_scratch_folder();
    tj_graph *graph = trace_instance(new_instance(sample));
    assert_ok(tj_graph_save(graph, path));
    const char *usual = text_in(path);
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        if (SUCCEEDS(tj_graph_save(graph, path) == TJ_OK))
            assert_string_equal(text_in(path), usual);
    }
    load(path);
}

static void as_text(void **state) {
    save_and_load(*state, "model.tj");
}

static void as_onnx(void **state) {
    save_and_load(*state, "model.onnx");
}

MODEL(scale) {
    out[0] = tj_mul(in[0], (tj_tensor *)user);
}

TEST(onnx_with_guards_and_external_data) {
    enter_scratch_folder();
    forget_lines(); /* the metadata's guards go through the parser of text, which has had its turn
                     */
    tj_tensor *weight = sample_tensor("f32[600]");
    assert_ok(save_onnx_in_two_files(trace_model(scale, weight, INPUTS(weight), 1), "model.onnx"));
    load("model.onnx");
}

MODEL(fold_in_sevens) {
    out[0] = tj_reshape(in[0], TJ_SHAPE(-1, 7));
}

/* Renames the metadata that holds the examples, so that the importer has to search for some. */
static void hide_examples(const char *path) {
    static const char KEY[] = "tracejit.guards";
    char bytes[1 << 14];
    int file = open(path, O_RDWR);
    ssize_t size = file < 0 ? -1 : read(file, bytes, sizeof bytes);
    const char *key = size < 0 ? NULL : memmem(bytes, (size_t)size, KEY, strlen(KEY));
    assert_true(key && pwrite(file, "T", 1, key - bytes) == 1 && close(file) == 0);
}

TEST(onnx_whose_first_examples_do_not_fit) {
    enter_scratch_folder();
    tj_graph *graph = trace_model(fold_in_sevens, NULL, INPUTS(sample_tensor("f32[14]")), 1);
    assert_ok(tj_graph_save(graph, "model.onnx"));
    hide_examples("model.onnx");
    load("model.onnx");
}

/* Jansson's buffer for a token first grows at 16 bytes, and a closing quote is the worst to lose.
 */
TEST(safetensors_with_a_long_name) {
    enter_scratch_folder();
    const array *values = sample_array("f32[2,3]");
    tj_tensor *stored = tensor_from_array(values, LAYOUT_CONTIGUOUS);
    for (int length = 13; length <= 15; length++) {
        const char *name = formatted("%0*d", length, 7);
        assert_ok(tj_safetensors_save("file", &name, &stored, 1));
        FOR_EVERY_FAULT(FAULT_MEMORY) {
            tj_safetensors *file = NULL;
            tj_tensor *loaded = NULL;
            bool has_worked = SUCCEEDS((file = tj_safetensors_open("file")) &&
                                       (loaded = tj_safetensors_get(file, name)));
            if (has_worked)
                assert_equals(loaded, values);
            tj_safetensors_close(file);
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_EACH_MODEL(as_text),
        WITH_MODEL(as_onnx, decoding),
        WITH_MODEL(as_onnx, vision),
        WITH_MODEL(as_onnx, training),
        cmocka_unit_test(onnx_with_guards_and_external_data),
        cmocka_unit_test(onnx_whose_first_examples_do_not_fit),
        cmocka_unit_test(safetensors_with_a_long_name),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
