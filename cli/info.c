#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "report.h"

static void info(const Arguments *arguments) {
    (void)arguments;
    char *text = tj_system_text();
    require(text != NULL, NULL);
    fputs(text, stdout);
    free(text);
}

const Command INFO_COMMAND = {
    .name = "info",
    .summary = "report the compilers, the devices and the cache",
    .help =
        "usage: tracejit info\n\n"
        "Reports the versions of TraceJIT, LLVM and CUDA, the CPU, the GPUs and the disk cache.\n",
    .carry_out = info,
};
