#include "runtime/library/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void *open_file(const char *file) {
    return dlopen(file, RTLD_NOW | RTLD_LOCAL);
}

static void *open_beside(void *handle, const char *file) {
    char folder[PATH_MAX];
    char path[PATH_MAX + NAME_MAX];
    if (dlinfo(handle, RTLD_DI_ORIGIN, folder) != 0) {
        return NULL;
    }
    snprintf(path, sizeof path, "%s/%s", folder, file);
    return open_file(path);
}

static tj_status load(const Library *library, int first) {
    void *handle = open_file(library->files[first]);
    if (!handle && library->files[1 - first]) {
        handle = open_file(library->files[1 - first]);
    }
    if (handle && library->inner_file) {
        handle = open_beside(handle, library->inner_file);
    }
    if (!handle) {
        return fail(TJ_DEVICE_ERROR, "cannot load %s: %s", library->title, dlerror());
    }
    for (const LibraryFunction *function = library->functions; function->name; function++) {
        void *address = dlsym(handle, function->name);
        if (!address) {
            return fail(TJ_DEVICE_ERROR, "cannot load %s: it is too old to have %s", library->title,
                        function->name);
        }
        memcpy(function->slot, &address, sizeof address);
    }
    return TJ_OK;
}

static tj_status load_once(Library *library, int first) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (library->loaded) {
        return TJ_OK;
    }
    pthread_mutex_lock(&lock);
    tj_status status = library->loaded ? TJ_OK : load(library, first);
    library->loaded = status == TJ_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

tj_status library_open(Library *library) {
    return load_once(library, 0);
}

tj_status library_open_older(Library *library) {
    return load_once(library, 1);
}
