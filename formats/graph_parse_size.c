/* Size expressions, and the names in them. */
#include "formats/graph_parser.h"
#include "ir/graph_names.h"

enum {
    DEFAULT_EXAMPLE = 64,
    DEFAULT_VALUE_EXAMPLE = 1
};

/* ---- Reading ahead. */

typedef struct {
    const char *name;
    Symbol symbol;
} Sighting;

typedef struct {
    int64_t value;
    const char *start;
} Example;

typedef struct {
    LIST(Sighting) dims;
    LIST(Sighting) values;
    Table examples;
    int input_count;
} Survey;

/* Passes one dimension, and gives its name if it is nothing more. */
static const char *pass_dim(Lexer *lexer) {
    const char *name = is_at_name(lexer) ? lexer->token.text : NULL;
    int64_t length = 0;
    int64_t depth = 0;
    while (!is_at_line_end(lexer) && !is_at(lexer, "]") && !(depth == 0 && is_at(lexer, ","))) {
        depth += is_at(lexer, "(") - is_at(lexer, ")");
        take(lexer);
        length++;
    }
    return length == 1 ? name : NULL;
}

static void survey_input(Lexer *lexer, Survey *survey) {
    int input = survey->input_count++;
    take_kind(lexer, TOKEN_VALUE, "the input's %name");
    if (input == MAX_GRAPH_PORTS) {
        abandon(TJ_BAD_FILE, "a graph has at most %d inputs", MAX_GRAPH_PORTS);
    }
    expect(lexer, ":");
    parse_dtype(lexer);
    for (int d = 0; take_until_item(lexer, d); d++) {
        const char *name = pass_dim(lexer);
        if (name) {
            PUSH(lexer->arena, survey->dims, (Sighting){name, {SYMBOL_DIM, input, d}});
        }
    }
    if (take_key(lexer, "value")) {
        const char *name = take_name(lexer);
        PUSH(lexer->arena, survey->values, (Sighting){name, {SYMBOL_ELEMENT, input, 0}});
    }
}

static void survey_example(Lexer *lexer, Survey *survey) {
    TableValue *entry = table_at_string(lexer->arena, &survey->examples, take_name(lexer));
    if (entry->is_set) {
        abandon(TJ_BAD_FILE, "this size has an example already");
    }
    expect(lexer, "=");
    Example example = {.start = lexer->token.start};
    example.value = take_integer(lexer, INT64_MIN, INT64_MAX);
    *entry = (TableValue){.is_set = true, .pointer = COPY(lexer->arena, &example, 1)};
}

static void declare_symbol(Parser *parser, Survey *survey, Sighting sighting) {
    TableValue *entry = table_at_string(parser->arena, &parser->sizes, sighting.name);
    if (entry->is_set) {
        return;
    }
    const Example *given =
        table_at_string(parser->arena, &survey->examples, sighting.name)->pointer;
    bool is_dim = sighting.symbol.kind == SYMBOL_DIM;
    if (given && is_dim && given->value < 0) {
        parser->lexer.blamed = given->start;
        abandon(TJ_BAD_FILE, "the example of a dimension cannot be negative");
    }
    int64_t usual = is_dim ? DEFAULT_EXAMPLE : DEFAULT_VALUE_EXAMPLE;
    SizePool *pool = parser->graph->sizes;
    const Size *symbol = size_symbol(pool, sighting.symbol, given ? given->value : usual);
    pool->all.items[symbol->id]->name = sighting.name;
    *entry = (TableValue){.is_set = true, .pointer = symbol};
}

void declare_symbols(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    Survey survey = {0};
    for (skip_blank_lines(lexer); lexer->token.kind != TOKEN_FILE_END; skip_blank_lines(lexer)) {
        if (take_if(lexer, "input")) {
            survey_input(lexer, &survey);
        } else if (take_if(lexer, "example")) {
            survey_example(lexer, &survey);
        }
        skip_line(lexer);
    }
    /* Dimensions first: they are known not to be negative. */
    for (int i = 0; i < survey.dims.count; i++) {
        declare_symbol(parser, &survey, survey.dims.items[i]);
    }
    for (int i = 0; i < survey.values.count; i++) {
        declare_symbol(parser, &survey, survey.values.items[i]);
    }
}

/* ---- Expressions. */

TableValue *claim_size_name(Parser *parser, const char *name) {
    TableValue *entry = table_at_string(parser->arena, &parser->sizes, name);
    if (entry->is_set) {
        abandon(TJ_BAD_FILE, "there is another size '%.80s'", name);
    }
    entry->is_set = true;
    return entry;
}

