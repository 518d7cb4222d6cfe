#include <inttypes.h>
#include <stdio.h>

#include "runtime/error.h"
#include "runtime/tensor.h"

/* Leaves room to count the bytes of the widest dtype. */
static const int64_t MAX_ELEMENTS = INT64_MAX / 16;

Layout layout_row_major(int rank, const int64_t *sizes) {
    Layout layout = {.rank = rank};
    uint64_t stride = 1; /* unsigned, since the sizes may not have been checked yet */
    for (int d = rank - 1; d >= 0; d--) {
        layout.sizes[d] = sizes[d];
        layout.strides[d] = (int64_t)stride;
        stride *= (uint64_t)max_i64(sizes[d], 1);
    }
    return layout;
}

int64_t layout_numel(const Layout *layout) {
    int64_t count = 1;
    for (int d = 0; d < layout->rank; d++) {
        count *= layout->sizes[d];
    }
    return count;
}

int64_t layout_span(const Layout *layout) {
    int64_t last = 0;
    for (int d = 0; d < layout->rank; d++) {
        if (layout->sizes[d] == 0) {
            return 0;
        }
        last += (layout->sizes[d] - 1) * layout->strides[d];
    }
    return last + 1;
}

bool layout_is_row_major(const Layout *layout) {
    int64_t expected = 1;
    for (int d = layout->rank - 1; d >= 0; d--) {
        if (layout->sizes[d] != 1 && layout->strides[d] != expected) {
            return layout_numel(layout) == 0;
        }
        expected *= layout->sizes[d];
    }
    return true;
}

/* Above 0 if `a` lies further out in memory than `b`. A stride of 0 tells nothing. */
static int compare_depth(const Layout *layout, int a, int b) {
    const int64_t *strides = layout->strides;
    if (strides[a] == 0 || strides[b] == 0) {
        return 0;
    }
    if (strides[a] == strides[b]) {
        return layout->sizes[a] > layout->sizes[b];
    }
    return strides[a] > strides[b] ? 1 : -1;
}

tj_dims layout_order(const Layout *layout) {
    tj_dims order = {.count = layout->rank};
    for (int d = 0; d < order.count; d++) {
        order.dims[d] = d;
    }
    for (int next = order.count - 2; next >= 0 && !layout_is_row_major(layout); next--) {
        int dim = order.dims[next];
        for (int place = next, inner = next + 1; inner < order.count; inner++) {
            int comparison = compare_depth(layout, order.dims[inner], dim);
            if (comparison < 0) {
                break;
            }
            if (comparison > 0) {
                order.dims[place] = order.dims[inner];
                order.dims[place = inner] = dim;
            }
        }
    }
    return order;
}

static bool extents_fit(const Layout *layout) {
    int64_t count = 1;
    int64_t span = 0;
    for (int d = 0; d < layout->rank; d++) {
        int64_t size = max_i64(layout->sizes[d], 1);
        int64_t reach;
        if (__builtin_mul_overflow(count, size, &count) ||
            __builtin_mul_overflow(size - 1, layout->strides[d], &reach) ||
            __builtin_add_overflow(span, reach, &span)) {
            return false;
        }
    }
    return count <= MAX_ELEMENTS && span <= MAX_ELEMENTS;
}

tj_status layout_check(const char *function, const Layout *layout) {
    for (int d = 0; d < layout->rank; d++) {
        if (layout->sizes[d] < 0) {
            return fail(TJ_INVALID, "%s: shape %s has a negative size", function,
                        layout_label(layout).text);
        }
    }
    if (!extents_fit(layout)) {
        return fail(TJ_OUT_OF_RANGE, "%s: shape %s is too large", function,
                    layout_label(layout).text);
    }
    for (int d = 0; d < layout->rank; d++) {
        if (layout->strides[d] < 0) {
            return fail(TJ_INVALID, "%s: stride %" PRId64 " is negative", function,
                        layout->strides[d]);
        }
    }
    return TJ_OK;
}

Label layout_label(const Layout *layout) {
    Label label = {"["};
    size_t used = 1;
    for (int d = 0; d < layout->rank; d++) {
        used += (size_t)snprintf(label.text + used, sizeof label.text - used, "%s%" PRId64,
                                 d ? ", " : "", layout->sizes[d]);
    }
    label.text[used] = ']';
    return label;
}
