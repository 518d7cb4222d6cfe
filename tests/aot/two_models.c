/* A program with two models and nothing of TraceJIT. It reads the file x, and writes first.out and
 * second.out. Usage: two_models BATCH FEATURES FIRST_WIDTH SECOND_WIDTH */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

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
    FILE *file = fopen(model.result_file, "w");
    if (!file || fwrite(y, sizeof *y, count, file) != count || fclose(file) != 0)
        err(2, "cannot write %s", model.result_file);
    free(y);
    free(workspace);
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "wrong arguments");
    long batch = atol(argv[1]);
    size_t count = (size_t)(batch * atol(argv[2]));
    float *x = calloc(count, sizeof *x);
    FILE *file = fopen("x", "r");
    if (!x || !file || fread(x, sizeof *x, count, file) != count || fclose(file) != 0)
        err(2, "cannot read x");
    run((Model){first_workspace, first_run, first_error, "first.out"}, batch, x, atol(argv[3]));
    run((Model){second_workspace, second_run, second_error, "second.out"}, batch, x, atol(argv[4]));
    free(x);
    return 0;
}
