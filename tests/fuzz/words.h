/* Changes to text that keep its words and lines whole. */
#pragma once

#include "fuzzer.h"

/* Swaps a word for one of the donor's that plays a like part, or a number for another. */
void mutate_word(Input *input, const Input *donor);
/* Drops, adds or replaces a part that ends in `separator`. */
void mutate_part(Input *input, const Input *donor, uint8_t separator);
