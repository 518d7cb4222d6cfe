#include "codegen/aot/stage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    QUOTED_LOG_BYTES = 700,
    OPEN_FOLDERS = 8
};

static const char *const LOG_FILE = "tool.log";

static _Noreturn void abandon_file(const char *action, const char *path, int error) {
    abandon(error == ENOMEM ? TJ_NO_MEMORY : TJ_BAD_FILE, "compile_library: cannot %s %s: %s",
            action, path, strerror(error));
}

static const char *path_in(const Stage *stage, const char *folder, const char *file) {
    return arena_format(stage->arena, "%s/%s", folder, file);
}

static void remove_if_empty(void *folder) {
    rmdir(folder);
}

static void make_parent_folders(Arena *arena, const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *folder = (char *)arena_format(arena, "%.*s", (int)(slash - path), path);
        if (mkdir(folder, 0777) == 0) {
            arena_own(arena, remove_if_empty, folder);
        } else if (errno != EEXIST) {
            abandon_file("make the folder", folder, errno);
        }
    }
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

static void remove_tree(void *folder) {
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void close_folder(void *folder) {
    closedir(folder);
}

/* Every stage holds a shared lock on its folder. So whoever gets it alone knows that any stages
 * there were left by a process that was killed. */
static void lock_and_sweep(Arena *arena, const char *destination) {
    DIR *folder = opendir(destination);
    int descriptor = folder ? dirfd(folder) : -1;
    if (descriptor < 0) {
        return;
    }
    arena_own(arena, close_folder, folder);
    bool is_alone = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    for (const struct dirent *entry = readdir(folder); is_alone && entry; entry = readdir(folder)) {
        if (fnmatch(".tracejit-??????", entry->d_name, 0) == 0) {
            remove_tree((char *)arena_format(arena, "%s/%s", destination, entry->d_name));
        }
    }
    flock(descriptor, LOCK_SH);
}

Stage stage_open(Arena *arena, const char *destination) {
    if (!*destination) {
        abandon(TJ_INVALID, "compile_library: the name of the folder is empty");
    }
    char *path = (char *)arena_format(arena, "%s/.tracejit-XXXXXX", destination);
    make_parent_folders(arena, path);
    lock_and_sweep(arena, destination);
    if (!mkdtemp(path)) {
        abandon_file("write in", destination, errno);
    }
    arena_own(arena, remove_tree, path);
    return (Stage){arena, destination, path};
}

/* Gives 0 or the error's number. */
static int write_all(int descriptor, int64_t offset, Code content) {
    for (size_t done = 0; done < content.bytes;) {
        ssize_t written =
            pwrite(descriptor, content.data + done, content.bytes - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR) {
            return errno;
        }
        done += (size_t)max_i64(written, 0);
    }
    return 0;
}

void stage_write(Stage *stage, const char *file, int64_t offset, Code content) {
    const char *path = path_in(stage, stage->path, file);
    if (strchr(file, '/')) {
        make_parent_folders(stage->arena, path);
    }
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        abandon_file("write in", stage->destination, errno);
    }
    int error = write_all(descriptor, offset, content);
    if (close(descriptor) != 0 || error != 0) {
        abandon_file("write in", stage->destination, error ? error : errno);
    }
}

/* Gives 0 or the error's number. */
static int spawn(const Stage *stage, char *const *arguments, pid_t *child) {
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) {
        return ENOMEM;
    }
    int flags = O_WRONLY | O_CREAT | O_TRUNC;
    bool is_set_up =
        posix_spawn_file_actions_addchdir_np(&actions, stage->path) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, LOG_FILE, flags, 0600) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO) == 0;
    int error =
        is_set_up ? posix_spawnp(child, arguments[0], &actions, NULL, arguments, environ) : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static const char *start_of_log(const Stage *stage) {
    char *text = arena_allocate(stage->arena, QUOTED_LOG_BYTES + 1);
    FILE *log = fopen(path_in(stage, stage->path, LOG_FILE), "re");
    if (log) {
        size_t length = fread(text, 1, QUOTED_LOG_BYTES, log);
        text[length > 0 && text[length - 1] == '\n' ? length - 1 : length] = '\0';
        fclose(log);
    }
    return *text ? text : "it printed nothing";
}

/* The program starts in the stage, where a relative path would mean something else. */
static const char *anchored(const Stage *stage, const char *program) {
    if (program[0] == '/' || !strchr(program, '/')) {
        return program;
    }
    char *here = get_current_dir_name();
    if (!here) {
        abandon_file("find", program, errno);
    }
    arena_own(stage->arena, free, here);
    return path_in(stage, here, program);
}

void stage_run(Stage *stage, Words *command) {
    const char *program = command->items[0];
    command->items[0] = anchored(stage, program);
    PUSH(stage->arena, *command, NULL);
    pid_t child = 0;
    int status = 0;
    int error = spawn(stage, (char *const *)command->items, &child);
    while (error == 0 && waitpid(child, &status, 0) < 0) {
        error = errno == EINTR ? 0 : errno;
    }
    if (error != 0) {
        abandon(TJ_UNSUPPORTED,
                "compile_library: cannot run %s: %s; $CC, $AR and $OBJCOPY choose the tools",
                program, strerror(error));
    }
    if (status != 0) {
        abandon(TJ_UNSUPPORTED, "compile_library: %s failed: %s", program, start_of_log(stage));
    }
}

typedef struct {
    const char *from;
    const char *to;
    const char *old; /* a second name for the file that is replaced, or NULL if there is none */
} Move;

/* What would stop a later rename is found before the first. */
static Move prepare_move(const Stage *stage, const char *file) {
    Move move = {path_in(stage, stage->path, file), path_in(stage, stage->destination, file), NULL};
    struct stat info;
    bool replaces = lstat(move.to, &info) == 0;
    if (replaces && S_ISDIR(info.st_mode)) {
        abandon_file("replace", move.to, EISDIR);
    }
    if (access(move.from, F_OK) != 0) {
        abandon(TJ_UNSUPPORTED, "compile_library: the tools did not make %s", file);
    }
    move.old = replaces ? arena_format(stage->arena, "%s.old", move.from) : NULL;
    /* A file system without links only loses the way back. */
    if (move.old && link(move.to, move.old) != 0 && errno == ENOSPC) {
        abandon_file("replace", move.to, errno);
    }
    return move;
}

static void undo_move(const Move *move) {
    if (move->old) {
        rename(move->old, move->to);
    } else {
        unlink(move->to);
    }
}

void stage_publish(Stage *stage, const char *const *files, int count) {
    Move *moves = NEW(stage->arena, Move, count);
    for (int i = 0; i < count; i++) {
        moves[i] = prepare_move(stage, files[i]);
    }
    for (int i = count - 1; i >= 0; i--) {
        if (rename(moves[i].from, moves[i].to) != 0) {
            int error = errno;
            for (int done = i + 1; done < count; done++) {
                undo_move(&moves[done]);
            }
            abandon_file("write", moves[i].to, error);
        }
    }
}
