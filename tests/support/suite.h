/* Runs a test program on one back end:
 *
 *     PROGRAM [cpu | x86-64-v3 | text | onnx | cuda | cuda-text | cuda-compile] [PATTERN]
 *
 * PATTERN picks tests by name, with * and ? as wildcards. Each test runs in a scope of its own.
 * TEST_SHARD=2/8 in the environment runs the third eighth of them, to spread a long program over
 * cores. TEST_GPU=sm_75 has cuda-compile compile for that architecture. Where this machine lacks
 * the back end, every test is skipped and the exit status is 77. */
#pragma once

#include "testing.h"

typedef struct {
    const char *name;
    tj_device device;   /* where the tests' tensors live */
    const char *target; /* what programs are compiled for; NULL is this machine */
    bool only_compiles; /* for CUDA, from a trace on the CPU */
    bool reloads;       /* every trace is saved as text and loaded again */
    bool exports;       /* every trace is saved as ONNX and imported again */
    bool (*is_available)(void);
} back_end;

const back_end *current_back_end(void);
bool runs_on_cuda(void);
/* Options for a tensor on the back end's device. */
tj_options device_options(tj_dtype dtype);

/* Returns the exit status. */
int run_suite(const struct CMUnitTest *tests, size_t count, int argc, char **argv);

/* Defines a test that needs no state from CMocka. */
#define TEST(name) static void name(void **state __attribute__((unused)))
