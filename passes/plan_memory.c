/* Buffers whose lives do not meet share a bin of the workspace. Sizes are only known at launch, so
 * a bin is as large as the largest buffer in it, and the example's sizes decide who shares. */
#include "passes/passes.h"

/* What cuBLASLt likes best; also a whole number of cache lines. */
enum {
    BUFFER_ALIGNMENT = 256
};
/* A buffer looks only at the bins that fell idle last, or a large graph would take quadratic time.
 */
enum {
    MOST_CANDIDATES = 256
};

typedef struct {
    const Size *bytes;
    int stage;
} Bin;

typedef LIST(int) BinList;

typedef struct {
    const Procedure *procedure;
    int *last_steps;
    int *bins_of_buffers; /* plus one */
    LIST(Bin) bins;
    BinList idle_bins;
    BinList *idle_after; /* by step */
    int steps_past;      /* whose bins are among the idle ones */
    Table held_sizes;    /* by bin and size */
} Planner;

static const Binding *bindings_of(const Step *step, int *count) {
    *count = step->kernel ? step->kernel->bindings.count : step->arguments.count;
    return step->kernel ? step->kernel->bindings.items : step->arguments.items;
}

/* How poorly a bin suits: growing it counts for far more than leaving some of it unused. */
static double misfit(const Bin *bin, const Size *bytes) {
    if (bin->bytes == bytes) {
        return 0;
    }
    double spare = (double)bin->bytes->example - (double)bytes->example;
    return 1 + (spare >= 0 ? spare : 1e6 * -spare);
}

static void release_bins_before(Planner *planner, int step) {
    for (; planner->steps_past < step; planner->steps_past++) {
        const BinList *released = &planner->idle_after[planner->steps_past];
        for (int i = 0; i < released->count; i++) {
            PUSH(planner->procedure->graph->arena, planner->idle_bins, released->items[i]);
        }
    }
}

/* Gives the idle bin that suits best, the first among equals, or -1. It is then no longer idle. */
static int take_idle_bin(Planner *planner, const Size *bytes) {
    int *end = planner->idle_bins.items + planner->idle_bins.count;
    int *best = NULL;
    double least = 0;
    for (int *at = end - min_i64(planner->idle_bins.count, MOST_CANDIDATES); at < end; at++) {
        const Bin *bin = &planner->bins.items[*at];
        double own = misfit(bin, bytes);
        if (bin->stage == bytes->stage && bin->bytes->depth < MAX_SIZE_DEPTH / 2 &&
            (!best || own < least || (own == least && *at < *best))) {
            best = at;
            least = own;
        }
    }
    if (!best) {
        return -1;
    }
    int taken = *best;
    memmove(best, best + 1, (size_t)(end - best - 1) * sizeof *best);
    planner->idle_bins.count--;
    return taken;
}

static void place(Planner *planner, int buffer, int step) {
    const Size *bytes = planner->procedure->buffers.items[buffer].bytes;
    Arena *arena = planner->procedure->graph->arena;
    release_bins_before(planner, step);
    int best = planner->idle_bins.count > 0 ? take_idle_bin(planner, bytes) : -1;
    if (best < 0) {
        best = PUSH(arena, planner->bins, (Bin){bytes, bytes->stage});
    }
    Bin *bin = &planner->bins.items[best];
    TableValue *known = table_at(arena, &planner->held_sizes, (int64_t[]){best, bytes->id}, 2);
    if (!known->is_set) {
        bin->bytes = size_max(bin->bytes, bytes);
        known->is_set = true;
    }
    PUSH(arena, planner->idle_after[planner->last_steps[buffer]], best);
    planner->bins_of_buffers[buffer] = best + 1;
}

static void for_each_use(Planner *planner, void (*visit)(Planner *, int buffer, int step)) {
    const Procedure *procedure = planner->procedure;
    for (int step = 0; step < procedure->steps.count; step++) {
        int count;
        const Binding *bindings = bindings_of(&procedure->steps.items[step], &count);
        for (int i = 0; i < count; i++) {
            int buffer = bindings[i].buffer;
            if (buffer != NO_BUFFER && procedure->buffers.items[buffer].kind == BUFFER_WORKSPACE &&
                !planner->bins_of_buffers[buffer]) {
                visit(planner, buffer, step);
            }
        }
    }
}

static void note_use(Planner *planner, int buffer, int step) {
    planner->last_steps[buffer] = step;
}

/* Bins follow each other by stage, so that each one's place is known as soon as its size is. Before
 * that its size means nothing, but must not take from the total. */
static const Size **lay_out_bins(const Planner *planner, int *places) {
    const Graph *graph = planner->procedure->graph;
    const Size **in_order = NEW(graph->arena, const Size *, planner->bins.count);
    int count = 0;
    for (int stage = 0, last = graph_measure_count(graph); stage <= last; stage++) {
        for (int i = 0; i < planner->bins.count; i++) {
            const Bin *bin = &planner->bins.items[i];
            if (bin->stage == stage) {
                const Size *bytes = stage > 0 ? size_at_least(bin->bytes, 0) : bin->bytes;
                places[i] = count;
                in_order[count++] = size_round_up(bytes, BUFFER_ALIGNMENT);
            }
        }
    }
    return in_order;
}

WorkspaceLayout plan_memory(const Procedure *procedure) {
    Arena *arena = procedure->graph->arena;
    int buffer_count = procedure->buffers.count;
    Planner planner = {.procedure = procedure,
                       .last_steps = NEW(arena, int, buffer_count),
                       .bins_of_buffers = NEW(arena, int, buffer_count),
                       .idle_after = NEW(arena, BinList, procedure->steps.count)};
    for_each_use(&planner, note_use);
    for_each_use(&planner, place);

    int *places = NEW(arena, int, planner.bins.count + 1);
    const Size **bin_bytes = lay_out_bins(&planner, places + 1);
    for (int buffer = 0; buffer < buffer_count; buffer++) {
        planner.bins_of_buffers[buffer] = places[planner.bins_of_buffers[buffer]];
    }
    return (WorkspaceLayout){bin_bytes, planner.bins.count, planner.bins_of_buffers};
}
