/* LLVM and NVRTC take their global state apart when the process exits, after which a call into them
 * crashes. So an exit first waits for the kernels that are being compiled, and later ones are
 * refused. A fork waits too, or the child would inherit the compilers' locks while they are held.
 */
#pragma once

#include "ir/arena.h"

typedef enum {
    COMPILER_LLVM,
    COMPILER_NVRTC,
    COMPILER_COUNT
} Compiler;

/* Lets this thread use the compiler until it frees the arena, or abandons. */
void delay_exit(Arena *arena, Compiler compiler);

/* Around a short call that cannot be refused. */
void enter_compiler(void);
void leave_compiler(void);
