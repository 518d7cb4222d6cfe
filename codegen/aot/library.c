/* The steps from a graph to a library, in order. */
#include "codegen/aot/aot.h"
#include "codegen/cuda/cuda.h"

static void free_program_arena(void *program) {
    arena_free(&((tj_program *)program)->arena);
}

/* A program with no plan, of which only the graph and the target are used. */
static const tj_program *prepare(Arena *arena, const Graph *graph,
                                 const tj_compile_options *options) {
    tj_program *program = NEW(arena, tj_program, 1);
    arena_own(arena, free_program_arena, program);
    program->target = options->target;
    program->is_dry_run = true;
    program->is_library = true;
    program_prepare(program, graph, options);
    return program;
}

static void choose_target(Package *package, const char *target) {
    if (package->device.type == TJ_CUDA) {
        if (!target && tj_cuda_device_count() == 0) {
            abandon(TJ_DEVICE_ERROR, "compile_library: this machine has no GPU, so the target must "
                                     "name an architecture, such as sm_90");
        }
        package->cpu = cpu_describe(NULL);
        package->architecture =
            target ? target : cuda_architecture_name(package->arena, package->device.index);
        return;
    }
    package->cpu = cpu_describe(target);
    /* A library checks for extensions only on x86-64, so elsewhere it uses none. */
    if (!cpu_is_x86(&package->cpu)) {
        package->cpu = cpu_describe("aarch64");
    }
}

/* Gives the object files that there are to link. */
static Words write_kernels(const Package *package, Stage *stage, const Blueprint *blueprint) {
    Arena *arena = package->arena;
    const Kernel *const *kernels = blueprint->kernels.items;
    int count = blueprint->kernels.count;
    Words files = {0};
    if (package->device.type == TJ_CUDA) {
        CudaCode code = cuda_compile_together(package->architecture, kernels, count, arena);
        stage_write(stage, CUBIN_FILE, 0, code.cubin);
        stage_write(stage, PTX_FILE, 0, code.ptx);
        return files;
    }
    const char **names = NEW(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        names[i] = cpu_kernel_name(arena, KERNEL_PREFIX, i);
    }
    const Code *objects = cpu_compile(&package->cpu, kernels, names, count, arena);
    for (int i = 0; i < count; i++) {
        if (cpu_routine(kernels[i]).name) {
            continue;
        }
        const char *file = arena_format(arena, "kernel%d.o", i);
        stage_write(stage, file, 0, objects[i]);
        PUSH(arena, files, file);
    }
    return files;
}

static void write_text(const Package *package, Stage *stage, const char *file,
                       void (*print)(Text *text, const Package *package)) {
    Text text = {.arena = package->arena};
    print(&text, package);
    stage_write(stage, file, 0, (Code){text.data, text.length});
}

void write_library(Arena *arena, const Graph *graph, const tj_compile_options *options,
                   const char *directory, const char *name) {
    check_library_name(name);
    Package package = {.arena = arena, .name = name, .threads = options->threads};
    graph = hand_state_to_caller(&package, graph);
    const tj_program *program = prepare(arena, graph, options);
    package.device = program->device;
    choose_target(&package, options->target);
    choose_signature(&package, program->graph, graph);
    Blueprint blueprint = plan_model(&package, program);
    add_first_states(&package);

    const char *products[] = {arena_format(arena, "%s.h", name),
                              arena_format(arena, "lib%s.a", name),
                              arena_format(arena, "lib%s.so", name)};
    Stage stage = stage_open(arena, directory);
    Words objects = write_kernels(&package, &stage, &blueprint);
    write_weights(&package, &stage);
    write_text(&package, &stage, products[0], print_header);
    write_text(&package, &stage, ENTRY_FILE, print_entry);
    link_libraries(&package, &stage, &objects);
    stage_publish(&stage, products, LENGTH(products));
}
