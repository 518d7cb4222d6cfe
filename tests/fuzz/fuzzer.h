/* A fuzzer is fuzzer.c and the file of one format. Random bytes seldom get past a format's outer
 * layer, so that file knows how to change what lies inside. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/common.h"

typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
} Input;

typedef struct {
    size_t begin;
    size_t end;
} Span;

/* ---- Of the format. */

extern const char INPUT_PATH[];
/* Changes one thing. Whatever it adds comes from `donor`, which may be a copy of the input. */
void mutate_structure(Input *input, const Input *donor);

/* ---- fuzzer.c */

size_t random_below(size_t limit);
/* Favours the numbers at which limits lie. */
int64_t random_integer(void);
/* Does nothing if the result would not fit, and tells whether it did. */
bool replace_span(Input *input, Span span, const void *bytes, size_t count);

/* libFuzzer's own mutations. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
