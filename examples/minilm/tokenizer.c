/* One pass over the text: each character is cleaned, stripped of accents and lowered, then joins
 * the current word. A finished word is cut into the longest pieces that the vocabulary has. */
#include "tokenizer.h"

#include <stdio.h>
#include <string.h>

#include <utf8proc.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTINUATION "##"

enum {
    MAX_WORD_CHARACTERS = 100, /* a longer word is [UNK] */
    MAX_WORD_BYTES = 4 * MAX_WORD_CHARACTERS,
    MAX_DECOMPOSITION = 4, /* Unicode's bound on the NFD form of one character */
    REPLACEMENT_CHARACTER = 0xFFFD
};

typedef struct {
    Vocab *vocab;
    Tokens *tokens;
    char word[MAX_WORD_BYTES];
    int word_bytes;
    int word_characters;
} Tokenizer;

/* ---- Kinds of characters. */

static bool is_space(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return character == '\t' || character == '\n' || character == '\r' ||
           category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP;
}

/* Control, format and private-use characters vanish without ending the word. */
static bool is_ignored(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return character == REPLACEMENT_CHARACTER || category == UTF8PROC_CATEGORY_CC ||
           category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_CO;
}

static bool is_accent(int32_t character) {
    return utf8proc_category(character) == UTF8PROC_CATEGORY_MN;
}

/* BERT counts ASCII's symbols, such as $ and +, as punctuation too. */
static bool is_punctuation(int32_t character) {
    char major_category = utf8proc_category_string(character)[0];
    return major_category == 'P' || (major_category == 'S' && character < 0x80);
}

/* The ranges are those of Hugging Face's tokenizer. Kana and Hangul are not among them. */
static bool is_cjk_ideograph(int32_t character) {
    static const struct {
        int32_t first, last;
    } ranges[] = {
        {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
    };
    for (size_t i = 0; i < COUNT(ranges); i++) {
        if (ranges[i].first <= character && character <= ranges[i].last) {
            return true;
        }
    }
    return false;
}

/* ---- Words to tokens. */

/* The last place is kept for [SEP]. */
static void add_token(Tokens *tokens, int id) {
    if (tokens->count < MAX_TOKENS - 1) {
        tokens->ids[tokens->count++] = id;
    }
}

/* Finds the longest piece of the word that begins at *start, and moves *start past it. */
static int take_longest_piece(const Tokenizer *tokenizer, int *start) {
    char piece[sizeof CONTINUATION + MAX_WORD_BYTES];
    const char *prefix = *start > 0 ? CONTINUATION : "";
    for (int length = tokenizer->word_bytes - *start; length > 0; length--) {
        snprintf(piece, sizeof piece, "%s%.*s", prefix, length, tokenizer->word + *start);
        int id = vocab_find(tokenizer->vocab, piece);
        if (id != NOT_IN_VOCAB) {
            *start += length;
            return id;
        }
    }
    return NOT_IN_VOCAB;
}

/* Adds nothing, and gives false, unless pieces cover the whole word. */
static bool add_pieces(Tokenizer *tokenizer) {
    int count_before = tokenizer->tokens->count;
    int start = 0;
    while (start < tokenizer->word_bytes) {
        int id = take_longest_piece(tokenizer, &start);
        if (id == NOT_IN_VOCAB) {
            tokenizer->tokens->count = count_before;
            return false;
        }
        add_token(tokenizer->tokens, id);
    }
    return true;
}

static void end_word(Tokenizer *tokenizer) {
    if (tokenizer->word_characters > MAX_WORD_CHARACTERS || !add_pieces(tokenizer)) {
        add_token(tokenizer->tokens, vocab_find(tokenizer->vocab, "[UNK]"));
    }
    tokenizer->word_bytes = 0;
    tokenizer->word_characters = 0;
}

/* ---- Text to words. */

static void extend_word(Tokenizer *tokenizer, int32_t character) {
    tokenizer->word_characters++;
    if (tokenizer->word_characters <= MAX_WORD_CHARACTERS) {
        uint8_t *end = (uint8_t *)tokenizer->word + tokenizer->word_bytes;
        tokenizer->word_bytes += (int)utf8proc_encode_char(character, end);
    }
}

static void add_normalized(Tokenizer *tokenizer, int32_t character) {
    if (is_punctuation(character) || is_cjk_ideograph(character)) {
        end_word(tokenizer);
        extend_word(tokenizer, character);
        end_word(tokenizer);
    } else {
        extend_word(tokenizer, character);
    }
}

static void add_character(Tokenizer *tokenizer, int32_t character) {
    if (is_space(character)) {
        end_word(tokenizer);
        return;
    }
    if (is_ignored(character)) {
        return;
    }
    int32_t parts[MAX_DECOMPOSITION];
    utf8proc_ssize_t count =
        utf8proc_decompose_char(character, parts, MAX_DECOMPOSITION, UTF8PROC_DECOMPOSE, NULL);
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        if (!is_accent(parts[i])) {
            add_normalized(tokenizer, utf8proc_tolower(parts[i]));
        }
    }
}

/* A special token that is spelled out in the text stands for itself. */
static const char *special_token_at(Vocab *vocab, const char *text) {
    static const char *const specials[] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
    for (size_t i = 0; i < COUNT(specials); i++) {
        if (strncmp(text, specials[i], strlen(specials[i])) == 0 &&
            vocab_find(vocab, specials[i]) != NOT_IN_VOCAB) {
            return specials[i];
        }
    }
    return NULL;
}

/* Takes one special token or character, and gives the rest of the text; NULL on bad UTF-8. */
static const char *consume(Tokenizer *tokenizer, const char *text) {
    const char *special = special_token_at(tokenizer->vocab, text);
    if (special) {
        end_word(tokenizer);
        add_token(tokenizer->tokens, vocab_find(tokenizer->vocab, special));
        return text + strlen(special);
    }
    int32_t character;
    utf8proc_ssize_t bytes = utf8proc_iterate((const uint8_t *)text, -1, &character);
    if (bytes < 0) {
        return NULL;
    }
    add_character(tokenizer, character);
    return text + bytes;
}

bool tokenize(Vocab *vocab, const char *text, Tokens *tokens) {
    Tokenizer tokenizer = {.vocab = vocab, .tokens = tokens};
    tokens->count = 0;
    add_token(tokens, vocab_find(vocab, "[CLS]"));
    while (*text) {
        text = consume(&tokenizer, text);
        if (!text) {
            return false;
        }
    }
    end_word(&tokenizer);
    tokens->ids[tokens->count++] = vocab_find(vocab, "[SEP]");
    return true;
}