const Size *named_size(Parser *parser, const char *name) {
    const Size *size = table_at_string(parser->arena, &parser->sizes, name)->pointer;
    if (!size) {
        abandon(TJ_BAD_FILE, "unknown size '%.80s'", name);
    }
    return size;
}

static SizeKind function_named(const char *name) {
    for (SizeKind kind = SIZE_DIV; kind <= SIZE_LESS; kind++) {
        if (strcmp(size_function_name(kind), name) == 0) {
            return kind;
        }
    }
    abandon(TJ_BAD_FILE, "unknown function '%.80s': sizes have div, mod, min, max and less", name);
}

static const Size *parse_function(Parser *parser, SizeKind kind) {
    Lexer *lexer = &parser->lexer;
    expect(lexer, "(");
    const Size *left = parse_size(parser);
    expect(lexer, ",");
    const Size *right = parse_size(parser);
    const Size *result = size_combine(kind, left, right);
    if (kind == SIZE_DIV || kind == SIZE_MOD) {
        /* A division that cancels no longer implies its guard to the next reader. */
        bool remains = result->kind == kind && result->right == right;
        Guard nonzero = {RELATION_NE, right, size_constant(right->pool, 0),
                         size_function_name(kind), .is_implied = remains};
        graph_require(parser->graph, nonzero);
    }
    expect(lexer, ")");
    return result;
}

static const Size *parse_factor(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind == TOKEN_NUMBER) {
        return size_constant(parser->graph->sizes, take_digits(lexer, false));
    }
    if (take_if(lexer, "(")) {
        const Size *size = parse_size(parser);
        expect(lexer, ")");
        return size;
    }
    if (!is_at_name(lexer)) {
        refuse_token(lexer, "a size");
    }
    const char *name = take_name(lexer);
    return is_at(lexer, "(") ? parse_function(parser, function_named(name))
                             : named_size(parser, name);
}

static const Size *parse_term(Parser *parser, bool is_negative) {
    Lexer *lexer = &parser->lexer;
    /* A number takes its sign at once, since the lowest one has no positive. */
    const Size *term = lexer->token.kind == TOKEN_NUMBER
                           ? size_constant(parser->graph->sizes, take_digits(lexer, is_negative))
                           : size_times(parse_factor(parser), is_negative ? -1 : 1);
    while (take_if(lexer, "*")) {
        term = size_mul(term, parse_factor(parser));
    }
    return term;
}

const Size *parse_size(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    if (++parser->nesting > MAX_SIZE_DEPTH) {
        abandon(TJ_BAD_FILE, "a size expression is more than %d levels deep", MAX_SIZE_DEPTH);
    }
    const Size *first = parse_term(parser, take_if(lexer, "-"));
    LIST(const Size *) terms = {&first, 1, 1};
    while (is_at(lexer, "+") || is_at(lexer, "-")) {
        const Size *term = parse_term(parser, take(lexer).text[0] == '-');
        PUSH(parser->arena, terms, term);
    }
    parser->nesting--;
    return size_sum(terms.items, terms.count);
}

void parse_size_definition(Parser *parser) {
    const char *name = take_name(&parser->lexer);
    TableValue *entry = table_at_string(parser->arena, &parser->sizes, name);
    if (entry->is_set) {
        abandon(TJ_BAD_FILE, "there is another size '%.80s'", name);
    }
    expect(&parser->lexer, "=");
    const Size *size = parse_size(parser);
    *entry = (TableValue){.is_set = true, .pointer = size};
}

Shape parse_shape(Parser *parser) {
    Shape shape = {0};
    while (take_until_item(&parser->lexer, shape.rank)) {
        const char *start = parser->lexer.token.start;
        const Size *size = parse_size(parser);
        parser->lexer.blamed = start;
        if (shape.rank == TJ_MAX_RANK) {
            abandon(TJ_BAD_FILE, "a shape has at most %d dimensions", TJ_MAX_RANK);
        }
        if (size->example < 0) {
            abandon(TJ_BAD_FILE, "this size is negative%s",
                    size->high < 0 ? "" : " for the examples; an 'example' line gives others");
        }
        shape.dims[shape.rank++] = size;
    }
    /* Refuses a count that overflows, while the line is still known. */
    shape_numel(parser->graph->sizes, &shape);
    return shape;
}
