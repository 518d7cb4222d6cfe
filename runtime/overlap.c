/* Whether two elements lie at one address. An exact answer is costly, so these err towards yes. */
#include "runtime/device.h"
#include "runtime/tensor.h"

/* The elements that the dimensions with a stride below `limit` reach. */
static int64_t span_below(const Layout *layout, int64_t limit) {
    int64_t span = 1;
    for (int d = 0; d < layout->rank; d++) {
        span += layout->strides[d] < limit ? (layout->sizes[d] - 1) * layout->strides[d] : 0;
    }
    return span;
}

/* Each dimension must step over all that the others with no larger stride reach. */
bool layout_overlaps_itself(const Layout *layout) {
    if (layout_is_row_major(layout)) {
        return false;
    }
    for (int d = 0; d < layout->rank; d++) {
        int64_t stride = layout->strides[d];
        int64_t others = span_below(layout, stride + 1) - (layout->sizes[d] - 1) * stride;
        if (layout->sizes[d] > 1 && stride < others) {
            return true;
        }
    }
    return false;
}

/* The tensor as runs of bytes that start a multiple of `period` apart. Gives a run's length. */
static int64_t run_bytes(const tj_tensor *t, int64_t period) {
    int64_t width = (int64_t)tj_dtype_size(t->dtype);
    int64_t bytes = width;
    for (int d = 0; d < t->layout.rank; d++) {
        int64_t stride = t->layout.strides[d] * width;
        bytes += stride % period == 0 ? 0 : (t->layout.sizes[d] - 1) * stride;
    }
    return bytes;
}

/* Whether the runs of `b` fit the gaps of `a`, as two sets of columns of one matrix do. */
static bool interleaves(const tj_tensor *a, const tj_tensor *b) {
    int64_t distance = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data);
    for (int d = 0; d < a->layout.rank; d++) {
        int64_t period = a->layout.strides[d] * (int64_t)tj_dtype_size(a->dtype);
        if (period == 0) {
            continue;
        }
        int64_t phase = floor_mod_i64(distance, period);
        if (run_bytes(a, period) <= phase && phase + run_bytes(b, period) <= period) {
            return true;
        }
    }
    return false;
}

static uintptr_t end_address(const tj_tensor *t) {
    return (uintptr_t)t->data + tensor_span_bytes(t);
}

static bool has_own_block(const tj_tensor *t) {
    return t->storage && t->storage->block;
}

bool tensors_may_overlap(const tj_tensor *a, const tj_tensor *b) {
    /* A training step asks this of every pair of its parameters, on every run. */
    if (a->storage != b->storage && has_own_block(a) && has_own_block(b)) {
        return false;
    }
    bool ranges_meet = (uintptr_t)a->data < end_address(b) && (uintptr_t)b->data < end_address(a);
    return ranges_meet && device_equal(a->device, b->device) && a->device.type != TJ_META &&
           tensor_bytes(a) > 0 && tensor_bytes(b) > 0 && !interleaves(a, b) && !interleaves(b, a);
}
