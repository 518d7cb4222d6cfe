#pragma once

/* For a constructor that has a lock taken before each fork. Such handlers run last first, so the
 * lock stays free while a later one waits for the compilers (codegen/exit_guard.h). */
#define EARLY_CONSTRUCTOR __attribute__((constructor(101)))
