/* How numbers and names are spelled in text, whatever the locale. */
#pragma once

#include "ir/text.h"
#include "runtime/dtype.h"

/* A float gets the fewest digits that read back as the same bits. A NaN other than the usual one
 * shows its fraction: nan(0x200001). */
void word_print(Text *text, tj_dtype dtype, int64_t word);
/* A finite value, rounded for people to read. It always has a point. */
const char *decimal_text(Arena *arena, double value, int decimals, bool is_scientific);
/* Reads a decimal number, inf or nan. Gives false for anything else, or one that is too large. */
bool float_parse(const char *digits, tj_dtype dtype, int64_t *word);
/* Gives false if the fraction is zero or too wide for the dtype. */
bool nan_with_fraction(uint64_t fraction, tj_dtype dtype, int64_t *word);

/* Between an element in memory and a word. Unlike a cast, these keep every bit of a NaN. */
int64_t word_of_element(tj_dtype dtype, const void *element);
void word_to_element(tj_dtype dtype, int64_t word, void *element);

bool is_digit(int character);
bool is_name_start(int character);
bool is_name_part(int character);
/* Whether it needs no quotes. */
bool is_plain_name(const char *name);
const char *quoted(Arena *arena, const char *text);
const char *name_spelling(Arena *arena, const char *name);
