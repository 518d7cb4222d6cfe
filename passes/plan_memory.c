/* Buffers of one size whose lives do not meet share a bin of the workspace. While a bin is idle,
 * smaller bins may lie side by side in it, so the largest buffers are placed first.
 *
 * The example's sizes decide what goes where. Real sizes are only known at launch, so a bin is as
 * large as its own buffers or as all the bins in it, whichever is more. */
#include <stdlib.h>

#include "passes/passes.h"

enum {
    BUFFER_ALIGNMENT = 256, /* what cuBLASLt likes best; also a whole number of cache lines */
    MOST_NESTING = 8,
    MOST_INNER_BINS = 64, /* keeps their offsets short */
    MOST_CANDIDATES = 256 /* keeps the time linear */
};

typedef struct {
    const Size *bytes; /* NULL if no step uses the buffer */
    int buffer;
    int first_step;
    int last_step;
} Life;

typedef struct Bin {
    struct Bin *outer;
    int nesting;
    const Size *own_bytes;
    LIST(const Life *) lives; /* in order */
    int64_t spare_bytes;      /* in the example */
    int inner_count;

    const Size *inner_bytes;
    int place;         /* of the outermost bin that it lies in */
    const Size *start; /* within that */
} Bin;

typedef struct {
    const Graph *graph;
    LIST(Bin *) bins; /* each after the one that it lies in */
} Planner;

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

static int largest_first(const void *first, const void *second) {
    const Life *a = first;
    const Life *b = second;
    const int64_t keys[][2] = {{b->bytes->example, a->bytes->example},
                               {a->bytes->id, b->bytes->id},
                               {a->first_step, b->first_step},
                               {a->buffer, b->buffer}};
    int i = 0;
    while (i < LENGTH(keys) - 1 && keys[i][0] == keys[i][1]) {
        i++;
    }
    return (keys[i][0] > keys[i][1]) - (keys[i][0] < keys[i][1]);
}

static bool meets_own_buffer(const Bin *bin, const Life *life) {
    int low = 0;
    int high = bin->lives.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (bin->lives.items[middle]->last_step < life->first_step) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < bin->lives.count && bin->lives.items[low]->first_step <= life->last_step;
}

static bool is_idle(const Bin *bin, const Life *life) {
    while (bin && !meets_own_buffer(bin, life)) {
        bin = bin->outer;
    }
    return !bin;
}

static bool may_nest(const Size *bytes) {
    return bytes->depth < MAX_SIZE_DEPTH / 2;
}

static bool has_room(const Bin *bin, const Size *bytes) {
    return bin->spare_bytes >= bytes->example && bin->nesting < MOST_NESTING &&
           bin->inner_count < MOST_INNER_BINS && bin->own_bytes->stage == bytes->stage &&
           may_nest(bin->own_bytes) && may_nest(bytes);
}

/* From the worst place to the best. Outermost bins are saved for buffers that fit nowhere else. */
typedef enum {
    NO_FIT,
    FITS_IN_EXAMPLE,
    OWN_OUTERMOST_BIN,
    ALWAYS_FITS,
    OWN_INNER_BIN
} Fit;

static Fit fit_of(const Bin *bin, const Life *life) {
    bool is_own = bin->own_bytes == life->bytes;
    if (!(is_own || has_room(bin, life->bytes)) || !is_idle(bin, life)) {
        return NO_FIT;
    }
    if (is_own) {
        return bin->outer ? OWN_INNER_BIN : OWN_OUTERMOST_BIN;
    }
    return size_proves_le(life->bytes, bin->own_bytes) ? ALWAYS_FITS : FITS_IN_EXAMPLE;
}

/* A bin of the buffer's own size, or one with room for a new such bin, or NULL. Among equals it is
 * the newest, and so the smallest. */
