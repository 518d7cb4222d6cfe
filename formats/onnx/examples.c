/* Choosing examples for the sizes that a file leaves open.
 *
 * A file does not say that a mask is as long as a cache and a prompt together, or that an image is
 * a whole number of patches. So when an op refuses the examples, one size is moved to the nearest
 * value that meets the op's condition, and the model is traced again. */
#include "formats/onnx/import.h"
#include "tracer/trace.h"

enum {
    FARTHEST_MOVE = 4096,
    /* Of the parts of a condition that one search evaluates, over all the values that it tries. */
    MAX_SEARCH_WORK = 1 << 22
};

/* A guard, laid out so that trying a value allocates nothing. */
typedef struct {
    const OnnxImport *import;
    Guard guard;
    LIST(const Size *) parts; /* each after its own */
    LIST(FreeSize *) movable; /* in the order of the inputs */
    bool *is_listed;          /* these two by a size's id */
    int64_t *values;
    int64_t work;
} Condition;

typedef struct {
    Condition *condition;
    FreeSize *moved; /* NULL moves all of the condition's sizes together */
    int64_t value;
} Trial;

/* NULL for a size that is no symbol, or that the file or the caller has fixed. */
static FreeSize *movable_behind(const OnnxImport *import, const Size *size) {
    Symbol symbol = size->symbol;
    if (size->kind != SIZE_SYMBOL || (symbol.kind != SYMBOL_DIM && symbol.kind != SYMBOL_ELEMENT)) {
        return NULL;
    }
    const OnnxInput *input = &import->inputs.items[symbol.index];
    FreeSize *free = symbol.kind == SYMBOL_DIM ? input->free[symbol.dim] : input->value;
    return free && !free->is_given ? free : NULL;
}

static void list_parts(Condition *condition, const Size *size) {
    if (condition->is_listed[size->id]) {
        return;
    }
    condition->is_listed[size->id] = true;
    for (int i = 0; i < size->term_count; i++) {
        list_parts(condition, size->terms[i].monomial);
    }
    for (int i = 0; i < size->factor_count; i++) {
        list_parts(condition, size->factors[i]);
    }
    if (size->left) {
        list_parts(condition, size->left);
        list_parts(condition, size->right);
    }
    PUSH(size->pool->arena, condition->parts, size);
}

static Condition lay_out(const OnnxImport *import, Guard guard) {
    const SizePool *pool = guard.left->pool;
    Condition condition = {import, guard, .is_listed = NEW(pool->arena, bool, pool->all.count),
                           .values = NEW(pool->arena, int64_t, pool->all.count)};
    list_parts(&condition, guard.left);
    list_parts(&condition, guard.right);
    Table used = {0};
    for (int i = 0; i < condition.parts.count; i++) {
        const FreeSize *size = movable_behind(import, condition.parts.items[i]);
        table_at_pointer(pool->arena, &used, size)->is_set = true;
    }
    for (int i = 0; i < import->free_sizes.count; i++) {
        if (table_at_pointer(pool->arena, &used, import->free_sizes.items[i])->is_set) {
            PUSH(pool->arena, condition.movable, import->free_sizes.items[i]);
        }
    }
    return condition;
}

static int64_t value_of_function(SizeKind kind, int64_t a, int64_t b) {
    switch (kind) {
    case SIZE_DIV:
        return floor_div_i64(a, b);
    case SIZE_MOD:
        return floor_mod_i64(a, b);
    case SIZE_MINIMUM:
        return min_i64(a, b);
    case SIZE_MAXIMUM:
        return max_i64(a, b);
    default:
        return a < b;
    }
}

