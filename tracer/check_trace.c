/* Comparing a program with its model, to catch the host state that a trace cannot see. */
#include <tracejit/jit.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tracejit/ops.h>

#include "runtime/copy.h"
#include "runtime/device.h"
#include "tracer/dispatch.h"
#include "tracer/journal.h"
#include "tracer/sparse/sparse.h"

typedef struct {
    tj_model *model;
    void *user;
    tj_program *program;
    double rtol;
    double atol;
    tj_tensor *const *inputs;
    tj_tensor **sources; /* the inputs or their values, then the program's captures */
    int source_count;
    size_t n_inputs;
    size_t n_outputs;
} Check;

/* Copies of what one of the two runs left. */
typedef struct {
    tj_tensor **outputs;
    tj_tensor **sources; /* NULL where it wrote nothing */
    Label other_write;   /* a tensor that it wrote and that is no source, or "" */
} Outcome;

static Label tensor_label(const tj_tensor *t) {
    Label label;
    snprintf(label.text, sizeof label.text, "%s%.190s on %.20s", tj_dtype_name(t->dtype),
             layout_label(&t->layout).text, device_label(t->device).text);
    return label;
}

/* ---- Running. */

/* Each copy has one reference and no scope. */
static tj_status run_and_copy(const Check *check, bool is_eager, const Journal *journal,
                              tj_tensor **results, const Outcome *outcome) {
    tj_status status = is_eager ? call_model("check_trace", check->model, check->user,
                                             check->inputs, results, check->n_outputs)
                                : tj_run(check->program, check->inputs, check->n_inputs, results,
                                         check->n_outputs);
    if (status == TJ_OK && check->program->staging) {
        status = tj_synchronize(check->program->device); /* a download may still be queued */
    }
    for (size_t i = 0; i < check->n_outputs && status == TJ_OK; i++) {
        outcome->outputs[i] = tj_retain(tj_clone(results[i]));
        status = outcome->outputs[i] ? TJ_OK : tj_error_status();
    }
    for (int i = 0; i < check->source_count && status == TJ_OK; i++) {
        if (journal_touches(journal, check->sources[i])) {
            outcome->sources[i] = tj_retain(tj_clone(check->sources[i]));
            status = outcome->sources[i] ? TJ_OK : tj_error_status();
        }
    }
    return status;
}

static tj_status run_and_undo(const Check *check, bool is_eager, tj_tensor **results,
                              Outcome *outcome) {
    Journal journal = {0};
    journal_start(&journal);
    tj_scope scope = tj_scope_open();
    tj_status status = run_and_copy(check, is_eager, &journal, results, outcome);
    tj_scope_close(scope);
    const tj_tensor *other =
        status == TJ_OK ? journal_find_other(&journal, check->sources, check->source_count) : NULL;
    if (other) {
        outcome->other_write = tensor_label(other);
    }
    tj_status undone = journal_undo(&journal);
    return undone == TJ_OK ? status : undone;
}

/* ---- Comparing. */

static bool words_agree(const Check *check, tj_dtype dtype, int64_t eager, int64_t traced) {
    if (!dtype_is_float(dtype)) {
        return eager == traced;
    }
    double expected = double_of_bits(eager);
    double found = double_of_bits(traced);
    if (!isfinite(expected) || !isfinite(found)) {
        return expected == found || (isnan(expected) && isnan(found));
    }
    return fabs(found - expected) <= check->atol + check->rtol * fabs(expected);
}

static Label word_label(tj_dtype dtype, int64_t word) {
    Label label;
    if (dtype_is_float(dtype)) {
        snprintf(label.text, sizeof label.text, "%.*g", dtype == TJ_F64 ? 17 : 9,
                 double_of_bits(word));
    } else {
        snprintf(label.text, sizeof label.text, dtype == TJ_U64 ? "%" PRIu64 : "%" PRId64, word);
    }
    return label;
}

static Label index_label(Layout layout, int64_t position) {
    for (int d = layout.rank - 1; d >= 0; d--) {
        int64_t size = layout.sizes[d];
        layout.sizes[d] = position % size;
        position /= size;
    }
    return layout_label(&layout);
}

static tj_status compare_elements(const Check *check, const char *what, const tj_tensor *like,
                                  const char *eager, const char *traced) {
    tj_dtype dtype = dtype_of_parts(like->dtype);
    size_t width = tj_dtype_size(dtype);
    int parts = dtype == like->dtype ? 1 : 2;
    int64_t count = layout_numel(&like->layout) * parts;
    for (int64_t i = 0; i < count; i++) {
        int64_t expected = dtype_load_word(dtype, eager + i * width);
        int64_t found = dtype_load_word(dtype, traced + i * width);
        if (!words_agree(check, dtype, expected, found)) {
            return fail(TJ_INVALID,
                        "check_trace: %s differs at %s: the model gives %s, the program %s", what,
                        index_label(like->layout, i / parts).text, word_label(dtype, expected).text,
                        word_label(dtype, found).text);
        }
    }
    return TJ_OK;
}

static tj_status compare(const Check *check, const char *what, const tj_tensor *eager,
                         const tj_tensor *traced) {
    if (eager->dtype != traced->dtype || eager->layout.rank != traced->layout.rank ||
        memcmp(eager->layout.sizes, traced->layout.sizes,
               (size_t)eager->layout.rank * sizeof(int64_t)) != 0) {
        return fail(TJ_INVALID, "check_trace: %s differs: the model gives %s, the program %s", what,
                    tensor_label(eager).text, tensor_label(traced).text);
    }
    size_t bytes = tensor_bytes(eager);
    char *host = malloc(2 * bytes + 1);
    if (!host) {
        return fail(TJ_NO_MEMORY, "check_trace: out of memory");
    }
    bool is_read =
        copy_to_host(eager, host) == TJ_OK && copy_to_host(traced, host + bytes) == TJ_OK;
    tj_status status =
        is_read ? compare_elements(check, what, eager, host, host + bytes) : tj_error_status();
    free(host);
    return status;
}

