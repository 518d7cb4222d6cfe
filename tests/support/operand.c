#include "operand.h"

#include "domain.h"
#include "naive.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char text[48];
} word;

/* Reads up to the next separator, and stops at a semicolon. The word is empty if none is left. */
static word next_word(const char **cursor) {
    word w = {{0}};
    *cursor += strspn(*cursor, " ");
    size_t length = strcspn(*cursor, " ;[],");
    assert_true(length < sizeof w.text);
    memcpy(w.text, *cursor, length);
    *cursor += length;
    return w;
}

static bool is_word(word w, const char *text) {
    return strcmp(w.text, text) == 0;
}

/* Gives `count` for a word that is not among the names. */
static size_t find_word(word w, const char *const *names, size_t count) {
    size_t i = 0;
    while (i < count && !is_word(w, names[i]))
        i++;
    return i;
}

bool next_size_point(const char **list, size_point *point) {
    word w = next_word(list);
    *point = (size_point){.sizes = {0}};
    snprintf(point->text, sizeof point->text, "%s", w.text);
    char *rest = w.text;
    for (size_t i = 0; i < COUNT_OF(point->sizes) && *rest; i++)
        point->sizes[i] = strtoll(rest + (i > 0), &rest, 10);
    return !is_word(w, "");
}

/* "4", "m" or "4m". */
static int64_t size_from_word(word w, const size_point *point) {
    static const char letters[] = "nmkb";
    char *letter;
    int64_t figure = strtoll(w.text, &letter, 10);
    if (*letter == '\0')
        return figure;
    const char *known = strchr(letters, *letter);
    assert_non_null(known);
    return (letter == w.text ? 1 : figure) * point->sizes[known - letters];
}

static extents read_shape(const char **cursor, const size_point *point) {
    extents shape = {.rank = 0};
    while (**cursor != ']') {
        assert_true(**cursor == '[' || **cursor == ',');
        ++*cursor;
        word size = next_word(cursor);
        if (!is_word(size, ""))
            shape.dims[shape.rank++] = size_from_word(size, point);
    }
    ++*cursor;
    return shape;
}

static tj_dtype dtype_from_word(word w) {
    static const char *const names[] = {
        [TJ_F32] = "f32", [TJ_F64] = "f64",   [TJ_F16] = "f16", [TJ_BF16] = "bf16",
        [TJ_I8] = "i8",   [TJ_I16] = "i16",   [TJ_I32] = "i32", [TJ_I64] = "i64",
        [TJ_U8] = "u8",   [TJ_BOOL] = "bool", [TJ_C64] = "c64", [TJ_C128] = "c128",
        [TJ_U16] = "u16", [TJ_U32] = "u32",   [TJ_U64] = "u64",
    };
    size_t dtype = find_word(w, names, COUNT_OF(names));
    assert_true(dtype < COUNT_OF(names));
    return dtype < COUNT_OF(names) ? (tj_dtype)dtype : TJ_F32;
}

static operand read_tensor(const char **cursor, tj_dtype dtype, const size_point *point,
                           size_t position, memory_layout layout) {
    array *values = array_new(dtype, read_shape(cursor, point));
    word domain = dtype == TJ_BOOL ? (word){"wide"} : (word){"ordinary"};
    int64_t limit = 0;
    for (word w = next_word(cursor); !is_word(w, ""); w = next_word(cursor)) {
        size_t named_layout = find_word(w, layout_names, LAYOUT_COUNT);
        if (named_layout < LAYOUT_COUNT)
            layout = (memory_layout)named_layout;
        else
            domain = w;
        if (strstr(w.text, "below"))
            limit = size_from_word(next_word(cursor), point);
    }

    fill_from_domain(values, domain.text, position, limit);
    if (layout == LAYOUT_EXPANDED && values->count > 1)
        values = naive_expand(naive_select(values, 0, 0), values->shape);
    return (operand){OPERAND_TENSOR, values, layout};
}

static operand other_operand(word w, const operand_list *earlier) {
    if (is_word(w, "none"))
        return (operand){.kind = OPERAND_NONE};
    if (is_word(w, "numel") && earlier->items[0].values)
        return (operand){OPERAND_NUMEL, .values = naive_int(earlier->items[0].values->count)};
    if (is_word(w, "true") || is_word(w, "false"))
        return (operand){OPERAND_NUMBER, .values = naive_bool(is_word(w, "true"))};

    char *rest;
    int64_t integer = strtoll(w.text, &rest, 10);
    array *number = *rest ? naive_float(strtod(w.text, &rest)) : naive_int(integer);
    assert_string_equal(rest, "");
    return (operand){OPERAND_NUMBER, .values = number};
}

operand_list make_operands(const char *text, const size_point *point, memory_layout layout) {
    operand_list list = {.count = 0};
    do {
        assert_true(list.count < MAX_OPERANDS);
        word first = next_word(&text);
        if (*text == '[')
            list.items[list.count] =
                read_tensor(&text, dtype_from_word(first), point, list.count, layout);
        else
            list.items[list.count] = other_operand(first, &list);
        list.count++;
        /* If all operands repeated their first row, a kernel could ignore the row unnoticed. */
        if (layout == LAYOUT_EXPANDED)
            layout = LAYOUT_CONTIGUOUS;
    } while (*text++ == ';');
    return list;
}

static operand single_operand(const char *text) {
    return make_operands(text, &(size_point){.sizes = {0}}, LAYOUT_CONTIGUOUS).items[0];
}

array *sample_array(const char *text) {
    return single_operand(text).values;
}

tj_tensor *sample_tensor(const char *text) {
    operand sample = single_operand(text);
    return tensor_from_array(sample.values, sample.layout);
}

array *literal_array(const char *text, const double *values, size_t count) {
    array *literal = sample_array(text);
    assert_int_equal(literal->count, count);
    for (int64_t i = 0; i < literal->count; i++)
        array_set_real(literal, i, values[i]);
    return literal;
}
