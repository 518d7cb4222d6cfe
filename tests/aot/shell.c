#include "shell.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int remove_path(const char *path, const struct stat *info __attribute__((unused)),
                       int type __attribute__((unused)), struct FTW *at __attribute__((unused))) {
    return remove(path);
}

static void leave_folder(void *folder) {
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(nftw(folder, remove_path, 4, FTW_DEPTH | FTW_PHYS), 0);
}

void enter_new_folder(void) {
    static const char PATTERN[] = "/tmp/tracejit aot-XXXXXX";
    char *folder = memcpy(scratch_memory(sizeof PATTERN), PATTERN, sizeof PATTERN);
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(cleanup_later(folder, leave_folder)), 0);
}

int shell(const char *command) {
    int status = system(command);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

size_t bytes_of(const tj_tensor *tensor) {
    return (size_t)tj_size_value(tj_numel(tensor)) * tj_dtype_size(tj_options_of(tensor).dtype);
}

static void close_file(void *file) {
    fclose(file);
}

static FILE *open_file(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    return cleanup_later(file, close_file);
}

void write_tensor(const char *path, const tj_tensor *tensor) {
    size_t bytes = bytes_of(tensor);
    void *data = scratch_memory(bytes);
    assert_ok(tj_read(tensor, data, bytes));
    FILE *file = open_file(path, "w");
    assert_int_equal(fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(fflush(file), 0);
}

static char *read_file(const char *path, size_t *bytes) {
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    char *data = scratch_memory((size_t)info.st_size + 1);
    *bytes = fread(data, 1, (size_t)info.st_size, open_file(path, "r"));
    return data;
}

tj_tensor *read_tensor(const char *path, tj_tensor *like) {
    size_t bytes = 0;
    const char *data = read_file(path, &bytes);
    assert_int_equal(bytes, bytes_of(like));
    return succeeded(tj_from_data(data, tj_shape_of(like), tj_options_of(like)));
}

const char *read_text(const char *path) {
    size_t bytes = 0;
    return read_file(path, &bytes);
}
