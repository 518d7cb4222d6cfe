/* A BERT vocab.txt: one token a line, whose id is the line's number, counted from 0. */
#pragma once

typedef struct Vocab Vocab;

enum {
    NOT_IN_VOCAB = -1
};

/* Dies if the file cannot be read, or lacks one of [PAD], [UNK], [CLS] and [SEP]. */
Vocab *vocab_load(const char *path);
void vocab_free(Vocab *vocab);

int vocab_size(const Vocab *vocab);
/* The token's id, or NOT_IN_VOCAB. */
int vocab_find(Vocab *vocab, const char *token);
