#include "value.h"

#include <string.h>

#include "support/cleanup.h"

int64_t count_of(extents shape) {
    int64_t count = 1;
    for (int d = 0; d < shape.rank; d++)
        count *= shape.dims[d];
    return count;
}

bool same_extents(extents a, extents b) {
    return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

bool broadcasts_to(extents from, extents to) {
    bool fits = from.rank <= to.rank;
    for (int d = 0; d < from.rank && fits; d++)
        fits = from.dims[d] == 1 || from.dims[d] == to.dims[to.rank - from.rank + d];
    return fits;
}

Value *value_in_new_store(tj_dtype dtype, array *places, int64_t store_count) {
    Store *store = scratch_memory(sizeof *store);
    *store = (Store){scratch_memory((size_t)store_count * sizeof(Element)), .count = store_count};
    int32_t *nodes = scratch_memory((size_t)store_count * sizeof *nodes);
    return value_view(&(Value){dtype, .store = store, .nodes = nodes}, places);
}

Value *value_new(tj_dtype dtype, extents shape) {
    array *places = array_new(TJ_I64, shape);
    for (int64_t i = 0; i < places->count; i++)
        places->integer[i] = i;
    return value_in_new_store(dtype, places, places->count);
}

Element value_at(const Value *x, int64_t index) {
    int64_t place = x->places->integer[index];
    Element element = x->store->elements[place];
    element.node = x->nodes[place];
    return element;
}

void value_set(Value *x, int64_t index, Element element) {
    int64_t place = x->places->integer[index];
    x->store->elements[place] = element;
    x->nodes[place] = element.node;
}

Value *value_view(const Value *x, array *places) {
    Value *view = scratch_memory(sizeof *view);
    *view = *x;
    view->shape = places->shape;
    view->count = places->count;
    view->places = places;
    return view;
}

Value *value_copy(const Value *x) {
    Value *copy = value_new(x->dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++)
        value_set(copy, i, value_at(x, i));
    return copy;
}

Value *value_expanded(const Value *x, extents shape) {
    return value_view(x,
                      same_extents(x->shape, shape) ? x->places : naive_expand(x->places, shape));
}

Value *value_by_lines(const Value *x, int dim) {
    bool is_last = dim == x->shape.rank - 1;
    return value_view(x, is_last ? x->places : naive_transpose(x->places, dim, -1));
}

bool value_is_exact(const Value *x) {
    for (int64_t i = 0; i < x->count; i++) {
        if (!is_exact(value_at(x, i)))
            return false;
    }
    return true;
}

bool value_overlaps_itself(const Value *x) {
    bool *is_taken = scratch_memory((size_t)x->store->count);
    for (int64_t i = 0; i < x->count; i++) {
        if (is_taken[x->places->integer[i]])
            return true;
        is_taken[x->places->integer[i]] = true;
    }
    return false;
}

bool value_is_strided(const Value *x) {
    const int64_t *places = x->places->integer;
    int64_t span = 1; /* in positions, of one step along the dimension */
    for (int d = x->shape.rank - 1; d >= 0 && x->count > 0; d--) {
        for (int64_t i = span; i < x->count; i++) {
            bool follows = i / span % x->shape.dims[d] > 0;
            if (follows && places[i] - places[i - span] != places[span] - places[0])
                return false;
        }
        span *= x->shape.dims[d];
    }
    return true;
}

bool value_is_contiguous(const Value *x) {
    for (int64_t i = 1; i < x->count; i++) {
        if (x->places->integer[i] != x->places->integer[0] + i)
            return false;
    }
    return true;
}
