#include "words.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

typedef enum {
    LETTER,
    NUMBER,
    SPACE,
    OTHER
} Kind;

static Kind kind_of(int32_t code) {
    const char *category = utf8proc_category_string(code);
    if (category[0] == 'Z' || (code >= '\t' && code <= '\r') || code == 0x85) {
        return SPACE;
    }
    return category[0] == 'L' ? LETTER : category[0] == 'N' ? NUMBER : OTHER;
}

typedef struct {
    Kind kind;
    const char *next;
} Character;

static Character character_at(const char *text, const char *end) {
    int32_t code;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, end - text, &code);
    if (length < 0) {
        errx(EXIT_FAILURE, "the prompt is not valid UTF-8");
    }
    return (Character){kind_of(code), text + length};
}

static size_t contraction_length(const char *text, const char *end) {
    static const char *const CONTRACTIONS[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < sizeof CONTRACTIONS / sizeof CONTRACTIONS[0]; i++) {
        size_t length = strlen(CONTRACTIONS[i]);
        if (length <= (size_t)(end - text) && memcmp(text, CONTRACTIONS[i], length) == 0) {
            return length;
        }
    }
    return 0;
}

const char *end_of_word(const char *text, const char *end) {
    size_t contraction = contraction_length(text, end);
    if (contraction > 0) {
        return text + contraction;
    }
    bool has_lead = text[0] == ' ' && text + 1 < end && character_at(text + 1, end).kind != SPACE;
    const char *at = text + has_lead;
    const char *last = at;
    Kind kind = character_at(at, end).kind;
    while (at < end && character_at(at, end).kind == kind) {
        last = at;
        at = character_at(at, end).next;
    }
    /* The last of several spaces goes with what follows. */
    return kind == SPACE && at < end && last > text ? last : at;
}
