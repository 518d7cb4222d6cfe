/* Looking inside: pictures of a graph, where a replay's time goes, and what this machine offers. */
#pragma once

#include <tracejit/trace.h>

TJ_BEGIN_API

/* For people to read: the compilers, the CPU, the GPUs and the disk cache. The caller frees it with
 * free(). A part that is missing is reported in the text, and is no error. */
char *tj_system_text(void);

/* Pictures in Graphviz's DOT language. That of a program has a box for each fused group. The caller
 * frees them with free(). */
char *tj_graph_dot(const tj_graph *graph);
char *tj_program_dot(const tj_program *program);

typedef struct {
    const char *ops; /* the user's ops that it computes, separated by spaces */
    double seconds;  /* the median */
    uint64_t bytes;  /* the least that it must read and write */
    uint64_t reserved[5];
} tj_launch_profile;

typedef struct {
    size_t launch_count;
    const tj_launch_profile *launches; /* those that these inputs need, in order */
} tj_profile;

/* Replays the program once to warm it up, then `repeats` times with each launch timed. One free()
 * releases the whole result, which may outlive the program. */
tj_profile *tj_program_profile(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                               int repeats);

/* In bytes. The inputs are not counted, and nor is what cuBLASLt, cuDNN or LAPACK take. */
typedef struct {
    uint64_t workspace; /* held during the run; on the CPU it grows with tj_get_num_threads */
    uint64_t results;   /* of the outputs that are new tensors */
    uint64_t captures;  /* the weights and the state, which all runs share */
    uint64_t peak_live; /* the most of the workspace that holds values at one time */
    uint64_t reserved[4];
} tj_memory_need;

/* The memory that a run on these inputs takes. Nothing runs, so the program may come from a dry
 * run, and any input but a size may be on meta. A size that data decides counts at its limit. */
tj_status tj_program_memory(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                            tj_memory_need *need);

TJ_END_API
