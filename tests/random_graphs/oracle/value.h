/* The oracle's tensors. Each lists the place of every element in its store, so a view is one of the
 * naive evaluator's ops on that list, and every view sees a write. */
#pragma once

#include "element.h"

typedef struct {
    Element *elements;
    int64_t count;
    bool is_written;
} Store;

typedef struct {
    tj_dtype dtype;
    extents shape;
    int64_t count;
    array *places;
    Store *store;
    int32_t *nodes; /* for each place. A detached value and its views have their own */
    bool is_number;
    bool may_share_otherwise; /* in a replay than eagerly: see docs/writes.md */
} Value;

int64_t count_of(extents shape);
bool same_extents(extents a, extents b);
bool broadcasts_to(extents from, extents to);

Value *value_new(tj_dtype dtype, extents shape);
/* `places` run from 0 to below `store_count`. */
Value *value_in_new_store(tj_dtype dtype, array *places, int64_t store_count);

/* By row-major position. */
Element value_at(const Value *x, int64_t index);
void value_set(Value *x, int64_t index, Element element);

Value *value_view(const Value *x, array *places);
Value *value_copy(const Value *x);
Value *value_expanded(const Value *x, extents shape);
/* A view in which each line along `dim` is consecutive. */
Value *value_by_lines(const Value *x, int dim);

bool value_is_exact(const Value *x);
bool value_overlaps_itself(const Value *x);
/* Whether strides can express its places. */
bool value_is_strided(const Value *x);
bool value_is_contiguous(const Value *x);
