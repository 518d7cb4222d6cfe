/* Names the colours of a few pixels with a model that was compiled ahead of time. This program
 * links neither TraceJIT nor LLVM. */
#include <stdio.h>
#include <stdlib.h>

#include "palette.h"

enum {
    COUNT = 3
};

static const char *const NAMES[] = {"black", "white", "red", "green", "blue"};
static const uint8_t PIXELS[COUNT][3] = {{200, 30, 40}, {240, 250, 235}, {20, 60, 190}};

int main(void) {
    size_t workspace_bytes = palette_workspace(COUNT);
    void *workspace = malloc(workspace_bytes);
    int64_t nearest[COUNT];
    int code = palette_run(COUNT, (const uint8_t *)PIXELS, nearest, workspace, workspace_bytes);
    free(workspace);
    if (code != 0) {
        fprintf(stderr, "name_colours: %s\n", palette_error(code));
        return 1;
    }
    for (int i = 0; i < COUNT; i++) {
        printf("#%02x%02x%02x is %s\n", PIXELS[i][0], PIXELS[i][1], PIXELS[i][2],
               NAMES[nearest[i]]);
    }
    return 0;
}
