#include "generate.h"

#include "motifs.h"

typedef enum {
    THEME_MIXED,
    THEME_WRITES,
    THEME_GRADIENTS,
    THEME_FROZEN,
    THEME_COUNT
} Theme;

static const struct {
    Motif *motif;
    int weights[THEME_COUNT];
} motifs[] = {
    {add_elementwise, {30, 12, 25, 20}}, {add_cast, {6, 3, 4, 4}},
    {add_view, {22, 25, 20, 14}},        {add_copy, {10, 8, 10, 6}},
    {add_reduction, {14, 4, 8, 5}},      {add_gather, {4, 2, 4, 3}},
    {add_branch, {0, 2, 0, 1}},          {add_write, {4, 36, 20, 10}},
    {add_scatter, {3, 6, 4, 2}},         {add_normalization, {4, 1, 3, 2}},
    {add_matmul, {5, 1, 3, 6}},          {add_projections, {0, 0, 0, 14}},
    {add_attention, {12, 0, 8, 3}},      {add_convolution, {1, 0, 1, 6}},
    {add_rivals, {0, 10, 0, 0}},
};

static Motif *any_motif(Builder *b, Theme theme) {
    int total = 0;
    for (size_t i = 0; i < COUNT_OF(motifs); i++)
        total += motifs[i].weights[theme];
    size_t i = 0;
    for (int rest = pick(b, total); rest >= motifs[i].weights[theme]; i++)
        rest -= motifs[i].weights[theme];
    return motifs[i].motif;
}

static void set_sizes(Builder *b, Point point, const int64_t *sizes) {
    int first = pick(b, AXIS_COUNT);
    for (int i = 0; i < AXIS_COUNT; i++)
        b->axes[(first + i) % AXIS_COUNT].at[point] = sizes[i];
}

/* Large enough for the split, tiled and threaded schedules, which the traced sizes choose. */
static void choose_large_sizes(Builder *b) {
    static const int64_t large[][AXIS_COUNT] = {{261, 257, 2}, {2, 130, 515}, {20011, 3, 2},
                                                {3, 2, 17000}, {40, 33, 65},  {1100, 70, 2}};
    int first = pick(b, AXIS_COUNT);
    const int64_t *sizes = PICK(b, large);
    for (int i = 0; i < AXIS_COUNT; i++) {
        Length *axis = &b->axes[(first + i) % AXIS_COUNT];
        axis->at[POINT_TRACED] = sizes[i];
        axis->at[POINT_WIDE] = sizes[i] > 3 && chance(b, 70) ? sizes[i] - pick(b, 6) : sizes[i];
    }
    b->recipe->most_elements = 150000;
    b->recipe->threads = 3;
}

static void choose_sizes(Builder *b, Theme theme) {
    static const int64_t near_vectors[] = {7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65};
    for (Point point = 0; point < POINT_STRAY; point++) {
        int64_t sizes[AXIS_COUNT];
        for (int i = 0; i < AXIS_COUNT; i++)
            sizes[i] = 2 + pick(b, point == POINT_SMALL || i == 0 ? 5 : 3);
        if (point == POINT_WIDE || (point != POINT_SMALL && chance(b, 50)))
            sizes[0] = PICK(b, near_vectors);
        if (point == POINT_WIDE && sizes[0] < 20 && chance(b, 50))
            sizes[1] = near_vectors[pick(b, 6)];
        if (point == POINT_EDGE || (point == POINT_TRACED && chance(b, 3)))
            sizes[1] = chance(b, 65);
        set_sizes(b, point, sizes);
    }
    b->recipe->most_elements = 4000;
    if (pick(b, 80) == 0)
        choose_large_sizes(b);
    for (int i = 1; i < AXIS_COUNT; i++) {
        if (chance(b, theme == THEME_FROZEN ? 70 : 20))
            b->axes[i] = fixed_length(b->axes[i].at[POINT_TRACED]);
    }
}

static Theme choose_settings(Builder *b) {
    static const Theme themes[] = {THEME_MIXED,  THEME_MIXED,     THEME_WRITES,    THEME_WRITES,
                                   THEME_WRITES, THEME_GRADIENTS, THEME_GRADIENTS, THEME_FROZEN};
    static const tj_dtype dtypes[] = {TJ_F32, TJ_F32, TJ_F32, TJ_F32, TJ_F64, TJ_F16, TJ_BF16};
    Theme theme = PICK(b, themes);
    Recipe *recipe = b->recipe;
    recipe->differentiates = theme == THEME_GRADIENTS;
    recipe->freezes = theme == THEME_FROZEN || chance(b, 5);
    recipe->may_regroup = recipe->freezes || (theme != THEME_WRITES && chance(b, 20));
    recipe->pins = chance(b, 15);
    recipe->has_fine_values = chance(b, 60);
    recipe->has_special_values = chance(b, 10);
    b->dtype = theme <= THEME_WRITES && chance(b, 25) ? any_dtype(b) : PICK(b, dtypes);
    b->writes = theme == THEME_WRITES || chance(b, 70);
    b->strided_points = chance(b, 20) ? 1 + pick(b, (1 << POINT_STRAY) - 1) : 0;
    return theme;
}

