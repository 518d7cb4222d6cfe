/* How a user's op runs. Its body adds primitives to the current trace. Inside a user's trace that
 * is all; outside, the body is traced on its own, compiled, and kept for the next call like it. */
#pragma once

#include "tracer/trace.h"

typedef struct {
    NodeId node; /* NO_NODE for TJ_NONE */
    bool is_number;
} Operand;

typedef struct Call Call;

/* A call as the body sees it. */
typedef struct {
    const Call *call;
    const Operand *operands;
    NodeId x; /* the first operand */
    const Size *sizes[2];
    Shape shape;
} Arguments;

typedef NodeId OpBody(const Arguments *arguments);

enum {
    MAX_ATTRIBUTE_WORDS = 24
};

/* What is compiled into the op: calls that differ in any of this do not share code. */
typedef struct {
    const void *description; /* static data, for a body that serves many ops */
    int64_t ints[3];
    double reals[2];
    tj_dims dims;
    tj_dtype dtype;
    tj_device device;
    const int64_t *words; /* for an op with more settings than the above */
    int word_count;
} Attributes;

struct Call {
    const char *name;
    OpBody *body;
    Sharing sharing; /* with the first tensor */
    /* An op that writes puts the body's result in `destination`, and gives that. */
    bool writes;
    tj_tensor *destination;

    tj_tensor *const *tensors;
    size_t tensor_count;
    uint32_t optional; /* a bit for each of the first tensors that may be TJ_NONE */
    tj_size sizes[2];
    int size_count;
    const tj_shape *shape;
    Attributes is;
};

/* For a Call's initialiser. */
#define TENSORS(...)                                                                               \
    .tensors = (tj_tensor *const[]){__VA_ARGS__},                                                  \
    .tensor_count = sizeof((tj_tensor *const[]){__VA_ARGS__}) / sizeof(tj_tensor *)

/* For a Call's initialiser. */
#define INTO(tensor) .writes = true, .destination = (tensor)

tj_tensor *dispatch(const Call *call);
/* The first of its checks: the tensors are there, and on one device. */
tj_status check_operands(const Call *call);
/* Adds the nodes of the call's body. */
NodeId build_call(const Arguments *arguments);
/* The result in the destination's dtype; abandons if it cannot be written there. */
NodeId fit_to_destination(NodeId result, NodeId destination);

/* ---- eager.c */
tj_tensor *run_eagerly(const Call *call);

/* ---- replay.c */
/* Runs a program of at most one output on inputs of the right kind. A failed guard is returned, not
 * raised.
 */
tj_status try_program(tj_program *program, tj_tensor *const *inputs, tj_tensor **output);
/* tj_run. A failed guard on a size or a value is raised only if `explains`. */
tj_status run_program(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                      tj_tensor **outputs, size_t n_outputs, bool explains);
/* All that tj_run checks before it launches anything. */
tj_status check_run(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                    size_t n_outputs);

/* ---- call_model.c */
/* Calls a model, in a trace or not, and gives its first failure. The two arrays may be one. */
tj_status call_model(const char *function, tj_model *model, void *user, tj_tensor *const *inputs,
                     tj_tensor **outputs, size_t n_outputs);

/* ---- data.c */
tj_status check_options(const char *function, const tj_options *options);
tj_status check_data(const char *function, const void *data, const Layout *layout,
                     tj_device device);
/* A real tensor, even in a trace. */
tj_tensor *allocate_tensor(const char *function, const tj_shape *shape, const tj_options *options);
/* tj_from_blob, for a layout and options that are checked. */
tj_tensor *wrap_memory(const char *function, void *data, const Layout *layout, tj_options options,
                       void (*deleter)(void *user), void *user);
/* Refuses all but a real tensor outside a trace. */
tj_status check_real(const char *function, const tj_tensor *t);
