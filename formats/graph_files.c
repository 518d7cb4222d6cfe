#include "formats/graph_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Or filling a folder with saves would take quadratic time. */
enum {
    MOST_NAMES_SEARCHED = 2000
};

static _Noreturn void abandon_with_errno(const char *path, const char *action) {
    tj_status status = errno == ENOMEM ? TJ_NO_MEMORY : TJ_BAD_FILE;
    abandon(status, "%s: cannot %s: %s", path, action, strerror(errno));
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcmp(path + length - strlen(suffix), suffix) == 0;
}

const char *path_beside(Arena *arena, const char *path, const char *name) {
    const char *last_slash = strrchr(path, '/');
    int folder_length = last_slash ? (int)(last_slash + 1 - path) : 0;
    return arena_format(arena, "%.*s%s", folder_length, path, name);
}

static const char *real_path(Arena *arena, const char *path) {
    char *real = realpath(path, NULL);
    if (!real) {
        abandon_with_errno(path, "open");
    }
    arena_own(arena, free, real);
    return real;
}

static bool lies_in(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

const char *path_inside_folder(Arena *arena, const char *path, const char *name) {
    const char *inside = path_beside(arena, path, name);
    const char *folder = real_path(arena, path_beside(arena, path, "."));
    bool climbs = name[0] == '/' || strstr(arena_format(arena, "/%s/", name), "/../");
    if (climbs || !lies_in(real_path(arena, inside), folder)) {
        abandon(TJ_BAD_FILE, "\"%.200s\" leads out of the graph's folder", name);
    }
    return inside;
}

static void close_descriptor(void *descriptor) {
    close((int)(intptr_t)descriptor);
}

static int open_with_arena(Arena *arena, const char *path, int flags) {
    int descriptor = open(path, flags | O_CLOEXEC, DEFFILEMODE);
    if (descriptor >= 0) {
        arena_own(arena, close_descriptor, (void *)(intptr_t)descriptor);
    }
    return descriptor;
}

/* Closing would not do, if a child that was forked meanwhile holds the descriptor too. */
static void unlock(void *descriptor) {
    flock((int)(intptr_t)descriptor, LOCK_UN);
}

/* A file system without locks still gets whole files, so failure is no error. */
int lock_folder_of(Arena *arena, const char *path, bool is_exclusive) {
    int folder = open_with_arena(arena, path_beside(arena, path, "."), O_RDONLY | O_DIRECTORY);
    if (folder >= 0 && flock(folder, is_exclusive ? LOCK_EX : LOCK_SH) == 0) {
        arena_own(arena, unlock, (void *)(intptr_t)folder);
    }
    return folder;
}

static void unmap(void *mapping) {
    const FileContents *contents = mapping;
    munmap((void *)contents->bytes, contents->size);
}

/* It keeps no descriptor, since a model may have a file for each weight. */
FileContents file_map(Arena *arena, const char *path) {
    FileContents *contents = NEW(arena, FileContents, 1);
    /* Without O_NONBLOCK, a named pipe would hang here instead of being refused. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        abandon_with_errno(path, "open");
    }
    struct stat info;
    bool is_regular = fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode);
    if (is_regular && info.st_size > 0) {
        contents->size = (size_t)info.st_size;
        contents->bytes = mmap(NULL, contents->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    }
    int reason = errno;
    close(descriptor);
    if (!is_regular) {
        abandon(TJ_BAD_FILE, "%s: not a regular file", path);
    }
    if (contents->size == 0) {
        return (FileContents){"", 0};
    }
    if (contents->bytes == MAP_FAILED) {
        errno = reason;
        abandon_with_errno(path, "map");
    }
    arena_own(arena, unmap, contents);
    return *contents;
}

const char *file_find(FileContents contents, const char *phrase) {
    return memmem(contents.bytes, contents.size, phrase, strlen(phrase));
}

const char *file_checksum(Arena *arena, const char *path) {
    FileContents contents = file_map(arena, path);
    return arena_format(arena, "%016" PRIx64, (uint64_t)XXH3_64bits(contents.bytes, contents.size));
}

static void remove_file(void *path) {
    unlink(path);
}

static void close_folder(void *folder) {
    closedir(folder);
}

/* NULL if it cannot be listed. */
static DIR *open_folder_of(Arena *arena, const char *path) {
    DIR *folder = opendir(path_beside(arena, path, "."));
    if (folder) {
        arena_own(arena, close_folder, folder);
    }
    return folder;
}

/* How the names begin of the files that are to take this one's place. */
static const char *temporary_prefix(Arena *arena, const char *path) {
    const char *name = basename(path);
    return arena_format(arena, ".saving-%016" PRIx64 "-",
                        (uint64_t)XXH3_64bits(name, strlen(name)));
}

/* A save locks its temporary file, so one that can be locked was left by a save that was killed. */
static void remove_leftovers(Arena *arena, const char *path, const char *prefix) {
    DIR *folder = open_folder_of(arena, path);
    int descriptor = folder ? dirfd(folder) : -1;
    if (descriptor < 0) {
        return;
    }
    const struct dirent *entry;
    for (int seen = 0; seen < MOST_NAMES_SEARCHED && (entry = readdir(folder)); seen++) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0) {
            continue;
        }
        int file = openat(descriptor, entry->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (file < 0) {
            continue;
        }
        if (flock(file, LOCK_SH | LOCK_NB) == 0) {
            unlinkat(descriptor, entry->d_name, 0);
        }
        close(file);
    }
}

/* It is not mkstemp's, which would ignore the umask. */
static TemporaryFile create_locked(Arena *arena, const char *path, const char *prefix) {
    uint64_t suffix;
    if (getentropy(&suffix, sizeof suffix) != 0) {
        abandon_with_errno(path, "name a temporary file");
    }
    const char *temporary =
        path_beside(arena, path, arena_format(arena, "%s%016" PRIx64, prefix, suffix));
    arena_own(arena, remove_file, (void *)temporary);
    int descriptor = open_with_arena(arena, temporary, O_WRONLY | O_CREAT | O_EXCL);
    if (descriptor < 0) {
        abandon_with_errno(path, "create");
    }
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
    }
    return (TemporaryFile){temporary, descriptor};
}

