#include "tracer/journal.h"

#include <stdlib.h>

#include <tracejit/ops.h>

#include "tracer/sure_copy.h"

typedef struct JournalEntry {
    struct JournalEntry *earlier;
    tj_tensor *view; /* the journal's own, so that each entry counts once in its storage */
    tj_tensor *before;
} Entry;

static _Thread_local Journal *current;

void journal_start(Journal *journal) {
    journal->outer = current;
    current = journal;
}

static void free_entry(Entry *entry) {
    tj_release(entry->view);
    tj_release(entry->before);
    free(entry);
}

/* Latest first, since entries may overlap. */
tj_status journal_undo(Journal *journal) {
    current = journal->outer;
    tj_status status = TJ_OK;
    while (journal->latest) {
        Entry *entry = journal->latest;
        journal->latest = entry->earlier;
        if (copy_surely(entry->view, entry->before) != TJ_OK) {
            status = tj_error_status();
        }
        free_entry(entry);
    }
    return status;
}

static bool is_noted(const tj_tensor *t) {
    size_t bytes = (size_t)t->layout.rank * sizeof(int64_t);
    for (const Entry *entry = current->latest; entry; entry = entry->earlier) {
        const tj_tensor *view = entry->view;
        if (view->data == t->data && view->dtype == t->dtype &&
            view->layout.rank == t->layout.rank &&
            memcmp(view->layout.sizes, t->layout.sizes, bytes) == 0 &&
            memcmp(view->layout.strides, t->layout.strides, bytes) == 0) {
            return true;
        }
    }
    return false;
}

tj_status journal_note(const tj_tensor *written) {
    if (!current || is_noted(written)) {
        return TJ_OK;
    }
    Entry *entry = malloc(sizeof *entry);
    if (!entry) {
        return fail(TJ_NO_MEMORY, "check_trace: out of memory");
    }
    tj_scope scope = tj_scope_open();
    *entry = (Entry){current->latest, tensor_view(written, &written->layout, 0), NULL};
    entry->before = tj_retain(tj_clone(entry->view));
    tj_scope_close(scope);
    if (!entry->before) {
        free_entry(entry);
        return tj_error_status();
    }
    current->latest = entry;
    return TJ_OK;
}

tj_status journal_note_run(const tj_program *program, tj_tensor *const *inputs) {
    const Graph *graph = program->graph;
    tj_status status = TJ_OK;
    for (int i = 0; current && i < graph->writes.count && status == TJ_OK; i++) {
        const Node *source = graph_arg(graph, graph_node(graph, graph->writes.items[i]), 0);
        status =
            journal_note((source->op == OP_INPUT ? inputs : graph->captures.items)[source->index]);
    }
    return status;
}

bool journal_touches(const Journal *journal, const tj_tensor *t) {
    for (const Entry *entry = journal->latest; entry; entry = entry->earlier) {
        if (tensors_may_overlap(entry->view, t)) {
            return true;
        }
    }
    return false;
}

static bool is_held_elsewhere(const Journal *journal, const Storage *storage) {
    long own = 0;
    for (const Entry *entry = journal->latest; entry; entry = entry->earlier) {
        own += entry->view->storage == storage;
    }
    return storage && storage->references > own;
}

const tj_tensor *journal_find_other(const Journal *journal, tj_tensor *const *known, int count) {
    for (const Entry *entry = journal->latest; entry; entry = entry->earlier) {
        bool is_known = layout_numel(&entry->view->layout) == 0;
        for (int i = 0; i < count && !is_known; i++) {
            is_known = tensors_may_overlap(entry->view, known[i]);
        }
        if (!is_known && is_held_elsewhere(journal, entry->view->storage)) {
            return entry->view;
        }
    }
    return NULL;
}
