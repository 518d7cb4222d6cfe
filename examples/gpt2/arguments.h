#pragma once

#include <tracejit/tracejit.h>

typedef struct {
    tj_device device;
    int new_tokens;
    double temperature; /* 0 takes the likeliest token */
    bool prints_ids;
    const char *library_folder; /* NULL unless asked for */
    const char *model_folder;
    const char *prompt; /* NULL if only a library is asked for */
} Arguments;

/* Applies --seed and --threads too. Exits with status 2 on wrong usage. */
Arguments arguments_parse(int argc, char **argv);
