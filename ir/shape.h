/* Symbolic shapes, and where a tensor's elements lie in memory. */
#pragma once

#include <tracejit/base.h>

#include "ir/size.h"

/* Also serves as an index: one size for each dimension. */
typedef struct {
    int rank;
    const Size *dims[TJ_MAX_RANK];
} Shape;

/* Element [i, j, ...] lies at offset + i * strides[0] + j * strides[1] + ... */
typedef struct {
    Shape strides;
    const Size *offset;
} Placement;

const Shape *shape_intern(SizePool *pool, const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);
const Size *shape_numel(SizePool *pool, const Shape *shape);
/* Whether it has no elements whatever the symbols are. */
bool shape_is_empty(const Shape *shape);
Shape shape_without(const Shape *shape, uint32_t dims);
Shape shape_with_one(SizePool *pool, const Shape *shape, int position);
void shape_print(Text *text, const Shape *shape);

/* The index that visits every element: axis d for dimension d, or 0 where the size is 1. */
Shape shape_identity_index(const Shape *shape);
/* The index in shape `to` of the element that has `index` in shape `from`, both row-major. */
Shape shape_reshape_index(SizePool *pool, const Shape *index, const Shape *from, const Shape *to);

/* Each reshape multiplies an index's parts, so a chain of them has to be cut somewhere. */
bool index_is_unwieldy(const Shape *index);

Placement placement_row_major(SizePool *pool, const Shape *shape);
const Size *placement_address(const Placement *placement, const Shape *index);
/* Above 0 where an element lies outside [0, length). No stride may be negative. */
const Size *placement_overrun(const Placement *placement, const Shape *shape, const Size *length);
