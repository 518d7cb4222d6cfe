/* The pair of files that a saved graph is. Each test runs in a new, empty folder. */
#include "support/folder.h"
#include "support/memory_cap.h"
#include "support/support.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

MODEL(returns_captures) {
    const tensor_list *captures = user;
    for (size_t i = 0; i < captures->count; i++)
        out[i] = captures->items[i];
}

static tj_graph *graph_returning(tensor_list captures) {
    return trace_model(returns_captures, &captures, (tensor_list){0}, captures.count);
}

static tj_graph *graph_filled_with(double value) {
    return graph_returning(INPUTS(tj_add(tj_zeros(TJ_SHAPE(20), device_options(TJ_F16)), value)));
}

static double value_in(const char *path) {
    tj_program *program = compile_graph(owned_graph(tj_graph_load(path)), NULL);
    double value = 0;
    assert_ok(tj_item(tj_select(replay(program, (tensor_list){0}), 0, 19), &value));
    return value;
}

static const char *only_weights(void) {
    path_list found = paths_matching("*.safetensors");
    assert_int_equal(found.count, 1);
    return found.paths[0];
}

/* Saves the tensors, checks that they load, and gives them as the host sees them. */
static tj_tensor **save_and_load(tensor_list tensors) {
    tj_graph *graph = graph_returning(tensors);
    assert_ok(tj_graph_save(graph, "model.tj"));
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, (tj_device){TJ_CPU, 0}));
    tj_tensor **loaded = scratch_memory(tensors.count * sizeof *loaded);
    assert_ok(tj_run(compile_graph(reload(graph), options), NULL, 0, loaded, tensors.count));
    for (size_t i = 0; i < tensors.count; i++)
        assert_equals(loaded[i], array_from_tensor(tensors.items[i]));
    return loaded;
}

static off_t file_size(const char *path) {
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    return info.st_size;
}

static ptrdiff_t bytes_between(const tj_tensor *a, const tj_tensor *b) {
    return (char *)tj_data_ptr(b) - (char *)tj_data_ptr(a);
}

TEST(shared_storage_is_stored_once_and_shared_again) {
    enter_scratch_folder();
    tj_tensor *table = sample_tensor("f32[100,10]");
    tj_tensor **loaded = save_and_load(
        INPUTS(tj_select(table, 1, 3), table, tj_transpose(table, 0, 1), tj_select(table, 0, 7)));
    assert_in_range(file_size(only_weights()), 4000, 4200);
    assert_int_equal(bytes_between(loaded[1], loaded[0]), 3 * sizeof(float));
    assert_int_equal(bytes_between(loaded[1], loaded[2]), 0);
    assert_int_equal(bytes_between(loaded[1], loaded[3]), 70 * sizeof(float));
}

TEST(slices_that_do_not_meet_still_share) {
    enter_scratch_folder();
    tj_tensor *buffer = sample_tensor("i16[100]");
    tj_tensor **loaded =
        save_and_load(INPUTS(tj_narrow(buffer, 0, 10, 20), tj_narrow(buffer, 0, 50, 5)));
    assert_int_equal(bytes_between(loaded[0], loaded[1]), 40 * sizeof(int16_t));
}

TEST(two_dtypes_may_share_memory) {
    enter_scratch_folder();
    tj_tensor *words = sample_tensor("i32[20]");
    char *data = tj_data_ptr(words);
    tj_tensor *halves =
        tj_from_blob(data + 2, TJ_SHAPE(30), NULL, device_options(TJ_I16), NULL, NULL);
    tj_tensor **loaded = save_and_load(INPUTS(words, halves));
    assert_int_equal(bytes_between(loaded[0], loaded[1]), 2);
}

TEST(a_view_on_its_own_stores_no_more_than_it_needs) {
    enter_scratch_folder();
    tj_tensor *column = tj_select(sample_tensor("f32[50,100]"), 1, 3);
    tj_tensor *repeated = tj_expand(sample_tensor("f32[5]"), TJ_SHAPE(1000, 5));
    save_and_load(INPUTS(column, repeated, sample_tensor("f32[0,3]"), sample_tensor("bool[2,2]")));
    assert_in_range(file_size(only_weights()), 220, 500);
}

TEST(saving_again_removes_weights_that_no_graph_uses) {
    enter_scratch_folder();
    assert_ok(tj_graph_save(graph_filled_with(1), "model.tj"));
    put_file("model.tj.bak", file_text("model.tj"));
    assert_ok(tj_graph_save(graph_filled_with(2), "model.tj"));
    assert_ok(tj_graph_save(graph_filled_with(3), "model.tj"));
    assert_ok(tj_graph_save(owned_graph(tj_graph_load("model.tj")), "model.tj"));
    assert_int_equal(paths_matching("*").count, 4);
    assert_true(value_in("model.tj.bak") == 1);
    assert_true(value_in("model.tj") == 3);
}

