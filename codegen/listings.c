/* What a program tells about itself: its inputs, and each stage of its compilation as text. */
#include "codegen/cpu/cpu.h"
#include "codegen/cuda/cuda.h"
#include "codegen/program.h"
#include "runtime/device.h"

tj_options tj_program_input_options(const tj_program *program, size_t index) {
    if (!program) {
        fail_on_null("program_input_options");
        return (tj_options){0};
    }
    const Plan *plan = &program->variants->plan;
    if (index >= (size_t)program_input_count(program)) {
        fail(TJ_OUT_OF_RANGE, "there is no input %zu: the program has %d", index,
             program_input_count(program));
        return (tj_options){0};
    }
    return (tj_options){.device = plan->inputs[index].device, .dtype = plan->inputs[index].dtype};
}

static void print_optimized(Text *text, const void *program) {
    graph_print(text, ((const tj_program *)program)->graph);
}

static void print_kernels(Text *text, const void *program) {
    procedure_print(text, program_procedure(program, text->arena));
}

static void print_plan(Text *text, const void *program) {
    plan_print(text, &((const tj_program *)program)->variants->plan);
}

/* A program does not keep its kernels, so a listing makes them again. */
static Blueprint blueprint_for(const tj_program *program, tj_device_type type, const char *language,
                               Arena *arena) {
    if (program->device.type != type) {
        abandon(TJ_INVALID, "program_text: a program for %s has no %s",
                device_label(program->device).text, language);
    }
    return build_plan(program_procedure(program, arena), arena);
}

static void print_llvm(Text *text, const void *subject) {
    const tj_program *program = subject;
    Blueprint blueprint = blueprint_for(program, TJ_CPU, "LLVM IR", text->arena);
    Cpu cpu = cpu_describe(program->target);
    for (int i = 0; i < blueprint.kernels.count; i++) {
        text_add(text, "%s", i ? "\n" : "");
        cpu_print_llvm(text, &cpu, blueprint.kernels.items[i],
                       cpu_kernel_name(text->arena, "kernel", i));
    }
}

static void print_cuda(Text *text, const void *program) {
    Blueprint blueprint = blueprint_for(program, TJ_CUDA, "CUDA source", text->arena);
    cuda_print_source(text, blueprint.kernels.items, blueprint.kernels.count);
}

char *tj_program_text(const tj_program *program, tj_stage stage) {
    if (!program) {
        fail_on_null("program_text");
        return NULL;
    }
    switch (stage) {
    case TJ_STAGE_OPTIMIZED:
        return listing_of(print_optimized, program);
    case TJ_STAGE_KERNELS:
        return listing_of(print_kernels, program);
    case TJ_STAGE_PLAN:
        return listing_of(print_plan, program);
    case TJ_STAGE_LLVM:
        return listing_of(print_llvm, program);
    case TJ_STAGE_CUDA:
        return listing_of(print_cuda, program);
    }
    fail(TJ_INVALID, "program_text: %d is not a stage", (int)stage);
    return NULL;
}
