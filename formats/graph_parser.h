/* Reading the text of a graph. Nothing in a file is trusted. Every function abandons on bad input,
 * as the lexer's do. */
#pragma once

#include <tracejit/safetensors.h>

#include "formats/graph_lexer.h"
#include "ir/graph.h"

enum {
    NO_OWNER = -1
};

typedef struct {
    NodeId node;
    int owner; /* as for graph_separate_outputs */
} Definition;

typedef struct {
    Lexer lexer;
    Arena *arena;
    const char *path;
    Graph *graph;
    Table sizes;  /* by name */
    Table values; /* by label, to their Definition */
    Table output_names;
    Table written; /* by the node of the input or capture */
    LIST(int) output_owners;
    int owner_count;
    int nesting; /* of the size that is being read */
    tj_safetensors *weights;
    Table stored_tensors; /* by key */
} Parser;

/* ---- graph_parse.c */

/* Fills parser->graph, given its arena and path. */
void parse_graph(Parser *parser, const char *bytes, size_t size);

/* ---- graph_parse_size.c */

/* Reads ahead for the free sizes and their examples, since one may be used before the input that
 * shows it. Leaves the lexer at the end. */
void declare_symbols(Parser *parser);
void parse_size_definition(Parser *parser);
/* Refuses a name that a size has already. The caller sets the entry's pointer. */
TableValue *claim_size_name(Parser *parser, const char *name);
const Size *named_size(Parser *parser, const char *name);
const Size *parse_size(Parser *parser);
Shape parse_shape(Parser *parser);

/* ---- graph_parse_node.c */

tj_dtype parse_dtype(Lexer *lexer);
/* The host, unless `on` comes next. */
tj_device parse_device(Lexer *lexer);
const char *parse_source(Lexer *lexer, const char *assumed);
void define_value(Parser *parser, Token label, Definition definition);
Definition parse_operand(Parser *parser);
void parse_node(Parser *parser);

/* ---- graph_parse_spatial.c */

void parse_convolution(Parser *parser, Node *node);
/* What follows the dimension. */
void parse_windows(Parser *parser, Node *node);

/* ---- graph_parse_data.c */

int64_t parse_number(Lexer *lexer, tj_dtype dtype);
void parse_weights(Parser *parser);
/* A host tensor that lives as long as the arena. */
tj_tensor *parse_captured(Parser *parser, tj_dtype dtype, const Shape *shape);
