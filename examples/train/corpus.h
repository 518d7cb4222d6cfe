/* The text that is learnt, cut into batches. */
#pragma once

#include <tracejit/tracejit.h>

typedef struct {
    unsigned char *bytes; /* for the caller to free */
    size_t length;
} Corpus;

Corpus corpus_read(const char *path);

/* int64 [rows, CONTEXT]: the passages of a step, `shift` bytes (0 or 1) further on. They follow
 * from the step's number alone, so a resumed run meets the same ones. */
tj_tensor *corpus_batch(const Corpus *corpus, int64_t step, int rows, int shift, tj_device device);
