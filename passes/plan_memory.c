/* Places the workspace's buffers, the largest first, each at the lowest offset that is free for
 * its whole life. Buffers of one size at one offset share a bin.
 *
 * Those offsets hold only for the example, so all that is kept of them is which bin rests on
 * which. A run starts each bin where the highest of those below it ends, which is safe for any
 * sizes. */
#include <stdlib.h>

#include "passes/passes.h"

enum {
    BUFFER_ALIGNMENT = 256, /* what cuBLASLt likes best; also a whole number of cache lines */
    MOST_OPEN_PLACES = 256  /* keeps the time linear */
};

typedef struct {
    const Size *bytes; /* NULL if no step uses the buffer */
    int buffer;
    int first_step;
    int last_step;
} Life;

/* A bin, as it lies in the example. */
typedef struct {
    const Size *bytes;
    int64_t start;
    int64_t end;
    LIST(const Life *) lives; /* the latest first */
} Place;

typedef struct {
    Arena *arena;
    LIST(Place *) places; /* from the lowest start to the highest */
    int first_open;       /* those before it take no more buffers */
    int64_t floor;        /* where the highest of those ends */
} Packing;

/* For a range of steps, the highest bin that is in use then. It is indexed by its first step. */
typedef struct {
    int end; /* 0 where no span begins */
    int bin;
} Span;

typedef struct {
    const Procedure *procedure;
    WorkspaceLayout layout;
    Span *skyline;
    int *last_carried; /* by bin: the newest bin that rests on it */
} Stacking;

static const Binding *bindings_of(const Step *step, int *count) {
    *count = step->kernel ? step->kernel->bindings.count : step->arguments.count;
    return step->kernel ? step->kernel->bindings.items : step->arguments.items;
}

static Life *find_lives(const Procedure *procedure) {
    Life *lives = NEW(procedure->graph->arena, Life, procedure->buffers.count);
    for (int step = 0; step < procedure->steps.count; step++) {
        int count;
        const Binding *bindings = bindings_of(&procedure->steps.items[step], &count);
        for (int i = 0; i < count; i++) {
            int buffer = bindings[i].buffer;
            if (buffer == NO_BUFFER || procedure->buffers.items[buffer].kind != BUFFER_WORKSPACE) {
                continue;
            }
            if (!lives[buffer].bytes) {
                lives[buffer] = (Life){procedure->buffers.items[buffer].bytes, buffer, step, step};
            }
            lives[buffer].last_step = step;
        }
    }
    return lives;
}

static int by_stage_then_largest(const void *first, const void *second) {
    const Life *a = first;
    const Life *b = second;
    const int64_t keys[][2] = {{a->bytes->stage, b->bytes->stage},
                               {b->bytes->example, a->bytes->example},
                               {b->last_step, a->last_step},
                               {a->buffer, b->buffer}};
    int i = 0;
    while (i < LENGTH(keys) - 1 && keys[i][0] == keys[i][1]) {
        i++;
    }
    return (keys[i][0] > keys[i][1]) - (keys[i][0] < keys[i][1]);
}

static bool is_busy(const Place *place, const Life *life) {
    int low = 0;
    int high = place->lives.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (place->lives.items[middle]->first_step > life->last_step) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < place->lives.count && place->lives.items[low]->last_step >= life->first_step;
}

/* In units of the alignment. It is at least 1, since an empty buffer may grow with other sizes,
 * and small enough that sums of it do not overflow. */
static int64_t example_length(const Life *life) {
    return min_i64(max_i64(life->bytes->example - 1, 0) / BUFFER_ALIGNMENT + 1, INT32_MAX);
}

static int64_t lowest_free_start(const Packing *packing, const Life *life) {
    int64_t start = packing->floor;
    for (int i = packing->first_open; i < packing->places.count; i++) {
        const Place *place = packing->places.items[i];
        if (place->start >= start + example_length(life)) {
            break;
        }
        if (place->end > start && is_busy(place, life)) {
            start = place->end;
        }
    }
    return start;
}

static Place *place_at(Packing *packing, int64_t start, const Life *life) {
    for (int i = packing->first_open; i < packing->places.count; i++) {
        Place *place = packing->places.items[i];
        if (place->start == start && place->bytes == life->bytes) {
            return place;
        }
    }
    Place *place = NEW(packing->arena, Place, 1);
    *place = (Place){.bytes = life->bytes, .start = start, .end = start + example_length(life)};
    int i = PUSH(packing->arena, packing->places, place);
    for (; i > 0 && packing->places.items[i - 1]->start > start; i--) {
        packing->places.items[i] = packing->places.items[i - 1];
    }
    packing->places.items[i] = place;
    return place;
}

