#include "ir/shape.h"

const Shape *shape_intern(SizePool *pool, const Shape *shape) {
    /* The negative tag keeps these apart from the sizes in the same table. */
    int64_t key[TJ_MAX_RANK + 1] = {-1};
    for (int d = 0; d < shape->rank; d++) {
        key[d + 1] = shape->dims[d]->id;
    }
    TableValue *entry = table_at(pool->arena, &pool->interned, key, shape->rank + 1);
    if (!entry->is_set) {
        *entry = (TableValue){.is_set = true, .pointer = COPY(pool->arena, shape, 1)};
    }
    return entry->pointer;
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

const Size *shape_numel(SizePool *pool, const Shape *shape) {
    const Size *count = size_constant(pool, 1);
    for (int d = 0; d < shape->rank; d++) {
        count = size_mul(count, shape->dims[d]);
    }
    return count;
}

bool shape_is_empty(const Shape *shape) {
    for (int d = 0; d < shape->rank; d++) {
        if (size_is(shape->dims[d], 0)) {
            return true;
        }
    }
    return false;
}

Shape shape_without(const Shape *shape, uint32_t dims) {
    Shape kept = {0};
    for (int d = 0; d < shape->rank; d++) {
        if (!(dims & BIT(d))) {
            kept.dims[kept.rank++] = shape->dims[d];
        }
    }
    return kept;
}

Shape shape_with_one(SizePool *pool, const Shape *shape, int position) {
    Shape grown = {.rank = shape->rank + 1};
    for (int d = 0; d < grown.rank; d++) {
        grown.dims[d] = d == position ? size_constant(pool, 1) : shape->dims[d - (d > position)];
    }
    return grown;
}

void shape_print(Text *text, const Shape *shape) {
    text_add(text, "[");
    for (int d = 0; d < shape->rank; d++) {
        text_add(text, "%s", d ? ", " : "");
        size_print(text, shape->dims[d]);
    }
    text_add(text, "]");
}

Shape shape_identity_index(const Shape *shape) {
    Shape index = {.rank = shape->rank};
    for (int d = 0; d < shape->rank; d++) {
        const Size *size = shape->dims[d];
        index.dims[d] = size_is(size, 1) ? size_constant(size->pool, 0) : size_axis(d, size);
    }
    return index;
}

/* The dimensions that are not 1, and which of them are still unmatched. */
typedef struct {
    int dims[TJ_MAX_RANK];
    int begin;
    int end;
} Span;

static Span span_of(const Shape *shape) {
    Span span = {0};
    for (int d = 0; d < shape->rank; d++) {
        if (!size_is(shape->dims[d], 1)) {
            span.dims[span.end++] = d;
        }
    }
    return span;
}

/* Passes the indices of matching dimensions at either end straight through. */
static void match_ends(const Shape *from, Span *source, const Shape *to, Span *target,
                       const Shape *index, Shape *result) {
    while (source->end > source->begin && target->end > target->begin) {
        int source_last = source->dims[source->end - 1];
        int target_last = target->dims[target->end - 1];
        int source_first = source->dims[source->begin];
        int target_first = target->dims[target->begin];
        if (from->dims[source_last] == to->dims[target_last]) {
            result->dims[target_last] = index->dims[source_last];
            source->end--;
            target->end--;
        } else if (from->dims[source_first] == to->dims[target_first]) {
            result->dims[target_first] = index->dims[source_first];
            source->begin++;
            target->begin++;
        } else {
            return;
        }
    }
}

Shape shape_reshape_index(SizePool *pool, const Shape *index, const Shape *from, const Shape *to) {
    Shape result = {.rank = to->rank};
    for (int d = 0; d < to->rank; d++) {
        result.dims[d] = size_constant(pool, 0);
    }
    Span source = span_of(from);
    Span target = span_of(to);
    match_ends(from, &source, to, &target, index, &result);

    const Size *position = size_constant(pool, 0);
    for (int i = source.begin; i < source.end; i++) {
        int d = source.dims[i];
        position = size_add(size_mul(position, from->dims[d]), index->dims[d]);
    }
    /* A remainder is written with its quotient, so that a row-major address adds up again. */
    for (int i = target.end - 1; i >= target.begin; i--) {
        const Size *size = to->dims[target.dims[i]];
        const Size *quotient =
            i == target.begin ? size_constant(pool, 0) : size_div(position, size);
        result.dims[target.dims[i]] = size_sub(position, size_mul(quotient, size));
        position = quotient;
    }
    return result;
}

/* Such terms would cancel in the end, but may overflow first. Factors are in order. */
static bool has_cube(const Size *size) {
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        for (int j = 2; j < monomial->factor_count; j++) {
            if (monomial->factors[j] == monomial->factors[j - 2]) {
                return true;
            }
        }
    }
    return false;
}

bool index_is_unwieldy(const Shape *index) {
    enum {
        MAX_VARYING_PARTS = 96
    };
    int parts = 0;
    for (int d = 0; d < index->rank; d++) {
        if (has_cube(index->dims[d])) {
            return true;
        }
        parts += index->dims[d]->varying_parts;
    }
    return parts > MAX_VARYING_PARTS;
}

Placement placement_row_major(SizePool *pool, const Shape *shape) {
    Placement placement = {.strides.rank = shape->rank, .offset = size_constant(pool, 0)};
    const Size *stride = size_constant(pool, 1);
    for (int d = shape->rank - 1; d >= 0; d--) {
        placement.strides.dims[d] = stride;
        stride = size_mul(stride, shape->dims[d]);
    }
    return placement;
}

const Size *placement_address(const Placement *placement, const Shape *index) {
    const Size *address = placement->offset;
    for (int d = 0; d < index->rank; d++) {
        address = size_add(address, size_mul(index->dims[d], placement->strides.dims[d]));
    }
    return address;
}

const Size *placement_overrun(const Placement *placement, const Shape *shape, const Size *length) {
    Shape last = *shape;
    for (int d = 0; d < last.rank; d++) {
        last.dims[d] = size_plus(last.dims[d], -1);
    }
    const Size *beyond = size_sub(size_plus(placement_address(placement, &last), 1), length);
    const Size *before = size_times(placement->offset, -1);
    return size_min(shape_numel(length->pool, shape), size_max(before, beyond));
}
