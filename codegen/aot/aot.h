/* From a graph to a C library. The kernels and the plan are the JIT's. The plan is written out as C
 * tables, and the system's tools link those with the kernels, the weights and the part of runtime/
 * that runs them. Each call abandons on failure. */
#pragma once

#include "codegen/aot/stage.h"
#include "codegen/cpu/cpu.h"
#include "codegen/program.h"
#include "runtime/aot/model.h"

/* Files on the stage. */
#define ENTRY_FILE "entry.c"
#define WEIGHTS_FILE "weights.bin"
#define CUBIN_FILE "kernels.cubin"
#define PTX_FILE "kernels.ptx"

/* The JIT's too, so that the two find each other's kernels in the disk cache. */
#define KERNEL_PREFIX "kernel"

/* A size that the library's calls take: a free dimension, or an input that tj_size_from reads. */
typedef struct {
    Symbol symbol;
    const char *name;
} SizeParameter;

typedef struct {
    const char *name;
    const Node *node;
    bool is_size; /* and so passed by value, among the sizes */
    bool is_on_host;
    bool is_written;
    /* Of an output: the dimensions that data decides, and then the names of two more parameters. */
    uint32_t measured_dims;
    const char *capacity_name;
    const char *count_name;
} Tensor;

/* Every name in it is an identifier, and differs from the others. */
typedef struct {
    LIST(SizeParameter) sizes;
    LIST(Tensor) tensors; /* the inputs, then the outputs */
} Signature;

typedef struct {
    Arena *arena;
    const char *name;
    tj_device device;
    int threads;
    Cpu cpu;                  /* that runs the library, whichever device it is for */
    const char *architecture; /* of a GPU */

    const Graph *graph; /* in terms of the signature's sizes alone */
    Signature signature;
    LIST(tj_tensor *) first_states; /* on the host; one for each of the last inputs */
    const Kernel *const *kernels;
    Model model; /* but for its code and weights, which are files */
} Package;

void write_library(Arena *arena, const Graph *graph, const tj_compile_options *options,
                   const char *directory, const char *name);

/* ---- names.c */

void check_library_name(const char *name);
/* The nearest identifier. `role` goes before a name that starts with no letter. */
const char *c_identifier(Arena *arena, const char *name, const char *role);
const char *c_type_name(tj_dtype dtype);
const char *c_string_literal(Arena *arena, const char *text);
const char *c_comment_text(Arena *arena, const char *text);

/* ---- state.c */

const Graph *hand_state_to_caller(Package *package, const Graph *traced);
/* Adds the state's first values to the model's weights. */
void add_first_states(Package *package);

/* ---- signature.c */

/* Sets the signature and the graph. `traced` has the names of the outputs. */
void choose_signature(Package *package, const Graph *prepared, const Graph *traced);

/* ---- tables.c */

/* Sets the model, but for its weights, and gives the kernels to compile. */
Blueprint plan_model(Package *package, const tj_program *program);

/* ---- weights.c */

void write_weights(Package *package, Stage *stage);

/* ---- header.c */

void print_header(Text *text, const Package *package);
void print_workspace_prototype(Text *text, const Package *package);
void print_init_prototype(Text *text, const Package *package);
void print_run_prototype(Text *text, const Package *package);

/* ---- entry.c and tables_print.c */

/* C source for the calls that the header declares, and for the tables that they hand on. */
void print_entry(Text *text, const Package *package);
void print_tables(Text *text, const Package *package);

/* ---- link.c */

/* Builds both libraries from what is on the stage. `objects` are the files of the CPU's kernels. */
void link_libraries(const Package *package, Stage *stage, const Words *objects);
