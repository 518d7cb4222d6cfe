/* What must hold for any file, however damaged: it is refused by name, or else all of it can be
 * used. The fuzzers and the test of what they have found share this. */
#pragma once

/* Reads the file as its suffix says, and writes to the folder `saved` in the current one. Gives
 * NULL, or the promise that was broken. */
const char *broken_promise(const char *path);
