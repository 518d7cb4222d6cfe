/* Philox4x32-10, written plainly. */
#pragma once

#include <stdint.h>

/* Replaces the counter with its block. */
void naive_philox_block(uint32_t counter[4], uint32_t key_low, uint32_t key_high);
/* The word at a position of the bit stream that docs/random.md describes. */
uint32_t naive_random_word(uint64_t seed, uint64_t offset, uint64_t position);