/* A limit on the size of files stops a save at any byte: by killing it, or by failing the write. */
static bool save_within(const tj_graph *graph, rlim_t bytes, void (*on_limit)(int signal)) {
    pid_t saver = fork();
    if (saver == 0) {
        signal(SIGXFSZ, on_limit);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
        _exit(tj_graph_save(graph, "model.tj"));
    }
    int status = 0;
    assert_int_equal(waitpid(saver, &status, 0), saver);
    return status == 0;
}

TEST(a_failed_or_killed_save_leaves_the_old_pair) {
    if (runs_on_cuda())
        skip(); /* A forked child cannot use CUDA. */
    enter_scratch_folder();
    assert_ok(tj_graph_save(graph_filled_with(1), "model.tj"));
    tj_graph *newer = graph_filled_with(2);
    rlim_t text_bytes = (rlim_t)file_size("model.tj");
    assert_true((rlim_t)file_size(only_weights()) + 10 < text_bytes);
    for (rlim_t bytes = 0; bytes < text_bytes; bytes += 10) {
        assert_false(save_within(newer, bytes, SIG_IGN));
        assert_int_equal(paths_matching("*").count, 2);
    }
    for (rlim_t bytes = 0; bytes < text_bytes; bytes += 10) {
        assert_false(save_within(newer, bytes, SIG_DFL));
        assert_true(value_in("model.tj") == 1);
    }
    assert_true(save_within(newer, text_bytes, SIG_DFL));
    assert_true(value_in("model.tj") == 2);
}

TEST(the_wrong_weights_are_refused) {
    enter_scratch_folder();
    assert_ok(tj_graph_save(graph_filled_with(1), "model.tj"));
    const char *weights = only_weights();
    tj_tensor *other = sample_tensor("f32[20]");
    assert_ok(tj_safetensors_save(weights, &(const char *){"weight0"}, &other, 1));
    assert_refused(tj_graph_load("model.tj"), TJ_BAD_FILE, "model.tj:2:", "not the weights");
    assert_int_equal(unlink(weights), 0);
    assert_refused(tj_graph_load("model.tj"), TJ_BAD_FILE, weights, "No such file");
}

static tj_graph *load_with(const char *weights, const char *capture) {
    put_file("inner/model.tj",
             formatted("tracejit 1\nweights \"%s\"\n%%w: %s\noutput %%w\nend\n", weights, capture));
    return tj_graph_load("inner/model.tj");
}

TEST(a_file_reaches_only_its_own_folder_and_tensors) {
    assert_true(runs_on_cuda() || cap_memory_at_4_gb()); /* the driver maps far more */
    enter_scratch_folder();
    tj_tensor *stored = sample_tensor("f32[2,3]");
    const char *whole = "float32[2, 3] = capture \"w\"";
    assert_int_equal(mkdir("inner", 0700), 0);
    assert_ok(tj_safetensors_save("outer", &(const char *){"w"}, &stored, 1));
    assert_ok(tj_safetensors_save("inner/own", &(const char *){"w"}, &stored, 1));
    assert_int_equal(symlink("../outer", "inner/link"), 0);
    owned_graph(load_with("own", whole));
    assert_refused(load_with("../outer", whole), TJ_BAD_FILE, "out of the graph's folder");
    assert_refused(load_with("link", whole), TJ_BAD_FILE, "out of the graph's folder");

    static const char *const misfits[] = {
        "float32[3, 2] = capture \"w\"",
        "int32[2, 3] = capture \"w\"",
        "float32[6] = capture \"w\" offset=4",
        "float32[2] = capture \"w\" offset=0 strides=[6]",
    };
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        assert_refused(load_with("own", misfits[i]), TJ_BAD_FILE, "stored tensor is float32[2, 3]");
}

TEST(what_cannot_be_saved_is_refused) {
    enter_scratch_folder();
    tj_graph *graph = graph_filled_with(1);
    tj_tensor *meta = tj_empty(TJ_SHAPE(3), (tj_options){.device.type = TJ_META});
    assert_status(tj_graph_save(graph, "model.txt"), TJ_INVALID, "model.txt", ".tj");
    assert_status(tj_graph_save(graph, "no/model.tj"), TJ_BAD_FILE, "no/model.tj", "No such file");
    assert_status(tj_graph_save(graph_returning(INPUTS(meta)), "m.tj"), TJ_INVALID, "m.tj", "meta");
    assert_int_equal(paths_matching("*").count, 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_storage_is_stored_once_and_shared_again),
        cmocka_unit_test(slices_that_do_not_meet_still_share),
        cmocka_unit_test(two_dtypes_may_share_memory),
        cmocka_unit_test(a_view_on_its_own_stores_no_more_than_it_needs),
        cmocka_unit_test(saving_again_removes_weights_that_no_graph_uses),
        cmocka_unit_test(a_failed_or_killed_save_leaves_the_old_pair),
        cmocka_unit_test(the_wrong_weights_are_refused),
        cmocka_unit_test(a_file_reaches_only_its_own_folder_and_tensors),
        cmocka_unit_test(what_cannot_be_saved_is_refused),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
