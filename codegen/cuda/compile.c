/* All of a plan's kernels go through NVRTC as one program, which costs far less than one each. */
#include "codegen/cache.h"
#include "codegen/cuda/cuda.h"
#include "codegen/cuda/source.h"
#include "codegen/progress.h"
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
    int (*ptx_size)(void *program, size_t *bytes);
    int (*ptx)(void *program, char *ptx);
    int (*version)(int *major, int *minor);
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
            {"nvrtcGetPTXSize", &nvrtc.ptx_size},
            {"nvrtcGetPTX", &nvrtc.ptx},
            {"nvrtcVersion", &nvrtc.version},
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

static Code fetch(Arena *arena, void *program, int (*size)(void *, size_t *),
                  int (*get)(void *, char *)) {
    size_t bytes = 0;
    check(size(program, &bytes));
    char *data = arena_allocate(arena, bytes + 1);
    check(get(program, data));
    return (Code){data, bytes};
}

static CudaCode run_nvrtc(Arena *arena, const char *source, const char *architecture) {
    void *program = NULL;
    check(nvrtc.create(&program, source, "kernels.cu", 0, NULL, NULL));
    arena_own(arena, destroy_program, program);

    /* Left to itself, NVRTC fuses multiplies with adds, and raises the process's stack limit. */
    const char *options[] = {arena_format(arena, "--gpu-architecture=%s", architecture),
                             "--fmad=false", "--modify-stack-limit=false", "--std=c++17", "-w"};
    if (nvrtc.compile(program, LENGTH(options), options) != 0) {
        abandon(TJ_DEVICE_ERROR, "compile: NVRTC failed for %s: %s", architecture,
                fetch(arena, program, nvrtc.log_size, nvrtc.log).data);
    }
    Code cubin = fetch(arena, program, nvrtc.cubin_size, nvrtc.cubin);
    return (CudaCode){cubin, fetch(arena, program, nvrtc.ptx_size, nvrtc.ptx)};
}

static const char *kernel_name(Arena *arena, int index) {
    return arena_format(arena, "kernel%d", index);
}

void cuda_print_source(Text *text, const Kernel *const *kernels, int count) {
    text_add(text, "%s", CUDA_PRELUDE);
    write_routine_sources(text, kernels, count);
    for (int i = 0; i < count; i++) {
        bool is_routine = kernels[i]->routine.kind != ROUTINE_NONE;
        (is_routine ? write_routine : write_kernel)(text, kernels[i], kernel_name(text->arena, i));
    }
}

const char *cuda_compiler_version(Arena *arena) {
    int major = 0;
    int minor = 0;
    abandon_on_error(library_open(&library));
    check(nvrtc.version(&major, &minor));
    return arena_format(arena, "%d.%d", major, minor);
}

static CacheKey key_for(Arena *arena, const char *kind, const char *architecture,
                        const Text *source) {
    const char *setting = arena_format(arena, "%s for %s by NVRTC %s", kind, architecture,
                                       cuda_compiler_version(arena));
    return cache_key(setting, source->data, source->length);
}

CudaCode cuda_compile(const char *architecture, const Kernel *const *kernels, int count,
                      Arena *arena) {
    if (strncmp(architecture, "sm_", 3) != 0) {
        abandon(TJ_INVALID, "compile: \"%s\" is no CUDA architecture; try one like sm_90",
                architecture);
    }
    CudaCode code = {0};
    if (count == 0) {
        return code;
    }
    Text source = {.arena = arena};
    cuda_print_source(&source, kernels, count);
    debug_print(DEBUG_CUDA, "\n%s", text_string(&source));
    abandon_on_error(library_open(&library));

    CacheKey cubin_key = key_for(arena, "cubin", architecture, &source);
    CacheKey ptx_key = key_for(arena, "ptx", architecture, &source);
    if (cache_read(cubin_key, arena, &code.cubin) && cache_read(ptx_key, arena, &code.ptx)) {
        count_cached(count);
        return code;
    }
    report_progress(0, count);
    code = run_nvrtc(arena, text_string(&source), architecture);
    count_compiled(count);
    report_progress(count, count);
    cache_write(cubin_key, code.cubin);
    cache_write(ptx_key, code.ptx);
    return code;
}

const char *cuda_architecture_name(Arena *arena, int device_index) {
    abandon_on_error(cuda_start(device_index));
    return arena_format(arena, "sm_%d", cuda_architecture(device_index));
}

typedef struct {
    int device_index;
    void *handle;
} Module;

static void unload_module(void *module) {
    cuda_unload_module(((Module *)module)->device_index, ((Module *)module)->handle);
}

void *const *cuda_load(int device_index, Code cubin, int count, Arena *lasting) {
    if (count == 0) {
        return NULL;
    }
    Module *module = NEW(lasting, Module, 1);
    module->device_index = device_index;
    abandon_on_error(cuda_load_module(device_index, cubin.data, &module->handle));
    arena_own(lasting, unload_module, module);
    void **functions = NEW(lasting, void *, count);
    for (int i = 0; i < count; i++) {
        abandon_on_error(cuda_find_function(device_index, module->handle, kernel_name(lasting, i),
                                            &functions[i]));
    }
    return functions;
}
