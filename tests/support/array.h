/* The naive evaluator's arrays: row-major, on the host, and freed when the test ends. */
#pragma once

#include "number_format.h"

typedef struct {
    int rank;
    int64_t dims[TJ_MAX_RANK];
} extents;

#define EXTENTS(...) ((extents){(int)COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

typedef struct {
    int64_t at[TJ_MAX_RANK];
} coordinates;

typedef struct {
    tj_dtype dtype;
    extents shape;
    int64_t count;
    bool is_number; /* a C number, which promotes by its kind alone */
    double *real;   /* every element, though wide integers are rounded */
    int64_t
        *integer; /* the exact elements, or the bits of uint64 ones; NULL for a floating dtype */
} array;

/* Starts as zeros. */
array *array_new(tj_dtype dtype, extents shape);

/* These convert to the array's dtype as a cast would. */
void array_set_real(array *a, int64_t index, double value);
void array_set_integer(array *a, int64_t index, int64_t value);
void array_copy_element(array *to, int64_t to_index, const array *from, int64_t from_index);

/* Whether one integer element is less than another. */
bool integer_is_less(tj_dtype dtype, int64_t a, int64_t b);

/* Turns a dimension that counts from the end into one that counts from the start. */
int array_axis(const array *a, int dim);
int64_t array_size(const array *a, int dim);

coordinates array_coordinates(const array *a, int64_t index);
int64_t array_index(const array *a, coordinates place);