/* Sparse tensors agree if they do once they are coalesced. */
static tj_status compare_outputs(const Check *check, const char *what, tj_tensor *eager,
                                 tj_tensor *traced) {
    if (!eager->sparse && !traced->sparse) {
        return compare(check, what, eager, traced);
    }
    if (!eager->sparse || !traced->sparse) {
        return fail(TJ_INVALID, "check_trace: %s differs: only one is sparse", what);
    }
    tj_scope scope = tj_scope_open();
    eager = tj_coalesce(eager);
    traced = tj_coalesce(traced);
    bool agree = eager && traced &&
                 compare(check, what, eager->sparse->extent, traced->sparse->extent) == TJ_OK &&
                 compare(check, what, eager->sparse->indices, traced->sparse->indices) == TJ_OK &&
                 compare(check, what, eager->sparse->values, traced->sparse->values) == TJ_OK;
    tj_scope_close(scope);
    return agree ? TJ_OK : tj_error_status();
}

static Label source_label(const Check *check, int index) {
    const Graph *graph = check->program->graph;
    Label label;
    if (index < (int)check->n_inputs) {
        snprintf(label.text, sizeof label.text, "the written input %s",
                 check->program->variants->plan.inputs[index].name);
        return label;
    }
    const char *name = NULL;
    for (NodeId id = 0; id < graph->nodes.count && !name; id++) {
        const Node *node = graph_node(graph, id);
        bool is_it =
            node->op == OP_CAPTURE && graph->captures.items[node->index] == check->sources[index];
        name = is_it ? node->name : NULL;
    }
    snprintf(label.text, sizeof label.text, "the written capture %.230s",
             name ? name : tensor_label(check->sources[index]).text);
    return label;
}

static tj_status compare_outcomes(const Check *check, const Outcome *eager, const Outcome *traced) {
    tj_status status = TJ_OK;
    for (size_t i = 0; i < check->n_outputs && status == TJ_OK; i++) {
        Label what;
        snprintf(what.text, sizeof what.text, "output %zu", i);
        status = compare_outputs(check, what.text, eager->outputs[i], traced->outputs[i]);
    }
    for (int i = 0; i < check->source_count && status == TJ_OK; i++) {
        if (eager->sources[i] || traced->sources[i]) {
            status = compare(check, source_label(check, i).text,
                             eager->sources[i] ? eager->sources[i] : check->sources[i],
                             traced->sources[i] ? traced->sources[i] : check->sources[i]);
        }
    }
    if (status == TJ_OK && eager->other_write.text[0]) {
        return fail(TJ_INVALID, "check_trace: the model writes to %s, which the program lacks",
                    eager->other_write.text);
    }
    return status;
}

static tj_status run_both(const Check *check) {
    size_t each = check->n_outputs + (size_t)check->source_count;
    tj_tensor **copies = calloc(2 * each + check->n_outputs + 1, sizeof *copies);
    if (!copies) {
        return fail(TJ_NO_MEMORY, "check_trace: out of memory");
    }
    Outcome traced = {copies, .sources = copies + check->n_outputs};
    Outcome eager = {copies + each, .sources = copies + each + check->n_outputs};
    bool both_ran = run_and_undo(check, false, copies + 2 * each, &traced) == TJ_OK &&
                    run_and_undo(check, true, copies + 2 * each, &eager) == TJ_OK;
    tj_status status = both_ran ? compare_outcomes(check, &eager, &traced) : tj_error_status();
    for (size_t i = 0; i < 2 * each; i++) {
        tj_release(copies[i]);
    }
    free(copies);
    return status;
}

tj_status tj_check_trace(tj_model *model, void *user, tj_program *program, tj_tensor *const *inputs,
                         size_t n_inputs, size_t n_outputs, double rtol, double atol) {
    if (!model || !program || (!inputs && n_inputs > 0)) {
        return fail_on_null("check_trace");
    }
    if (!(rtol >= 0 && atol >= 0)) {
        return fail(TJ_INVALID, "check_trace: the tolerances must be 0 or more");
    }
    if (refuse_in_trace("check_trace", "it runs the model eagerly") != TJ_OK ||
        check_run(program, inputs, n_inputs, n_outputs) != TJ_OK) {
        return tj_error_status();
    }
    const Staging *staging = program->staging;
    tj_tensor *const *captures = staging ? staging->captures.items : program->graph->captures.items;
    int count =
        (int)n_inputs + (staging ? staging->captures.count : program->graph->captures.count);
    tj_tensor **sources = calloc((size_t)count + 1, sizeof *sources);
    if (!sources) {
        return fail(TJ_NO_MEMORY, "check_trace: out of memory");
    }
    for (int i = 0; i < count; i++) {
        sources[i] = i < (int)n_inputs ? inputs[i] : captures[i - (int)n_inputs];
        sources[i] = sources[i]->sparse ? sources[i]->sparse->values : sources[i];
    }
    tj_status status = run_both(
        &(Check){model, user, program, rtol, atol, inputs, sources, count, n_inputs, n_outputs});
    free(sources);
    return status;
}
