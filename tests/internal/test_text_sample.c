/* The sample file holds all of the text format, so that no part of it can change unnoticed. */
#include <stdio.h>
#include <stdlib.h>

#include <tracejit/tracejit.h>

#include "formats/graph_parser.h"
#include "internal.h"

static const char SAMPLE[] = SAMPLES_FOLDER "/every_primitive.tj";

static char sample_text[1 << 16];

static int read_sample(void **state) {
    (void)state;
    FILE *file = fopen(SAMPLE, "r");
    if (!file) {
        return -1;
    }
    size_t length = fread(sample_text, 1, sizeof sample_text - 1, file);
    return fclose(file) == 0 && length > 0 ? 0 : -1;
}

static void parse(void *context) {
    Parser *parser = context;
    parse_graph(parser, parser->lexer.begin, strlen(parser->lexer.begin));
}

/* What the parser says to a file that has this line and no end. */
static const char *complaint_about(const char *line) {
    Arena arena = {0};
    const char *text = arena_format(&arena, "tracejit 1\n%s\n", line);
    Parser parser = {.lexer.begin = text, .arena = &arena, .path = "line.tj"};
    assert_int_not_equal(attempt(parse, &parser), TJ_OK);
    arena_free(&arena);
    return tj_error_message();
}

static bool defines_with(const char *op) {
    Label pattern;
    int length = snprintf(pattern.text, sizeof pattern.text, " = %s", op);
    for (const char *at = sample_text; (at = strstr(at, pattern.text)); at += length) {
        if (at[length] == ' ' || at[length] == '\n') {
            return true;
        }
    }
    return false;
}

static void the_sample_has_every_primitive_that_the_parser_knows(void **state) {
    (void)state;
#define OP_NAME(id, name, ...) name,
    static const char *const NAMES[] = {FOR_EACH_OP(OP_NAME)};
#undef OP_NAME
    for (int i = 0; i < LENGTH(NAMES); i++) {
        Label line;
        snprintf(line.text, sizeof line.text, "%%y = %s", NAMES[i]);
        bool is_known = !strstr(complaint_about(line.text), "unknown op");
        assert_string_equal(is_known != defines_with(NAMES[i]) ? NAMES[i] : "", "");
    }
}

/* The parser lists its statements when it meets another. */
static void the_sample_has_every_statement(void **state) {
    (void)state;
    const char *list = strstr(complaint_about("nonsense"), "weights, ");
    assert_non_null(list);
    while (strncmp(list, "end", 3) != 0) {
        int length = (int)strcspn(list, ",");
        Label pattern;
        snprintf(pattern.text, sizeof pattern.text, "\n%.*s ", length, list);
        assert_string_equal(strstr(sample_text, pattern.text) ? "" : pattern.text, "");
        list += length + strlen(", ");
    }
}

static void the_sample_loads_and_is_planned(void **state) {
    (void)state;
    tj_graph *graph = tj_graph_load(SAMPLE);
    tj_compile_options *options = tj_compile_options_new();
    assert_int_equal(tj_compile_options_set_dry_run(options, true), TJ_OK);
    tj_program *program = tj_compile(graph, options);
    assert_string_equal(program ? "" : tj_error_message(), "");
    tj_program_free(program);
    tj_compile_options_free(options);
    tj_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_has_every_primitive_that_the_parser_knows),
        cmocka_unit_test(the_sample_has_every_statement),
        cmocka_unit_test(the_sample_loads_and_is_planned),
    };
    return cmocka_run_group_tests(tests, read_sample, NULL);
}
