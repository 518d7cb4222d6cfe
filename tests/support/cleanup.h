/* Deferred clean-up. A failed assertion jumps out of the test, so nothing can be freed in line. */
#pragma once

#include <stddef.h>

/* Returns `object`, which a later cleanup_since hands to `release`. */
void *cleanup_later(void *object, void (*release)(void *object));
/* Zeroed memory that is freed the same way. */
void *scratch_memory(size_t bytes);

size_t cleanup_mark(void);
/* Releases, newest first, what was registered after the mark. */
void cleanup_since(size_t mark);
