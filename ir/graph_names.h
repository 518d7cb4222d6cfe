/* Users may repeat a name or give none, but a file or a header needs one of its own for each thing.
 */
#pragma once

#include "ir/graph.h"

TableValue *table_at_string(Arena *arena, Table *table, const char *text);

/* Gives `stem` itself if it is free, or else the first of stem_2, stem_3... that is. */
const char *name_claim(Arena *arena, Table *taken, const char *stem);

typedef struct {
    const char *given; /* NULL or empty for none */
    const char *fallback;
} WantedName;

/* Gives distinct names. The first to be given a name keeps it; a repeat, or a fallback that is in
 * the way, gets _2, _3 and so on. */
const char **names_make_unique(Arena *arena, const WantedName *wanted, int count);

const char **graph_input_names(Arena *arena, const Graph *graph);
const char **graph_output_names(Arena *arena, const Graph *graph);
