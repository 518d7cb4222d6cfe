/* Loads NVIDIA's libraries and LAPACKE on first use. Their few functions and constants are declared
 * in this project, so that a build without the toolkit makes the same binary. */
#pragma once

#include <pthread.h>

#include "runtime/error.h"

typedef struct {
    const char *name;
    void *slot; /* the address of a function pointer */
} LibraryFunction;

typedef struct {
    const char *title;
    const char *files[2];             /* the newer version, and any older one */
    const char *inner_file;           /* if the functions are in another of the same folder */
    const LibraryFunction *functions; /* ends with a NULL name */
    _Atomic bool loaded;
} Library;

/* Fills in every function, or raises TJ_DEVICE_ERROR. Cheap once it has succeeded. */
tj_status library_open(Library *library);
/* The same, but it tries the older version first. */
tj_status library_open_older(Library *library);
