/* MiniLM in a program with nothing of TraceJIT. It reads the files ids and mask, and writes
 * embeddings. Usage: embed_tokens BATCH LENGTH */
#include <stdbool.h>
#include <stdint.h>

#include "raw_files.h"

enum {
    HIDDEN = 384
};

/* The promised interface. The test includes the generated header too, which must agree. */
size_t minilm_workspace(int64_t batch, int64_t length);
int minilm_run(int64_t batch, int64_t length, const int64_t *ids, const bool *mask,
               float *embeddings, void *workspace, size_t workspace_bytes);
const char *minilm_error(int code);

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "wrong arguments");
    long batch = atol(argv[1]);
    long length = atol(argv[2]);
    int64_t *ids = read_raw("ids", batch * length * sizeof *ids);
    bool *mask = read_raw("mask", batch * length * sizeof *mask);
    float *embeddings = calloc(batch * HIDDEN, sizeof *embeddings);
    size_t bytes = minilm_workspace(batch, length);
    void *workspace = malloc(bytes);

    int code = minilm_run(batch, length, ids, mask, embeddings, workspace, bytes);
    if (code != 0)
        errx(1, "%s", minilm_error(code));
    write_raw("embeddings", embeddings, batch * HIDDEN * sizeof *embeddings);
    free(workspace);
    free(embeddings);
    free(mask);
    free(ids);
    return 0;
}
