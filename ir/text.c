#include "ir/text.h"

#include <stdio.h>

void text_add_list(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t added = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);

    size_t needed = text->length + added + 1;
    if (!text->data || needed > text->capacity) {
        size_t capacity = needed + text->length;
        char *grown = arena_allocate(text->arena, capacity);
        text->data = memcpy(grown, text_string(text), text->length);
        text->capacity = capacity;
    }
    vsnprintf(text->data + text->length, added + 1, format, arguments);
    text->length += added;
}

void text_add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

const char *arena_format(Arena *arena, const char *format, ...) {
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    return text_string(&text);
}

typedef struct {
    void (*print)(Text *text, const void *subject);
    const void *subject;
    Arena arena;
    char *result;
} Listing;

static void make_listing(void *context) {
    Listing *listing = context;
    Text text = {.arena = &listing->arena};
    listing->print(&text, listing->subject);
    listing->result = strdup(text_string(&text));
    if (!listing->result) {
        abandon(TJ_NO_MEMORY, "out of memory for a listing of %zu bytes", text.length);
    }
}

char *listing_of(void (*print)(Text *text, const void *subject), const void *subject) {
    Listing listing = {.print = print, .subject = subject};
    attempt(make_listing, &listing);
    arena_free(&listing.arena);
    return listing.result;
}
