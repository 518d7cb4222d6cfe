/* The text of a graph, which docs/text-format.md describes. Listings and .tj files share it. */
#pragma once

#include "ir/graph.h"

#define GRAPH_TEXT_MAGIC "tracejit"
#define UNNAMED_GUARD_SOURCE "graph"

enum {
    GRAPH_TEXT_VERSION = 1
};

/* A copy from which the order of tracing has left no mark, since C leaves that order open. Its
 * sizes mention only the free symbols, each of which lies where the inputs first show it. It has
 * no guard that the inputs' shapes or a node's operands imply, so it is for printing only. */
Graph *graph_canonical(Arena *arena, const Graph *graph);

/* What a file holds and a listing does not. */
typedef struct {
    const char *weights;   /* what follows that keyword, or NULL */
    const char **captures; /* what follows the op's name, for each capture */
} CapturedText;

/* Renames the graph's sizes. `captured` is NULL for a listing. */
void graph_print_canonical(Text *text, Graph *graph, const CapturedText *captured);
