/* A private folder inside the destination, where files are built before they move into place. It
 * goes when the arena is freed, as do the folders made for it if they stayed empty. Each call
 * abandons on failure. */
#pragma once

#include "codegen/code.h"

typedef struct {
    Arena *arena;
    const char *destination;
    const char *path;
} Stage;

typedef LIST(const char *) Words;

Stage stage_open(Arena *arena, const char *destination);
/* Puts the content at `offset` in the file. The file and its folders are made if need be. */
void stage_write(Stage *stage, const char *file, int64_t offset, Code content);
/* Runs a program in the folder. If it fails, the error quotes what it printed. */
void stage_run(Stage *stage, Words *command);
/* Moves all the files to the destination, or none. The first goes last, in case of a kill. */
void stage_publish(Stage *stage, const char *const *files, int count);
