/* BERT's uncased WordPiece tokenizer. */
#pragma once

#include <stdbool.h>

#include "vocab.h"

enum {
    MAX_TOKENS = 256 /* where sentence-transformers cuts this model's input */
};

typedef struct {
    int ids[MAX_TOKENS];
    int count;
} Tokens;

/* Gives [CLS], as much of the text as fits, and [SEP]. False if the text is not valid UTF-8. */
bool tokenize(Vocab *vocab, const char *text, Tokens *tokens);
