#include "words.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    TRIES = 64
};

static bool is_in_word(uint8_t byte) {
    return isalnum(byte) || byte == '_' || byte == '%' || byte == '/' || byte == '.';
}

static Span random_word(const Input *text) {
    Span word = {.begin = random_below(text->size)};
    while (word.begin < text->size && !is_in_word(text->data[word.begin])) {
        word.begin++;
    }
    word.end = word.begin;
    while (word.begin > 0 && is_in_word(text->data[word.begin - 1])) {
        word.begin--;
    }
    while (word.end < text->size && is_in_word(text->data[word.end])) {
        word.end++;
    }
    return word;
}

/* The sign before a word tells an op from a dtype or a size. */
static int part_played(const Input *text, Span word) {
    if (word.begin == word.end || text->data[word.begin] == '%') {
        return '%';
    }
    size_t at = word.begin;
    while (at > 0 && text->data[at - 1] == ' ') {
        at--;
    }
    int sign = at > 0 ? text->data[at - 1] : '\n';
    return strchr("[(,+-*", sign) ? ',' : sign;
}

static void replace_with_size(Input *input, Span word, const Input *donor, Span other) {
    static const char *const FORMS[] = {"div(%.*s, %.*s)", "mod(%.*s, %.*s)",  "min(%.*s, %.*s)",
                                        "max(%.*s, %.*s)", "less(%.*s, %.*s)", "(%.*s + %.*s)",
                                        "(%.*s - %.*s)",   "%.*s*%.*s"};
    char size[128];
    snprintf(size, sizeof size, FORMS[random_below(LENGTH(FORMS))], (int)(word.end - word.begin),
             input->data + word.begin, (int)(other.end - other.begin), donor->data + other.begin);
    replace_span(input, word, size, strlen(size));
}

void mutate_word(Input *input, const Input *donor) {
    Span word = random_word(input);
    if (word.begin < word.end && isdigit(input->data[word.begin]) && random_below(3) > 0) {
        char number[32];
        snprintf(number, sizeof number, "%" PRId64, random_integer());
        replace_span(input, word, number, strlen(number));
        return;
    }
    int part = part_played(input, word);
    Span other = random_word(donor);
    for (int i = 0; i < TRIES && part_played(donor, other) != part; i++) {
        other = random_word(donor);
    }
    if (part == ',' && random_below(3) == 0) {
        replace_with_size(input, word, donor, other);
    } else {
        replace_span(input, word, donor->data + other.begin, other.end - other.begin);
    }
}

static Span random_part(const Input *text, uint8_t separator) {
    Span part = {.begin = random_below(text->size)};
    part.end = part.begin;
    while (part.begin > 0 && text->data[part.begin - 1] != separator) {
        part.begin--;
    }
    const uint8_t *next = memchr(text->data + part.end, separator, text->size - part.end);
    part.end = next ? (size_t)(next + 1 - text->data) : text->size;
    return part;
}

void mutate_part(Input *input, const Input *donor, uint8_t separator) {
    Span part = random_part(input, separator);
    Span other = random_part(donor, separator);
    size_t choice = random_below(3);
    part.end = choice == 0 ? part.begin : part.end;
    other.end = choice == 1 ? other.begin : other.end;
    replace_span(input, part, donor->data + other.begin, other.end - other.begin);
}
