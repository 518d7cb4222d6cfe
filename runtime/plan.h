/* A plan is everything that a replay needs, as flat data: an integer program that works out sizes
 * and guards from the inputs, buffers, and launches. Running one does not trace, hash or compile.
 *
 * A launch may measure a size that data decides, which begins a new *stage*: the integer program
 * runs again, and the guards and buffers that waited for that size get their turn. */
#pragma once

#include <math.h>

#include "runtime/dtype.h"
#include "runtime/tensor.h"

/* CUDA allows a kernel 4 KB of arguments. */
enum {
    MAX_LAUNCH_ARGUMENTS = 512,
    VECTOR_ACCESS_BYTES = 16
};

typedef enum {
    SLOT_CONSTANT,
    SLOT_DIM,      /* of input `a`, dimension `b` */
    SLOT_STRIDE,   /* likewise; `b` may be STORAGE_OFFSET */
    SLOT_ELEMENT,  /* the one element of host input `a`, as a word */
    SLOT_CAPTURE,  /* the same of host capture `a` */
    SLOT_MEASURED, /* by measure `a`; 0 until then */
    SLOT_ADDRESS,  /* of input `a` */
    SLOT_ADD,      /* this and the rest combine slots `a` and `b` */
    SLOT_MUL,
    SLOT_DIV,
    SLOT_MOD,
    SLOT_MIN,
    SLOT_MAX,
    SLOT_LESS
} SlotOp;

/* One step of the integer program. Fields named `..._slot` below are indices of these. */
typedef struct {
    SlotOp op;
    int32_t a;
    int32_t b;
    int64_t constant;
} Slot;

static inline bool slot_is_measured_by(const Slot *slot, int stage) {
    return slot->op == SLOT_MEASURED && slot->a < stage;
}

typedef struct {
    const char *name;
    tj_dtype dtype;
    tj_device device;
    int rank;
} PlanInput;

/* A size that a guard's message reports. */
typedef struct {
    const char *description;
    int32_t slot;
} Mention;

typedef struct {
    int32_t holds_slot;
    const char *condition;
    const Mention *mentions;
    int mention_count;
    int stage;
} PlanGuard;

typedef enum {
    BUFFER_INPUT,
    BUFFER_CAPTURE,
    BUFFER_RESULT,    /* new storage that outputs view */
    BUFFER_WORKSPACE, /* a range of the run's workspace */
    BUFFER_STATUS     /* the word for faults */
} BufferKind;

typedef struct {
    BufferKind kind;
    int32_t index;       /* of the input or capture */
    int32_t bytes_slot;  /* of a result */
    int32_t offset_slot; /* in the workspace */
    int32_t stage;
} PlanBuffer;

typedef struct {
    int32_t buffer;
    tj_dtype dtype;
    int rank;
    int32_t size_slots[TJ_MAX_RANK];
    int32_t stride_slots[TJ_MAX_RANK];
    int32_t offset_slot;
    bool fills_buffer; /* row-major, and its result buffer's only user */
} PlanOutput;

/* An input or a capture that the run writes to. */
typedef struct {
    BufferKind kind;
    int32_t index;
    const char *name;
} PlanWrite;

/* A value guard: the one element of a buffer must be this word. Any NaN matches another. */
typedef struct {
    const char *condition; /* NULL where there is none */
    int32_t buffer;
    tj_dtype dtype;
    int64_t word;
} Expectation;

static inline bool expectation_holds(const Expectation *expectation, int64_t word) {
    return word == expectation->word ||
           (dtype_is_float(expectation->dtype) && isnan(double_of_bits(word)) &&
            isnan(double_of_bits(expectation->word)));
}

/* The one int64 in a buffer becomes a slot's value. */
typedef struct {
    int32_t stage; /* that this begins; 0 where there is nothing to measure */
    int32_t buffer;
    int32_t slot;
} Measure;

/* One word: the slot's value, plus the buffer's address if there is one. */
typedef struct {
    int32_t buffer; /* or -1 */
    int32_t slot;
} Argument;

enum {
    LAUNCH_GEMM = -1,
    LAUNCH_CONVOLUTION = -2,
    LAUNCH_FFT = -3,
    LAUNCH_DECOMPOSITION = -4
};

typedef struct {
    int32_t kernel; /* an index into `kernels`, or one of the above */
    int32_t
        tasks_slot; /* CPU tasks or CUDA blocks; 0 skips the launch, which is how variants work */
    int block_threads;
    int32_t cluster_slot; /* how many blocks see each other's shared memory */
    bool starts_early;    /* and then waits for the kernel before it, which hides the launch */
    const Argument *arguments;
    int argument_count;
    const char *label;
    bool overwrites;         /* what it reads, so that it must not run twice */
    Expectation expectation; /* tested after the launch, if that is not skipped */
    Measure measure;         /* likewise */
} Launch;

/* Runs tasks [begin, end). `scratch` is the calling worker's own. */
typedef void CpuKernel(const int64_t *arguments, int64_t begin, int64_t end, void *scratch);

typedef struct CudaGraphs CudaGraphs;

typedef struct {
    tj_device device;
    const Slot *slots;
    const PlanInput *inputs;
    const PlanGuard *guards;
    const PlanBuffer *buffers;
    const PlanOutput *outputs;
    const Launch *launches;
    const PlanWrite *writes;
    int write_count;
    int measure_count;
    int slot_count;
    int input_count;
    int guard_count;
    int buffer_count;
    int output_count;
    int launch_count;
    int capture_count;
    int32_t workspace_bytes_slot;
    int32_t scratch_bytes_slot; /* for each CPU worker */
    tj_tensor *const *captures;
    void *const *kernels; /* CpuKernel addresses, or CUDA functions */
    CudaGraphs *graphs;
    double *launch_us; /* if set, a run times each launch and stores the time here */
} Plan;

/* Checks that an input is a real tensor of the expected dtype, rank and device. */
tj_status plan_check_input(const PlanInput *expected, const tj_tensor *input);

/* Runs the integer program, and tells whether every guard holds and nothing overflowed. */
bool plan_evaluate(const Plan *plan, tj_tensor *const *inputs, int stage, int64_t *values);
/* Raises the reason why plan_evaluate said no. */
tj_status plan_explain(const Plan *plan, int stage, const int64_t *values);
/* These refuse a written tensor that is read-only, or overlaps itself or another. The first needs
 * to pass only once. */
tj_status plan_check_written_captures(const Plan *plan);
tj_status plan_check_writes(const Plan *plan, tj_tensor *const *inputs);
Layout plan_output_layout(const PlanOutput *output, const int64_t *values);

/* Takes over a run's outputs, even if it fails. That happens before the run writes to any input or
 * capture, so they have no values yet, and a failure here leaves everything as it was. */
typedef struct {
    tj_status (*take)(const void *context, tj_tensor **outputs);
    const void *context;
} Recipient;

/* Launches the work and fills `outputs`, each with one reference and no scope. An entry that is not
 * NULL on the way in must suit a `fills_buffer` output: it is written in place. A failed value
 * guard is raised only if `explains`. Without a `recipient`, the outputs are made last, so that
 * a failure leaves none to release. */
tj_status plan_execute(const Plan *plan, tj_tensor *const *inputs, int64_t *values,
                       tj_tensor **outputs, const Recipient *recipient, bool explains);