TemporaryFile file_create_temporary(Arena *arena, const char *path) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        abandon(TJ_BAD_FILE, "%s: not a regular file", path);
    }
    const char *prefix = temporary_prefix(arena, path);
    remove_leftovers(arena, path, prefix);
    TemporaryFile file;
    do { /* Until it is locked, another save may take it for a leftover. */
        file = create_locked(arena, path, prefix);
    } while (access(file.path, F_OK) != 0 && errno == ENOENT);
    if (exists && fchmod(file.descriptor, old.st_mode & ACCESSPERMS) != 0) {
        abandon_with_errno(path, "keep its permissions");
    }
    return file;
}

void file_append(TemporaryFile file, const char *path, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(file.descriptor, bytes, size);
        if (written < 0 && errno == EINTR) {
            continue;
        }
        if (written < 0) {
            abandon_with_errno(path, "write");
        }
        bytes += written;
        size -= (size_t)written;
    }
}

void file_write(TemporaryFile file, const char *path, const char *bytes, size_t size) {
    file_append(file, path, bytes, size);
    if (fsync(file.descriptor) != 0) {
        abandon_with_errno(path, "write");
    }
}

void file_rename(TemporaryFile file, const char *path) {
    if (rename(file.path, path) != 0) {
        abandon_with_errno(path, "move the new file into place");
    }
}

void remove_unless_mentioned(Arena *arena, const char *path, const char *name, const char *kind) {
    DIR *folder = open_folder_of(arena, path);
    if (!folder) {
        return;
    }
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        const char *other = path_beside(arena, path, entry->d_name);
        if (strstr(entry->d_name, kind) && file_find(file_map(arena, other), name)) {
            return;
        }
    }
    unlink(path_beside(arena, path, name));
}

void try_quietly(void (*work)(void *context), void *context) {
    Error before = error_save();
    Error *latch = error_latch(NULL);
    attempt(work, context);
    error_latch(latch);
    error_restore(&before);
}

tj_status blame_file_once(const char *path) {
    bool is_named = strncmp(tj_error_message(), path, strlen(path)) == 0 &&
                    tj_error_message()[strlen(path)] == ':';
    return is_named ? tj_error_status()
                    : fail(tj_error_status(), "%s: %s", path, tj_error_message());
}
