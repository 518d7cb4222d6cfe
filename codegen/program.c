/* Compiling and keeping a program's plans. */
#include "codegen/program.h"

#include <pthread.h>
#include <stdlib.h>

#include "codegen/cpu/cpu.h"
#include "codegen/cuda/cuda.h"
#include "runtime/cuda.h"
#include "runtime/cuda_graphs.h"
#include "runtime/debug.h"

typedef struct {
    const tj_program *program;
    tj_tensor *const *examples; /* NULL: row-major */
    Variant *variant;
    Arena scratch;
} Compilation;

static int architecture_named(const char *target) {
    return strncmp(target, "sm_", 3) == 0 ? (int)strtol(target + 3, NULL, 10) : 0;
}

/* A cubin runs on its own architecture and on later minor ones. */
static bool gpu_suits(int index, const char *target) {
    int wanted = architecture_named(target);
    if (index >= tj_cuda_device_count() || wanted == 0) {
        return false;
    }
    abandon_on_error(cuda_start(index));
    return wanted / 10 == cuda_architecture(index) / 10 && wanted <= cuda_architecture(index);
}

bool program_can_run(const tj_program *program) {
    if (program->is_dry_run) {
        return false;
    }
    return program->device.type == TJ_CPU || !program->target ||
           gpu_suits(program->device.index, program->target);
}

static int architecture_of(const tj_program *program) {
    if (program->target) {
        return architecture_named(program->target);
    }
    if (program->is_dry_run && program->device.index >= tj_cuda_device_count()) {
        return HOPPER; /* a listing has to show some GPU's kernels */
    }
    abandon_on_error(cuda_start(program->device.index));
    return cuda_architecture(program->device.index);
}

Target program_target(const tj_program *program) {
    Target target = program->device.type == TJ_CPU
                        ? cpu_describe(program->target).target
                        : (Target){.architecture = architecture_of(program)};
    target.device = program->device;
    return target;
}

const Graph *adapt_to_target(const Graph *graph, Target target) {
    graph = expand_convolutions(graph, target);
    return group_scatters_by_sorting(graph, target);
}

Procedure *procedure_for(const tj_program *program, const StridePattern *patterns, Arena *arena) {
    const Graph *graph = graph_import(arena, program->graph);
    Placement *inputs = NEW(arena, Placement, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Node *input = graph_node(graph, graph->inputs.items[i]);
        inputs[i] = stride_pattern_placement(patterns[i], input, graph->sizes);
    }
    Target target = program_target(program);
    graph = program->is_frozen ? graph : adapt_to_target(graph, target);
    Procedure *procedure = fuse_and_lower(recognize_attention(graph, target), inputs, target);
    schedule(procedure);
    return procedure;
}

Procedure *program_procedure(const tj_program *program, Arena *arena) {
    return procedure_for(program, NEW(arena, StridePattern, program->graph->inputs.count), arena);
}

static void show(const Procedure *procedure, const Plan *plan) {
    Text kernels = {.arena = procedure->graph->arena};
    Text listing = kernels;
    if (debug_enabled(DEBUG_KERNELS)) {
        procedure_print(&kernels, procedure);
        debug_print(DEBUG_KERNELS, "\n%s", text_string(&kernels));
    }
    if (debug_enabled(DEBUG_PLAN)) {
        plan_print(&listing, plan);
        debug_print(DEBUG_PLAN, "\n%s", text_string(&listing));
    }
}

static void *const *make_code(const tj_program *program, const Blueprint *blueprint, Arena *scratch,
                              Arena *lasting) {
    if (program->is_dry_run) {
        return NULL;
    }
    const Kernel *const *kernels = blueprint->kernels.items;
    int count = blueprint->kernels.count;
    if (program->device.type == TJ_CPU) {
        Cpu cpu = cpu_describe(program->target);
        cpu_check_runs_here(&cpu);
        return cpu_jit(&cpu, kernels, count, lasting);
    }
    int index = program->device.index;
    const Code *images = cuda_compile(program->target, index, kernels, count, scratch);
    return program->is_loaded ? cuda_load(index, kernels, images, count, lasting) : NULL;
}

static void free_graphs(void *graphs) {
    cuda_graphs_free(graphs);
}

static CudaGraphs *new_graphs(Arena *arena) {
    CudaGraphs *graphs = NEW(arena, CudaGraphs, 1);
    pthread_mutex_init(&graphs->lock, NULL);
    arena_own(arena, free_graphs, graphs);
    return graphs;
}

