#include "corpus.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "model.h"
#include "support.h"

/* A prime, so that its multiples visit every place in the text before any comes again. */
static const uint64_t STRIDE = 2654435761;

Corpus corpus_read(const char *path) {
    FILE *file = fopen(path, "rb");
    struct stat status;
    if (!file || fstat(fileno(file), &status) != 0) {
        err(EXIT_FAILURE, "%s", path);
    }
    if (!S_ISREG(status.st_mode) || status.st_size <= CONTEXT) {
        die("%s: must be a file of more than %d bytes", path, CONTEXT);
    }
    Corpus corpus = {allocate((size_t)status.st_size, 1), (size_t)status.st_size};
    if (fread(corpus.bytes, 1, corpus.length, file) != corpus.length) {
        die("%s: cannot be read to its end", path);
    }
    fclose(file);
    return corpus;
}

tj_tensor *corpus_batch(const Corpus *corpus, int64_t step, int rows, int shift, tj_device device) {
    int64_t(*tokens)[CONTEXT] = allocate((size_t)rows, sizeof *tokens);
    for (int row = 0; row < rows; row++) {
        size_t start = (uint64_t)(step * rows + row) * STRIDE % (corpus->length - CONTEXT);
        for (int i = 0; i < CONTEXT; i++) {
            tokens[row][i] = corpus->bytes[start + (size_t)(i + shift)];
        }
    }
    tj_options options = {.device = device, .dtype = TJ_I64};
    tj_tensor *batch = tj_from_data(tokens, TJ_SHAPE(rows, CONTEXT), options);
    free(tokens);
    return batch;
}
