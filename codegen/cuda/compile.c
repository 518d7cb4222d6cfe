/* NVRTC. For this process each kernel is a program of its own, so that they compile side by side
 * and other plans find them in the disk cache. A library gets one program of them all. */
#include <tracejit/device.h>

#include "codegen/batch.h"
#include "codegen/cuda/cuda.h"
#include "codegen/cuda/source.h"
#include "codegen/exit_guard.h"
#include "codegen/progress.h"
#include "runtime/cuda.h"
#include "runtime/debug.h"
#include "runtime/library/driver.h"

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
    int (*count_architectures)(int *count);
    int (*architectures)(int *ascending);
} nvrtc;

static Library library = {
    .title = "NVRTC",
    .files = {"libnvrtc.so.13", "libnvrtc.so.12"},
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
            {"nvrtcGetNumSupportedArchs", &nvrtc.count_architectures},
            {"nvrtcGetSupportedArchs", &nvrtc.architectures},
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

/* As in 1209 for 12.9. */
static int nvrtc_version(void) {
    int major = 0;
    int minor = 0;
    abandon_on_error(cuda_library_open(&library));
    check(nvrtc.version(&major, &minor));
    return 100 * major + minor;
}

const char *cuda_compiler_version(Arena *arena) {
    return arena_format(arena, "%d.%d", nvrtc_version() / 100, nvrtc_version() % 100);
}

typedef struct {
    const char *architecture;
    Text source;
} Job;

/* Gives the compiled program, which lives as long as the arena. */
static void *run_nvrtc(Arena *arena, const Job *job) {
    static const struct {
        const char *text;
        int least_version;
    } OPTIONS[] = {
        {"--fmad=false", 0},  {"--modify-stack-limit=false", 0}, {"--std=c++17", 0}, {"-w", 0},
        {"--minimal", 1204},  /* leaves out declarations that no kernel uses */
        {"--no-cache", 1209}, /* the driver's, which would repeat the disk cache's work */
    };
    const char *options[1 + LENGTH(OPTIONS)] = {
        arena_format(arena, "--gpu-architecture=%s", job->architecture)};
    int count = 1;
    for (int i = 0; i < LENGTH(OPTIONS) && OPTIONS[i].least_version <= nvrtc_version(); i++) {
        options[count++] = OPTIONS[i].text;
    }
    delay_exit(arena, COMPILER_NVRTC);
    void *program = NULL;
    check(nvrtc.create(&program, text_string(&job->source), "kernels.cu", 0, NULL, NULL));
    arena_own(arena, destroy_program, program);
    if (nvrtc.compile(program, count, options) != 0) {
        abandon(TJ_DEVICE_ERROR, "compile: NVRTC failed for %s: %s", job->architecture,
                fetch(arena, program, nvrtc.log_size, nvrtc.log).data);
    }
    return program;
}

static void write_function(Text *text, const Kernel *kernel, const char *name) {
    (kernel->routine.kind != ROUTINE_NONE ? write_routine : write_kernel)(text, kernel, name);
}

static void write_helpers(Text *text, const Kernel *const *kernels, int count) {
    text_add(text, "%s", CUDA_PRELUDE);
    write_routine_sources(text, kernels, count);
    for (int i = 0; i < count; i++) {
        if (kernels[i]->schedule.kind == SCHEDULE_CONTRACTION) {
            write_contraction_source(text);
            break;
        }
    }
}

void cuda_print_source(Text *text, const Kernel *const *kernels, int count) {
    write_helpers(text, kernels, count);
    for (int i = 0; i < count; i++) {
        write_function(text, kernels[i], arena_format(text->arena, "kernel%d", i));
    }
}

/* Hopper's own products need an architecture whose code runs on no later GPU. */
static const char *architecture_for(const char *named, const Kernel *const *kernels, int count) {
    for (int i = 0; i < count; i++) {
        if (uses_tensor_cores(kernels[i]) && strcmp(named, "sm_90") == 0) {
            return "sm_90a";
        }
    }
    return named;
}

static CacheKey key_for(Arena *arena, const char *kind, const Job *job) {
    const char *setting =
        arena_format(arena, "%s for %s by NVRTC %d", kind, job->architecture, nvrtc_version());
    return cache_key(setting, job->source.data, job->source.length);
}

static const char *checked_architecture(const char *named) {
    if (strncmp(named, "sm_", 3) != 0) {
        abandon(TJ_INVALID, "compile: \"%s\" is no CUDA architecture; try one like sm_90", named);
    }
    return named;
}

/* A GPU that NVRTC does not know gets PTX for an earlier one, which the driver then compiles. */
static const char *architecture_to_run_on(Arena *arena, int device_index) {
    const char *own = cuda_architecture_name(arena, device_index);
    const char *version = cuda_compiler_version(arena);
    if (nvrtc_version() / 100 > cuda_driver_major()) {
        abandon(TJ_DEVICE_ERROR,
                "compile: a driver for CUDA %d cannot run what NVRTC %s makes; update the driver, "
                "or install NVRTC %d",
                cuda_driver_major(), version, cuda_driver_major());
    }
    int count = 0;
    check(nvrtc.count_architectures(&count));
    int *known = NEW(arena, int, count);
    check(nvrtc.architectures(known));
    while (count > 0 && known[count - 1] > cuda_architecture(device_index)) {
        count--;
    }
    if (count == 0) {
        abandon(TJ_DEVICE_ERROR, "compile: cuda:%d is %s, and NVRTC %s starts at sm_%d",
                device_index, own, version, known[0]);
    }
    return known[count - 1] == cuda_architecture(device_index)
               ? own
               : arena_format(arena, "compute_%d", known[count - 1]);
}

static void show_source(const Kernel *const *kernels, int count, Arena *arena) {
    if (count > 0 && debug_enabled(DEBUG_CUDA)) {
        Text source = {.arena = arena};
        cuda_print_source(&source, kernels, count);
        debug_print(DEBUG_CUDA, "\n%s", text_string(&source));
    }
}

CudaCode cuda_compile_together(const char *architecture, const Kernel *const *kernels, int count,
                               Arena *arena) {
    checked_architecture(architecture);
    show_source(kernels, count, arena);
    CudaCode code = {0};
    if (count == 0) {
        return code;
    }
    Job job = {architecture_for(architecture, kernels, count), {.arena = arena}};
    cuda_print_source(&job.source, kernels, count);
    CacheKey cubin_key = key_for(arena, "cubin", &job);
    CacheKey ptx_key = key_for(arena, "ptx", &job);
    if (cache_read(cubin_key, arena, &code.cubin) && cache_read(ptx_key, arena, &code.ptx)) {
        count_cached(count);
        return code;
    }
    report_progress(0, count);
    void *program = run_nvrtc(arena, &job);
    code.cubin = fetch(arena, program, nvrtc.cubin_size, nvrtc.cubin);
    if (job.architecture != architecture) {
        program = run_nvrtc(arena, &(Job){"compute_90", job.source});
    }
    code.ptx = fetch(arena, program, nvrtc.ptx_size, nvrtc.ptx);
    count_compiled(count);
    report_progress(count, count);
    cache_write(cubin_key, code.cubin);
    cache_write(ptx_key, code.ptx);
    return code;
}

static Code make_image(const void *subject, Arena *scratch) {
    const Job *job = subject;
    void *program = run_nvrtc(scratch, job);
    return strncmp(job->architecture, "sm_", 3) == 0
               ? fetch(scratch, program, nvrtc.cubin_size, nvrtc.cubin)
               : fetch(scratch, program, nvrtc.ptx_size, nvrtc.ptx);
}

const Code *cuda_compile(const char *target, int device_index, const Kernel *const *kernels,
                         int count, Arena *arena) {
    if (!target && count == 0) {
        return NULL;
    }
    const char *architecture =
        target ? checked_architecture(target) : architecture_to_run_on(arena, device_index);
    show_source(kernels, count, arena);
    /* One thread gains nothing from several programs, and each takes NVRTC a while to start. */
    int together = tj_get_num_threads() > 1 ? 1 : count;
    Code *images = NEW(arena, Code, count);
    LIST(CodeRequest) requests = {0};
    for (int first = 0; first < count; first += together) {
        Job *job = NEW(arena, Job, 1);
        *job = (Job){architecture_for(architecture, kernels + first, together), {.arena = arena}};
        write_helpers(&job->source, kernels + first, together);
        for (int i = first; i < first + together; i++) {
            write_function(&job->source, kernels[i], kernel_symbol(kernels[i]));
        }
        CacheKey key = key_for(arena, "image", job);
        PUSH(arena, requests,
             (CodeRequest){key, job, job->source.length, together, &images[first]});
    }
    compile_batch(requests.items, requests.count, make_image, arena);
    return images;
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

/* The allocator may be keeping the memory that the driver needs. */
static void load_module(Module *module, const void *image) {
    tj_status status = cuda_load_module(module->device_index, image, &module->handle);
    if (status == TJ_NO_MEMORY) {
        tj_empty_cache();
        status = cuda_load_module(module->device_index, image, &module->handle);
    }
    abandon_on_error(status);
}

void *const *cuda_load(int device_index, const Kernel *const *kernels, const Code *images,
                       int count, Arena *lasting) {
    Module *module = NULL;
    void **functions = NEW(lasting, void *, count);
    for (int i = 0; i < count; i++) {
        if (i == 0 || images[i].data) {
            module = NEW(lasting, Module, 1);
            module->device_index = device_index;
            load_module(module, images[i].data);
            arena_own(lasting, unload_module, module);
        }
        abandon_on_error(cuda_find_function(device_index, module->handle, kernel_symbol(kernels[i]),
                                            &functions[i]));
    }
    return functions;
}
