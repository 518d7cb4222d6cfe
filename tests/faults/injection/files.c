/* Every way in which the library changes a file or a folder. */
#include "points.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "codegen/aot/sources.h"
#include "codegen/cache.h"

static int end_in_fault(void) {
    if (fault_is_a_kill())
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

#define UNLESS_IT_FAILS(call) (file_point_fails(CALLER) ? end_in_fault() : (call))

/* A write gets half of the way. */
static ssize_t cut_short(ssize_t written) {
    return written < 0 ? written : end_in_fault();
}

WRAP(int, open, const char *path, int flags, mode_t mode) {
    return flags & O_CREAT ? UNLESS_IT_FAILS(REAL(open)(path, flags, mode))
                           : REAL(open)(path, flags, 0);
}

WRAP(int, openat, int folder, const char *path, int flags, mode_t mode) {
    return flags & O_CREAT ? UNLESS_IT_FAILS(REAL(openat)(folder, path, flags, mode))
                           : REAL(openat)(folder, path, flags, 0);
}

WRAP(ssize_t, write, int file, const void *data, size_t bytes) {
    return file_point_fails(CALLER) ? cut_short(REAL(write)(file, data, bytes / 2))
                                    : REAL(write)(file, data, bytes);
}

WRAP(ssize_t, pwrite, int file, const void *data, size_t bytes, off_t offset) {
    return file_point_fails(CALLER) ? cut_short(REAL(pwrite)(file, data, bytes / 2, offset))
                                    : REAL(pwrite)(file, data, bytes, offset);
}

WRAP(ssize_t, writev, int file, const struct iovec *parts, int count) {
    return file_point_fails(CALLER) ? cut_short(REAL(writev)(file, parts, count / 2))
                                    : REAL(writev)(file, parts, count);
}

/* Nothing here cuts the power, so no test needs to wait for the disk. Folders take no room then. */
WRAP(int, fsync, int file) {
    struct stat info;
    bool is_folder = fstat(file, &info) == 0 && S_ISDIR(info.st_mode);
    return is_folder && !fault_is_a_kill() ? 0 : UNLESS_IT_FAILS(0);
}

/* Going back to a name that was there a moment ago takes no new room. */
WRAP(int, rename, const char *from, const char *to) {
    return has_struck() ? REAL(rename)(from, to) : UNLESS_IT_FAILS(REAL(rename)(from, to));
}

WRAP(int, link, const char *from, const char *to) {
    return UNLESS_IT_FAILS(REAL(link)(from, to));
}

WRAP(int, renameat, int from_folder, const char *from, int to_folder, const char *to) {
    return UNLESS_IT_FAILS(REAL(renameat)(from_folder, from, to_folder, to));
}

WRAP(int, mkdir, const char *path, mode_t mode) {
    return UNLESS_IT_FAILS(REAL(mkdir)(path, mode));
}

WRAP(int, mkdirat, int folder, const char *path, mode_t mode) {
    return UNLESS_IT_FAILS(REAL(mkdirat)(folder, path, mode));
}

WRAP(char *, mkdtemp, char *pattern) {
    return UNLESS_IT_FAILS(0) == 0 ? REAL(mkdtemp)(pattern) : NULL;
}

/* This takes no room on the disk. */
WRAP(int, unlink, const char *path) {
    return fault_is_a_kill() ? UNLESS_IT_FAILS(REAL(unlink)(path)) : REAL(unlink)(path);
}

/* No real compiler reads the runtime's sources here, and two are written faster than a hundred. */
const SourceFile WRAPPER(RUNTIME_SOURCES)[] = {
    {"runtime/a.c", {"a", 1}}, {"runtime/aot/b.c", {"b", 1}}, {0}};

static bool bypasses_cache;

void bypass_disk_cache(bool bypasses) {
    bypasses_cache = bypasses;
}

WRAP(bool, cache_read, CacheKey key, Arena *arena, Code *code) {
    return !bypasses_cache && REAL(cache_read)(key, arena, code);
}
