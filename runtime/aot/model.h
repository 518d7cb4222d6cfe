/* The inside of an ahead-of-time library. Generated code describes its model with these tables, and
 * calls these functions. The folder is compiled into each such library, never into libtracejit.
 *
 * No function here may end in _run, _load or another ending that a library's own calls have. */
#pragma once

#include "runtime/plan.h"

/* What a library's calls return. After these come a code for each guard, then for each fault. */
typedef enum {
    CODE_SUCCESS,
    CODE_NEGATIVE_SIZE,
    CODE_OVERFLOW,
    CODE_SMALL_WORKSPACE,
    CODE_SMALL_CAPACITY,
    CODE_NULL_POINTER,
    CODE_MISALIGNED,
    CODE_OVERLAP,
    CODE_WRONG_CPU,
    CODE_NOT_LOADED,
    CODE_DEVICE_FAILED,
    CODE_FIRST_GUARD
} ResultCode;

enum {
    WORKSPACE_ALIGNMENT = 256,
    /* Slots live on the stack, since a call may not allocate. */
    MAX_MODEL_SLOTS = 1 << 15
};

/* An input or an output. */
typedef struct {
    tj_dtype dtype;
    int32_t bytes_slot; /* for each unit of capacity, if it has one */
    int alignment;
    bool is_written;
    /* Of an output: its buffer, and the sizes that data decides. */
    int32_t buffer;
    int count_rank;
    int32_t count_slots[TJ_MAX_RANK];
} Port;

/* What a kernel writes into the status word, or what stands for a value guard; and its meaning. */
typedef struct {
    int32_t word;
    const char *message;
} ModelFault;

static inline int32_t word_of_expectation(int launch) {
    return -1 - launch;
}

typedef struct {
    /* SLOT_DIM reads size `a` of the call. The index of an input's or a result's buffer is a port.
     * A guard's condition is its whole message. */
    Plan plan;
    int size_count;
    const Port *ports; /* the inputs, then the outputs */
    const ModelFault *faults;
    int fault_count;

    const char *weights;
    size_t weight_bytes;
    const int64_t *capture_offsets; /* into the weights */
    /* The last inputs are state, and the last captures their first values. */
    int state_count;
    int first_state_capture;

    int threads; /* 0: all cores */
    bool (*suits_this_cpu)(void);
    const char *wrong_cpu_message;

    const void *cubin;
    const void *ptx;
    int kernel_count;
    void **functions; /* room for the plan's kernels, once they are loaded */
} Model;

typedef struct {
    int64_t capacity;
    int64_t *counts;
} Room;

/* What the caller passed. */
typedef struct {
    const Room *rooms; /* by port; only for those with counts */
    const int64_t *sizes;
    const void *const *ports;
    void *workspace;
    size_t workspace_bytes;
    void *stream;
} Call;

/* Where each kind of buffer lies during a call. */
typedef struct {
    const Model *model;
    const Call *call;
    int64_t *values;
    const char *weights;
    char *workspace;
    int32_t *status;
} Frame;

/* ---- call.c */

/* Fills in the plan's slots, and gives the code of the first thing that is wrong with the call. */
int check_call(const Model *model, const Call *call, int64_t *values);
/* 0 for a port that the call leaves NULL. */
int64_t port_word(const Model *model, const Call *call, const Slot *slot);
Frame frame_of(const Model *model, const Call *call, int64_t *values);
void gather_arguments(const Frame *frame, const Launch *launch, int64_t *words);
/* The element that the run looks at after the launch, or NULL. */
const void *element_to_read(const Frame *frame, const Launch *launch, size_t *bytes);
/* Tests that element, or begins the stage that it is measured for. */
int use_element(const Frame *frame, const Launch *launch, const void *host_element);
size_t state_bytes(const Model *model, int state);
int check_states(const Model *model, void *const *states);
int code_of_fault(const Model *model, int32_t word);
const char *explain_code(const Model *model, int code);

/* ---- workspace.c */

/* What one run needs, given the values of the plan's two slots for it. SIZE_MAX on overflow. */
size_t workspace_need(const Model *model, int64_t buffer_bytes, int64_t scratch_bytes);
/* The most that a run needs whose sizes each lie between 0 and this call's. */
size_t workspace_bound(const Model *model, const Call *call);

/* ---- cpu.c or cuda.c, whichever is linked */

int count_workers(const Model *model);
int run_model(const Model *model, const Call *call);
int reset_state(const Model *model, void *const *states, void *stream);
/* What to say of CODE_WRONG_CPU or CODE_DEVICE_FAILED. */
const char *explain_device(const Model *model);

/* ---- cuda.c */

int load_model(const Model *model, int device);
void unload_model(void);
int await_stream(const Model *model, void *stream);
