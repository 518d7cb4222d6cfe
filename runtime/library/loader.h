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

/* Makes a handle unless there is one, and gives the library's own status. A `create` that fails may
 * leave half a handle behind, which the next call must not take for a whole one. */
static inline int library_create_once(int (*create)(void **handle), void **handle) {
    int status = *handle ? 0 : create(handle);
    if (status != 0) {
        *handle = NULL;
    }
    return status;
}
