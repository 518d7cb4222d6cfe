/* Buffers whose lives do not meet share a bin of the workspace. Sizes are only known at launch, so
 * a bin is as large as the largest buffer in it, and the example's sizes decide who shares. */
#include "passes/passes.h"

/* What cuBLASLt likes best; also a whole number of cache lines. */
enum {
    BUFFER_ALIGNMENT = 256
};

typedef struct {
    const Size *bytes;
    int busy_until; /* the last step that uses it */
    int stage;
} Bin;

typedef struct {
    const Procedure *procedure;
    int *last_steps;
    int *bins_of_buffers; /* plus one */
    LIST(Bin) bins;
    Table held_sizes; /* by bin and size */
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

static void place(Planner *planner, int buffer, int step) {
    const Size *bytes = planner->procedure->buffers.items[buffer].bytes;
    Arena *arena = planner->procedure->graph->arena;
    int best = -1;
    for (int i = 0; i < planner->bins.count; i++) {
        const Bin *bin = &planner->bins.items[i];
        if (bin->busy_until < step && bin->stage == bytes->stage &&
            bin->bytes->depth < MAX_SIZE_DEPTH / 2 &&
            (best < 0 || misfit(bin, bytes) < misfit(&planner->bins.items[best], bytes))) {
            best = i;
        }
    }
    if (best < 0) {
        best = PUSH(arena, planner->bins, (Bin){bytes, 0, bytes->stage});
    }
    Bin *bin = &planner->bins.items[best];
    TableValue *known = table_at(arena, &planner->held_sizes, (int64_t[]){best, bytes->id}, 2);
    if (!known->is_set) {
        bin->bytes = size_max(bin->bytes, bytes);
        known->is_set = true;
    }
    bin->busy_until = planner->last_steps[buffer];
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
static const Size *lay_out_bins(const Planner *planner, const Size **starts) {
    const Graph *graph = planner->procedure->graph;
    const Size *total = size_constant(graph->sizes, 0);
    for (int stage = 0, last = graph_measure_count(graph); stage <= last; stage++) {
        for (int i = 0; i < planner->bins.count; i++) {
            const Bin *bin = &planner->bins.items[i];
            if (bin->stage == stage) {
                const Size *bytes = stage > 0 ? size_at_least(bin->bytes, 0) : bin->bytes;
                starts[i] = total;
                total = size_add(total, size_round_up(bytes, BUFFER_ALIGNMENT));
            }
        }
    }
    return total;
}

const Size *plan_memory(const Procedure *procedure, const Size **offsets) {
    Arena *arena = procedure->graph->arena;
    int buffer_count = procedure->buffers.count;
    Planner planner = {.procedure = procedure,
                       .last_steps = NEW(arena, int, buffer_count),
                       .bins_of_buffers = NEW(arena, int, buffer_count)};
    for_each_use(&planner, note_use);
    for_each_use(&planner, place);

    const Size **starts = NEW(arena, const Size *, planner.bins.count + 1);
    starts[0] = size_constant(procedure->graph->sizes, 0);
    const Size *total = lay_out_bins(&planner, starts + 1);
    for (int buffer = 0; buffer < buffer_count; buffer++) {
        offsets[buffer] = starts[planner.bins_of_buffers[buffer]];
    }
    return total;
}
