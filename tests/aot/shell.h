/* A temporary folder for each test, and commands that run in it. */
#pragma once

#include "support/folder.h"
#include "support/support.h"

/* Makes a new folder the working directory, until the test ends. */
void enter_new_folder(void);

/* Runs a shell command, and gives its exit status. */
int shell(const char *command);
#define assert_shell(command) assert_int_equal(shell(command), 0)

void write_tensor(const char *path, const tj_tensor *tensor);
/* The file must hold exactly a tensor with the shape and dtype of `like`. */
tj_tensor *read_tensor(const char *path, tj_tensor *like);
size_t bytes_of(const tj_tensor *tensor);
const char *read_text(const char *path);
