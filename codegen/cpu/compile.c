/* Each kernel becomes an object file of its own, in parallel, unless the disk cache has it. */
#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>

#include "codegen/batch.h"
#include "codegen/cpu/emitter.h"
#include "codegen/exit_guard.h"
#include "runtime/debug.h"

/* The emitter vectorises and hoists for itself, so this only tidies up. */
static const char *const PASSES =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

typedef struct {
    const Cpu *cpu;
    const Kernel *kernel;
    const char *name;
} Job;

void llvm_check(LLVMErrorRef error) {
    if (error) {
        char *message = LLVMGetErrorMessage(error);
        fail(TJ_UNSUPPORTED, "compile: LLVM failed: %s", message);
        LLVMDisposeErrorMessage(message);
        abandon_on_error(TJ_UNSUPPORTED);
    }
}

static void dispose_message(void *message) {
    LLVMDisposeMessage(message);
}

static void check_flag(Arena *arena, LLVMBool failed, char *const *message) {
    if (*message) {
        arena_own(arena, dispose_message, *message);
    }
    if (failed) {
        abandon(TJ_UNSUPPORTED, "compile: LLVM failed: %s", *message);
    }
}

static void dispose_context(void *context) {
    LLVMContextDispose(context);
}

/* Without a handler LLVM prints its diagnostics, and exits after an error. */
static void keep_first_error(LLVMDiagnosticInfoRef diagnostic, void *user) {
    Label *error = user;
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && !error->text[0]) {
        char *message = LLVMGetDiagInfoDescription(diagnostic);
        snprintf(error->text, sizeof error->text, "%s", message);
        LLVMDisposeMessage(message);
    }
}

static void check_diagnostics(LLVMModuleRef module) {
    const Label *error = LLVMContextGetDiagnosticContext(LLVMGetModuleContext(module));
    if (error->text[0]) {
        abandon(TJ_UNSUPPORTED, "compile: LLVM failed: %s", error->text);
    }
}

/* A target machine builds its tables for the first function that it sees, which costs as much as
 * a small kernel. So each thread keeps its last one. */
static _Thread_local struct {
    const char *cpu_name; /* which is static, and one for each target */
    LLVMTargetMachineRef machine;
} kept;
static pthread_key_t thread_end;

static void dispose_kept_machine(void *unused) {
    (void)unused;
    LLVMDisposeTargetMachine(kept.machine);
    kept.machine = NULL;
    kept.cpu_name = NULL;
}

__attribute__((constructor)) static void watch_thread_ends(void) {
    pthread_key_create(&thread_end, dispose_kept_machine);
}

static LLVMTargetMachineRef machine_for(Arena *arena, const Cpu *cpu) {
    delay_exit(arena, COMPILER_LLVM);
    if (kept.cpu_name == cpu->name) {
        return kept.machine;
    }
    LLVMTargetRef target = NULL;
    char *message = NULL;
    check_flag(arena, LLVMGetTargetFromTriple(cpu->triple, &target, &message), &message);
    dispose_kept_machine(NULL);
    kept.machine =
        LLVMCreateTargetMachine(target, cpu->triple, cpu->name, cpu->features,
                                LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    kept.cpu_name = cpu->name;
    pthread_setspecific(thread_end, &kept);
    return kept.machine;
}

static LLVMModuleRef create_module(Arena *arena, const Cpu *cpu, LLVMTargetMachineRef machine) {
    LLVMContextRef context = LLVMContextCreate();
    arena_own(arena, dispose_context, context); /* which owns the module */
    LLVMContextSetDiagnosticHandler(context, keep_first_error, NEW(arena, Label, 1));
    LLVMContextSetDiscardValueNames(context, true);
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("kernel", context);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(module, cpu->triple);
    return module;
}

static LLVMModuleRef optimized_module(Arena *arena, const Cpu *cpu, LLVMTargetMachineRef machine,
                                      const Kernel *kernel, const char *name) {
    LLVMModuleRef module = create_module(arena, cpu, machine);
    emit_kernel(arena, module, cpu, kernel, name);
    char *flaw = NULL;
    check_flag(arena, LLVMVerifyModule(module, LLVMReturnStatusAction, &flaw), &flaw);

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, PASSES, machine, options);
    LLVMDisposePassBuilderOptions(options);
    llvm_check(error);
    return module;
}

void cpu_print_llvm(Text *text, const Cpu *cpu, const Kernel *kernel, const char *name) {
    if (cpu_routine(kernel).name) {
        text_add(text, "; %s is the routine %s\n", name, cpu_routine(kernel).name);
        return;
    }
    LLVMTargetMachineRef machine = machine_for(text->arena, cpu);
    char *listing =
        LLVMPrintModuleToString(optimized_module(text->arena, cpu, machine, kernel, name));
    arena_own(text->arena, dispose_message, listing);
    text_add(text, "%s", listing);
}

static void dispose_object(void *object) {
    LLVMDisposeMemoryBuffer(object);
}

static Code make_object(const void *subject, Arena *scratch) {
    const Job *job = subject;
    LLVMTargetMachineRef machine = machine_for(scratch, job->cpu);
    LLVMModuleRef module = optimized_module(scratch, job->cpu, machine, job->kernel, job->name);
    char *message = NULL;
    LLVMMemoryBufferRef object = NULL;
    LLVMBool failed =
        LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object);
    arena_own(scratch, dispose_object, object);
    check_flag(scratch, failed, &message);
    check_diagnostics(module);
    return (Code){LLVMGetBufferStart(object), LLVMGetBufferSize(object)};
}

static CacheKey key_for(Arena *arena, const Job *job) {
    unsigned version[3];
    LLVMGetVersion(&version[0], &version[1], &version[2]);
    const char *setting =
        arena_format(arena, "%s for %s %s %s by LLVM %u.%u.%u", job->name, job->cpu->triple,
                     job->cpu->name, job->cpu->features, version[0], version[1], version[2]);
    int length;
    const int64_t *signature = kernel_signature(job->kernel, &length);
    return cache_key(setting, signature, (size_t)length * sizeof *signature);
}

/* Routines and register tiles are long in machine code, however few values they have. */
static size_t weight_of(const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    if (kernel->routine.kind != ROUTINE_NONE) {
        return SIZE_MAX;
    }
    int64_t repeats = max_i64(schedule->items, 1) * max_i64(schedule->panel_vectors, 1);
    return (size_t)(repeats * kernel->values.count * schedule->lanes);
}

const Code *cpu_compile(const Cpu *cpu, const Kernel *const *kernels, const char *const *names,
                        int count, Arena *arena) {
    Code *objects = NEW(arena, Code, count);
    LIST(CodeRequest) requests = {0};
    for (int i = 0; i < count; i++) {
        if (cpu_routine(kernels[i]).name) {
            continue;
        }
        if (debug_enabled(DEBUG_LLVM)) {
            Text listing = {.arena = arena};
            cpu_print_llvm(&listing, cpu, kernels[i], names[i]);
            debug_print(DEBUG_LLVM, "%s", text_string(&listing));
        }
        Job *job = NEW(arena, Job, 1);
        *job = (Job){cpu, kernels[i], names[i]};
        size_t weight = weight_of(kernels[i]);
        PUSH(arena, requests, (CodeRequest){key_for(arena, job), job, weight, 1, &objects[i]});
    }
    compile_batch(requests.items, requests.count, make_object, arena);
    return objects;
}

const char *cpu_kernel_name(Arena *arena, const char *prefix, int index) {
    return arena_format(arena, "%s%d", prefix, index);
}
