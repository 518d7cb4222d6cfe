/* A case pairs calls of the library with the same calls of the naive evaluator. The driver traces
 * it once, at the first of its sizes, then runs it eagerly and replays it at each of them. */
#pragma once

#include "checks.h"
#include "naive.h"
#include "operand.h"

typedef struct op_case op_case;

enum {
    MAX_OUTPUTS = 4
};

typedef struct {
    const op_case *args;
    size_t count; /* of operands */
    tj_tensor *in[MAX_OPERANDS];
    tj_tensor *out[MAX_OUTPUTS];
} library_call;

typedef struct {
    const op_case *args;
    size_t count;
    array *in[MAX_OPERANDS];
    array *out[MAX_OUTPUTS]; /* those that are set say how many outputs the case has */
} naive_call;

struct op_case {
    const char *name;
    const char *operands; /* see operand.h */
    /* A list of size points. Trace at distinct sizes above 1: where an op needs two sizes to agree,
     * the trace guards what the examples show. */
    const char *sizes;
    void (*run)(library_call *call);
    void (*expect)(naive_call *call);

    match_rule match;
    bool is_coarse_in_onnx;    /* its export keeps fewer digits */
    bool every_layout;         /* repeats each run with strided and misaligned inputs */
    bool same_bits_as_eager;   /* holds a replay to the eager result too */
    bool has_no_true_gradient; /* tj_grad refuses the op, or departs from finite differences */
    size_t kernels;            /* how many fusion must leave, if not 0 */

    /* For `run` and `expect` functions that serve several cases. */
    tj_tensor *(*unary)(tj_tensor *x);
    tj_tensor *(*binary)(tj_tensor *a, tj_tensor *b);
    tj_tensor *(*reduce)(tj_tensor *x, int dim, bool keepdim);
    tj_tensor *(*reduce_dims)(tj_tensor *x, tj_dims dims, bool keepdim);
    const char *op; /* the naive evaluator's name for the function above */
    int dim;
    tj_dims dims;
    bool keepdim;
    tj_dtype dtype;
    int64_t integers[3];
    double reals[2];
    const void *settings; /* for more than the above hold */
};

/* A row that uses the functions run_NAME and expect_NAME. The sizes and any other fields follow. */
#define CASE(name_, operands_, ...) CASE_OF(name_, #name_, operands_, __VA_ARGS__)
#define CASE_OF(functions, name_, operands_, ...)                                                  \
    {.name = name_,                                                                                \
     .run = run_##functions,                                                                       \
     .expect = expect_##functions,                                                                 \
     .operands = operands_,                                                                        \
     .sizes = __VA_ARGS__}
#define END_OF_CASES {.name = NULL}

/* A number, a size or TJ_NONE, as the library takes it. */
tj_tensor *non_tensor_operand(const operand *item, const tj_tensor *first_operand);

/* Runs each row of the tables as a test called NAME(OPERANDS), then the other tests. The arguments
 * and the result are those of run_suite. */
int run_cases(const op_case *const *tables, size_t table_count, const struct CMUnitTest *others,
              size_t other_count, int argc, char **argv);
