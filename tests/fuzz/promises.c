#include "promises.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <tracejit/tracejit.h>

static const char FIRST_SAVE[] = "saved/first.tj";
static const char SECOND_SAVE[] = "saved/second.tj";

static const char *check_refusal(const char *path) {
    bool is_clear = tj_error_status() != TJ_OK && strstr(tj_error_message(), path);
    return is_clear ? NULL : "a refusal has a status, and names the file";
}

/* ---- Tensors. */

static const char *check_stored_tensor(tj_safetensors *file, size_t index, const char *path) {
    tj_tensor *tensor = tj_safetensors_get(file, tj_safetensors_name(file, index));
    if (!tensor) {
        return check_refusal(path);
    }
    struct stat status;
    size_t bytes =
        (size_t)tj_size_value(tj_numel(tensor)) * tj_dtype_size(tj_options_of(tensor).dtype);
    if (stat(path, &status) != 0 || bytes > (size_t)status.st_size) {
        return "a tensor is no larger than its file";
    }
    void *elements = malloc(bytes + 1);
    bool is_read = tj_read(tensor, elements, bytes) == TJ_OK;
    free(elements);
    return is_read ? NULL : "a tensor's elements can be read";
}

static const char *check_safetensors(const char *path) {
    tj_safetensors *file = tj_safetensors_open(path);
    if (!file) {
        return check_refusal(path);
    }
    const char *broken = NULL;
    for (size_t i = 0; i < tj_safetensors_count(file) && !broken; i++) {
        broken = check_stored_tensor(file, i, path);
    }
    tj_safetensors_close(file);
    return broken;
}

/* ---- Graphs. */

static bool have_same_bytes(const char *first_path, const char *second_path) {
    FILE *first = fopen(first_path, "r");
    FILE *second = fopen(second_path, "r");
    bool is_same = first && second;
    for (int byte = 0; is_same && byte != EOF;) {
        byte = getc(first);
        is_same = byte == getc(second);
    }
    is_same &= first && fclose(first) == 0;
    is_same &= second && fclose(second) == 0;
    return is_same;
}

static const char *check_saving(const tj_graph *graph) {
    mkdir("saved", S_IRWXU);
    if (tj_graph_save(graph, FIRST_SAVE) != TJ_OK) {
        /* A term of a shape can overflow where the total does not. */
        return strstr(tj_error_message(), "overflows") ? NULL : "a loaded graph can be saved";
    }
    tj_graph *again = tj_graph_load(FIRST_SAVE);
    if (!again) {
        return "a saved graph can be loaded";
    }
    bool is_same =
        tj_graph_save(again, SECOND_SAVE) == TJ_OK && have_same_bytes(FIRST_SAVE, SECOND_SAVE);
    tj_graph_free(again);
    return is_same ? NULL : "saving what was loaded gives the same bytes";
}

/* The passes may refuse a graph, as one whose sizes overflow. They may even find it malformed, if
 * it has guards that contradict each other; those of a traced one hold for its examples. */
static const char *check_planning(const tj_graph *graph, tj_device_type device, bool is_traced) {
    tj_compile_options *options = tj_compile_options_new();
    tj_compile_options_set_dry_run(options, true);
    tj_compile_options_set_device(options, (tj_device){device, 0});
    tj_program *program = tj_compile(graph, options);
    bool is_spoiled = !program && is_traced && strstr(tj_error_message(), "malformed");
    tj_program_free(program);
    tj_compile_options_free(options);
    return is_spoiled ? "the passes keep a graph well formed" : NULL;
}

static const char *check_graph(const char *path) {
    tj_graph *graph = tj_graph_load(path);
    if (!graph) {
        return check_refusal(path);
    }
    bool is_traced = strstr(path, ".onnx") != NULL;
    const char *broken = check_saving(graph);
    broken = broken ? broken : check_planning(graph, TJ_CPU, is_traced);
    broken = broken ? broken : check_planning(graph, TJ_CUDA, is_traced);
    tj_graph_free(graph);
    return broken;
}

const char *broken_promise(const char *path) {
    tj_error_clear();
    tj_scope scope = tj_scope_open();
    const char *broken = strstr(path, ".safetensors") ? check_safetensors(path) : check_graph(path);
    tj_scope_close(scope);
    return broken;
}
