#include "recipe.h"

#include <inttypes.h>

#include "operations/operations.h"

bool is_input(const Step *step) {
    return step->operation == &op_input;
}

bool is_capture(const Step *step) {
    return step->operation == &op_capture;
}

bool is_leaf(const Step *step) {
    return is_input(step) || is_capture(step);
}

bool recipe_uses(const Recipe *recipe, const Operation *operation) {
    for (int id = 1; id <= recipe->last_step; id++) {
        if (recipe->steps[id].operation == operation)
            return true;
    }
    return false;
}

const char *point_name(Point point) {
    static const char *const names[] = {"traced", "small", "wide", "edge", "stray"};
    return names[point];
}

static void print_leaf(FILE *file, const Recipe *recipe, const Leaf *leaf) {
    for (Point point = 0; point < POINT_COUNT; point++) {
        if (recipe->skips[point] && point != POINT_TRACED)
            continue;
        fprintf(file, "; %s [", point_name(point));
        for (int d = 0; d < leaf->shapes[point].rank; d++)
            fprintf(file, "%s%" PRId64, d > 0 ? ", " : "", leaf->shapes[point].dims[d]);
        fprintf(file, "]");
        if (leaf->layouts[point] != LAYOUT_CONTIGUOUS)
            fprintf(file, " %s", layout_names[leaf->layouts[point]]);
    }
}

/* Attributes that are 0 are left out. */
static void print_step(FILE *file, const Recipe *recipe, int id) {
    const Step *step = &recipe->steps[id];
    fprintf(file, "    x%d = %s", id,
            step->function ? step->function->name : step->operation->name);
    for (int i = 0; i < MAX_STEP_OPERANDS; i++) {
        if (step->operands[i])
            fprintf(file, " x%d", step->operands[i]);
    }
    if (step->dim)
        fprintf(file, " dim=%d", step->dim);
    if (step->ints[0] || step->ints[1] || step->ints[2])
        fprintf(file, " ints=%" PRId64 ",%" PRId64 ",%" PRId64, step->ints[0], step->ints[1],
                step->ints[2]);
    if (step->operation == &op_number)
        fprintf(file, " %g", step->number);
    if (step->dtype != TJ_F32)
        fprintf(file, " %s", tj_dtype_name(step->dtype));
    if (step->destination)
        fprintf(file, " into x%d", step->destination);
    if (is_leaf(step))
        print_leaf(file, recipe, &step->leaf);
    fprintf(file, "\n");
}

void print_recipe(FILE *file, const Recipe *recipe) {
    for (int id = 1; id <= recipe->last_step; id++) {
        if (recipe->steps[id].operation)
            print_step(file, recipe, id);
    }
    fprintf(file, "    return");
    for (int i = 0; i < recipe->result_count; i++)
        fprintf(file, " x%d", recipe->results[i]);
    fprintf(file, "%s%s%s\n", recipe->freezes ? "; frozen" : "", recipe->pins ? "; pinned" : "",
            recipe->threads > 1 ? "; threaded" : "");
}

/* SplitMix64. */
uint64_t random_below(uint64_t *state, uint64_t limit) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (bits ^ bits >> 31) % limit;
}