static Bin *find_idle_bin(const Planner *planner, const Life *life) {
    Bin *best = NULL;
    Fit best_fit = NO_FIT;
    int oldest = (int)max_i64(planner->bins.count - MOST_CANDIDATES, 0);
    for (int i = planner->bins.count - 1; i >= oldest && best_fit < OWN_INNER_BIN; i--) {
        Fit fit = fit_of(planner->bins.items[i], life);
        if (fit > best_fit) {
            best = planner->bins.items[i];
            best_fit = fit;
        }
    }
    return best;
}

static Bin *place(Planner *planner, const Life *life) {
    Arena *arena = planner->graph->arena;
    Bin *bin = find_idle_bin(planner, life);
    if (!bin || bin->own_bytes != life->bytes) {
        Bin *outer = bin;
        int64_t bytes = max_i64(life->bytes->example, 0);
        bin = NEW(arena, Bin, 1);
        *bin = (Bin){outer, outer ? outer->nesting + 1 : 0, life->bytes, .spare_bytes = bytes,
                     .inner_bytes = size_constant(planner->graph->sizes, 0)};
        if (outer) {
            outer->spare_bytes -= bytes;
            outer->inner_count++;
        }
        PUSH(arena, planner->bins, bin);
    }
    PUSH(arena, bin->lives, life);
    return bin;
}

/* Until its stage has come a bin's size means nothing, but it must not take from the total. */
static const Size *bytes_of(const Bin *bin) {
    return size_round_up(size_max(bin->own_bytes, bin->inner_bytes), BUFFER_ALIGNMENT);
}

static void size_inner_bins(const Planner *planner) {
    for (int i = planner->bins.count - 1; i >= 0; i--) {
        Bin *bin = planner->bins.items[i];
        bin->start = bin->outer ? bin->outer->inner_bytes : size_constant(planner->graph->sizes, 0);
        if (bin->outer) {
            bin->outer->inner_bytes = size_add(bin->start, bytes_of(bin));
        }
    }
}

/* Bins follow each other by stage, so that each one's place is known as soon as its size is. */
static void lay_out_bins(const Planner *planner, WorkspaceLayout *layout) {
    size_inner_bins(planner);
    layout->bin_bytes = NEW(planner->graph->arena, const Size *, planner->bins.count);
    for (int stage = 0, last = graph_measure_count(planner->graph); stage <= last; stage++) {
        for (int i = 0; i < planner->bins.count; i++) {
            Bin *bin = planner->bins.items[i];
            if (bin->own_bytes->stage != stage) {
                continue;
            }
            if (bin->outer) {
                bin->place = bin->outer->place;
                bin->start = size_add(bin->outer->start, bin->start);
            } else {
                bin->place = layout->bin_count++;
                layout->bin_bytes[bin->place] = bytes_of(bin);
            }
        }
    }
}

WorkspaceLayout plan_memory(const Procedure *procedure) {
    Arena *arena = procedure->graph->arena;
    WorkspaceLayout layout = {.bins = NEW(arena, int, procedure->buffers.count),
                              .offsets = NEW(arena, const Size *, procedure->buffers.count)};
    Life *lives = find_lives(procedure);
    int count = 0;
    for (int buffer = 0; buffer < procedure->buffers.count; buffer++) {
        layout.offsets[buffer] = size_constant(procedure->graph->sizes, 0);
        lives[count] = lives[buffer];
        count += lives[buffer].bytes != NULL;
    }
    qsort(lives, (size_t)count, sizeof *lives, largest_first);

    Planner planner = {.graph = procedure->graph};
    const Bin **bins = NEW(arena, const Bin *, count);
    for (int i = 0; i < count; i++) {
        bins[i] = place(&planner, &lives[i]);
    }
    lay_out_bins(&planner, &layout);
    for (int i = 0; i < count; i++) {
        layout.bins[lives[i].buffer] = bins[i]->place;
        layout.offsets[lives[i].buffer] = bins[i]->start;
    }
    return layout;
}
