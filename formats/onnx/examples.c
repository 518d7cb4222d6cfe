/* Choosing examples for the sizes that a file leaves open.
 *
 * A file does not say that a mask is as long as a cache and a prompt together, or that an image is
 * a whole number of patches. So when an op refuses the examples, one size is moved to the nearest
 * value that meets the op's condition, and the model is traced again. */
#include "formats/onnx/import.h"
#include "tracer/trace.h"

enum {
    FARTHEST_MOVE = 4096
};

typedef struct {
    const OnnxImport *import;
    Guard condition;
    const FreeSize *moved; /* NULL moves all of the condition's sizes together */
    int64_t value;
    bool is_final; /* the value becomes their example */
    Arena arena;
    bool uses_moved;
    bool holds;
} Trial;

static FreeSize *free_size_behind(const OnnxImport *import, Symbol symbol) {
    if (symbol.kind != SYMBOL_DIM && symbol.kind != SYMBOL_ELEMENT) {
        return NULL;
    }
    const OnnxInput *input = &import->inputs.items[symbol.index];
    return symbol.kind == SYMBOL_DIM ? input->free[symbol.dim] : input->value;
}

static const Size *value_in_trial(SizeRewriter *rewriter, const Size *symbol) {
    Trial *trial = (Trial *)rewriter->context;
    FreeSize *size = free_size_behind(trial->import, symbol->symbol);
    bool is_moved = size && !size->is_given && (!trial->moved || size == trial->moved);
    if (is_moved && trial->is_final) {
        size->example = trial->value;
        size->moves++;
    }
    trial->uses_moved |= is_moved;
    return size_constant(rewriter->pool, is_moved ? trial->value : symbol->example);
}

static void evaluate_trial(void *context) {
    Trial *trial = context;
    SizeRewriter values = {size_pool_new(&trial->arena), value_in_trial, .context = trial};
    Guard guard = trial->condition;
    guard.left = size_rewrite(&values, guard.left);
    guard.right = size_rewrite(&values, guard.right);
    trial->holds = size_is(guard_holds(&guard), 1);
}

static bool holds_at(Trial *trial, int64_t value) {
    trial->value = value;
    trial->arena = (Arena){0};
    bool holds = attempt(evaluate_trial, trial) == TJ_OK && trial->holds;
    arena_free(&trial->arena);
    return holds;
}

/* These leave the value that they find in the trial. */
typedef bool Search(Trial *trial);

static bool find_nearest(Trial *trial) {
    int64_t present = trial->moved ? trial->moved->example : 1;
    holds_at(trial, present);
    for (int64_t distance = 1; distance <= FARTHEST_MOVE && trial->uses_moved; distance++) {
        if (holds_at(trial, present + distance) ||
            (present - distance > 1 && holds_at(trial, present - distance))) {
            return true;
        }
    }
    int64_t gap = trial->condition.right->example - trial->condition.left->example;
    return (present + gap > 1 && holds_at(trial, present + gap)) ||
           (present - gap > 1 && holds_at(trial, present - gap));
}

static bool find_tiny(Trial *trial) {
    return holds_at(trial, 1) || holds_at(trial, 0);
}

static bool adopt_value(Trial *trial) {
    trial->is_final = true;
    return holds_at(trial, trial->value);
}

/* Takes the size that has moved least, and of those the last, so that two conditions do not pull
 * one size back and forth. */
static bool move_one(const OnnxImport *import, Guard condition, Search *search) {
    Trial best = {0};
    for (int i = import->free_sizes.count - 1; i >= 0; i--) {
        const FreeSize *size = import->free_sizes.items[i];
        Trial trial = {.import = import, .condition = condition, .moved = size};
        if ((!best.moved || size->moves < best.moved->moves) && search(&trial)) {
            best = trial;
        }
    }
    return best.moved && adopt_value(&best);
}

/* For a product, such as the patches of a square image. */
static bool move_all(const OnnxImport *import, Guard condition, Search *search) {
    Trial trial = {.import = import, .condition = condition};
    return search(&trial) && adopt_value(&trial);
}

static bool is_within_reach(const Size *size) {
    return size->example > -(INT64_C(1) << 40) && size->example < INT64_C(1) << 40;
}

/* A size of 1 would broadcast, and so is the last resort. */
bool onnx_move_examples(OnnxImport *import) {
    static Search *const SEARCHES[] = {find_nearest, find_tiny};
    const Trace *trace = current_trace();
    for (int s = 0; s < LENGTH(SEARCHES); s++) {
        for (int i = 0; i < trace->unmet.count; i++) {
            Guard condition = trace->unmet.items[i];
            if (is_within_reach(condition.left) && is_within_reach(condition.right) &&
                (move_one(import, condition, SEARCHES[s]) ||
                 move_all(import, condition, SEARCHES[s]))) {
                return true;
            }
        }
    }
    return false;
}
