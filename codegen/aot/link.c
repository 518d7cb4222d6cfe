/* Has the system's tools build the libraries. Everything is first linked into one object, in which
 * only the header's calls stay global. So any number of models fit in one program. */
#include <stdlib.h>

#include "codegen/aot/aot.h"
#include "codegen/aot/sources.h"

/* Files of runtime/, without their ending. */
static const char *const SHARED_SOURCES = "aot/call aot/workspace dtype error";
static const char *const SERIAL_SOURCES = "aot/cpu launch_cpu aot/one_thread";
static const char *const THREADED_SOURCES = "aot/cpu launch_cpu thread_pool debug";
static const char *const CUDA_SOURCES =
    "aot/cuda launch_cuda cuda cuda_faults cuda_graphs cuda_launch fault library/loader "
    "library/driver library/gemm library/convolution library/cudnn library/cufft library/cusolver";

static const char *device_sources(const Package *package) {
    if (package->device.type == TJ_CUDA) {
        return CUDA_SOURCES;
    }
    return package->threads == 1 ? SERIAL_SOURCES : THREADED_SOURCES;
}

/* The endings of the names that the header declares. */
static const char *calls_of(const Package *package) {
    return arena_format(package->arena, "workspace run error%s%s",
                        package->first_states.count > 0 ? " init" : "",
                        package->device.type == TJ_CUDA ? " load unload finish" : "");
}

/* Appends each word of `words` to the command, after `prefix`. */
static void add_each(Arena *arena, Words *command, const char *prefix, const char *words) {
    while (*(words += strspn(words, " \t"))) {
        int length = (int)strcspn(words, " \t");
        const char *word = arena_format(arena, "%s%.*s", prefix, length, words);
        PUSH(arena, *command, word);
        words += length;
    }
}

static void add_sources(Arena *arena, Words *command, const char *sources) {
    int first = command->count;
    add_each(arena, command, "src/runtime/", sources);
    for (int i = first; i < command->count; i++) {
        command->items[i] = arena_format(arena, "%s.c", command->items[i]);
    }
}

/* The variable may hold several words, as in CC="ccache gcc". */
static Words start_command(const Package *package, const char *variable, const char *native,
                           const char *cross) {
    Arena *arena = package->arena;
    Words command = {0};
    const char *chosen = secure_getenv(variable);
    add_each(arena, &command, "", chosen ? chosen : "");
    if (command.count == 0) {
        const char *usual = cpu_is_foreign(&package->cpu)
                                ? arena_format(arena, "%s-%s", package->cpu.triple, cross)
                                : native;
        PUSH(arena, command, usual);
    }
    return command;
}

/* Only those that the model uses are compiled. */
static void add_routines(const Package *package, Words *command) {
    uint32_t kinds = 0;
    uint32_t fft_dtypes = 0;
    for (int i = 0; package->device.type == TJ_CPU && i < package->model.kernel_count; i++) {
        Routine routine = package->kernels[i]->routine;
        kinds |= BIT(routine.kind);
        fft_dtypes |= routine.kind == ROUTINE_FFT ? BIT(routine.dtype) : 0;
    }
    add_sources(package->arena, command,
                kinds & BIT(ROUTINE_DECOMPOSITION) ? "library/lapack library/loader" : "");
    add_sources(package->arena, command, kinds & BIT(ROUTINE_SCAN) ? "library/scan" : "");
    add_sources(package->arena, command, kinds & BIT(ROUTINE_ARGSORT) ? "library/argsort" : "");
    add_sources(package->arena, command, kinds & BIT(ROUTINE_LEXSORT) ? "library/lexsort" : "");
    add_sources(package->arena, command,
                kinds & BIT(ROUTINE_RADIX_SORT) ? "library/radix_sort" : "");
    add_sources(package->arena, command, fft_dtypes & BIT(TJ_F32) ? "library/fft_float32" : "");
    add_sources(package->arena, command, fft_dtypes & BIT(TJ_F64) ? "library/fft_float64" : "");
}

static void link_object(const Package *package, Stage *stage, const Words *objects) {
    Arena *arena = package->arena;
    Words command = start_command(package, "CC", "cc", "gcc");
    add_each(arena, &command, "",
             "-std=gnu11 -O2 -fPIC -D_GNU_SOURCE -Isrc -Isrc/include -ffunction-sections "
             "-fdata-sections -r -nostdlib -Wl,--gc-sections -o model.o " ENTRY_FILE);
    add_sources(arena, &command, SHARED_SOURCES);
    add_sources(arena, &command, device_sources(package));
    add_routines(package, &command);
    add_each(arena, &command, arena_format(arena, "-Wl,-u,%s_", package->name), calls_of(package));
    for (int i = 0; i < objects->count; i++) {
        PUSH(arena, command, objects->items[i]);
    }
    stage_run(stage, &command);
}

static void hide_symbols(const Package *package, Stage *stage) {
    Arena *arena = package->arena;
    Words command = start_command(package, "OBJCOPY", "objcopy", "objcopy");
    add_each(arena, &command, arena_format(arena, "--keep-global-symbol=%s_", package->name),
             calls_of(package));
    add_each(arena, &command, "", "--strip-unneeded model.o");
    stage_run(stage, &command);
}

static void make_archive(const Package *package, Stage *stage) {
    Words command = start_command(package, "AR", "ar", "ar");
    add_each(package->arena, &command, "",
             arena_format(package->arena, "rcsD lib%s.a model.o", package->name));
    stage_run(stage, &command);
}

static void make_shared_library(const Package *package, Stage *stage) {
    Arena *arena = package->arena;
    const char *file = arena_format(arena, "lib%s.so", package->name);
    Words command = start_command(package, "CC", "cc", "gcc");
    /* The pool's threads run the library's code for good, so dlclose must not unmap it. */
    bool has_pool = device_sources(package) == THREADED_SOURCES;
    add_each(arena, &command, "", has_pool ? "-Wl,-z,nodelete" : "");
    add_each(arena, &command, "", arena_format(arena, "-shared -o %s -Wl,-soname,%s", file, file));
    add_each(arena, &command, "", "model.o -Wl,-z,defs -Wl,--as-needed -lm -lpthread -ldl");
    stage_run(stage, &command);
}

void link_libraries(const Package *package, Stage *stage, const Words *objects) {
    for (const SourceFile *source = RUNTIME_SOURCES; source->path; source++) {
        stage_write(stage, arena_format(stage->arena, "src/%s", source->path), 0, source->content);
    }
    link_object(package, stage, objects);
    hide_symbols(package, stage);
    make_archive(package, stage);
    make_shared_library(package, stage);
}
