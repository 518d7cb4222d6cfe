/* The command line of minilm. */
#pragma once

#include <tracejit/tracejit.h>

typedef struct {
    tj_device device;
    int batch_size;
    const char *save_path;   /* NULL if nothing is to be saved */
    const char *export_path; /* likewise */
    const char *model_folder;
    char **sentences;
    int sentence_count;
} Arguments;

/* Exits with status 2 on wrong usage. */
Arguments arguments_parse(int argc, char **argv);
