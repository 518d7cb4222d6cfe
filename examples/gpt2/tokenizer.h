/* GPT-2's byte-level BPE. It needs merges.txt alone: the ids are those of the 256 bytes, then one
 * for each merge, then that of <|endoftext|>. It uses nothing of TraceJIT, and exits on failure. */
#pragma once

#include <stdint.h>
#include <stdio.h>

typedef struct Tokenizer Tokenizer;

/* The caller frees `ids`. */
typedef struct {
    int64_t *ids;
    int64_t count;
} Tokens;

Tokenizer *tokenizer_load(const char *merges_path);
void tokenizer_free(Tokenizer *tokenizer);

int64_t tokenizer_size(const Tokenizer *tokenizer);
int64_t end_of_text(const Tokenizer *tokenizer);

/* An empty text gives <|endoftext|>, since the model needs a token to start from. */
Tokens tokenize(Tokenizer *tokenizer, const char *text);
/* A token may end inside a character, which the next one completes. */
void print_token(const Tokenizer *tokenizer, int64_t id, FILE *stream);
