/* A kernel never traps. On a bad index or an integer division by zero it writes a code into a
 * status word and carries on. Codes are process-wide, because on a GPU the word is read at the next
 * wait, when the program may be gone. */
#pragma once

#include <tracejit/error.h>

/* The nonzero code for this message, or 0 if memory ran out. */
int32_t fault_code(const char *message);
/* The same for another status than TJ_OUT_OF_RANGE. */
int32_t fault_code_of(tj_status status, const char *message);
/* NULL for 0, and for a code that fault_code never gave. */
const char *fault_message(int32_t code);
/* Raises the code's message with its status. Code 0 gives TJ_OK. */
tj_status fault_raise(int32_t code);
