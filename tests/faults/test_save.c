/* Saving over an older file, when memory or the disk runs out or the process is killed. */
#include "models.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WEIGHT_COUNT = 600
};

typedef struct {
    const char *path;
    size_t file_count;
    tj_status (*save)(const tj_graph *graph, const char *path); /* NULL for plain tensors */
} format;

static const format text = {"model.tj", 2, tj_graph_save};
static const format onnx = {"model.onnx", 1, tj_graph_save};
static const format large_onnx = {"model.onnx", 2, save_onnx_in_two_files};
static const format tensors = {"model.safetensors", 1, NULL};

/* Something to save, all of whose weights are one number. */
typedef struct {
    const format *as;
    tj_tensor *weights[2];
    tj_graph *graph;
} version;

MODEL(add_weights) {
    tj_tensor *const *weights = user;
    out[0] = tj_add(tj_add(in[0], weights[0]), weights[1]);
}

static version *new_version(const format *as, int number) {
    version *it = scratch_memory(sizeof *it);
    it->as = as;
    for (int i = 0; i < 2; i++)
        it->weights[i] = tj_full(TJ_SHAPE(WEIGHT_COUNT), number, device_options(TJ_I32));
    it->graph = trace_model(add_weights, it->weights, INPUTS(it->weights[0]), 1);
    return it;
}

static tj_status save(const void *subject) {
    static const char *const NAMES[] = {"first", "a name that is longer than a few words"};
    const version *it = subject;
    return it->as->save ? it->as->save(it->graph, it->as->path)
                        : tj_safetensors_save(it->as->path, NAMES, it->weights, 2);
}

static void close_file(void *file) {
    tj_safetensors_close(file);
}

static tj_tensor *load_sum_of_weights(const format *as) {
    if (as->save) {
        tj_program *program = compile_graph(owned_graph(tj_graph_load(as->path)), NULL);
        return replay(program, INPUTS(tj_zeros(TJ_SHAPE(WEIGHT_COUNT), device_options(TJ_I32))));
    }
    tj_safetensors *file = cleanup_later(tj_safetensors_open(as->path), close_file);
    return tj_add(tj_safetensors_get(file, tj_safetensors_name(file, 0)),
                  tj_safetensors_get(file, tj_safetensors_name(file, 1)));
}

static int saved_number(const format *as) {
    const array *sums = array_from_tensor(succeeded(load_sum_of_weights(as)));
    for (int i = 0; i < WEIGHT_COUNT; i++)
        assert_int_equal(sums->integer[i], sums->integer[0] / 2 * 2);
    return (int)sums->integer[0] / 2;
}

/* A file that is changed or replaced changes this. */
static const char *state_of_folder(void) {
    path_list files = paths_matching("*");
    const char *state = "";
    for (size_t i = 0; i < files.count; i++) {
        struct stat info;
        assert_int_equal(stat(files.paths[i], &info), 0);
        state = formatted("%s%s %ju %jd %ld\n", state, files.paths[i], (uintmax_t)info.st_ino,
                          (intmax_t)info.st_size, info.st_mtim.tv_nsec);
    }
    return state;
}

static void save_with_faults(const format *as, fault_kind kind) {
    enter_scratch_folder();
    const version *older = new_version(as, 1);
    const version *newer = new_version(as, 2);
    assert_ok(save(older));
    FOR_EACH_FAULT(kind) {
        const char *before = state_of_folder();
        if (SUCCEEDS(save(newer) == TJ_OK)) {
            assert_int_equal(saved_number(as), 2);
            assert_ok(save(older));
            assert_int_equal(paths_matching("*").count, as->file_count);
        } else {
            assert_string_equal(state_of_folder(), before);
            assert_true(as == &large_onnx || strstr(tj_error_message(), as->path));
        }
    }
    assert_int_equal(saved_number(as), 1);
}

static void out_of_memory(void **state) {
    save_with_faults(*state, FAULT_MEMORY);
}

static void full_disk(void **state) {
    save_with_faults(*state, FAULT_FULL_DISK);
}

/* Saving again also clears away the unfinished files. */
static void killed(void **state) {
    enter_scratch_folder();
    const format *as = *state;
    const version *older = new_version(as, 1);
    const version *newer = new_version(as, 2);
    assert_ok(save(older));
    long point = 0;
    for (; is_killed_at(point, save, newer); point++) {
        assert_in_range(saved_number(as), 1, 2);
        assert_ok(save(newer));
        assert_ok(save(older));
        assert_int_equal(paths_matching("*").count, as->file_count);
    }
    assert_true(point > 3);
    assert_int_equal(saved_number(as), 2);
}

/* Neither may take the other's unfinished file for what a kill left. */
TEST(two_processes_save_to_one_path) {
    enter_scratch_folder();
    const version *versions[] = {new_version(&tensors, 1), new_version(&tensors, 2)};
    pid_t other = fork();
    int failures = 0;
    for (int i = 0; i < 200; i++)
        failures += save(versions[other == 0]) != TJ_OK;
    if (other == 0)
        _exit(failures > 0);
    int status = 0;
    assert_int_equal(waitpid(other, &status, 0), other);
    assert_int_equal(failures + status, 0);
    assert_in_range(saved_number(&tensors), 1, 2);
    assert_int_equal(paths_matching("*").count, 1);
}

#define WITH_EACH_FORMAT(test)                                                                     \
    WITH_MODEL(test, text), WITH_MODEL(test, onnx), WITH_MODEL(test, large_onnx),                  \
        WITH_MODEL(test, tensors)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_EACH_FORMAT(out_of_memory),
        WITH_EACH_FORMAT(full_disk),
        WITH_EACH_FORMAT(killed),
        cmocka_unit_test(two_processes_save_to_one_path),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
