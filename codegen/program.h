/* A program is an optimised graph and the plans compiled from it: one for row-major inputs, and one
 * more for each other pattern of strides that it has met. */
#pragma once

#include <tracejit/trace.h>

#include "codegen/long_lock.h"
#include "codegen/staging.h"
#include "passes/passes.h"
#include "runtime/plan_memo.h"

typedef struct {
    char *name; /* NULL for a size that the next two pick */
    size_t input;
    int dim;
    int64_t value;
} PinnedSize;

struct tj_compile_options {
    bool has_device;
    tj_device device;
    char *target;
    PinnedSize *pins;
    size_t pin_count;
    int threads;
    bool is_dry_run;
    bool freezes;
};

/* Raises and gives NULL on failure. */
tj_compile_options *compile_options_copy(const tj_compile_options *options);

/* How an input's strides relate to its sizes: four bits for each dimension. 0 is row-major. */
typedef uint32_t StridePattern;

typedef struct Variant {
    _Atomic(struct Variant *) next;
    Arena arena;
    const StridePattern *patterns;
    Plan plan;
    PlanMemo *memo;
    int fused_count;
} Variant;

struct tj_program {
    Arena arena;
    const Graph *graph;
    tj_device device;
    const char *target;
    bool is_dry_run;
    bool is_frozen;         /* and so its graph is adapted to its target already */
    bool is_from_meta;      /* traced there, so it also runs there */
    bool has_meta_captures; /* and then nowhere else */
    bool is_library;        /* its caller passes all that it writes, on its device */
    const Staging *staging; /* NULL for nearly all: no tensor lives on another device */
    bool is_loaded;         /* what program_can_run said when it was made */
    Variant *variants;      /* new ones go after the first, under the lock */
    LongLock compile_lock;
};

/* `examples`, if given, have the strides that the first plan is for. Raises and gives NULL on
 * failure. */
tj_program *program_new(const Graph *graph, const tj_compile_options *options,
                        tj_tensor *const *examples);
/* The plan for inputs that have passed plan_check_input. It is compiled now if it has to be. */
const Variant *program_variant(tj_program *program, tj_tensor *const *inputs);
/* How many inputs the caller passes. */
int program_input_count(const tj_program *program);
/* False after a dry run, or if it was compiled for a GPU that this machine does not have. Abandons
 * on failure. */
bool program_can_run(const tj_program *program);

Target program_target(const tj_program *program);
/* The passes from graph to graph that depend on the kind of device. */
const Graph *adapt_to_target(const Graph *graph, Target target);

/* The scheduled procedure for row-major inputs, made afresh in `arena`. build_plan turns it into a
 * plan and bound kernels. Abandons on failure. */
Procedure *program_procedure(const tj_program *program, Arena *arena);
/* The same for a variant's patterns. Its steps match that variant's launches one for one. */
Procedure *procedure_for(const tj_program *program, const StridePattern *patterns, Arena *arena);

/* ---- prepare.c and strides.c */

/* The graph to compile, in the program's arena: pinned, on one device, without detach, simplified.
 */
void program_prepare(tj_program *program, const Graph *traced, const tj_compile_options *options);
StridePattern stride_pattern_of(const Layout *layout);
Placement stride_pattern_placement(StridePattern pattern, const Node *input, SizePool *sizes);

/* A copy in another arena, which leaves the original untouched for other threads. */
Graph *graph_import(Arena *arena, const Graph *graph);
