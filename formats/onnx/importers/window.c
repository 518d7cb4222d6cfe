#include "formats/onnx/importers/window.h"

static int window_number(int64_t number, const char *name) {
    REQUIRE(number >= 0 && number <= INT32_MAX, "%" PRId64 " is out of range for %s", number, name);
    return (int)number;
}

tj_dims window_numbers(const OnnxNode *node, const char *name, int count, int otherwise) {
    OnnxInts given = ints_attribute(node, name);
    REQUIRE(!given.is_given || given.count == count, "attribute %s must have %d numbers", name,
            count);
    tj_dims numbers = {.count = count};
    for (int d = 0; d < count; d++) {
        numbers.dims[d] = given.is_given ? window_number(given.items[d], name) : otherwise;
    }
    return numbers;
}

int64_t window_extent(const OnnxWindow *window, int dim) {
    return (int64_t)(window->kernel.dims[dim] - 1) * window->dilation.dims[dim] + 1;
}

void window_share_padding(const OnnxNode *node, OnnxWindow *window, int dim, tj_size total) {
    tj_size shared = tj_size_max(total, 0);
    tj_size half = tj_size_div(shared, 2);
    bool has_more_after = attribute_is(node, "auto_pad", "SAME_UPPER");
    window->before[dim] = has_more_after ? half : tj_size_sub(shared, half);
    window->after[dim] = tj_size_sub(total, window->before[dim]);
}

/* What gives size / stride windows, rounded up. */
static tj_size same_padding(const OnnxWindow *window, int dim, tj_size size) {
    tj_size last_start_to_end = tj_size_mod(tj_size_sub(size, 1), window->stride.dims[dim]);
    return tj_size_max(tj_size_sub(window_extent(window, dim) - 1, last_start_to_end), 0);
}

static tj_dims kernel_of(const OnnxNode *node, int rank, tj_tensor *weight) {
    tj_dims kernel = window_numbers(node, "kernel_shape", rank, 0);
    /* A convolution reads its kernel's size here only in order to work out its padding. */
    bool may_vary = !attribute_is(node, "auto_pad", "SAME_UPPER") &&
                    !attribute_is(node, "auto_pad", "SAME_LOWER") &&
                    !has_attribute(node, "output_shape");
    for (int d = 0; d < rank && weight != TJ_NONE; d++) {
        tj_size size = tj_dim(weight, 2 + d);
        if (kernel.dims[d]) {
            require_sizes(node, size, RELATION_EQ, tj_size_of(kernel.dims[d]),
                          "the weight must have the kernel_shape");
        }
        kernel.dims[d] = may_vary ? 1 : window_number(fixed_size(node, size), "a kernel");
    }
    return kernel;
}

OnnxWindow window_of(const OnnxNode *node, tj_tensor *x, tj_tensor *weight) {
    int rank = tj_rank(checked(x)) - 2;
    if (rank < 1 || rank > MAX_WINDOW_RANK) {
        abandon(TJ_UNSUPPORTED, "its input must have 1 to %d spatial dimensions, but has %d",
                MAX_WINDOW_RANK, rank);
    }
    OnnxWindow window = {.rank = rank, .kernel = kernel_of(node, rank, weight)};
    window.stride = window_numbers(node, "strides", rank, 1);
    window.dilation = window_numbers(node, "dilations", rank, 1);
    window.pads_itself = attribute_is(node, "auto_pad", "SAME_UPPER") ||
                         attribute_is(node, "auto_pad", "SAME_LOWER");
    tj_dims pads = window_numbers(node, "pads", 2 * rank, 0);
    for (int d = 0; d < rank; d++) {
        REQUIRE(window.kernel.dims[d] && window.stride.dims[d] && window.dilation.dims[d],
                "its kernel_shape, strides and dilations must be positive");
        window.before[d] = tj_size_of(pads.dims[d]);
        window.after[d] = tj_size_of(pads.dims[rank + d]);
        if (window.pads_itself) {
            window_share_padding(node, &window, d, same_padding(&window, d, tj_dim(x, 2 + d)));
        }
    }
    return window;
}

bool window_fixed_padding(const OnnxWindow *window, tj_dims *padding) {
    *padding = (tj_dims){.count = 2 * window->rank};
    for (int i = 0; i < padding->count; i++) {
        tj_size amount = i < window->rank ? window->before[i] : window->after[i - window->rank];
        if (amount.expression || amount.value < 0 || amount.value > INT32_MAX) {
            return false;
        }
        padding->dims[i] = (int)amount.value;
    }
    return true;
}

tj_tensor *window_pad(const OnnxWindow *window, tj_tensor *x, tj_tensor *value) {
    tj_shape amounts = {0};
    for (int d = window->rank - 1; d >= 0; d--) {
        append_size(&amounts, window->before[d]);
        append_size(&amounts, window->after[d]);
    }
    return tj_pad(x, amounts, TJ_PAD_CONSTANT, value);
}