/* Tells whether it fits 64 bits. */
static bool evaluate_part(const Trial *trial, const Size *size, int64_t *values) {
    int64_t value = size->kind == SIZE_PRODUCT ? 1 : size->constant;
    bool overflows = false;
    if (size->kind == SIZE_SYMBOL) {
        const FreeSize *free = movable_behind(trial->condition->import, size);
        value = free && (!trial->moved || free == trial->moved) ? trial->value : size->example;
    } else if (size->left) {
        value = value_of_function(size->kind, values[size->left->id], values[size->right->id]);
    }
    for (int i = 0; size->kind == SIZE_PRODUCT && i < size->factor_count; i++) {
        overflows |= __builtin_mul_overflow(value, values[size->factors[i]->id], &value);
    }
    for (int i = 0; size->kind == SIZE_SUM && i < size->term_count; i++) {
        int64_t term = size->terms[i].coefficient;
        overflows |= __builtin_mul_overflow(term, values[size->terms[i].monomial->id], &term);
        overflows |= __builtin_add_overflow(value, term, &value);
    }
    values[size->id] = value;
    return !overflows;
}

static bool holds_at(Trial *trial, int64_t value) {
    Condition *condition = trial->condition;
    trial->value = value;
    condition->work += condition->parts.count;
    for (int i = 0; i < condition->parts.count; i++) {
        if (!evaluate_part(trial, condition->parts.items[i], condition->values)) {
            return false;
        }
    }
    int64_t left = condition->values[condition->guard.left->id];
    int64_t right = condition->values[condition->guard.right->id];
    Relation relation = condition->guard.relation;
    return relation == RELATION_LE ? left <= right : (left == right) == (relation == RELATION_EQ);
}

/* These leave the value that they find in the trial. */
typedef bool Search(Trial *trial);

static bool is_within_reach(int64_t example) {
    return example > -(INT64_C(1) << 40) && example < INT64_C(1) << 40;
}

static bool find_nearest(Trial *trial) {
    const Condition *condition = trial->condition;
    int64_t present = trial->moved ? trial->moved->example : 1;
    if (!is_within_reach(present)) {
        return false;
    }
    for (int64_t distance = 1; distance <= FARTHEST_MOVE && condition->work < MAX_SEARCH_WORK;
         distance++) {
        if (holds_at(trial, present + distance) ||
            (present - distance > 1 && holds_at(trial, present - distance))) {
            return true;
        }
    }
    int64_t gap = condition->guard.right->example - condition->guard.left->example;
    return (present + gap > 1 && holds_at(trial, present + gap)) ||
           (present - gap > 1 && holds_at(trial, present - gap));
}

static bool find_tiny(Trial *trial) {
    return holds_at(trial, 1) || holds_at(trial, 0);
}

static void move_to(FreeSize *size, int64_t example) {
    size->example = example;
    size->moves++;
}

/* Takes the size that has moved least, and of those the last, so that two conditions do not pull
 * one size back and forth. */
static bool move_one(Condition *condition, Search *search) {
    Trial best = {0};
    for (int i = condition->movable.count - 1; i >= 0 && condition->work < MAX_SEARCH_WORK; i--) {
        Trial trial = {condition, .moved = condition->movable.items[i]};
        if ((!best.moved || trial.moved->moves < best.moved->moves) && search(&trial)) {
            best = trial;
        }
    }
    if (best.moved) {
        move_to(best.moved, best.value);
    }
    return best.moved != NULL;
}

/* For a product, such as the patches of a square image. */
static bool move_all(Condition *condition, Search *search) {
    Trial trial = {.condition = condition};
    bool is_found = condition->movable.count > 0 && search(&trial);
    for (int i = 0; is_found && i < condition->movable.count; i++) {
        move_to(condition->movable.items[i], trial.value);
    }
    return is_found;
}

/* A size of 1 would broadcast, and so is the last resort. */
bool onnx_move_examples(OnnxImport *import) {
    static Search *const SEARCHES[] = {find_nearest, find_tiny};
    const Trace *trace = current_trace();
    for (int s = 0; s < LENGTH(SEARCHES); s++) {
        for (int i = 0; i < trace->unmet.count; i++) {
            Guard guard = trace->unmet.items[i];
            if (!is_within_reach(guard.left->example) || !is_within_reach(guard.right->example)) {
                continue;
            }
            Condition condition = lay_out(import, guard);
            if (move_one(&condition, SEARCHES[s]) || move_all(&condition, SEARCHES[s])) {
                return true;
            }
        }
    }
    return false;
}
