/* Arrays in files, for the programs that link nothing but their models. A failure exits with 2. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

/* The caller frees the result. */
static inline void *read_raw(const char *path, size_t bytes) {
    void *data = malloc(bytes);
    FILE *file = fopen(path, "r");
    if (!data || !file || fread(data, 1, bytes, file) != bytes || fclose(file) != 0)
        err(2, "cannot read %s", path);
    return data;
}

static inline void write_raw(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "w");
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0)
        err(2, "cannot write %s", path);
}
