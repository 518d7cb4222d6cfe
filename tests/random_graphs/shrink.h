#pragma once

#include "checks/check.h"

enum {
    SECONDS_FOR_A_GRAPH = 300 /* after which it counts as hung */
};

/* Cuts a failing seed's recipe down while it still fails, prints it, and saves its graph and inputs
 * in the folder. Each try is a new process, so this one must not have used the library. */
void shrink_seed(uint64_t seed, const Settings *settings, const char *folder);
