/* The attributes of the primitives in ir/spatial.h. */
#include "formats/graph_parser.h"
#include "ir/spatial.h"

/* A list that is left out holds `least` throughout. */
static void parse_list(Lexer *lexer, const char *key, int64_t least, int64_t *values, int count) {
    for (int i = 0; i < count; i++) {
        values[i] = least;
    }
    if (!take_key(lexer, key)) {
        return;
    }
    int found = 0;
    for (; take_until_item(lexer, found); found++) {
        int64_t value = take_integer(lexer, least, INT32_MAX);
        if (found < count) {
            values[found] = value;
        }
    }
    if (found != count) {
        abandon(TJ_BAD_FILE, "%s needs %d numbers, but got %d", key, count, found);
    }
}

static int64_t parse_count(Lexer *lexer, const char *key) {
    return take_key(lexer, key) ? take_integer(lexer, 1, INT32_MAX) : 1;
}

void parse_convolution(Parser *parser, Node *node) {
    Lexer *lexer = &parser->lexer;
    int count = node->shape->rank - FIRST_SPATIAL_DIM;
    if (count < 1 || count > MAX_SPATIAL_RANK) {
        abandon(TJ_BAD_FILE, "%s needs a rank from 3 to 5", op_info(node->op)->name);
    }
    Convolution *convolution = NEW(parser->arena, Convolution, 1);
    parse_list(lexer, "stride", 1, convolution->stride, count);
    parse_list(lexer, "padding", 0, convolution->padding, count);
    parse_list(lexer, "dilation", 1, convolution->dilation, count);
    convolution->groups = parse_count(lexer, "groups");
    node->convolution = convolution;
}

void parse_windows(Parser *parser, Node *node) {
    node->step = parse_count(&parser->lexer, "step");
    node->size = size_constant(parser->graph->sizes, parse_count(&parser->lexer, "dilation"));
}
