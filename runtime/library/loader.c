#include "runtime/library/loader.h"

#include <dlfcn.h>
#include <string.h>

static tj_status load(const Library *library) {
    void *handle = NULL;
    for (const char *const *file = library->files; *file && !handle; file++) {
        handle = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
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

tj_status library_open(Library *library) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (library->loaded) {
        return TJ_OK;
    }
    pthread_mutex_lock(&lock);
    tj_status status = library->loaded ? TJ_OK : load(library);
    library->loaded = status == TJ_OK;
    pthread_mutex_unlock(&lock);
    return status;
}
