/* The command line of train. */
#pragma once

#include <tracejit/tracejit.h>

typedef struct {
    tj_device device;
    int last_step;
    int batch_size;
    int log_every;
    double dropout;
    const char *resume_path; /* NULL to start anew */
    const char *save_path;   /* NULL if nothing is to be saved */
    const char *text_path;
} Arguments;

/* Exits with status 2 on wrong usage. */
Arguments arguments_parse(int argc, char **argv);
