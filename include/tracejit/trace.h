/* Trace once, replay at any size. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* What a trace recorded. It retains the tensors that it captured. */
typedef struct tj_graph tj_graph;
/* A compiled graph. It may outlive the graph. */
typedef struct tj_program tj_program;
/* Make them with tj_compile_options_new. Nothing keeps them, so they may be freed after any call.
 */
typedef struct tj_compile_options tj_compile_options;

/* Sets each of its outputs. It need check no result, since any failure fails the trace. It must
 * return: no C++ exception or longjmp may pass through the library. */
typedef void tj_model(tj_tensor *const *inputs, tj_tensor **outputs, void *user);

/* Calls `model` once, on stand-ins for the examples, and runs no kernel unless the model reads
 * a value or data decides a size. Every dimension of an input is free to change on replay. Any
 * other tensor that the model uses is captured by reference. */
tj_graph *tj_trace(tj_model *model, void *user, tj_tensor *const *examples, size_t n_inputs,
                   size_t n_outputs);
/* Like every _free and _close of a pointer, this takes NULL. */
void tj_graph_free(tj_graph *graph);
/* In a trace: appends an output to the `n_outputs` that the model sets, for a model that learns how
 * many it has only as it runs. */
tj_status tj_add_output(tj_tensor *t);

/* In a trace: names a tensor, or an input's size, for the text, messages and a library's header.
 * The name is copied. Each returns its first argument. */
tj_tensor *tj_name(tj_tensor *t, const char *name);
tj_size tj_name_size(tj_size s, const char *name);

/* In a trace: records d(scalar)/d(wrt[i]) as grads[i], a new tensor like wrt[i]. It is zeros where
 * the scalar does not depend on wrt[i]; nothing flows through a detach. Gradients are traced values
 * like any other, so they can be differentiated again. On failure every grads[i] is NULL. */
tj_status tj_grad(tj_tensor *scalar, tj_tensor *const *wrt, size_t count, tj_tensor **grads);

tj_compile_options *tj_compile_options_new(void);
void tj_compile_options_free(tj_compile_options *options);
/* Compiles for this device instead of the traced one. Captured tensors that live elsewhere are
 * copied to it once, by tj_compile; those that the graph writes, there and back on each run. */
tj_status tj_compile_options_set_device(tj_compile_options *options, tj_device device);
/* An x86-64 level ("x86-64-v3") or a CUDA architecture ("sm_90") instead of this machine's.
 * It must suit the device, which it does not set. With a CUDA architecture, compiling needs no GPU.
 */
tj_status tj_compile_options_set_target(tj_compile_options *options, const char *target);
/* Fixes one dimension of one input, so that kernels treat it as a constant. A guard checks it. */
tj_status tj_compile_options_pin_size(tj_compile_options *options, size_t input, int dim,
                                      int64_t value);
/* The same for a size by the name that listings give it. Compiling fails if there is none. */
tj_status tj_compile_options_pin_named_size(tj_compile_options *options, const char *name,
                                            int64_t value);
/* Takes the captured tensors as constants, to fold and pre-pack them: the program keeps the values
 * that they have when it is compiled, and sees no later change. Those that the graph writes to or
 * returns stay held by reference. Folding may change the last bits of a result. */
tj_status tj_compile_options_set_freeze(tj_compile_options *options, bool freeze);
/* A dry run stops before machine code, so it needs neither a GPU nor NVRTC. Its program can be
 * listed, measured with tj_program_memory and run on meta, but not on data. */
tj_status tj_compile_options_set_dry_run(tj_compile_options *options, bool is_dry_run);

/* NULL options are the defaults. */
tj_program *tj_compile(const tj_graph *graph, const tj_compile_options *options);
void tj_program_free(tj_program *program);
/* The dtype and device that a run needs of an input. In a program for a GPU, sizes and host scalars
 * stay on the CPU. Zeroed, with an error, for a bad index. */
tj_options tj_program_input_options(const tj_program *program, size_t index);

/* Threads may run one program at once, unless it writes to a tensor that they share. tj_run fills
 * `outputs` with new tensors, which belong to the innermost scope. tj_run_into writes into the
 * caller's, which must have the results' shapes and dtypes. */
tj_status tj_run(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                 tj_tensor **outputs, size_t n_outputs);
tj_status tj_run_into(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                      tj_tensor *const *outputs, size_t n_outputs);

typedef enum TJ_GROWING {
    TJ_STAGE_OPTIMIZED = 0, /* the graph once detach is erased and it is simplified */
    TJ_STAGE_KERNELS = 1,   /* the fused kernels and their schedules */
    TJ_STAGE_PLAN = 2,      /* sizes, guards, buffers and launches */
    TJ_STAGE_LLVM = 3,      /* the LLVM IR of a program for the CPU */
    TJ_STAGE_CUDA = 4       /* the CUDA source of a program for a GPU */
} tj_stage;

/* Listings for people to read; any release may change them. The caller frees them with free(). */
char *tj_graph_text(const tj_graph *graph);
char *tj_program_text(const tj_program *program, tj_stage stage);

/* How many kernels fusion left. A split reduction counts once, though it launches twice. */
size_t tj_program_kernel_count(const tj_program *program);

TJ_END_API
