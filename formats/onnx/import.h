/* Importing a model is tracing a function that walks its nodes and calls the public ops. Everything
 * here runs inside that trace, and abandons on failure. */
#pragma once

#include <tracejit/tracejit.h>

#include "formats/onnx/file.h"
#include "formats/onnx/known.h"

enum {
    NEWEST_OPSET = 26,
    MAX_SCOPE_DEPTH = 64,
    MAX_SUBGRAPH_RUNS = 1 << 16
};

/* Tensors that the caller has for inputs, by name. */
typedef struct {
    const char *const *names;
    tj_tensor *const *tensors;
    size_t count;
} OnnxExamples;

/* A size that the file leaves open: all dimensions of one name, or the value of a scalar input. */
typedef struct {
    const char *name; /* or NULL */
    int64_t example;
    bool is_given; /* by the caller's example */
    int moves;     /* how often another example had to be chosen */
    tj_size size;  /* in the present trace, once `is_bound` */
    bool is_bound;
} FreeSize;

typedef struct {
    const char *name;
    tj_dtype dtype;
    int rank;
    int64_t fixed[TJ_MAX_RANK];
    FreeSize *free[TJ_MAX_RANK]; /* NULL where the dimension is fixed */
    FreeSize *value;             /* if its one element is used as a size */
    tj_tensor *given;            /* the caller's example, or NULL */
} OnnxInput;

typedef struct {
    OnnxFile *file;
    LIST(OnnxInput) inputs;
    LIST(FreeSize *) free_sizes;
    const tj_graph *signature; /* the inputs and guards that an export recorded, or NULL */
    bool has_value_guards;     /* as the last output */
    bool has_examples;         /* with values, for every input */

    /* Of the present trace. */
    KnownNodes known;
    Table sequences;                /* by the tensor that stands for each */
    const Onnx__NodeProto *current; /* the node to blame */
    int64_t node_count;
    int subgraph_count;
    bool starts_again; /* it fails, but the next has better examples */
} OnnxImport;

typedef struct OnnxNode OnnxNode;

/* The names in a graph, or in one call of a function. */
typedef struct OnnxScope {
    OnnxImport *import;
    struct OnnxScope *outer; /* whose names a subgraph sees too */
    const OnnxNode *call;    /* of the function that this is part of, or NULL */
    Table values;
    int64_t opset;
    int depth;
} OnnxScope;

/* Gives the first output. Like an op, it may give NULL after raising an error. */
typedef tj_tensor *ImportFunction(OnnxNode *node);

enum {
    ANY_INPUTS = MAX_GRAPH_PORTS
};

typedef struct {
    const char *op;
    ImportFunction *import;
    int max_inputs;
    /* Those that it reads, with the values of a string: "axis mode=edge|wrap". */
    const char *attributes;
    int since; /* the first opset with the meaning that it implements, if an older one differs */
    bool takes_sequences;
    union { /* for a function that serves several ops */
        tj_tensor *(*unary)(tj_tensor *x);
        tj_tensor *(*binary)(tj_tensor *a, tj_tensor *b);
        tj_tensor *(*along)(tj_tensor *x, int dim);
        tj_tensor *(*reduce)(tj_tensor *x, tj_dims dims, bool keepdim);
    };
} Importer;

struct OnnxNode {
    OnnxScope *scope;
    const Onnx__NodeProto *proto;
    const Importer *importer; /* one of these two */
    const OnnxFunction *function;
    int64_t opset;
    tj_tensor **inputs; /* TJ_NONE for one that is left out */
    int input_count;
    tj_tensor **outputs; /* with room for MAX_FIXED_OUTPUTS, whether they are wanted or not */
    int output_count;
};

enum {
    MAX_FIXED_OUTPUTS = 4
};

/* ---- load.c: raises an error and gives NULL on failure. */

tj_graph *onnx_load(const char *path, OnnxExamples examples);

/* ---- inputs.c */

void onnx_describe_inputs(OnnxImport *import, OnnxExamples examples);
tj_tensor *onnx_example_of(const OnnxInput *input);
/* Names the stand-in and guards its declared sizes. Gives the value that nodes are to see. */
tj_tensor *onnx_bind_input(const OnnxInput *input, tj_tensor *traced);
/* From the next trace on, the input's one element is a size. */
void onnx_make_input_a_size(OnnxImport *import, int index);

/* ---- guards.c */

/* Once the inputs are described. */
void onnx_read_guards(OnnxImport *import);
void onnx_restore_guards(const OnnxImport *import, tj_tensor *const *inputs);
void onnx_restore_value_guards(tj_tensor *flag);

/* ---- examples.c */

/* After an op has refused the examples' sizes: tells whether it found others that the op takes. */
bool onnx_move_examples(OnnxImport *import);

/* ---- survey.c */

/* NULL if there is none for the node's op. */
const Importer *onnx_importer_of(const Onnx__NodeProto *node);
/* Refuses everything in the model that is unsupported, in one message. */
void onnx_survey(OnnxFile *file);
/* The same for attributes that only a function's call gives their values. */
void onnx_survey_call(const OnnxNode *node);

/* ---- scopes.c */

OnnxScope *onnx_scope_new(OnnxImport *import);
void onnx_define(OnnxScope *scope, const char *name, tj_tensor *value);
/* Runs a graph whose inputs are defined in the scope, and gives its outputs. */
tj_tensor **onnx_run_graph(OnnxScope *scope, const Onnx__GraphProto *graph);
/* Runs a graph that is an attribute of the node. */
tj_tensor **onnx_run_subgraph(const OnnxNode *node, const Onnx__GraphProto *graph,
                              tj_tensor *const *inputs, size_t count);
/* Follows a reference to the attribute of a function's call. NULL if it is not given. */
const Onnx__AttributeProto *onnx_attribute(const OnnxNode *node, const char *name);
