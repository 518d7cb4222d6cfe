/* Matmul and convolution. */
#include <math.h>

#include "operations.h"

enum {
    PRODUCTS_FOR_EACH_ELEMENT = 8 /* that a value may have */
};

static bool is_affordable(const Oracle *oracle, extents shape, int64_t depth) {
    return oracle_allows(oracle, shape) &&
           count_of(shape) * depth <= oracle->recipe->most_elements * PRODUCTS_FOR_EACH_ELEMENT;
}

static extents with_matrix(extents shape, int64_t rows, int64_t columns) {
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

/* Whether the bias joins a narrow sum before or after that is rounded is left open. */
static Element with_bias(const Total *products, Element bias) {
    Total total = *products;
    add_term(&total, bias);
    Element y = total_so_far(&total);
    if (total.dtype == working_dtype(total.dtype))
        return y;
    return rounded(widened(y, epsilon_of(total.dtype) * total.magnitude), total.dtype);
}

Value *expect_product(const Oracle *oracle, Value *a, Value *b, Value *bias) {
    if (a->shape.rank < 2 || b->shape.rank < 2 || a->dtype != b->dtype || a->dtype == TJ_BOOL)
        return NULL;
    int64_t rows = array_size(a->places, -2);
    int64_t depth = array_size(a->places, -1);
    int64_t columns = array_size(b->places, -1);
    extents batch = naive_broadcast_shape(with_matrix(a->shape, 1, 1), with_matrix(b->shape, 1, 1));
    extents shape = with_matrix(batch, rows, columns);
    if (array_size(b->places, -2) != depth || !broadcasts_to(with_matrix(a->shape, 1, 1), batch) ||
        !broadcasts_to(with_matrix(b->shape, 1, 1), batch) || !is_affordable(oracle, shape, depth))
        return NULL;
    if (bias && (bias->dtype != a->dtype || !broadcasts_to(bias->shape, shape)))
        return NULL;

    a = value_expanded(a, with_matrix(batch, rows, depth));
    b = value_expanded(value_by_lines(b, b->shape.rank - 2), with_matrix(batch, columns, depth));
    bias = bias ? value_expanded(bias, shape) : NULL;
    Value *y = value_new(a->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        int64_t row = i / columns;
        int64_t column = row / rows * columns + i % columns;
        Total total = {&oracle->arithmetic, .dtype = y->dtype};
        for (int64_t k = 0; k < depth; k++)
            add_product(&total, value_at(a, row * depth + k), value_at(b, column * depth + k));
        value_set(y, i, bias ? with_bias(&total, value_at(bias, i)) : total_so_far(&total));
    }
    return y;
}

static Value *expect_matmul(const Operands *in) {
    return expect_product(in->oracle, in->x, in->values[1], NULL);
}

static tj_tensor *run_matmul(const Tensors *in) {
    return in->destination ? tj_matmul_out(in->destination, in->x, in->tensors[1])
                           : tj_matmul(in->x, in->tensors[1]);
}

OPERATION(matmul, 2);

static Value *expect_linear(const Operands *in) {
    if (in->values[1]->shape.rank != 2)
        return NULL;
    return expect_product(in->oracle, in->x, value_by_lines(in->values[1], 0), in->values[2]);
}

static tj_tensor *run_linear(const Tensors *in) {
    return tj_linear(in->x, in->tensors[1], in->tensors[2]);
}

OPERATION(linear, 2);

static bool is_in_image(const Value *image, coordinates at) {
    return at.at[1] >= 0 && at.at[1] < image->shape.dims[1] && at.at[2] >= 0 &&
           at.at[2] < image->shape.dims[2];
}

/* The gradient of a strided convolution has taps of 0, which carry a NaN one place further. */
static void link_zero_taps(const Operands *in, Total *total, coordinates tap) {
    for (int neighbour = 0; neighbour < 9; neighbour++) {
        coordinates at = {
            {tap.at[0], tap.at[1] + neighbour / 3 - 1, tap.at[2] + neighbour % 3 - 1}};
        if (is_in_image(in->x, at))
            tape_link(total->arithmetic->tape, &total->flags.node, total->dtype,
                      value_at(in->x, array_index(in->x->places, at)), (Slope){0, 0});
    }
}

/* The gradient pads with zeros, which an infinite weight turns into NaN. */
static void link_whole_channel(const Operands *in, Total *total, int64_t channel) {
    int64_t pixels = in->x->count / in->x->shape.dims[0];
    for (int64_t i = channel * pixels; i < (channel + 1) * pixels; i++)
        tape_link(total->arithmetic->tape, &total->flags.node, total->dtype, value_at(in->x, i),
                  (Slope){0, INFINITY});
}

/* Of an image without a batch. ints are the stride, the padding and the groups. */
static Total convolved(const Operands *in, coordinates at) {
    const Value *weight = in->values[1];
    const int64_t *is = in->step->ints;
    int64_t taps = weight->count / weight->shape.dims[0];
    int64_t group = at.at[0] / (weight->shape.dims[0] / is[2]);
    Total total = {&in->oracle->arithmetic, .dtype = weight->dtype};
    for (int64_t i = at.at[0] * taps; i < (at.at[0] + 1) * taps; i++) {
        coordinates tap = array_coordinates(weight->places, i);
        coordinates from = {{group * weight->shape.dims[1] + tap.at[1]}};
        for (int d = 1; d < 3; d++)
            from.at[d] = at.at[d] * is[0] + tap.at[d + 1] - is[1];
        bool is_inside = is_in_image(in->x, from);
        if (is[0] > 1)
            link_zero_taps(in, &total, from);
        if (at.at[1] == 0 && at.at[2] == 0 && !is_bounded(value_at(weight, i)))
            link_whole_channel(in, &total, from.at[0]);
        add_product(&total, value_at(weight, i),
                    is_inside ? value_at(in->x, array_index(in->x->places, from)) : exact_real(0));
    }
    return total;
}

static Value *expect_conv2d(const Operands *in) {
    const Value *weight = in->values[1];
    const Value *bias = in->values[2];
    const int64_t *is = in->step->ints;
    extents shape = in->x->shape;
    if (shape.rank != 3 || weight->shape.rank != 4 || weight->count == 0 || in->x->count == 0 ||
        weight->dtype != in->x->dtype || !is_floating(weight->dtype) ||
        shape.dims[0] != weight->shape.dims[1] * is[2] || weight->shape.dims[0] % is[2] != 0)
        return NULL;
    shape.dims[0] = weight->shape.dims[0];
    if (bias &&
        (bias->dtype != weight->dtype || !same_extents(bias->shape, EXTENTS(shape.dims[0]))))
        return NULL;
    for (int d = 1; d < 3; d++) {
        int64_t room = shape.dims[d] + 2 * is[1] - weight->shape.dims[d + 1];
        if (room < 0)
            return NULL;
        shape.dims[d] = room / is[0] + 1;
    }
    if (!is_affordable(in->oracle, shape, weight->count / shape.dims[0]))
        return NULL;

    Value *y = value_new(weight->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        coordinates at = array_coordinates(y->places, i);
        Total total = convolved(in, at);
        value_set(y, i, bias ? with_bias(&total, value_at(bias, at.at[0])) : total_so_far(&total));
    }
    return y;
}

static tj_tensor *run_conv2d(const Tensors *in) {
    const int64_t *is = in->step->ints;
    return tj_conv2d(in->x, in->tensors[1], in->tensors[2], TJ_DIMS((int)is[0]),
                     TJ_DIMS((int)is[1]), TJ_DIMS(1), is[2]);
}

OPERATION(conv2d, 2);
