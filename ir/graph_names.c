#include "ir/graph_names.h"

TableValue *table_at_string(Arena *arena, Table *table, const char *text) {
    size_t bytes = strlen(text) + 1;
    int words = (int)((bytes + sizeof(int64_t) - 1) / sizeof(int64_t));
    int64_t few[8] = {0};
    int64_t *key = words <= LENGTH(few) ? few : NEW(arena, int64_t, words);
    return table_at(arena, table, memcpy(key, text, bytes), words);
}

static bool claim(Arena *arena, Table *taken, const char *name) {
    TableValue *entry = table_at_string(arena, taken, name);
    if (entry->is_set) {
        return false;
    }
    *entry = (TableValue){.is_set = true, .index = 1};
    return true;
}

/* A name's entry counts the suffixes tried, so that many repeats take linear time. */
const char *name_claim(Arena *arena, Table *taken, const char *stem) {
    const char *name = stem;
    while (!claim(arena, taken, name)) {
        name = arena_format(arena, "%s_%d", stem, ++table_at_string(arena, taken, stem)->index);
    }
    return name;
}

static bool is_given(WantedName name) {
    return name.given && name.given[0];
}

const char **names_make_unique(Arena *arena, const WantedName *wanted, int count) {
    const char **names = NEW(arena, const char *, count);
    Table taken = {0};
    for (int i = 0; i < count; i++) {
        if (is_given(wanted[i]) && claim(arena, &taken, wanted[i].given)) {
            names[i] = wanted[i].given;
        }
    }
    for (int i = 0; i < count; i++) {
        if (!names[i]) {
            const char *stem = is_given(wanted[i]) ? wanted[i].given : wanted[i].fallback;
            names[i] = name_claim(arena, &taken, stem);
        }
    }
    return names;
}

static void name_sparse_parts(Arena *arena, WantedName *wanted, const SparsePorts *ports) {
    for (int i = 0; i < ports->count; i++) {
        WantedName whole = wanted[ports->items[i].values];
        const char *stem = is_given(whole) ? whole.given : whole.fallback;
        wanted[ports->items[i].indices].given = arena_format(arena, "%s_indices", stem);
        wanted[ports->items[i].indices + 1].given = arena_format(arena, "%s_extent", stem);
    }
}

const char **graph_input_names(Arena *arena, const Graph *graph) {
    WantedName *wanted = NEW(arena, WantedName, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        wanted[i].given = graph_node(graph, graph->inputs.items[i])->name;
        wanted[i].fallback = arena_format(arena, "input%d", i);
    }
    name_sparse_parts(arena, wanted, &graph->sparse_inputs);
    return names_make_unique(arena, wanted, graph->inputs.count);
}

const char **graph_output_names(Arena *arena, const Graph *graph) {
    WantedName *wanted = NEW(arena, WantedName, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        wanted[i].given = i < graph->output_names.count ? graph->output_names.items[i] : NULL;
        wanted[i].fallback = arena_format(arena, "output%d", i);
    }
    name_sparse_parts(arena, wanted, &graph->sparse_outputs);
    return names_make_unique(arena, wanted, graph->outputs.count);
}
