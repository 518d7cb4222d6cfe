/* The public forms of pooling, for one, two and three dimensions. */
#include <inttypes.h>

#include "tracer/ops/spatial.h"

typedef struct {
    tj_dims kernel_size;
    tj_dims stride;
    tj_dims padding;
    tj_dims dilation;
} Lists;

static bool take_lists(const char *op, const Lists *lists, Geometry *geometry) {
    int64_t count = geometry->count;
    tj_dims stride = lists->stride.count == 0 ? lists->kernel_size : lists->stride;
    if (!take_list(op, "kernel_size", lists->kernel_size, 1, count, geometry->kernel) ||
        !take_list(op, "stride", stride, 1, count, geometry->stride) ||
        !take_list(op, "dilation", lists->dilation, 1, count, geometry->dilation) ||
        !take_padding(op, lists->padding, geometry)) {
        return false;
    }
    /* No window may be all padding, and PyTorch's own form of the list allows less still. */
    for (int i = 0; i < count; i++) {
        int64_t most = lists->padding.count == 2 * count
                           ? (geometry->kernel[i] - 1) * geometry->dilation[i]
                           : geometry->kernel[i] / 2;
        int64_t amount = max_i64(geometry->before[i], geometry->after[i]);
        if (amount > most) {
            fail(TJ_INVALID,
                 "%s: padding must be at most %" PRId64 " for this kernel_size, but is %" PRId64,
                 op, most, amount);
            return false;
        }
    }
    return true;
}

/* `call` has its name, body and integers. */
static tj_tensor *pool(Call call, int count, tj_tensor *x, const Lists *lists) {
    Geometry geometry = {.count = count};
    if (x && !take_lists(call.name, lists, &geometry)) {
        return NULL;
    }
    call.tensors = &x;
    call.tensor_count = 1;
    call.is.words = (const int64_t *)&geometry;
    call.is.word_count = GEOMETRY_WORDS;
    return dispatch(&call);
}

static tj_tensor *max_pool(const char *op, int count, tj_tensor *x, const Lists *lists,
                           bool ceil_mode, bool gives_indices) {
    return pool((Call){op, max_pool_body, .is.ints = {ceil_mode, false, gives_indices}}, count, x,
                lists);
}

static tj_tensor *adaptive_pool(const char *op, OpBody *body, int count, tj_tensor *x,
                                const tj_shape *size, bool gives_indices) {
    return dispatch(
        &(Call){op, body, TENSORS(x), .shape = size, .is.ints = {count, false, gives_indices}});
}

static tj_status hand_over(const char *op, tj_tensor *found[2], tj_tensor **values,
                           tj_tensor **indices) {
    if (!values || !indices) {
        return fail(TJ_INVALID, "%s: needs room for the values and the indices", op);
    }
    *values = found[1] ? found[0] : NULL;
    *indices = found[1];
    return found[1] ? TJ_OK : tj_error_status();
}

#define POOLS(n)                                                                                   \
    tj_tensor *tj_max_pool##n##d(tj_tensor *x, tj_dims kernel_size, tj_dims stride,                \
                                 tj_dims padding, tj_dims dilation, bool ceil_mode) {              \
        Lists lists = {kernel_size, stride, padding, dilation};                                    \
        return max_pool("max_pool" #n "d", n, x, &lists, ceil_mode, false);                        \
    }                                                                                              \
    tj_status tj_max_pool##n##d_with_indices(tj_tensor *x, tj_dims kernel_size, tj_dims stride,    \
                                             tj_dims padding, tj_dims dilation, bool ceil_mode,    \
                                             tj_tensor **values, tj_tensor **indices) {            \
        const char *op = "max_pool" #n "d";                                                        \
        Lists lists = {kernel_size, stride, padding, dilation};                                    \
        tj_tensor *found[2] = {max_pool(op, n, x, &lists, ceil_mode, false)};                      \
        found[1] = found[0] ? max_pool(op, n, x, &lists, ceil_mode, true) : NULL;                  \
        return hand_over(op, found, values, indices);                                              \
    }                                                                                              \
    tj_tensor *tj_adaptive_avg_pool##n##d(tj_tensor *x, tj_shape output_size) {                    \
        return adaptive_pool("adaptive_avg_pool" #n "d", adaptive_avg_pool_body, n, x,             \
                             &output_size, false);                                                 \
    }                                                                                              \
    tj_tensor *tj_adaptive_max_pool##n##d(tj_tensor *x, tj_shape output_size) {                    \
        return adaptive_pool("adaptive_max_pool" #n "d", adaptive_max_pool_body, n, x,             \
                             &output_size, false);                                                 \
    }                                                                                              \
    tj_status tj_adaptive_max_pool##n##d_with_indices(tj_tensor *x, tj_shape output_size,          \
                                                      tj_tensor **values, tj_tensor **indices) {   \
        const char *op = "adaptive_max_pool" #n "d";                                               \
        tj_tensor *found[2] = {tj_adaptive_max_pool##n##d(x, output_size)};                        \
        found[1] =                                                                                 \
            found[0] ? adaptive_pool(op, adaptive_max_pool_body, n, x, &output_size, true) : NULL; \
        return hand_over(op, found, values, indices);                                              \
    }

POOLS(1)
POOLS(2)
POOLS(3)

static const tj_dims UNDILATED = {1, {1}};

tj_tensor *tj_avg_pool1d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         bool ceil_mode, bool count_include_pad) {
    Call call = {"avg_pool1d", avg_pool_body, .is.ints = {ceil_mode, count_include_pad}};
    return pool(call, 1, x, &(Lists){kernel_size, stride, padding, UNDILATED});
}

tj_tensor *tj_avg_pool2d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         bool ceil_mode, bool count_include_pad, int64_t divisor_override) {
    Call call = {"avg_pool2d", avg_pool_body,
                 .is.ints = {ceil_mode, count_include_pad, divisor_override}};
    return pool(call, 2, x, &(Lists){kernel_size, stride, padding, UNDILATED});
}

tj_tensor *tj_avg_pool3d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         bool ceil_mode, bool count_include_pad, int64_t divisor_override) {
    Call call = {"avg_pool3d", avg_pool_body,
                 .is.ints = {ceil_mode, count_include_pad, divisor_override}};
    return pool(call, 3, x, &(Lists){kernel_size, stride, padding, UNDILATED});
}