static void pack(Packing *packing, const Life *life) {
    Place *place = place_at(packing, lowest_free_start(packing, life), life);
    PUSH(packing->arena, place->lives, life);
    if (packing->places.count - packing->first_open > MOST_OPEN_PLACES) {
        const Place *lowest = packing->places.items[packing->first_open++];
        packing->floor = max_i64(packing->floor, lowest->end);
    }
}

/* Makes a span begin at `step`, which lies in the one that begins at `first`, or just after it. */
static void split_span(Span *skyline, int first, int step) {
    if (step > first && step < skyline[first].end) {
        skyline[step] = skyline[first];
        skyline[first].end = step;
    }
}

/* Rests the newest bin on whatever is highest in steps [begin, end), and makes it the highest. */
static void cover(Stacking *stacking, int begin, int end) {
    Span *skyline = stacking->skyline;
    int newest = stacking->layout.bins.count - 1;
    Bin *bin = &stacking->layout.bins.items[newest];
    int first = begin;
    while (skyline[first].end == 0) {
        first--;
    }
    split_span(skyline, first, begin);
    for (int step = begin; step < end;) {
        split_span(skyline, step, end);
        Span span = skyline[step];
        if (stacking->last_carried[span.bin] != newest) {
            stacking->last_carried[span.bin] = newest;
            PUSH(stacking->procedure->graph->arena, bin->below, span.bin);
        }
        skyline[step].end = 0;
        step = span.end;
    }
    skyline[begin] = (Span){end, newest};
}

static int add_bin(Stacking *stacking, const Size *bytes) {
    const Graph *graph = stacking->procedure->graph;
    /* Until its stage has come a size means nothing, but it must not take from the total. */
    const Size *at_least_zero = size_max(bytes, size_constant(graph->sizes, 0));
    Bin bin = {.bytes = size_round_up(at_least_zero, BUFFER_ALIGNMENT)};
    return PUSH(graph->arena, stacking->layout.bins, bin);
}

static void stack_place(Stacking *stacking, const Place *place) {
    int bin = add_bin(stacking, place->bytes);
    for (int i = place->lives.count - 1; i >= 0; i--) {
        const Life *life = place->lives.items[i];
        stacking->layout.bin_of_buffer[life->buffer] = bin;
        cover(stacking, life->first_step, life->last_step + 1);
    }
}

/* A stage gets memory of its own once its sizes are known, so an empty bin covers the one before.
 */
static void stack_stage(Stacking *stacking, const Life *lives, int count) {
    const Procedure *procedure = stacking->procedure;
    Packing packing = {.arena = procedure->graph->arena};
    for (int i = 0; i < count; i++) {
        pack(&packing, &lives[i]);
    }
    for (int i = 0; i < packing.places.count; i++) {
        stack_place(stacking, packing.places.items[i]);
    }
    add_bin(stacking, size_constant(procedure->graph->sizes, 0));
    cover(stacking, 0, procedure->steps.count);
}

WorkspaceLayout plan_memory(const Procedure *procedure) {
    Arena *arena = procedure->graph->arena;
    Life *lives = find_lives(procedure);
    int count = 0;
    for (int buffer = 0; buffer < procedure->buffers.count; buffer++) {
        lives[count] = lives[buffer];
        count += lives[buffer].bytes != NULL;
    }
    qsort(lives, (size_t)count, sizeof *lives, by_stage_then_largest);

    Stacking stacking = {.procedure = procedure,
                         .layout.bin_of_buffer = NEW(arena, int, procedure->buffers.count),
                         .skyline = NEW(arena, Span, procedure->steps.count + 1),
                         .last_carried = NEW(arena, int, 2 * count + 1)};
    int ground = add_bin(&stacking, size_constant(procedure->graph->sizes, 0));
    stacking.skyline[0] = (Span){procedure->steps.count, ground};
    for (int first = 0, next = 1; first < count; next++) {
        if (next == count || lives[next].bytes->stage != lives[first].bytes->stage) {
            stack_stage(&stacking, &lives[first], next - first);
            first = next;
        }
    }
    return stacking.layout;
}
