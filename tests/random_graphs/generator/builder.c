#include "builder.h"

#include <string.h>

int pick(Builder *b, int limit) {
    return limit > 0 ? (int)random_below(&b->random, (uint64_t)limit) : 0;
}

bool chance(Builder *b, int percent) {
    return pick(b, 100) < percent;
}

int add_step(Builder *b, Step step) {
    int id = b->recipe->last_step + 1;
    if (id > MAX_STEPS)
        return 0;
    b->recipe->steps[id] = step;
    Value *results[POINT_STRAY];
    for (Point point = 0; point < POINT_STRAY; point++) {
        results[point] = oracle_try(&b->oracles[point], id);
        if (!results[point] || results[point]->shape.rank != results[0]->shape.rank)
            return 0;
    }
    for (Point point = 0; point < POINT_STRAY; point++)
        oracle_accept(&b->oracles[point], id, results[point]);
    return b->recipe->last_step = id;
}

Length fixed_length(int64_t length) {
    return (Length){{length, length, length, length}};
}

static bool same_length(Length a, Length b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

bool is_fixed(Length length) {
    return same_length(length, fixed_length(length.at[0]));
}

static memory_layout any_layout(Builder *b) {
    if (!b->strided_points || chance(b, 40))
        return LAYOUT_CONTIGUOUS;
    /* The oracle would take the rows of an expanded leaf for one, and add up their gradients. */
    memory_layout layout = 1 + pick(b, LAYOUT_COUNT - 1);
    bool may_expand = !b->writes && !b->recipe->differentiates;
    return layout == LAYOUT_EXPANDED && !may_expand ? LAYOUT_TRANSPOSED : layout;
}

int add_leaf(Builder *b, Form form, tj_dtype dtype) {
    bool is_captured = b->recipe->last_step > 0 && chance(b, b->recipe->freezes ? 90 : 50);
    for (int d = 0; d < form.rank; d++)
        is_captured &= is_fixed(form.dims[d]);
    Step step = {is_captured ? &op_capture : &op_input, .dtype = dtype};
    step.leaf.seed = random_below(&b->random, UINT64_MAX);
    memory_layout layout = any_layout(b);
    for (Point point = 0; point < POINT_STRAY; point++) {
        extents *shape = &step.leaf.shapes[point];
        for (; shape->rank < form.rank; shape->rank++)
            shape->dims[shape->rank] = form.dims[shape->rank].at[point];
        if (!oracle_allows(b->oracles, *shape))
            return 0;
        if (is_captured || (b->strided_points >> point & 1))
            step.leaf.layouts[point] = layout;
    }
    return add_step(b, step);
}

int add_number(Builder *b, double number, tj_dtype dtype) {
    return ADD(b, number, {0}, .number = number, .dtype = is_floating(dtype) ? TJ_F64 : TJ_I64);
}

int add_binary(Builder *b, const char *function, int left, int right) {
    return ADD(b, binary, {left, right}, .function = function_named(function));
}

const Value *value_of(const Builder *b, int id) {
    static const Value none = {.dtype = TJ_F32};
    return id ? b->oracles[POINT_TRACED].values[id] : &none;
}

Form form_of(const Builder *b, int id) {
    Form form = {.rank = value_of(b, id)->shape.rank};
    for (int d = 0; d < form.rank; d++) {
        for (Point point = 0; point < POINT_STRAY; point++)
            form.dims[d].at[point] = b->oracles[point].values[id]->shape.dims[d];
    }
    return form;
}

tj_dtype any_dtype(Builder *b) {
    static const tj_dtype dtypes[] = {TJ_F32,  TJ_F32, TJ_F32, TJ_F64, TJ_F16, TJ_F16, TJ_BF16,
                                      TJ_BF16, TJ_I8,  TJ_I16, TJ_I32, TJ_I64, TJ_U8,  TJ_BOOL};
    return PICK(b, dtypes);
}

Length any_length(Builder *b) {
    return chance(b, 88) ? PICK(b, b->axes) : fixed_length(1 + pick(b, 4));
}

int any_value(Builder *b) {
    int last = b->recipe->last_step;
    int id = chance(b, 55) ? last : last - pick(b, chance(b, 50) && last > 4 ? 4 : last);
    while (value_of(b, id)->is_number)
        id--;
    return id;
}

static bool fits(Form part, Form whole, bool may_broadcast) {
    bool fits = may_broadcast ? part.rank <= whole.rank : part.rank == whole.rank;
    for (int d = 0; d < part.rank && fits; d++) {
        fits = same_length(part.dims[d], whole.dims[whole.rank - part.rank + d]) ||
               (may_broadcast && same_length(part.dims[d], fixed_length(1)));
    }
    return fits;
}

static int find_value(Builder *b, Form form, const tj_dtype *dtype) {
    for (int attempt = 0; attempt < 6; attempt++) {
        int id = 1 + pick(b, b->recipe->last_step);
        const Value *value = value_of(b, id);
        if (!value->is_number && (!dtype || value->dtype == *dtype) &&
            fits(form_of(b, id), form, !dtype))
            return id;
    }
    return 0;
}

int value_like(Builder *b, Form form, tj_dtype dtype) {
    int found = chance(b, 75) ? find_value(b, form, &dtype) : 0;
    return found ? found : add_leaf(b, form, dtype);
}

int partner_for(Builder *b, Form form) {
    int found = chance(b, 70) ? find_value(b, form, NULL) : 0;
    if (found)
        return found;
    Form part = {.rank = 0};
    for (int d = chance(b, 50) ? 0 : pick(b, form.rank + 1); d < form.rank; d++)
        part.dims[part.rank++] = chance(b, 20) ? fixed_length(1) : form.dims[d];
    return add_leaf(b, part, chance(b, 85) ? b->dtype : any_dtype(b));
}
