/* The statements of a .tj file. */
#include <inttypes.h>

#include "formats/graph_parser.h"
#include "ir/graph_names.h"
#include "ir/graph_text.h"

static void end_line(Lexer *lexer) {
    if (!is_at_line_end(lexer)) {
        refuse_token(lexer, "the end of the line");
    }
    skip_blank_lines(lexer);
}

static void parse_version(Lexer *lexer) {
    skip_blank_lines(lexer);
    if (!take_if(lexer, GRAPH_TEXT_MAGIC)) {
        refuse_token(lexer, "'" GRAPH_TEXT_MAGIC " 1', the first line of a graph");
    }
    int64_t version = take_integer(lexer, 1, INT64_MAX);
    if (version > GRAPH_TEXT_VERSION) {
        abandon(TJ_BAD_FILE,
                "the file has format version %" PRId64 ", and this TraceJIT reads up to version %d",
                version, GRAPH_TEXT_VERSION);
    }
    end_line(lexer);
}

/* `symbol` is what a replay reads, and `size` what the file says it is. */
static void tie_to_input(Graph *graph, Symbol symbol, const Size *size, bool is_implied) {
    if (size->stage > 0) {
        abandon(TJ_BAD_FILE, "an input cannot have a size that is measured during the run");
    }
    const Size *actual = size_symbol(graph->sizes, symbol, size->example);
    graph_require(graph, (Guard){RELATION_EQ, actual, size, "input", is_implied});
}

static void check_holds_a_size(const Node *input) {
    bool has_one_element = true;
    for (int d = 0; d < input->shape->rank; d++) {
        has_one_element &= size_is(input->shape->dims[d], 1);
    }
    if (!has_one_element || !dtype_fits_size(input->dtype) || input->device.type != TJ_CPU) {
        abandon(TJ_BAD_FILE,
                "only one integer on the cpu, and no uint64, can be the value of a size");
    }
}

static void parse_input(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    Graph *graph = parser->graph;
    int index = graph->inputs.count;
    Token label = take(lexer);
    expect(lexer, ":");
    Node input = {.op = OP_INPUT, .dtype = parse_dtype(lexer), .index = index};
    Shape shape = parse_shape(parser);
    const Size *value = take_key(lexer, "value") ? named_size(parser, take_name(lexer)) : NULL;
    input.shape = &shape;
    input.device = parse_device(lexer);

    lexer->blamed = label.start;
    for (int d = 0; d < shape.rank; d++) {
        tie_to_input(graph, (Symbol){SYMBOL_DIM, index, d}, shape.dims[d], true);
    }
    if (value) {
        check_holds_a_size(&input);
        tie_to_input(graph, (Symbol){SYMBOL_ELEMENT, index, 0}, value, false);
    }
    NodeId id = graph_add(graph, input);
    PUSH(graph->arena, graph->inputs, id);
    define_value(parser, label, (Definition){id, NO_OWNER});
}

/* declare_symbols has used it already. */
static void parse_example(Parser *parser) {
    named_size(parser, take_name(&parser->lexer));
    expect(&parser->lexer, "=");
    take_integer(&parser->lexer, INT64_MIN, INT64_MAX);
}

static void parse_stride(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    TableValue *entry = claim_size_name(parser, take_name(lexer));
    expect(lexer, "=");
    NodeId id = parse_operand(parser).node;
    const Node *input = graph_node(parser->graph, id);
    if (input->op != OP_INPUT || input->shape->rank == 0) {
        abandon(TJ_BAD_FILE, "only an input with dimensions has strides");
    }
    expect(lexer, "dim");
    expect(lexer, "=");
    int dim = (int)take_integer(lexer, 0, input->shape->rank - 1);
    SizePool *sizes = parser->graph->sizes;
    int64_t example = placement_row_major(sizes, input->shape).strides.dims[dim]->example;
    Symbol symbol = {SYMBOL_STRIDE, (int)input->index, dim};
    entry->pointer = size_symbol(sizes, symbol, example);
}

static void parse_offset(Parser *parser) {
    TableValue *entry = claim_size_name(parser, take_name(&parser->lexer));
    expect(&parser->lexer, "=");
    NodeId id = parse_operand(parser).node;
    const Node *input = graph_node(parser->graph, id);
    if (input->op != OP_INPUT) {
        abandon(TJ_BAD_FILE, "only an input has an offset");
    }
    Symbol symbol = {SYMBOL_STRIDE, (int)input->index, STORAGE_OFFSET};
    entry->pointer = size_symbol(parser->graph->sizes, symbol, 0);
}

typedef struct {
    const char *sign;
    Relation relation;
    bool is_reversed;
    bool is_strict;
} Comparison;

static const Comparison *parse_comparison(Lexer *lexer) {
    static const Comparison COMPARISONS[] = {
        {"==", RELATION_EQ, false, false}, {"!=", RELATION_NE, false, false},
        {"<=", RELATION_LE, false, false}, {"<", RELATION_LE, false, true},
        {">=", RELATION_LE, true, false},  {">", RELATION_LE, true, true},
    };
    for (int i = 0; i < LENGTH(COMPARISONS); i++) {
        if (take_if(lexer, COMPARISONS[i].sign)) {
            return &COMPARISONS[i];
        }
    }
    refuse_token(lexer, "==, !=, <=, <, >= or >");
}

