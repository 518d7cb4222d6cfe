/* Cutting text into the words that BPE works on, as GPT-2's pattern does:
 *
 *     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
#pragma once

/* The end of the word that starts at `text`, which lies before `end`. */
const char *end_of_word(const char *text, const char *end);
