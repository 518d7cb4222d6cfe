/* Which processor to compile for. */
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>

#include "codegen/cpu/cpu.h"
#include "codegen/exit_guard.h"

static Cpu host;

static bool host_has(const char *feature) {
    size_t length = strlen(feature);
    for (const char *at = strchr(host.features, '+'); at; at = strchr(at + 1, '+')) {
        if (strcspn(at + 1, ",") == length && strncmp(at + 1, feature, length) == 0) {
            return true;
        }
    }
    return false;
}

bool cpu_is_x86(const Cpu *cpu) {
    return strncmp(cpu->triple, "x86", 3) == 0;
}

bool cpu_is_foreign(const Cpu *cpu) {
    return strncmp(cpu->triple, host.triple, strcspn(host.triple, "-")) != 0;
}

static void describe_host(void) {
    /* The list of targets has no lock, so it must be whole before any thread compiles. */
    LLVMInitializeAllTargetInfos();
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    host.triple = LLVMGetDefaultTargetTriple();
    host.name = LLVMGetHostCPUName();
    host.features = LLVMGetHostCPUFeatures();
    bool is_x86 = cpu_is_x86(&host);
    host.converts_half = !is_x86 || host_has("f16c");
    host.target.vector_bytes = host_has("avx512bw") ? 64 : host_has("avx2") ? 32 : 16;
    host.target.vector_registers = is_x86 && !host_has("avx512bw") ? 16 : 32;
}

#define X86 "x86_64-linux-gnu"

/* LLVM aborts on a name that it does not know, and its C API cannot list them. */
static const Cpu LEVELS[] = {
    {X86, "x86-64", "", 1, false, {.vector_bytes = 16, .vector_registers = 16}},
    {X86, "x86-64-v2", "", 2, false, {.vector_bytes = 16, .vector_registers = 16}},
    {X86, "x86-64-v3", "", 3, true, {.vector_bytes = 32, .vector_registers = 16}},
    {X86, "x86-64-v4", "", 4, true, {.vector_bytes = 64, .vector_registers = 32}},
};
static const Cpu AARCH64 = {
    "aarch64-linux-gnu", "generic", "+neon", 0, true, {.vector_bytes = 16, .vector_registers = 32}};

/* Those that LLVM picks instructions from unasked. */
static const CpuExtension EXTENSIONS[] = {
    {"sse3", "SSE3", 2},
    {"ssse3", "SSSE3", 2},
    {"sse4.1", "SSE4_1", 2},
    {"sse4.2", "SSE4_2", 2},
    {"popcnt", "POPCNT", 2},
    {"cx16", "CMPXCHG16B", 2},
    {"sahf", "LAHF64_SAHF64", 2},
    {"avx2", "AVX2", 3},
    {"avx", "AVX", 3},
    {"fma", "FMA", 3},
    {"f16c", "F16C", 3},
    {"bmi", "BMI1", 3},
    {"bmi2", "BMI2", 3},
    {"lzcnt", "LZCNT", 3},
    {"movbe", "MOVBE", 3},
    {"avx512f", "AVX512F", 4},
    {"avx512bw", "AVX512BW", 4},
    {"avx512cd", "AVX512CD", 4},
    {"avx512dq", "AVX512DQ", 4},
    {"avx512vl", "AVX512VL", 4},
    {"sse4a", "SSE4A", 0},
    {"fma4", "FMA4", 0},
    {"xop", "XOP", 0},
    {"tbm", "TBM", 0},
    {"adx", "ADX", 0},
    {"gfni", "GFNI", 0},
    {"avxvnni", "AVX_VNNI", 0},
    {"avx512vbmi", "AVX512_VBMI", 0},
    {"avx512vbmi2", "AVX512_VBMI2", 0},
    {"avx512vnni", "AVX512_VNNI", 0},
    {"avx512bitalg", "AVX512_BITALG", 0},
    {"avx512vpopcntdq", "AVX512_VPOPCNTDQ", 0},
    {"avx512ifma", "AVX512_IFMA", 0},
    {"avx512bf16", "AVX512_BF16", 0},
    {"avx512fp16", "AVX512_FP16", 0},
};

const CpuExtension *cpu_next_extension(const Cpu *cpu, const CpuExtension *previous) {
    const CpuExtension *next = previous ? previous + 1 : EXTENSIONS;
    for (; cpu_is_x86(cpu) && next < EXTENSIONS + LENGTH(EXTENSIONS); next++) {
        if (cpu->level ? next->level && next->level <= cpu->level : host_has(next->name)) {
            return next;
        }
    }
    return NULL;
}

void cpu_check_runs_here(const Cpu *cpu) {
    if (cpu_is_foreign(cpu)) {
        abandon(TJ_UNSUPPORTED, "compile: this machine cannot run %s code", cpu->triple);
    }
    for (const CpuExtension *needed = NULL; (needed = cpu_next_extension(cpu, needed));) {
        if (!host_has(needed->name)) {
            abandon(TJ_UNSUPPORTED, "compile: this machine cannot run %s code: it lacks %s",
                    cpu->name, needed->name);
        }
    }
}

static void start_every_back_end(void) {
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
}

static const Cpu *find_target(const char *name) {
    if (!name || strcmp(name, "native") == 0) {
        return &host;
    }
    if (strcmp(name, "aarch64") == 0) {
        return &AARCH64;
    }
    for (int i = 0; i < LENGTH(LEVELS); i++) {
        if (strcmp(name, LEVELS[i].name) == 0) {
            return &LEVELS[i];
        }
    }
    abandon(
        TJ_INVALID,
        "compile: \"%s\" is no CPU target; there are native, x86-64, x86-64-v2 to -v4 and aarch64",
        name);
}

static void start_once(pthread_once_t *once, void (*start)(void)) {
    enter_compiler();
    pthread_once(once, start);
    leave_compiler();
}

Cpu cpu_describe(const char *name) {
    static pthread_once_t described = PTHREAD_ONCE_INIT;
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    start_once(&described, describe_host);
    const Cpu *cpu = find_target(name);
    if (cpu_is_foreign(cpu)) {
        start_once(&started, start_every_back_end);
    }
    return *cpu;
}
