/* Sizes. Outside a trace a size is a plain number; inside, an expression that every replay works
 * out anew. It is a struct so that `n * 2` on a traced size does not compile. A tj_size argument
 * also takes a C integer. A failed size, like a NULL tensor, fails whatever it is handed to. */
#pragma once

#include <tracejit/base.h>

TJ_BEGIN_API

/* Both fields are private. */
typedef struct {
    const void *expression;
    int64_t value;
} tj_size;

/* Write one as TJ_SHAPE(tj_dim(x, 0), -1, 64), or TJ_SCALAR_SHAPE for rank 0. Where the rank is
 * known only at run time, fill the fields in, each size from tj_size_of or tj_dim. */
typedef struct {
    int rank;
    tj_size dims[TJ_MAX_RANK];
} tj_shape;

/* A list of dimensions, written TJ_DIMS(0, 2, 1) or TJ_NO_DIMS. Negative ones count from the end.
 */
typedef struct {
    int count;
    int dims[TJ_MAX_RANK];
} tj_dims;

tj_size tj_size_of(int64_t n);
tj_size tj_dim(const tj_tensor *t, int dim);
tj_size tj_numel(const tj_tensor *t);
tj_shape tj_shape_of(const tj_tensor *t);

/* A tensor of one integer as a size. For an input on the CPU, such as a position, this is free. Any
 * other is measured during each replay, which waits for its device, and is computed once on the
 * examples to trace. */
tj_size tj_size_from(const tj_tensor *integer);

tj_size tj_size_add(tj_size a, tj_size b);
tj_size tj_size_sub(tj_size a, tj_size b);
tj_size tj_size_mul(tj_size a, tj_size b);
tj_size tj_size_div(tj_size a, tj_size b); /* rounds down */
tj_size tj_size_mod(tj_size a, tj_size b); /* takes the sign of b */
tj_size tj_size_min(tj_size a, tj_size b);
tj_size tj_size_max(tj_size a, tj_size b);

/* In a trace the answer becomes a guard. */
bool tj_size_lt(tj_size a, tj_size b);
bool tj_size_le(tj_size a, tj_size b);
bool tj_size_eq(tj_size a, tj_size b);

/* In a trace this guards that the size keeps its present value. A failed size gives -1. */
int64_t tj_size_value(tj_size s);

TJ_END_API
