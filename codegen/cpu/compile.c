/* Each kernel becomes an object file of its own, in parallel, unless the disk cache has it. */
#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>

#include "codegen/cache.h"
#include "codegen/cpu/emitter.h"
#include "codegen/progress.h"
#include "runtime/debug.h"
#include "runtime/thread_pool.h"

/* The emitter vectorises and hoists for itself, so this only tidies up. */
static const char *const PASSES =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

typedef struct {
    const Cpu *cpu;
    const Kernel *kernel;
    const char *name;
    CacheKey key;
    Code *code;

    Arena arena; /* its own, since jobs run on several threads */
    LLVMMemoryBufferRef object;
    Error error;
} Job;

typedef struct {
    LIST(Job) jobs;
    atomic_int finished;
} Batch;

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

static void make_object(void *context) {
    Job *job = context;
    LLVMTargetMachineRef machine = machine_for(&job->arena, job->cpu);
    LLVMModuleRef module = optimized_module(&job->arena, job->cpu, machine, job->kernel, job->name);
    char *message = NULL;
    LLVMBool failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message,
                                                          &job->object);
    check_flag(&job->arena, failed, &message);
    *job->code = (Code){LLVMGetBufferStart(job->object), LLVMGetBufferSize(job->object)};
    cache_write(job->key, *job->code);
    count_compiled(1);
}

static void run_jobs(void *context, int64_t begin, int64_t end, int worker) {
    Batch *batch = context;
    for (Job *job = batch->jobs.items + begin; job < batch->jobs.items + end; job++) {
        if (attempt(make_object, job) != TJ_OK) {
            job->error = error_save();
        }
        arena_free(&job->arena);
        int finished = ++batch->finished;
        if (worker == 0 && finished < batch->jobs.count) {
            report_progress(finished, batch->jobs.count);
        }
    }
}

static void dispose_objects(void *context) {
    const Batch *batch = context;
    for (int i = 0; i < batch->jobs.count; i++) {
        LLVMDisposeMemoryBuffer(batch->jobs.items[i].object);
    }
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

static void run_batch(Batch *batch) {
    int count = batch->jobs.count;
    report_progress(0, count);
    parallel_for(count, tj_get_num_threads(), run_jobs, batch);
    report_progress(count, count);
    for (int i = 0; i < count; i++) {
        const Error *error = &batch->jobs.items[i].error;
        if (error->status != TJ_OK) {
            abandon(error->status, "%s", error->message);
        }
    }
}

const Code *cpu_compile(const Cpu *cpu, const Kernel *const *kernels, const char *const *names,
                        int count, Arena *arena) {
    Code *objects = NEW(arena, Code, count);
    Batch *batch = NEW(arena, Batch, 1);
    arena_own(arena, dispose_objects, batch);
    for (int i = 0; i < count; i++) {
        if (cpu_routine(kernels[i]).name) {
            continue;
        }
        Job job = {.cpu = cpu, .kernel = kernels[i], .name = names[i], .code = &objects[i]};
        if (debug_enabled(DEBUG_LLVM)) {
            Text listing = {.arena = arena};
            cpu_print_llvm(&listing, cpu, job.kernel, job.name);
            debug_print(DEBUG_LLVM, "%s", text_string(&listing));
        }
        job.key = key_for(arena, &job);
        if (cache_read(job.key, arena, job.code)) {
            count_cached(1);
        } else {
            PUSH(arena, batch->jobs, job);
        }
    }
    if (batch->jobs.count > 0) {
        run_batch(batch);
    }
    return objects;
}

const char *cpu_kernel_name(Arena *arena, const char *prefix, int index) {
    return arena_format(arena, "%s%d", prefix, index);
}
