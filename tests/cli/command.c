#include "command.h"

void check_fails(outcome result, int status, const char *const *phrases, const char *file,
                 int line) {
    if (result.status != status || result.out[0] || occurrences(result.err, "\n") != 1) {
        print_error("expected status %d and one message, but got %d and:\n%s%s", status,
                    result.status, result.out, result.err);
        _fail(file, line);
    }
    for (; *phrases; phrases++)
        check_contains(result.err, *phrases, file, line);
}

void start_with_inputs(const char *const *names, tensor_list tensors) {
    enter_scratch_folder();
    assert_ok(tj_safetensors_save("in.safetensors", names, tensors.items, tensors.count));
}

void start_with_layer_input(void) {
    start_with_inputs(WORDS("x"), INPUTS(TENSOR("f32[2,3]", 1, 2, 3, 4, 0, -1)));
}

tj_tensor *saved_tensor(const char *path, const char *name) {
    tj_safetensors *file = tj_safetensors_open(path);
    tj_tensor *tensor = tj_safetensors_get(file, name);
    tj_safetensors_close(file);
    return succeeded(tensor);
}

size_t files_here(void) {
    return paths_matching("*").count;
}
