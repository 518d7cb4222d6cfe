/* A copy of the library in which calls can be made to fail. The linker's --wrap sends the library's
 * own calls through this folder, so the product has no hook, and LLVM's calls are left alone.
 *
 * A *point* is one call that can meet the fault. Only one thread may pass points at a time. */
#pragma once

#include <tracejit/tracejit.h>

typedef enum {
    FAULT_MEMORY,     /* from the system, from an arena or from the cache of blocks */
    FAULT_GPU_MEMORY, /* in the driver */
    FAULT_FULL_DISK,
    FAULT_KILL /* SIGKILL, at a change to a file or a folder */
} fault_kind;

typedef struct {
    fault_kind kind;
    long first_point; /* those before it pass */
    bool lasts;       /* every point after the one that it strikes fails too */
    /* Strikes each line that takes from an arena once, until forget_lines; and each line that
     * writes files only the first few times that a call passes it. */
    bool samples;
} injection;

typedef struct {
    long point; /* -1 if the call ended before the fault struck */
    const void *caller;
} strike;

void start_injecting(injection wanted);
strike stop_injecting(void);
void forget_line(const void *caller);
void forget_lines(void);

/* Makes every kernel miss the disk cache. */
void bypass_disk_cache(bool bypasses);

/* How many blocks, mappings and GPU allocations the library holds. */
long held_allocations(void);
/* free(), for what the library hands out. */
void free_result(void *result);
/* Whether no trace or error latch was left behind. */
bool thread_is_at_rest(void);
/* An export that keeps its weights in a second file, as one of over 2 GB does. */
tj_status save_onnx_in_two_files(const tj_graph *graph, const char *path);
