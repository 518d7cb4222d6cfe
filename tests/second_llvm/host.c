/* A process in which TraceJIT and another LLVM take turns to compile, and which must then exit
 * cleanly. Both are opened globally, so that each could capture the other's symbols.
 *
 *     second_llvm_host PLUGIN OTHER_LLVM ours-first|theirs-first cpu|cuda */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>

#include "plugin.h"

enum {
    EXIT_SKIPPED = 77
};

#ifdef __x86_64__
#define BACK_END "X86"
#else
#define BACK_END "AArch64"
#endif

static void *symbol(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    void *address = handle ? dlsym(handle, name) : NULL;
    if (!address)
        errx(1, "%s", dlerror());
    return address;
}

#define IN(library, function) ((__typeof__(&function))symbol(library, #function))

static void start_their_back_end(const char *llvm) {
    static const char *const STEPS[] = {
        "LLVMInitialize" BACK_END "TargetInfo", "LLVMInitialize" BACK_END "Target",
        "LLVMInitialize" BACK_END "TargetMC", "LLVMInitialize" BACK_END "AsmPrinter"};
    for (size_t i = 0; i < sizeof STEPS / sizeof *STEPS; i++)
        ((void (*)(void))symbol(llvm, STEPS[i]))();
}

static LLVMModuleRef their_module(const char *llvm, int factor) {
    LLVMModuleRef module = IN(llvm, LLVMModuleCreateWithName)("theirs");
    LLVMTypeRef integer = IN(llvm, LLVMInt32Type)();
    LLVMTypeRef type = IN(llvm, LLVMFunctionType)(integer, &integer, 1, false);
    LLVMValueRef function = IN(llvm, LLVMAddFunction)(module, "scale", type);
    LLVMBuilderRef builder = IN(llvm, LLVMCreateBuilder)();
    IN(llvm, LLVMPositionBuilderAtEnd)(builder, IN(llvm, LLVMAppendBasicBlock)(function, ""));
    LLVMValueRef x = IN(llvm, LLVMGetParam)(function, 0);
    LLVMValueRef constant = IN(llvm, LLVMConstInt)(integer, factor, false);
    IN(llvm, LLVMBuildRet)(builder, IN(llvm, LLVMBuildMul)(builder, x, constant, ""));
    IN(llvm, LLVMDisposeBuilder)(builder);
    return module;
}

static void use_theirs(const char *llvm, int factor) {
    start_their_back_end(llvm);
    LLVMModuleRef module = their_module(llvm, factor);
    LLVMExecutionEngineRef engine = NULL;
    char *error = NULL;
    if (IN(llvm, LLVMCreateMCJITCompilerForModule)(&engine, module, NULL, 0, &error))
        errx(1, "%s", error);
    int (*scale)(int) = (int (*)(int))IN(llvm, LLVMGetFunctionAddress)(engine, "scale");
    if (scale(3) != 3 * factor)
        errx(1, "the other LLVM gave a wrong result");
    IN(llvm, LLVMDisposeExecutionEngine)(engine);
}

static void use_ours(const char *plugin, const char *device, int factor) {
    if (!IN(plugin, plugin_has_device)(device))
        exit(EXIT_SKIPPED);
    if (!IN(plugin, plugin_computes_right)(device, factor))
        errx(1, "TraceJIT gave a wrong result");
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "wrong arguments");
    setenv("TRACEJIT_CACHE_DIR", "", true); /* or our LLVM would have little to do */
    int first_turn = strcmp(argv[3], "theirs-first") == 0;
    for (int turn = first_turn; turn < first_turn + 4; turn++) {
        if (turn % 2 == 0)
            use_ours(argv[1], argv[4], turn + 2);
        else
            use_theirs(argv[2], turn + 2);
    }
    if (symbol(argv[1], "LLVMContextCreate") == symbol(argv[2], "LLVMContextCreate"))
        errx(1, "%s is the LLVM that TraceJIT uses", argv[2]);
    return 0;
}
