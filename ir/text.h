/* Building strings in an arena. */
#pragma once

#include "ir/arena.h"

/* Starts as {arena}. */
typedef struct {
    Arena *arena;
    char *data;
    size_t length;
    size_t capacity;
} Text;

void text_add(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_list(Text *text, const char *format, va_list arguments);
const char *text_string(const Text *text);

const char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Gives the text that `print` makes, for the caller to free; or raises an error and gives NULL. */
char *listing_of(void (*print)(Text *text, const void *subject), const void *subject);
