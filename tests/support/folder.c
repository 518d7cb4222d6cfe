#include "folder.h"

#include "cleanup.h"
#include "testing.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void *path) {
    assert_int_equal(nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

const char *scratch_folder(void) {
    const char *parent = getenv("TMPDIR");
    char *path = (char *)formatted("%s/tracejit-test-XXXXXX", parent ? parent : P_tmpdir);
    assert_non_null(mkdtemp(path));
    return cleanup_later(path, remove_folder);
}

static void leave_folder(void *path) {
    (void)path;
    assert_int_equal(chdir("/"), 0);
}

void enter_scratch_folder(void) {
    assert_int_equal(chdir(cleanup_later((void *)scratch_folder(), leave_folder)), 0);
}

void put_file(const char *path, const char *text) {
    int file = creat(path, DEFFILEMODE);
    assert_int_equal(dprintf(file, "%s", text), strlen(text));
    assert_int_equal(close(file), 0);
}

const char *read_and_close(int file) {
    struct stat status = {0};
    if (file < 0 || fstat(file, &status) != 0) {
        fail_msg("a file cannot be read");
        return "";
    }
    char *text = scratch_memory((size_t)status.st_size + 1);
    assert_int_equal(pread(file, text, (size_t)status.st_size, 0), status.st_size);
    close(file);
    return text;
}

const char *file_text(const char *path) {
    return read_and_close(open(path, O_RDONLY));
}

static void free_matches(void *matches) {
    globfree(matches);
}

path_list paths_matching(const char *pattern) {
    glob_t *matches = scratch_memory(sizeof *matches);
    int result = glob(pattern, GLOB_PERIOD, NULL, matches);
    assert_true(result == 0 || result == GLOB_NOMATCH);
    cleanup_later(matches, free_matches);
    path_list list = {scratch_memory((matches->gl_pathc + 1) * sizeof(char *)), 0};
    for (size_t i = 0; i < matches->gl_pathc; i++) {
        const char *name = basename(matches->gl_pathv[i]);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            list.paths[list.count++] = matches->gl_pathv[i];
    }
    return list;
}

const char *formatted(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    return cleanup_later(text, free);
}

size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!strstr(text, part)) {
        print_error("\"%s\" is not in:\n%s\n", part, text);
        _fail(file, line);
    }
}