static void parse_guard(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->token.start;
    const Size *first = parse_size(parser);
    const Comparison *comparison = parse_comparison(lexer);
    const Size *second = parse_size(parser);
    Guard guard = {comparison->relation, .source = parse_source(lexer, UNNAMED_GUARD_SOURCE)};
    guard.left = size_plus(comparison->is_reversed ? second : first, comparison->is_strict);
    guard.right = comparison->is_reversed ? first : second;
    lexer->blamed = start;
    graph_require(parser->graph, guard);
}

static bool is_followed_by(const Lexer *lexer, const char *text) {
    Lexer ahead = *lexer;
    take(&ahead);
    return is_at(&ahead, text);
}

static void parse_output(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    Graph *graph = parser->graph;
    const char *start = lexer->token.start;
    const char *name = lexer->token.name;
    if (is_at_name(lexer) && !is_followed_by(lexer, "(")) {
        name = take_name(lexer);
        expect(lexer, "=");
    }
    Definition value = parse_operand(parser);

    lexer->blamed = start;
    if (name && name_claim(parser->arena, &parser->output_names, name) != name) {
        abandon(TJ_BAD_FILE, "there is another output '%.80s'", name);
    }
    if (graph->outputs.count == MAX_GRAPH_PORTS) {
        abandon(TJ_BAD_FILE, "a graph has at most %d outputs", MAX_GRAPH_PORTS);
    }
    PUSH(graph->arena, graph->outputs, value.node);
    PUSH(graph->arena, graph->output_names, name);
    PUSH(parser->arena, parser->output_owners, value.owner);
}

static void parse_sparse_port(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    bool is_input = take_if(lexer, "input");
    if (!is_input && !take_if(lexer, "output")) {
        refuse_token(lexer, "input or output");
    }
    SparsePorts *ports = is_input ? &parser->graph->sparse_inputs : &parser->graph->sparse_outputs;
    int least = ports->count > 0 ? ports->items[ports->count - 1].values + 1 : 0;
    SparsePort port = {.values = (int)take_integer(lexer, least, MAX_GRAPH_PORTS)};
    port.is_coalesced = take_if(lexer, "coalesced");
    PUSH(parser->arena, *ports, port);
}

static void place_sparse_parts(SparsePorts *ports, const char *side, int port_count) {
    int visible = port_count - 2 * ports->count;
    for (int i = 0; i < ports->count; i++) {
        if (ports->items[i].values >= visible) {
            abandon(TJ_BAD_FILE, "sparse %s %d lacks its values, its indices or its extent", side,
                    ports->items[i].values);
        }
        ports->items[i].indices = visible + 2 * i;
    }
}

static void parse_statement(Parser *parser) {
    static const struct {
        const char *keyword;
        void (*parse)(Parser *parser);
    } STATEMENTS[] = {
        {"weights", parse_weights},      {"input", parse_input},   {"example", parse_example},
        {"size", parse_size_definition}, {"guard", parse_guard},   {"output", parse_output},
        {"stride", parse_stride},        {"offset", parse_offset}, {"sparse", parse_sparse_port},
    };
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind == TOKEN_VALUE) {
        parse_node(parser);
        return;
    }
    for (int i = 0; i < LENGTH(STATEMENTS); i++) {
        if (take_if(lexer, STATEMENTS[i].keyword)) {
            STATEMENTS[i].parse(parser);
            return;
        }
    }
    refuse_token(lexer, lexer->token.kind == TOKEN_FILE_END
                            ? "'end', the last line of a graph"
                            : "weights, input, example, stride, offset, size, guard, output, "
                              "sparse, end or a %value");
}

/* Looks only at how lines start, since reading that many would take a minute and gigabytes. */
static void check_node_count(const Lexer *lexer) {
    int count = 0;
    for (const char *at = lexer->begin; (at = memchr(at, '\n', (size_t)(lexer->end - at)));) {
        do {
            at++;
        } while (at < lexer->end && (*at == ' ' || *at == '\t'));
        if (at < lexer->end && *at == '%' && ++count > MAX_NODES) {
            abandon(TJ_BAD_FILE, "a graph has at most %d nodes", MAX_NODES);
        }
    }
}

void parse_graph(Parser *parser, const char *bytes, size_t size) {
    Lexer *lexer = &parser->lexer;
    lexer->arena = parser->arena;
    parser->graph = graph_new(size_pool_new(parser->arena));
    size_pool_limit(parser->graph->sizes, size);
    lexer_start(lexer, bytes, size);
    parse_version(lexer);
    check_node_count(lexer);

    Lexer first_statement = *lexer;
    declare_symbols(parser);
    *lexer = first_statement;
    while (!take_if(lexer, "end")) {
        parse_statement(parser);
        end_line(lexer);
    }
    skip_blank_lines(lexer);
    take_kind(lexer, TOKEN_FILE_END, "nothing after 'end'");
    place_sparse_parts(&parser->graph->sparse_inputs, "input", parser->graph->inputs.count);
    place_sparse_parts(&parser->graph->sparse_outputs, "output", parser->graph->outputs.count);
    /* Two lines that compute the same thing are one node, but two results. */
    graph_separate_outputs(parser->graph, parser->output_owners.items);
}