static void add_first_input(Builder *b, Theme theme) {
    static const int ranks[] = {1, 2, 2, 2, 2, 3, 3, 3, 4};
    do {
        Form form = {.rank = PICK(b, ranks)};
        int first = pick(b, AXIS_COUNT);
        for (int d = 0; d < form.rank; d++)
            form.dims[d] = chance(b, 75) ? b->axes[(first + d) % AXIS_COUNT] : any_length(b);
        if (theme == THEME_FROZEN)
            form.dims[form.rank - 1] = b->axes[AXIS_COUNT - 1];
        add_leaf(b, form, b->dtype);
    } while (b->recipe->last_step == 0);
}

/* A motif that fails has written nothing, so its steps can be forgotten. */
static int try_motif(Builder *b, Motif *motif, int x) {
    int last_step = b->recipe->last_step;
    int result = last_step + 12 < MAX_STEPS ? motif(b, x) : 0;
    if (!result)
        b->recipe->last_step = last_step;
    return result;
}

static bool is_used(const Recipe *recipe, int id) {
    bool is_used = false;
    for (int later = id + 1; later <= recipe->last_step; later++) {
        for (int i = 0; i < MAX_STEP_OPERANDS; i++)
            is_used |= recipe->steps[later].operands[i] == id;
        is_used |= recipe->steps[later].destination == id;
    }
    return is_used;
}

/* The last value, those that nothing reads, and at times any other, even an input or a repeat. */
static void choose_results(Builder *b, int last) {
    Recipe *recipe = b->recipe;
    recipe->results[recipe->result_count++] = last;
    for (int id = recipe->last_step; id > 0 && recipe->result_count < MAX_RESULTS - 1; id--) {
        if (id != last && !is_used(recipe, id) && !value_of(b, id)->is_number)
            recipe->results[recipe->result_count++] = id;
    }
    if (chance(b, 35))
        recipe->results[recipe->result_count++] = any_value(b);
}

/* The small point again, with one size of one input changed. */
static void choose_stray_point(Builder *b) {
    Step *strays = NULL;
    for (int id = 1, inputs = 0; id <= b->recipe->last_step; id++) {
        Step *step = &b->recipe->steps[id];
        step->leaf.shapes[POINT_STRAY] = step->leaf.shapes[POINT_SMALL];
        step->leaf.layouts[POINT_STRAY] = step->leaf.layouts[POINT_SMALL];
        if (is_input(step) && step->leaf.shapes[POINT_SMALL].rank > 0 && pick(b, ++inputs) == 0)
            strays = step;
    }
    if (strays) {
        extents *shape = &strays->leaf.shapes[POINT_STRAY];
        int64_t *size = &shape->dims[pick(b, shape->rank)];
        *size = chance(b, 50) ? pick(b, 2) : *size + 1;
    }
}

void generate(uint64_t seed, Recipe *recipe, Oracle *oracles) {
    *recipe = (Recipe){.seed = seed, .threads = 1};
    Builder b = {recipe, oracles, .random = seed};
    Theme theme = choose_settings(&b);
    choose_sizes(&b, theme);
    for (Point point = 0; point < POINT_STRAY; point++)
        oracles[point] = oracle_new(recipe, point);

    add_first_input(&b, theme);
    int last = 1;
    int wanted = 2 + pick(&b, chance(&b, 10) ? 14 : theme < THEME_GRADIENTS ? 7 : 4);
    for (int attempt = 0; attempt < 60 && wanted > 0; attempt++) {
        Motif *motif = any_motif(&b, theme);
        int result = try_motif(&b, motif, chance(&b, 50) ? last : any_value(&b));
        last = result ? result : last;
        wanted -= result != 0;
    }
    int gradient = recipe->differentiates ? try_motif(&b, add_gradient_step, last) : 0;
    choose_results(&b, gradient ? gradient : last);
    choose_stray_point(&b);
    oracles[POINT_STRAY] = oracle_of(recipe, POINT_STRAY);
}
