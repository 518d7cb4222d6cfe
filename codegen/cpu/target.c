/* Which processor to compile for. */
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>

#include "codegen/cpu/cpu.h"

static Cpu host;

static bool host_has(const char *feature) {
    size_t length = strlen(feature);
    for (const char *at = strstr(host.features, feature); at; at = strstr(at + 1, feature)) {
        if (at[length] == ',' || at[length] == '\0') {
            return true;
        }
    }
    return false;
}

static void describe_host(void) {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    host.triple = LLVMGetDefaultTargetTriple();
    host.name = LLVMGetHostCPUName();
    host.features = LLVMGetHostCPUFeatures();
    bool is_x86 = strncmp(host.triple, "x86", 3) == 0;
    host.converts_half = !is_x86 || host_has("+f16c");
    host.target.vector_bytes = host_has("+avx512bw") ? 64 : host_has("+avx2") ? 32 : 16;
    host.target.vector_registers = is_x86 && !host_has("+avx512bw") ? 16 : 32;
}

typedef struct {
    const char *name;
    const char *needs[5];
    int vector_bytes;
    int vector_registers;
} Level;

/* LLVM aborts on a name that it does not know, and its C API cannot list them. */
static const Level LEVELS[] = {
    {"x86-64", {"+sse2"}, 16, 16},
    {"x86-64-v2", {"+sse4.2", "+popcnt"}, 16, 16},
    {"x86-64-v3", {"+avx2", "+fma", "+f16c", "+bmi2"}, 32, 16},
    {"x86-64-v4", {"+avx512bw", "+avx512dq", "+avx512vl", "+avx512cd"}, 64, 32},
};

static Cpu describe_level(const Level *level) {
    for (const char *const *feature = level->needs; *feature; feature++) {
        if (!host_has(*feature)) {
            abandon(TJ_UNSUPPORTED, "compile: this machine cannot run %s code: it lacks %s",
                    level->name, *feature + 1);
        }
    }
    return (Cpu){.triple = host.triple,
                 .name = level->name,
                 .features = "",
                 .converts_half = level->vector_bytes >= 32,
                 .target = {.vector_bytes = level->vector_bytes,
                            .vector_registers = level->vector_registers}};
}

Cpu cpu_describe(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_host);
    if (!name || strcmp(name, "native") == 0) {
        return host;
    }
    for (int i = 0; i < LENGTH(LEVELS); i++) {
        if (strcmp(name, LEVELS[i].name) == 0) {
            return describe_level(&LEVELS[i]);
        }
    }
    abandon(TJ_INVALID,
            "compile: \"%s\" is no CPU target; there are native, x86-64 and x86-64-v2 to -v4",
            name);
}
