#include "vocab.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

struct Vocab {
    char *text; /* the file, cut into the strings that `ids` points to */
    struct hsearch_data ids;
    int size;
};

static char *read_text(const char *path) {
    FILE *stream = fopen(path, "r");
    if (!stream) {
        die("%s: cannot open: %s", path, strerror(errno));
    }
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', stream) < 0) {
        die("%s: cannot read: %s", path, feof(stream) ? "it is empty" : strerror(errno));
    }
    if (!feof(stream)) {
        die("%s: not UTF-8 text: it holds a zero byte", path);
    }
    fclose(stream);
    return text;
}

static char *skip_byte_order_mark(char *text) {
    const char mark[] = "\xef\xbb\xbf";
    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}

static size_t count_lines(const char *text) {
    size_t count = 1;
    for (; *text; text++) {
        count += *text == '\n';
    }
    return count;
}

/* If a token comes twice its last line wins, as it does in Hugging Face's tokenizer. */
static void add_token(Vocab *vocab, char *token) {
    ENTRY *entry;
    if (!hsearch_r((ENTRY){.key = token}, ENTER, &entry, &vocab->ids)) {
        die("out of memory");
    }
    entry->data = (void *)(intptr_t)vocab->size++;
}

static void check_special_tokens(Vocab *vocab, const char *path) {
    const char *required[] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]"};
    for (size_t i = 0; i < sizeof required / sizeof required[0]; i++) {
        if (vocab_find(vocab, required[i]) == NOT_IN_VOCAB) {
            die("%s: not a BERT vocabulary: it has no %s", path, required[i]);
        }
    }
}

Vocab *vocab_load(const char *path) {
    Vocab *vocab = allocate(1, sizeof *vocab);
    vocab->text = read_text(path);
    /* The table cannot grow, and it is slow when nearly full. */
    if (!hcreate_r(2 * count_lines(vocab->text), &vocab->ids)) {
        die("out of memory");
    }
    char *rest = skip_byte_order_mark(vocab->text);
    while (rest && *rest) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        add_token(vocab, line);
    }
    check_special_tokens(vocab, path);
    return vocab;
}

void vocab_free(Vocab *vocab) {
    hdestroy_r(&vocab->ids);
    free(vocab->text);
    free(vocab);
}

int vocab_size(const Vocab *vocab) {
    return vocab->size;
}

int vocab_find(Vocab *vocab, const char *token) {
    ENTRY *entry;
    if (!hsearch_r((ENTRY){.key = (char *)token}, FIND, &entry, &vocab->ids)) {
        return NOT_IN_VOCAB;
    }
    return (int)(intptr_t)entry->data;
}
