/* The files of a saved graph, or of tensors. These abandon on failure, naming the file, and what
 * they open or create lasts as long as the arena. */
#pragma once

#include "ir/text.h"

typedef struct {
    const char *bytes;
    size_t size;
} FileContents;

typedef struct {
    const char *path;
    int descriptor;
} TemporaryFile;

bool path_has_suffix(const char *path, const char *suffix);
const char *path_beside(Arena *arena, const char *path, const char *name);
/* The same for a name from a file, which may not lead out of the folder. */
const char *path_inside_folder(Arena *arena, const char *path, const char *name);

/* Keeps a save from removing weights that a load or another save in that folder is about to use.
 * Gives the folder's descriptor, or -1 if it cannot be opened. */
int lock_folder_of(Arena *arena, const char *path, bool is_exclusive);

FileContents file_map(Arena *arena, const char *path);
/* Where the phrase first occurs, or NULL. */
const char *file_find(FileContents contents, const char *phrase);
/* Its XXH3 hash, as 16 hex digits. */
const char *file_checksum(Arena *arena, const char *path);

/* Creates an empty file beside `path`, with its permissions if it exists. Unless it has been
 * renamed by then, it is removed with the arena, or after a kill by the next save to `path`. */
TemporaryFile file_create_temporary(Arena *arena, const char *path);
/* `path` is for the message. */
void file_append(TemporaryFile file, const char *path, const char *bytes, size_t size);
/* The same, but returns once the whole file is on disk. */
void file_write(TemporaryFile file, const char *path, const char *bytes, size_t size);
void file_rename(TemporaryFile file, const char *path);

/* Removes the file `name` beside `path`, unless one there with `kind` in its name mentions it. A
 * file that cannot be read abandons this, and so keeps it. */
void remove_unless_mentioned(Arena *arena, const char *path, const char *name, const char *kind);
/* For tidying, whose failure is no failure of the save. */
void try_quietly(void (*work)(void *context), void *context);
/* Makes this thread's error begin with the path, and gives its status. */
tj_status blame_file_once(const char *path);
