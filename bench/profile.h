/* Where the time of one run goes. */
#pragma once

#include "trial.h"

/* Prints each launch, and then the totals of the launches that compute the same ops. */
void print_profile(const trial *t);
