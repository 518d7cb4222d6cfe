/* All of a plan's kernels go through NVRTC as one program, which costs far less than one each. */
#include "codegen/cuda/cuda.h"
#include "codegen/cuda/source.h"
#include "runtime/cuda.h"
#include "runtime/debug.h"
#include "runtime/library/loader.h"

static struct {
    const char *(*error_string)(int result);
    int (*create)(void **program, const char *source, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*destroy)(void **program);
    int (*compile)(void *program, int option_count, const char *const *options);
    int (*log_size)(void *program, size_t *bytes);
    int (*log)(void *program, char *log);
    int (*cubin_size)(void *program, size_t *bytes);
    int (*cubin)(void *program, char *cubin);
} nvrtc;

static Library library = {
    .title = "NVRTC",
    .files = (const char *const[]){"libnvrtc.so.13", "libnvrtc.so.12", NULL},
    .functions =
        (const LibraryFunction[]){
            {"nvrtcGetErrorString", &nvrtc.error_string},
            {"nvrtcCreateProgram", &nvrtc.create},
            {"nvrtcDestroyProgram", &nvrtc.destroy},
            {"nvrtcCompileProgram", &nvrtc.compile},
            {"nvrtcGetProgramLogSize", &nvrtc.log_size},
            {"nvrtcGetProgramLog", &nvrtc.log},
            {"nvrtcGetCUBINSize", &nvrtc.cubin_size},
            {"nvrtcGetCUBIN", &nvrtc.cubin},
            {NULL, NULL},
        },
};

static void check(int result) {
    if (result != 0) {
        abandon(TJ_DEVICE_ERROR, "compile: NVRTC failed: %s", nvrtc.error_string(result));
    }
}

static void destroy_program(void *program) {
    nvrtc.destroy(&program);
}

static const char *compile_to_cubin(Arena *arena, const char *source, const char *architecture) {
    abandon_on_error(library_load(&library));
    void *program = NULL;
    check(nvrtc.create(&program, source, "kernels.cu", 0, NULL, NULL));
    arena_own(arena, destroy_program, program);

    /* Left to itself, NVRTC fuses multiplies with adds, and raises the process's stack limit. */
    const char *options[] = {arena_format(arena, "--gpu-architecture=%s", architecture),
                             "--fmad=false", "--modify-stack-limit=false", "--std=c++17", "-w"};
    size_t bytes = 0;
    if (nvrtc.compile(program, LENGTH(options), options) != 0) {
        check(nvrtc.log_size(program, &bytes));
        char *log = arena_allocate(arena, bytes + 1);
        check(nvrtc.log(program, log));
        abandon(TJ_DEVICE_ERROR, "compile: NVRTC failed for %s: %s", architecture, log);
    }
    check(nvrtc.cubin_size(program, &bytes));
    char *cubin = arena_allocate(arena, bytes);
    check(nvrtc.cubin(program, cubin));
    return cubin;
}

typedef struct {
    int device_index;
    void *handle;
} Module;

static void unload_module(void *module) {
    cuda_unload_module(((Module *)module)->device_index, ((Module *)module)->handle);
}

static const char *kernel_name(Arena *arena, int index) {
    return arena_format(arena, "kernel%d", index);
}

static void *const *load(int device_index, const char *cubin, int count, Arena *lasting) {
    Module *module = NEW(lasting, Module, 1);
    module->device_index = device_index;
    abandon_on_error(cuda_load_module(device_index, cubin, &module->handle));
    arena_own(lasting, unload_module, module);
    void **functions = NEW(lasting, void *, count);
    for (int i = 0; i < count; i++) {
        abandon_on_error(cuda_find_function(device_index, module->handle, kernel_name(lasting, i),
                                            &functions[i]));
    }
    return functions;
}

void *const *cuda_compile(int device_index, const char *architecture, bool loads,
                          const Kernel *const *kernels, int count, Arena *lasting) {
    if (architecture && strncmp(architecture, "sm_", 3) != 0) {
        abandon(TJ_INVALID, "compile: \"%s\" is no CUDA architecture; try one like sm_90",
                architecture);
    }
    if (loads) {
        abandon_on_error(cuda_start(device_index));
    }
    if (count == 0) {
        return NULL;
    }
    Arena *arena = kernels[0]->arena;
    Text source = {.arena = arena};
    text_add(&source, "%s", CUDA_PRELUDE);
    for (int i = 0; i < count; i++) {
        write_kernel(&source, kernels[i], kernel_name(arena, i));
    }
    debug_print(DEBUG_CUDA, "\n%s", text_string(&source));
    if (!architecture) {
        architecture = arena_format(arena, "sm_%d", cuda_architecture(device_index));
    }
    const char *cubin = compile_to_cubin(arena, text_string(&source), architecture);
    return loads ? load(device_index, cubin, count, lasting) : NULL;
}
