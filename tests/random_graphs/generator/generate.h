#pragma once

#include "random_graphs/oracle/oracle.h"

/* Fills in the seed's recipe, and an oracle for each point. It makes no call of the library. */
void generate(uint64_t seed, Recipe *recipe, Oracle *oracles);
