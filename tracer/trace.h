/* The trace that this thread is recording, and the stand-ins for tensors and sizes that belong to
 * it. */
#pragma once

#include <tracejit/trace.h>

#include "tracer/alias.h"

struct tj_graph {
    Arena arena;
    const Graph *graph;
    const char **input_names;
    const char **output_names;
};

/* Completes a handle with a graph that lies in its arena. Abandons on failure. */
void graph_publish(tj_graph *handle, const Graph *graph);

typedef struct Trace {
    struct Trace *outer;
    Arena arena;
    Graph *graph;
    uint32_t serial;
    tj_tensor *const *examples;
    const char *op; /* the user's op that is being recorded */
    Table names;    /* by tensor, since two outputs may be one node under two names */
    LIST(tj_tensor *) added_outputs;
    LIST(Alias *) aliases;
    LIST(Alias *) path;    /* for alias_path */
    LIST(Alias *) sources; /* of the inputs and the captures */
    Table source_aliases;  /* by node; detach_ moves one on */
    Table warnings;        /* by op: those that have been given */
    LIST(Guard) unmet;     /* after a failure: what its op found untrue of the examples */
    bool is_eager; /* of one op, for the eager cache, where a guard costs no user anything */
    Error first_error;
    Error *outer_latch;
} Trace;

/* NULL outside a trace. */
Trace *current_trace(void);
/* Raises an error if there is a trace, where a replay could not repeat what `function` does. */
tj_status refuse_in_trace(const char *function, const char *reason);

/* Starts recording, with an input for each example. It must be ended even if this fails. */
tj_status trace_begin(Trace *trace, tj_tensor *const *examples, size_t count);
void trace_end(Trace *trace);
/* Runs work that may abandon, and puts the name of the user's op before any error. */
tj_status trace_attempt(const char *op, void (*work)(void *context), void *context);

/* The calls below abandon on failure. */

/* A real tensor becomes a capture, and a number a constant. */
Alias *trace_alias_of(tj_tensor *t);
Alias *trace_alias_of_source(NodeId source);
/* From now on the tensor stands for this alias. */
void trace_rebind(tj_tensor *t, Alias *alias);
/* What the tensor holds now. */
NodeId trace_node_of(tj_tensor *t);
/* Every node that the tensor has stood for as it was written to, oldest first. */
const NodeId *trace_versions_of(tj_tensor *t, int *count);
const Size *trace_size_of(tj_size size);
tj_size trace_public_size(const Size *size);
/* The graph with every assumed equality applied, in `arena`. `owners` is as for
 * graph_separate_outputs. */
Graph *trace_finish(Trace *trace, Arena *arena, const int *owners);

/* These give a stand-in that the innermost scope owns, or raise an error and give NULL. The first
 * is for a new tensor, which shares storage with no other. */
tj_tensor *trace_value(NodeId id);
tj_tensor *trace_value_of(const Alias *alias);
/* Gives the warning unless this trace has given one for the op. Never abandons. */
void trace_warn_once(const char *op, const char *message);
/* Runs the work as if there were no trace. */
void outside_trace(void (*work)(void *context), void *context);

/* ---- reads.c */

/* The one element of an integer tensor as a size that each replay measures. Where the examples have
 * no data, it has the example of `example_on_meta`, unless that is NULL. Abandons on failure. */
const Size *trace_measure(NodeId integer, const Size *example_on_meta);

/* ---- sizes.c */

/* For an op whose result has a size that data decides: tj_size_from of a count that is known to be
 * in [0, limit]. A trace on meta takes the limit as its example. */
tj_size size_from_count(const char *op, const tj_tensor *count, tj_size limit);

tj_size failed_size(void);
bool size_has_failed(tj_size size);
/* Fails for a shape that is malformed or holds a failed size. */
tj_status check_shape(const char *function, const tj_shape *shape);
