/* A program with two models and nothing of TraceJIT. It reads the file x, and writes first.out and
 * second.out. Usage: two_models BATCH FEATURES FIRST_WIDTH SECOND_WIDTH */
#include <stdint.h>

#include "raw_files.h"

/* The promised interface. The tests include the generated headers too, which must agree. */
typedef size_t Workspace(int64_t batch);
typedef int Run(int64_t batch, const float *x, float *y, void *workspace, size_t workspace_bytes);
typedef const char *Explain(int code);
Workspace first_workspace, second_workspace;
Run first_run, second_run;
Explain first_error, second_error;

typedef struct {
    Workspace *workspace;
    Run *run;
    Explain *explain;
    const char *result_file;
} Model;

static void run(Model model, long batch, const float *x, long width) {
    size_t count = (size_t)(batch * width);
    size_t bytes = model.workspace(batch);
    void *workspace = malloc(bytes);
    float *y = calloc(count, sizeof *y);
    int code = model.run(batch, x, y, workspace, bytes);
    if (code != 0)
        errx(1, "%s", model.explain(code));
    write_raw(model.result_file, y, count * sizeof *y);
    free(y);
    free(workspace);
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "wrong arguments");
    long batch = atol(argv[1]);
    float *x = read_raw("x", batch * atol(argv[2]) * sizeof *x);
    run((Model){first_workspace, first_run, first_error, "first.out"}, batch, x, atol(argv[3]));
    run((Model){second_workspace, second_run, second_error, "second.out"}, batch, x, atol(argv[4]));
    free(x);
    return 0;
}
