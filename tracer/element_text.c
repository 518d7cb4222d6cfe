#include "tracer/element_text.h"

#include <inttypes.h>
#include <math.h>

#include "ir/literal.h"
#include "runtime/copy.h"

enum {
    MOST_IN_FULL = 1000,
    EDGE_ITEMS = 3,
    DECIMALS = 4
};

/* One way to write all the real parts, or all the imaginary ones, so that they line up. */
typedef struct {
    LIST(int64_t) words; /* of the elements that are shown */
    bool is_whole;
    bool is_scientific;
    int width;
} Column;

typedef struct {
    Text *text;
    const tj_tensor *tensor;
    bool is_cut;
    Column parts[2];
    int next; /* the element to print */
} Grid;

static bool has_gap(const Grid *grid, int dim) {
    return grid->is_cut && grid->tensor->layout.sizes[dim] > 2 * (int64_t)EDGE_ITEMS;
}

static int64_t count_shown(const Grid *grid, int dim) {
    return has_gap(grid, dim) ? 2 * (int64_t)EDGE_ITEMS : grid->tensor->layout.sizes[dim];
}

/* One at a time, since the edges of a tensor on a GPU may be gigabytes apart. */
static void read_element(Grid *grid, int64_t offset) {
    const tj_tensor *t = grid->tensor;
    tj_tensor one = {.dtype = t->dtype,
                     .device = t->device,
                     .data = t->data + offset * (int64_t)tj_dtype_size(t->dtype)};
    int64_t element[2] = {0};
    abandon_on_error(copy_to_host(&one, element));
    for (int part = 0; part <= dtype_is_complex(t->dtype); part++) {
        PUSH(grid->text->arena, grid->parts[part].words, dtype_load_part(t->dtype, element, part));
    }
}

static void read_shown(Grid *grid, int dim, int64_t offset) {
    const Layout *layout = &grid->tensor->layout;
    if (dim == layout->rank) {
        read_element(grid, offset);
        return;
    }
    int64_t count = count_shown(grid, dim);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = i < EDGE_ITEMS ? i : i + layout->sizes[dim] - count;
        read_shown(grid, dim + 1, offset + index * layout->strides[dim]);
    }
}

static const char *spell(const Grid *grid, const Column *column, int64_t word) {
    Arena *arena = grid->text->arena;
    tj_dtype dtype = grid->tensor->dtype;
    if (dtype == TJ_BOOL) {
        return word ? "True" : "False";
    }
    if (!dtype_is_inexact(dtype)) {
        return dtype == TJ_U64 ? arena_format(arena, "%" PRIu64, (uint64_t)word)
                               : arena_format(arena, "%" PRId64, word);
    }
    double value = double_of_bits(word);
    if (!isfinite(value)) {
        return isnan(value) ? "nan" : value < 0 ? "-inf" : "inf";
    }
    int decimals = column->is_whole && !column->is_scientific ? 0 : DECIMALS;
    return decimal_text(arena, value, decimals, column->is_scientific);
}

/* Zeros, infinities and NaN have no say in the style of floats. */
static bool has_say(const Grid *grid, int64_t word) {
    double value = double_of_bits(word);
    return !dtype_is_inexact(grid->tensor->dtype) || (isfinite(value) && value != 0);
}

static void choose_style(const Grid *grid, Column *column) {
    double least = INFINITY;
    double most = 0;
    column->is_whole = true;
    for (int i = 0; i < column->words.count && dtype_is_inexact(grid->tensor->dtype); i++) {
        double size = fabs(double_of_bits(column->words.items[i]));
        if (has_say(grid, column->words.items[i])) {
            least = fmin(least, size);
            most = fmax(most, size);
            column->is_whole &= size == ceil(size);
        }
    }
    column->is_scientific = most / least > 1000 || most > 1e8 || least < 1e-4;
    column->width = 1;
    for (int i = 0; i < column->words.count; i++) {
        int64_t word = column->words.items[i];
        int width = has_say(grid, word) ? (int)strlen(spell(grid, column, word)) : 0;
        column->width = width > column->width ? width : column->width;
    }
}

static void print_next(Grid *grid) {
    const Column *real = &grid->parts[0];
    const Column *imaginary = &grid->parts[1];
    if (grid->next >= real->words.count) {
        return;
    }
    text_add(grid->text, "%*s", real->width, spell(grid, real, real->words.items[grid->next]));
    if (imaginary->words.count > 0) {
        const char *part = spell(grid, imaginary, imaginary->words.items[grid->next]);
        text_add(grid->text, "%s%sj", part[0] == '-' ? "" : "+", part);
    }
    grid->next++;
}

static int items_per_line(const Grid *grid, int indent) {
    int width = grid->parts[0].width + 2;
    width += grid->parts[1].words.count > 0 ? grid->parts[1].width + 1 : 0;
    return (int)max_i64((LINE_WIDTH - indent) / width, 1);
}

static void print_nested(Grid *grid, int dim, int indent) {
    int inner_dims = grid->tensor->layout.rank - dim - 1;
    if (inner_dims < 0) {
        print_next(grid);
        return;
    }
    text_add(grid->text, "[");
    for (int64_t i = 0; i < count_shown(grid, dim) + has_gap(grid, dim); i++) {
        int line_breaks = inner_dims > 0 ? inner_dims : i % items_per_line(grid, indent) == 0;
        if (i > 0) {
            text_add(grid->text, ",%.*s%*s", line_breaks, "\n\n\n\n\n\n\n",
                     line_breaks ? indent + 1 : 1, "");
        }
        if (has_gap(grid, dim) && i == EDGE_ITEMS) {
            text_add(grid->text, "%s...", inner_dims > 0 ? "" : " ");
        } else {
            print_nested(grid, dim + 1, indent + 1);
        }
    }
    text_add(grid->text, "]");
}

void print_elements(Text *text, const tj_tensor *t, int indent) {
    Grid grid = {text, t, .is_cut = layout_numel(&t->layout) > MOST_IN_FULL};
    read_shown(&grid, 0, 0);
    for (int part = 0; part < LENGTH(grid.parts); part++) {
        choose_style(&grid, &grid.parts[part]);
    }
    print_nested(&grid, 0, indent);
}
