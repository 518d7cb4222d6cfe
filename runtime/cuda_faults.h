/* The words in which a GPU's kernels leave a fault's code, in host memory that they write directly.
 * Each thread has its own on each stream, so a wait reports the waiting thread's faults alone. What
 * a thread leaves unreported when it ends goes to the next one that waits on that stream. */
#pragma once

#include <stdint.h>

enum {
    STATUS_WORD_COUNT = 1024
};

/* Takes STATUS_WORD_COUNT zeroed words. */
void status_words_start(int index, _Atomic int32_t *words);
/* From now on all threads count as one. */
void status_words_ignore_threads(void);

_Atomic int32_t *status_word_claim(int index, const void *stream);
/* Gives and clears a code that is this thread's to report, or 0. */
int32_t status_words_collect(int index, const void *stream);
