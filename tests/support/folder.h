/* Files and text for tests. What these return is freed when the test ends. */
#pragma once

#include <stddef.h>

/* An empty folder, which is removed when the test ends. The second makes it the current one. */
const char *scratch_folder(void);
void enter_scratch_folder(void);

void put_file(const char *path, const char *text);
const char *file_text(const char *path);
const char *read_and_close(int file);

typedef struct {
    char **paths;
    size_t count;
} path_list;

/* What a shell's pattern matches, in order. A wildcard matches hidden files too. */
path_list paths_matching(const char *pattern);

const char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));
size_t occurrences(const char *text, const char *part);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);