static PlanMemo *new_memo(const Plan *plan, Arena *arena) {
    LIST(int32_t) reads = {0};
    for (int32_t slot = 0; slot < plan->slot_count; slot++) {
        if (slot_reads_tensor(&plan->slots[slot])) {
            PUSH(arena, reads, slot);
        }
    }
    PlanMemo *memo = NEW(arena, PlanMemo, 1);
    memo->reads = reads.items;
    memo->read_count = reads.count;
    memo->values = NEW(arena, int64_t, plan->slot_count);
    return memo;
}

static void compile(void *context) {
    Compilation *work = context;
    const tj_program *program = work->program;
    Variant *variant = work->variant;
    double start = debug_clock_us();
    StridePattern *patterns = NEW(&variant->arena, StridePattern, program->graph->inputs.count);
    for (int i = 0; work->examples && i < program->graph->inputs.count; i++) {
        patterns[i] = stride_pattern_of(&work->examples[i]->layout);
    }
    const Procedure *procedure = procedure_for(program, patterns, &work->scratch);
    Blueprint blueprint = build_plan(procedure, &variant->arena);
    show(procedure, &blueprint.plan);
    double planned = debug_clock_us();

    variant->patterns = patterns;
    variant->fused_count = procedure->fused_count;
    variant->plan = blueprint.plan;
    variant->memo = new_memo(&blueprint.plan, &variant->arena);
    variant->plan.kernels = make_code(program, &blueprint, &work->scratch, &variant->arena);
    variant->plan.graphs = program->device.type == TJ_CUDA ? new_graphs(&variant->arena) : NULL;
    debug_print(DEBUG_TIME, "%10.1f us  planning, then %.1f us compiling %d kernels",
                planned - start, debug_clock_us() - planned, blueprint.kernels.count);
}

static void free_variant(Variant *variant) {
    arena_free(&variant->arena);
    free(variant);
}

static Variant *new_variant(const tj_program *program, tj_tensor *const *examples) {
    Compilation work = {program, examples, calloc(1, sizeof(Variant)), {0}};
    if (!work.variant) {
        fail(TJ_NO_MEMORY, "compile: out of memory");
        return NULL;
    }
    tj_status status = attempt(compile, &work);
    arena_free(&work.scratch);
    if (status != TJ_OK) {
        free_variant(work.variant);
        return NULL;
    }
    return work.variant;
}

static const Variant *find_variant(const tj_program *program, tj_tensor *const *inputs) {
    int count = program->graph->inputs.count;
    for (const Variant *variant = program->variants; variant; variant = variant->next) {
        int same = 0;
        while (same < count &&
               variant->patterns[same] == stride_pattern_of(&inputs[same]->layout)) {
            same++;
        }
        if (same == count) {
            return variant;
        }
    }
    return NULL;
}

const Variant *program_variant(tj_program *program, tj_tensor *const *inputs) {
    const Variant *found = find_variant(program, inputs);
    if (found) {
        return found;
    }
    long_lock_take(&program->compile_lock);
    found = find_variant(program, inputs);
    Variant *made = found ? NULL : new_variant(program, inputs);
    if (made) {
        made->next = program->variants->next;
        program->variants->next = made;
    }
    long_lock_release(&program->compile_lock);
    return found ? found : made;
}

typedef struct {
    tj_program *program;
    const Graph *graph;
    const tj_compile_options *options;
} Creation;

static void create(void *context) {
    const Creation *work = context;
    work->program->target = arena_string(&work->program->arena, work->options->target);
    work->program->is_dry_run = work->options->is_dry_run;
    program_prepare(work->program, work->graph, work->options);
    work->program->is_loaded = program_can_run(work->program);
}

tj_program *program_new(const Graph *graph, const tj_compile_options *options,
                        tj_tensor *const *examples) {
    static const tj_compile_options DEFAULTS;
    tj_program *program = calloc(1, sizeof *program);
    if (!program) {
        fail(TJ_NO_MEMORY, "compile: out of memory");
        return NULL;
    }
    if (attempt(create, &(Creation){program, graph, options ? options : &DEFAULTS}) == TJ_OK) {
        program->variants = new_variant(program, program->staging ? NULL : examples);
    }
    if (!program->variants) {
        tj_program_free(program);
        return NULL;
    }
    return program;
}

void tj_program_free(tj_program *program) {
    if (!program) {
        return;
    }
    for (Variant *variant = program->variants, *next; variant; variant = next) {
        next = variant->next;
        free_variant(variant);
    }
    arena_free(&program->arena);
    free(program);
}

int program_input_count(const tj_program *program) {
    return program->graph->inputs.count - (program->staging ? program->staging->sources.count : 0);
}

size_t tj_program_kernel_count(const tj_program *program) {
    return program ? (size_t)program->variants->fused_count : 0;
}
