/* What the two files that print a graph share. */
#pragma once

#include "ir/graph_text.h"

typedef struct {
    Text *text;
    Arena *arena;
    Graph *graph;
    const CapturedText *captured;
    const char **labels; /* of the nodes; NULL for a constant that is written where it is used */
    const Size **values; /* of the inputs that serve as sizes */
    LIST(Size *) symbols;
    Table size_names;
    Table defined_sizes;
} Printer;

/* Labels the nodes, and finds and names the inputs' symbols. */
void printer_choose_names(Printer *printer);
/* These print a `size` line for each part that is too deep to write out, and name it. */
void printer_define_deep_parts(Printer *printer, const Size *size);
void printer_define_sizes_of(Printer *printer, const Node *node);
