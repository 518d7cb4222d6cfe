#include "child.h"

#include "folder.h"
#include "testing.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int nameless_file(void) {
    int file = memfd_create("output", MFD_CLOEXEC);
    assert_true(file >= 0);
    return file;
}

child start_child(const char *const *words) {
    child started = {.out = nameless_file(), .err = nameless_file()};
    posix_spawn_file_actions_t redirections;
    posix_spawn_file_actions_init(&redirections);
    posix_spawn_file_actions_adddup2(&redirections, started.out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&redirections, started.err, STDERR_FILENO);
    int error = posix_spawnp(&started.id, words[0], &redirections, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&redirections);
    if (error != 0)
        fail_msg("cannot run %s", words[0]);
    return started;
}

outcome finish_child(child running) {
    int status = 0;
    assert_int_equal(waitpid(running.id, &status, 0), running.id);
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_and_close(running.out),
                     read_and_close(running.err)};
}

const char *output_of(outcome result) {
    if (result.status != 0)
        fail_msg("the program exited with %d: %s", result.status, result.err);
    return result.out;
}
