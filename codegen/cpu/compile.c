/* Each kernel becomes an object file of its own, in parallel; ORC then links them into this
 * process. */
#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>

#include "codegen/cpu/emitter.h"
#include "runtime/debug.h"
#include "runtime/thread_pool.h"

/* The emitter vectorises and hoists for itself, so this only tidies up. */
static const char *const PASSES =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

typedef struct {
    const Cpu *cpu;
    const Kernel *kernel;
    char name[32];
    Arena arena;
    LLVMMemoryBufferRef object;
    Error error;
} Job;

static void check(LLVMErrorRef error) {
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

static void check_flag(Job *job, LLVMBool failed, char *const *message) {
    if (*message) {
        arena_own(&job->arena, dispose_message, *message);
    }
    if (failed) {
        abandon(TJ_UNSUPPORTED, "compile: LLVM failed: %s", *message);
    }
}

static void dispose_context(void *context) {
    LLVMContextDispose(context);
}

static void dispose_machine(void *machine) {
    LLVMDisposeTargetMachine(machine);
}

static LLVMTargetMachineRef create_machine(Job *job) {
    const Cpu *cpu = job->cpu;
    LLVMTargetRef target = NULL;
    char *message = NULL;
    check_flag(job, LLVMGetTargetFromTriple(cpu->triple, &target, &message), &message);
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachine(target, cpu->triple, cpu->name, cpu->features,
                                LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    arena_own(&job->arena, dispose_machine, machine);
    return machine;
}

static LLVMModuleRef create_module(Job *job, LLVMTargetMachineRef machine) {
    LLVMContextRef context = LLVMContextCreate();
    arena_own(&job->arena, dispose_context, context); /* which owns the module */
    LLVMContextSetDiscardValueNames(context, true);
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext(job->name, context);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(module, job->cpu->triple);
    return module;
}

static void make_object(void *context) {
    Job *job = context;
    LLVMTargetMachineRef machine = create_machine(job);
    LLVMModuleRef module = create_module(job, machine);
    emit_kernel(&job->arena, module, job->cpu, job->kernel, job->name);
    char *flaw = NULL;
    check_flag(job, LLVMVerifyModule(module, LLVMReturnStatusAction, &flaw), &flaw);

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, PASSES, machine, options);
    LLVMDisposePassBuilderOptions(options);
    check(error);
    if (debug_enabled(DEBUG_LLVM)) {
        char *listing = LLVMPrintModuleToString(module);
        debug_print(DEBUG_LLVM, "%s", listing);
        LLVMDisposeMessage(listing);
    }
    char *message = NULL;
    check_flag(job,
               LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message,
                                                   &job->object),
               &message);
}

static void run_jobs(void *jobs, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (Job *job = (Job *)jobs + begin; job < (Job *)jobs + end; job++) {
        if (attempt(make_object, job) != TJ_OK) {
            job->error = error_save();
        }
        arena_free(&job->arena);
    }
}

static void discard_object(void *job) {
    LLVMMemoryBufferRef object = ((Job *)job)->object;
    if (object) {
        LLVMDisposeMemoryBuffer(object);
    }
}

static void dispose_jit(void *jit) {
    LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
}

static LLVMOrcLLJITRef create_jit(Arena *lasting) {
    LLVMOrcLLJITRef jit = NULL;
    check(LLVMOrcCreateLLJIT(&jit, NULL));
    arena_own(lasting, dispose_jit, jit);
    /* By name, since a host that opened this library privately may not have libm in sight. */
    LLVMOrcDefinitionGeneratorRef libm = NULL;
    check(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&libm, "libm.so.6", 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), libm);
    return jit;
}

static void *load_object(LLVMOrcLLJITRef jit, Job *job) {
    if (job->error.status != TJ_OK) {
        abandon(job->error.status, "%s", job->error.message);
    }
    LLVMMemoryBufferRef object = job->object;
    job->object = NULL;
    check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object));
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit, &address, job->name));
    return (void *)(uintptr_t)address;
}

void *const *cpu_compile(const Cpu *cpu, const Kernel *const *kernels, int count, Arena *lasting) {
    if (count == 0) {
        return NULL;
    }
    Arena *arena = kernels[0]->arena;
    Job *jobs = NEW(arena, Job, count);
    for (int i = 0; i < count; i++) {
        jobs[i] = (Job){.cpu = cpu, .kernel = kernels[i]};
        snprintf(jobs[i].name, sizeof jobs[i].name, "kernel%d", i);
        arena_own(arena, discard_object, &jobs[i]);
    }
    parallel_for(count, tj_get_num_threads(), run_jobs, jobs);

    LLVMOrcLLJITRef jit = create_jit(lasting);
    void **functions = NEW(lasting, void *, count);
    for (int i = 0; i < count; i++) {
        functions[i] = load_object(jit, &jobs[i]);
    }
    return functions;
}
