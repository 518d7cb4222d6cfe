#include "tokenizer.h"

#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "words.h"

enum {
    BYTES = 256,
    PRINTABLE_BYTES = 188,
    MAX_MERGES = 1 << 16,
    MAX_LINE = 1024,
    NO_MERGE = INT32_MAX
};

static const char END_OF_TEXT[] = "<|endoftext|>";

/* merges.txt spells each byte as a printable character: itself, or else one from U+0100 on. */
struct Tokenizer {
    int id_of_byte[BYTES];
    int byte_of_id[BYTES];
    char *spellings[BYTES + MAX_MERGES];
    char *lines[MAX_MERGES];
    struct hsearch_data id_of_line;
    int size; /* without <|endoftext|> */
};

static void *checked(void *memory) {
    if (!memory) {
        errx(EXIT_FAILURE, "out of memory");
    }
    return memory;
}

static bool is_printable(int byte) {
    return (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
}

static void add_bytes(Tokenizer *tokenizer) {
    int printable = 0;
    int others = 0;
    for (int byte = 0; byte < BYTES; byte++) {
        uint8_t spelling[5] = {0};
        utf8proc_encode_char(is_printable(byte) ? byte : BYTES + others, spelling);
        int id = is_printable(byte) ? printable++ : PRINTABLE_BYTES + others++;
        tokenizer->id_of_byte[byte] = id;
        tokenizer->byte_of_id[id] = byte;
        tokenizer->spellings[id] = checked(strdup((char *)spelling));
    }
    tokenizer->size = BYTES;
}

/* Gives false unless the line is two words with a space between them. */
static bool add_merge(Tokenizer *tokenizer, const char *line) {
    const char *space = strchr(line, ' ');
    if (!space || space == line || !space[1] || strchr(space + 1, ' ')) {
        return false;
    }
    int id = tokenizer->size++;
    tokenizer->spellings[id] = checked(malloc(strlen(line)));
    snprintf(tokenizer->spellings[id], strlen(line), "%.*s%s", (int)(space - line), line,
             space + 1);
    char *key = tokenizer->lines[id - BYTES] = checked(strdup(line));
    ENTRY *entry;
    hsearch_r((ENTRY){key, (void *)(intptr_t)id}, ENTER, &entry, &tokenizer->id_of_line);
    return true;
}

Tokenizer *tokenizer_load(const char *merges_path) {
    FILE *stream = fopen(merges_path, "r");
    if (!stream) {
        err(EXIT_FAILURE, "%s: cannot open", merges_path);
    }
    Tokenizer *tokenizer = checked(calloc(1, sizeof *tokenizer));
    if (!hcreate_r((size_t)2 * MAX_MERGES, &tokenizer->id_of_line)) {
        errx(EXIT_FAILURE, "out of memory");
    }
    add_bytes(tokenizer);
    char line[MAX_LINE];
    for (int number = 1; fgets(line, sizeof line, stream); number++) {
        line[strcspn(line, "\r\n")] = '\0';
        bool is_header = number == 1 && strncmp(line, "#version", strlen("#version")) == 0;
        if (number > MAX_MERGES || (!is_header && !add_merge(tokenizer, line))) {
            errx(EXIT_FAILURE, "%s: line %d is not one of GPT-2's merges", merges_path, number);
        }
    }
    fclose(stream);
    return tokenizer;
}

void tokenizer_free(Tokenizer *tokenizer) {
    hdestroy_r(&tokenizer->id_of_line);
    for (int id = 0; id < tokenizer->size; id++) {
        free(tokenizer->spellings[id]);
        free(id < BYTES ? NULL : tokenizer->lines[id - BYTES]);
    }
    free(tokenizer);
}

int64_t tokenizer_size(const Tokenizer *tokenizer) {
    return tokenizer->size + 1;
}

int64_t end_of_text(const Tokenizer *tokenizer) {
    return tokenizer->size;
}

/* The token that a pair becomes, or NO_MERGE. */
static int64_t merged(Tokenizer *tokenizer, const int64_t *pair) {
    char line[2 * MAX_LINE];
    snprintf(line, sizeof line, "%s %s", tokenizer->spellings[pair[0]],
             tokenizer->spellings[pair[1]]);
    ENTRY *entry;
    bool is_known = hsearch_r((ENTRY){.key = line}, FIND, &entry, &tokenizer->id_of_line);
    return is_known ? (intptr_t)entry->data : NO_MERGE;
}

/* Makes the merge that comes first in the file, wherever it fits. Gives false if none does. */
static bool merge_once(Tokenizer *tokenizer, Tokens *word) {
    int64_t best = NO_MERGE;
    for (int64_t i = 0; i + 1 < word->count; i++) {
        int64_t id = merged(tokenizer, word->ids + i);
        best = id < best ? id : best;
    }
    if (best == NO_MERGE) {
        return false;
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < word->count; i++) {
        bool fits = i + 1 < word->count && merged(tokenizer, word->ids + i) == best;
        word->ids[kept++] = fits ? best : word->ids[i];
        i += fits;
    }
    word->count = kept;
    return true;
}

static void add_words(Tokenizer *tokenizer, const char *text, const char *end, Tokens *tokens) {
    while (text < end) {
        Tokens word = {tokens->ids + tokens->count, 0};
        for (const char *next = end_of_word(text, end); text < next; text++) {
            word.ids[word.count++] = tokenizer->id_of_byte[(uint8_t)*text];
        }
        while (merge_once(tokenizer, &word)) {
        }
        tokens->count += word.count;
    }
}

Tokens tokenize(Tokenizer *tokenizer, const char *text) {
    text = *text ? text : END_OF_TEXT;
    Tokens tokens = {checked(calloc(strlen(text), sizeof(int64_t))), 0};
    for (const char *mark; (mark = strstr(text, END_OF_TEXT)); text = mark + strlen(END_OF_TEXT)) {
        add_words(tokenizer, text, mark, &tokens);
        tokens.ids[tokens.count++] = end_of_text(tokenizer);
    }
    add_words(tokenizer, text, text + strlen(text), &tokens);
    return tokens;
}

void print_token(const Tokenizer *tokenizer, int64_t id, FILE *stream) {
    const char *spelling = id < tokenizer->size ? tokenizer->spellings[id] : END_OF_TEXT;
    while (*spelling) {
        int32_t code;
        utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)spelling, -1, &code);
        if (length < 0 || code >= 2 * BYTES - PRINTABLE_BYTES) {
            errx(EXIT_FAILURE, "merges.txt: token %d has a character that is no byte", (int)id);
        }
        fputc(code < BYTES ? code : tokenizer->byte_of_id[PRINTABLE_BYTES + code - BYTES], stream);
        spelling += length;
    }
}
