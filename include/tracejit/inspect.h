/* Looking inside: pictures of a graph, where a replay's time goes, and what this machine offers. */
#pragma once

#include <tracejit/trace.h>

TJ_BEGIN_API

/* Of the library that is loaded, such as "0.1.0". */
const char *tj_version(void);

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

TJ_END_API
