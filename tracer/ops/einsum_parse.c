#include "tracer/ops/einsum.h"

enum {
    LABEL_LIMIT = 'z' + 1
};

typedef struct {
    const char *text;
    const char *next;
    int uses[LABEL_LIMIT];
    int ellipsis_rank; /* the most dimensions that an operand's ellipsis covers */
} Parser;

/* The letters between two commas, and how many of them come before the ellipsis, or -1. */
typedef struct {
    Labels letters;
    int ellipsis_at;
} Subscripts;

int labels_rank(Labels labels) {
    return (int)strnlen(labels.of, TJ_MAX_RANK);
}

int labels_find(Labels labels, char label) {
    const char *found = memchr(labels.of, label, TJ_MAX_RANK);
    return found ? (int)(found - labels.of) : -1;
}

static _Noreturn void refuse(const Parser *parser, tj_status status, const char *problem) {
    abandon(status, "einsum: \"%.200s\" %s", parser->text, problem);
}

static bool accept(Parser *parser, const char *token) {
    parser->next += strspn(parser->next, " ");
    bool is_next = strncmp(parser->next, token, strlen(token)) == 0;
    parser->next += is_next ? strlen(token) : 0;
    return is_next;
}

static void append(const Parser *parser, Labels *labels, int label) {
    int rank = labels_rank(*labels);
    if (rank == TJ_MAX_RANK) {
        refuse(parser, TJ_UNSUPPORTED, "needs a tensor of more than 8 dimensions");
    }
    labels->of[rank] = (char)label;
}

static bool is_letter(int c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static Subscripts read_subscripts(Parser *parser) {
    Subscripts subscripts = {.ellipsis_at = -1};
    while (true) {
        if (accept(parser, "...")) {
            if (subscripts.ellipsis_at >= 0) {
                refuse(parser, TJ_INVALID, "has two ellipses for one tensor");
            }
            subscripts.ellipsis_at = labels_rank(subscripts.letters);
        } else if (is_letter(*parser->next)) {
            append(parser, &subscripts.letters, *parser->next++);
        } else {
            return subscripts;
        }
    }
}

static Labels spell_out(const Parser *parser, Subscripts subscripts, int ellipsis_rank) {
    Labels labels = {0};
    int letters = labels_rank(subscripts.letters);
    for (int i = 0; i <= letters; i++) {
        for (int left = ellipsis_rank; i == subscripts.ellipsis_at && left > 0; left--) {
            append(parser, &labels, left);
        }
        if (i < letters) {
            append(parser, &labels, subscripts.letters.of[i]);
        }
    }
    return labels;
}

static Labels read_operand(Parser *parser, size_t position, int rank) {
    Subscripts subscripts = read_subscripts(parser);
    if (!strchr(",-", *parser->next)) {
        refuse(parser, TJ_INVALID, "has a subscript that is no letter");
    }
    int letters = labels_rank(subscripts.letters);
    if (letters > rank || (letters < rank && subscripts.ellipsis_at < 0)) {
        abandon(TJ_INVALID, "einsum: \"%.200s\" has %d subscripts for tensor %zu, of rank %d",
                parser->text, letters, position, rank);
    }
    for (int i = 0; i < letters; i++) {
        parser->uses[(int)subscripts.letters.of[i]]++;
    }
    parser->ellipsis_rank = (int)max_i64(parser->ellipsis_rank, rank - letters);
    return spell_out(parser, subscripts, rank - letters);
}

static Subscripts read_result(Parser *parser) {
    Subscripts result = read_subscripts(parser);
    for (int i = 0; i < labels_rank(result.letters); i++) {
        char letter = result.letters.of[i];
        if (parser->uses[(int)letter] == 0 || labels_find(result.letters, letter) < i) {
            abandon(TJ_INVALID, "einsum: the result of \"%.200s\" has %c %s", parser->text, letter,
                    parser->uses[(int)letter] ? "twice" : "but no tensor does");
        }
    }
    return result;
}

/* The ellipsis, and then the letters that occur once, in order. */
static Subscripts implied_result(const Parser *parser) {
    Subscripts result = {.ellipsis_at = 0};
    for (int letter = 'A'; letter < LABEL_LIMIT; letter++) {
        if (parser->uses[letter] == 1) {
            append(parser, &result.letters, letter);
        }
    }
    return result;
}

typedef struct {
    Parser parser;
    tj_tensor *const *tensors;
    size_t count;
    Equation *equation;
} Parsing;

static void parse(void *context) {
    Parsing *parsing = context;
    Parser *parser = &parsing->parser;
    for (size_t i = 0; i < parsing->count; i++) {
        parsing->equation->operands[i] = read_operand(parser, i, parsing->tensors[i]->layout.rank);
        if (accept(parser, ",") != (i + 1 < parsing->count)) {
            abandon(TJ_INVALID, "einsum: \"%.200s\" does not describe %zu tensors", parser->text,
                    parsing->count);
        }
    }
    Subscripts result = accept(parser, "->") ? read_result(parser) : implied_result(parser);
    if (*parser->next) {
        refuse(parser, TJ_INVALID, "has a subscript that is no letter");
    }
    parsing->equation->result = spell_out(parser, result, parser->ellipsis_rank);
}

tj_status equation_parse(const char *text, tj_tensor *const *tensors, size_t count,
                         Equation *equation) {
    return attempt(parse, &(Parsing){{.text = text, .next = text}, tensors, count, equation});
}
