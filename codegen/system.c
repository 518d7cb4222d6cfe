/* A report on what this machine offers the compiler. */
#include <inttypes.h>
#include <llvm-c/Core.h>

#include <tracejit/compiler.h>
#include <tracejit/inspect.h>
#include <tracejit/version.h>

#include "codegen/cache.h"
#include "codegen/cpu/cpu.h"
#include "codegen/cuda/cuda.h"
#include "runtime/library/convolution.h"
#include "runtime/library/driver.h"
#include "runtime/library/gemm.h"

const char *tj_version(void) {
    return TRACEJIT_VERSION;
}

static void describe_version(void *text) {
    text_add(text, "%s", tj_version());
}

static void describe_llvm(void *text) {
    unsigned version[3];
    LLVMGetVersion(&version[0], &version[1], &version[2]);
    text_add(text, "%u.%u.%u", version[0], version[1], version[2]);
}

static void describe_cpu(void *text) {
    Cpu cpu = cpu_describe(NULL);
    text_add(text, "%s on %s, %d-bit vectors", cpu.name, cpu.triple, 8 * cpu.target.vector_bytes);
}

static void describe_threads(void *text) {
    text_add(text, "%d", tj_get_num_threads());
}

static void check_driver(int result) {
    abandon_on_error(cuda_check(result, "describing itself"));
}

static void describe_driver(void *text) {
    int version = 0;
    abandon_on_error(cuda_driver_open());
    check_driver(cuda_driver.version(&version));
    text_add(text, "%d.%d", version / 1000, version % 1000 / 10);
}

static void describe_nvrtc(void *text) {
    text_add(text, "%s", cuda_compiler_version(((Text *)text)->arena));
}

static void describe_cublaslt(void *text) {
    abandon_on_error(gemm_prepare());
    text_add(text, "available");
}

static void describe_cudnn(void *text) {
    abandon_on_error(convolution_prepare());
    text_add(text, "available");
}

static void describe_gpu(Text *text, int index) {
    int device = 0;
    Label name = {""};
    size_t bytes = 0;
    abandon_on_error(cuda_driver_open());
    check_driver(cuda_driver.device(&device, index));
    check_driver(cuda_driver.device_name(name.text, sizeof name.text, device));
    check_driver(cuda_driver.device_memory(&bytes, device));
    text_add(text, "cuda:%d is %s, %s, %zu MiB", index, name.text,
             cuda_architecture_name(text->arena, index), bytes >> 20);
}

static void describe_gpus(void *text) {
    int count = tj_cuda_device_count();
    text_add(text, "%s", count ? "" : "none");
    for (int index = 0; index < count; index++) {
        text_add(text, "%s", index ? "; " : "");
        describe_gpu(text, index);
    }
}

static void describe_cache(void *text) {
    if (!tj_cache_directory()) {
        text_add(text, "off");
        return;
    }
    CacheUsage usage = cache_usage();
    text_add(text, "%s, %" PRIu64 " entries, %" PRIu64 " of %" PRIu64 " KiB", tj_cache_directory(),
             usage.entries, usage.bytes >> 10, usage.limit >> 10);
}

/* A part that is missing is an answer here, so the thread's error stays as it was. */
static void add_line(Text *text, const char *title, void (*describe)(void *text)) {
    Text answer = {.arena = text->arena};
    Error before = error_save();
    Error *latch = error_latch(NULL);
    tj_status status = attempt(describe, &answer);
    Error problem = error_save();
    error_latch(latch);
    error_restore(&before);
    if (status == TJ_OK) {
        text_add(text, "%-12s %s\n", title, text_string(&answer));
    } else {
        text_add(text, "%-12s not available (%s)\n", title, problem.message);
    }
}

static void print_system(Text *text, const void *unused) {
    (void)unused;
    add_line(text, "TraceJIT", describe_version);
    add_line(text, "LLVM", describe_llvm);
    add_line(text, "CPU", describe_cpu);
    add_line(text, "Threads", describe_threads);
    add_line(text, "CUDA driver", describe_driver);
    add_line(text, "NVRTC", describe_nvrtc);
    add_line(text, "cuBLASLt", describe_cublaslt);
    add_line(text, "cuDNN", describe_cudnn);
    add_line(text, "GPUs", describe_gpus);
    add_line(text, "Cache", describe_cache);
}

char *tj_system_text(void) {
    return listing_of(print_system, NULL);
}
