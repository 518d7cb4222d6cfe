/* dot reads and writes nameless files, so a layout that is interrupted leaves nothing behind. */
#include "svg.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"
#include "report.h"

typedef struct {
    FILE *source;
    FILE *picture;
    FILE *complaints;
} Streams;

static pid_t start_dot(Streams streams, const char *path) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(streams.source), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(streams.picture), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(streams.complaints), STDERR_FILENO);
    pid_t child;
    int error =
        posix_spawnp(&child, "dot", &actions, NULL, (char *[]){"dot", "-Tsvg", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        die("%s: cannot run dot, which comes with the graphviz package: %s", path, strerror(error));
    }
    return child;
}

static void run_dot(Streams streams, const char *path) {
    int status = 0;
    if (waitpid(start_dot(streams, path), &status, 0) > 0 && status == 0) {
        return;
    }
    char line[256];
    bool has_reason =
        fseek(streams.complaints, 0, SEEK_SET) == 0 && fgets(line, sizeof line, streams.complaints);
    const char *reason = has_reason ? line : "it gave no reason";
    die("%s: dot failed: %.*s", path, (int)strcspn(reason, "\n"), reason);
}

/* Those of the file that is replaced, or else those of any new file. */
static mode_t permissions_for(const char *path) {
    struct stat old;
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return DEFFILEMODE & ~mask;
    }
    if (!S_ISREG(old.st_mode)) {
        die("%s: not a regular file", path);
    }
    return old.st_mode & ACCESSPERMS;
}

static bool copy_and_close(FILE *from, FILE *to) {
    char block[BUFSIZ];
    bool is_whole = fseek(from, 0, SEEK_SET) == 0;
    while (is_whole && !feof(from)) {
        size_t bytes = fread(block, 1, sizeof block, from);
        is_whole = !ferror(from) && fwrite(block, 1, bytes, to) == bytes;
    }
    return fclose(to) == 0 && is_whole;
}

static void replace_file(const char *path, FILE *contents) {
    mode_t permissions = permissions_for(path);
    char *temporary;
    if (asprintf(&temporary, "%s.XXXXXX", path) < 0) {
        die("out of memory");
    }
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) {
        die("%s: cannot create: %s", path, strerror(errno));
    }
    FILE *file = fchmod(descriptor, permissions) == 0 ? fdopen(descriptor, "w") : NULL;
    if (!file || !copy_and_close(contents, file) || rename(temporary, path) != 0) {
        int error = errno;
        unlink(temporary);
        die("%s: cannot write: %s", path, strerror(error));
    }
    free(temporary);
}

void write_svg(const char *dot_source, const char *path) {
    refuse_to_replace_model(path);
    Streams streams = {tmpfile(), tmpfile(), tmpfile()};
    if (!streams.source || !streams.picture || !streams.complaints ||
        fputs(dot_source, streams.source) == EOF || fflush(streams.source) != 0 ||
        lseek(fileno(streams.source), 0, SEEK_SET) != 0) {
        die("%s: cannot write a temporary file for dot: %s", path, strerror(errno));
    }
    run_dot(streams, path);
    replace_file(path, streams.picture);
    fclose(streams.source);
    fclose(streams.picture);
    fclose(streams.complaints);
}
