#include "shrink.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "generator/generate.h"
#include "operations/operations.h"
#include "support/cleanup.h"
#include "support/folder.h"

typedef struct {
    Recipe recipe;
    Settings settings;
} Shrinker;

/* Gives false if the recipe is not valid where it must be. */
static bool evaluate(const Recipe *recipe, Oracle *oracles) {
    bool is_valid = true;
    for (Point point = 0; point < POINT_COUNT; point++) {
        if (point != POINT_TRACED && recipe->skips[point])
            continue;
        oracles[point] = oracle_of(recipe, point);
        is_valid &= oracles[point].is_valid || point == POINT_STRAY;
    }
    for (int i = 0; i < recipe->result_count && is_valid; i++) {
        const Value *result = oracles[POINT_TRACED].values[recipe->results[i]];
        is_valid = result && !result->is_number;
    }
    return is_valid && recipe_uses(recipe, &op_input);
}

static bool fails(const Recipe *recipe, const Settings *settings) {
    size_t mark = cleanup_mark();
    Oracle oracles[POINT_COUNT] = {{NULL}};
    int status = 0;
    fflush(stdout);
    pid_t worker = evaluate(recipe, oracles) ? fork() : -1;
    if (worker == 0) {
        alarm(SECONDS_FOR_A_GRAPH);
        Report report = check_recipe(oracles, settings);
        if (settings->keep_as)
            printf("    %s\n", report.findings.text);
        fflush(stdout);
        _exit(report.findings.text[0] != '\0');
    }
    if (worker > 0)
        waitpid(worker, &status, 0);
    cleanup_since(mark);
    return status != 0;
}

static bool accept_if_failing(Shrinker *s, const Recipe *smaller) {
    bool still_fails = fails(smaller, &s->settings);
    if (still_fails)
        s->recipe = *smaller;
    return still_fails;
}

/* Its users get the replacement, which may be 0. */
static Recipe without_step(Recipe recipe, int id, int replacement) {
    recipe.steps[id] = (Step){.operation = NULL};
    for (int later = id + 1; later <= recipe.last_step; later++) {
        Step *step = &recipe.steps[later];
        for (int i = 0; i < MAX_STEP_OPERANDS; i++)
            step->operands[i] = step->operands[i] == id ? replacement : step->operands[i];
        step->destination = step->destination == id ? replacement : step->destination;
    }
    for (int i = 0; i < recipe.result_count; i++)
        recipe.results[i] = recipe.results[i] == id ? replacement : recipe.results[i];
    return recipe;
}

static bool replace_by_input(Shrinker *s, int id) {
    Recipe smaller = s->recipe;
    Step *input = &smaller.steps[id];
    *input = (Step){&op_input, .leaf.seed = (uint64_t)id};
    size_t mark = cleanup_mark();
    Oracle oracles[POINT_COUNT] = {{NULL}};
    evaluate(&s->recipe, oracles);
    const Value *example = oracles[POINT_TRACED].values[id];
    bool is_tensor = example && !example->is_number;
    for (Point point = 0; point < POINT_COUNT && is_tensor; point++) {
        const Value *value = oracles[point].values[id];
        input->leaf.shapes[point] = value ? value->shape : example->shape;
        input->dtype = example->dtype;
    }
    cleanup_since(mark);
    return is_tensor && accept_if_failing(s, &smaller);
}

static bool shrink_step(Shrinker *s, int id) {
    const Step step = s->recipe.steps[id];
    for (int i = 0; step.operation && i < MAX_STEP_OPERANDS; i++) {
        Recipe smaller = without_step(
            s->recipe, id, i == 0 && step.destination ? step.destination : step.operands[i]);
        if ((i == 0 || step.operands[i]) && accept_if_failing(s, &smaller))
            return true;
    }
    return step.operation && !is_leaf(&step) && replace_by_input(s, id);
}

static bool shrink_result(Shrinker *s, int i) {
    Recipe smaller = s->recipe;
    smaller.results[i] = smaller.results[--smaller.result_count];
    return smaller.result_count > 0 && accept_if_failing(s, &smaller);
}

static bool clear_flag(Shrinker *s, bool *flag) {
    if (*flag) {
        *flag = false;
        *flag = !fails(&s->recipe, &s->settings);
        return !*flag;
    }
    return false;
}

/* Every size of an input that equals `from` at that point becomes `to`. */
static bool change_size(Shrinker *s, Point point, int64_t from, int64_t to) {
    Recipe smaller = s->recipe;
    for (int id = 1; id <= smaller.last_step; id++) {
        extents *shape = &smaller.steps[id].leaf.shapes[point];
        for (int d = 0; is_input(&smaller.steps[id]) && d < shape->rank; d++)
            shape->dims[d] = shape->dims[d] == from ? to : shape->dims[d];
    }
    return accept_if_failing(s, &smaller);
}

static bool shrink_leaf(Shrinker *s, int id, Point point) {
    const Leaf *leaf = &s->recipe.steps[id].leaf;
    bool has_shrunk = false;
    for (int d = 0; d < leaf->shapes[point].rank; d++) {
        int64_t size = leaf->shapes[point].dims[d];
        has_shrunk |= size > 3 && change_size(s, point, size, size / 2);
    }
    Recipe plainer = s->recipe;
    plainer.steps[id].leaf.layouts[point] = LAYOUT_CONTIGUOUS;
    return has_shrunk ||
           (leaf->layouts[point] != LAYOUT_CONTIGUOUS && accept_if_failing(s, &plainer));
}

static bool shrink_once(Shrinker *s) {
    bool has_shrunk = clear_flag(s, &s->recipe.freezes);
    has_shrunk |= clear_flag(s, &s->recipe.pins);
    for (int i = s->recipe.result_count - 1; i >= 0; i--)
        has_shrunk |= shrink_result(s, i);
    for (int id = s->recipe.last_step; id > 0; id--)
        has_shrunk |= shrink_step(s, id);
    for (int id = 1; id <= s->recipe.last_step; id++) {
        for (Point point = 0; point < POINT_COUNT && is_input(&s->recipe.steps[id]); point++)
            has_shrunk |=
                (point == POINT_TRACED || !s->recipe.skips[point]) && shrink_leaf(s, id, point);
    }
    return has_shrunk;
}

void shrink_seed(uint64_t seed, const Settings *settings, const char *folder) {
    Shrinker s = {.settings = *settings};
    s.settings.is_verbose = false;
    size_t mark = cleanup_mark();
    generate(seed, &s.recipe, (Oracle[POINT_COUNT]){{NULL}});
    cleanup_since(mark);
    if (!fails(&s.recipe, &s.settings)) {
        printf("seed %" PRIu64 " does not fail on its own\n", seed);
        return;
    }
    for (int point = POINT_COUNT - 1; point >= 0; point--) {
        Recipe fewer = s.recipe;
        fewer.skips[point] = true;
        accept_if_failing(&s, &fewer);
    }
    while (shrink_once(&s)) {
    }

    mkdir(folder, ACCESSPERMS);
    s.settings.keep_as = formatted("%s/seed-%" PRIu64, folder, seed);
    printf("seed %" PRIu64 " shrinks to %s.tj:\n", seed, s.settings.keep_as);
    print_recipe(stdout, &s.recipe);
    fails(&s.recipe, &s.settings);
    cleanup_since(mark);
}
