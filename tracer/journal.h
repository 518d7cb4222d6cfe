/* While this thread keeps a journal, each tensor is copied before it is first written, so that all
 * the writes can be undone. */
#pragma once

#include "codegen/program.h"

/* Starts zeroed. */
typedef struct Journal {
    struct Journal *outer;
    struct JournalEntry *latest;
} Journal;

void journal_start(Journal *journal);
/* Stops it, puts back what was there, and frees it. */
tj_status journal_undo(Journal *journal);

/* These do nothing where there is no journal. */
tj_status journal_note(const tj_tensor *written);
tj_status journal_note_run(const tj_program *program, tj_tensor *const *inputs);

bool journal_touches(const Journal *journal, const tj_tensor *t);
/* A written tensor that somebody else still holds, and that overlaps none of `known`; or NULL. */
const tj_tensor *journal_find_other(const Journal *journal, tj_tensor *const *known, int count);
