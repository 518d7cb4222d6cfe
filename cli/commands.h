/* Each command has a file of its own, with its help. */
#pragma once

#include "arguments.h"

extern const Command RUN_COMMAND;
extern const Command CONVERT_COMMAND;
extern const Command AOT_COMMAND;
extern const Command SHOW_COMMAND;
extern const Command BENCH_COMMAND;
extern const Command INFO_COMMAND;

/* Lines of help that several commands share. */
#define HELP_INPUT                                                                                 \
    "  -i, --input FILE   a .safetensors file with a tensor for each input, by name\n"
#define HELP_EXAMPLES                                                                              \
    "  -i, --input FILE   example inputs, for an ONNX model whose shapes depend on values\n"
#define HELP_DEVICE "  --device DEVICE    cpu (the default), cuda or cuda:N\n"
#define HELP_CPU "  --cpu TARGET       a CPU other than this machine's, such as x86-64-v3\n"
#define HELP_THREADS                                                                               \
    "  --threads N        threads on the CPU; 0, the default, is one for each core\n"
#define HELP_PIN "  --pin SIZE=N       fix one of the model's sizes; may be repeated\n"
