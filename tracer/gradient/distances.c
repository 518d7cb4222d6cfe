/* Gradients of pdist and cdist. As in PyTorch, a distance or a difference of 0 gives none, and
 * every coordinate that ties for an infinite p's maximum gets all of it. */
#include <math.h>

#include "tracer/gradient/gradient.h"

/* The operands of cdist_grad. */
typedef struct {
    NodeId x;
    NodeId y;
    NodeId weight;
    NodeId distance;
} Pairs;

/* The part of each pair's gradient that its coordinates have in common. */
static NodeId weight_of(const Step *step, double p) {
    if (p == 1 || isinf(p)) {
        return step->gradient;
    }
    NodeId is_zero = with_number(OP_EQ, step->result, 0);
    NodeId distance = replace_where(is_zero, 1, step->result);
    NodeId divisor = p == 2 ? distance : with_number(OP_POW, distance, p - 1);
    return replace_where(is_zero, 0, over(step->gradient, divisor));
}

static NodeId slope_of(NodeId difference, NodeId distance, double p) {
    if (p == 2) {
        return difference;
    }
    tj_dtype dtype = dtype_of(difference);
    NodeId sign = binary(OP_SUB, cast(from_number(OP_LT, 0, difference), dtype),
                         cast(with_number(OP_LT, difference, 0), dtype));
    NodeId size = unary(OP_ABS, difference);
    if (p == 1 || isinf(p)) {
        return p == 1 ? sign : only_where(binary(OP_EQ, size, distance), sign);
    }
    size = replace_where(with_number(OP_EQ, size, 0), 1, size);
    return times(sign, with_number(OP_POW, size, p - 1));
}

/* Over [batch, rows of y, rows of x, coordinates]. Only higher orders compute it. */
static NodeId gradient_by_definition(Pairs pairs, double p) {
    NodeId difference = binary(OP_SUB, unsqueeze(pairs.x, 1), unsqueeze(pairs.y, 2));
    NodeId slope = slope_of(difference, unsqueeze(pairs.distance, 3), p);
    return drop_dims(reduce(OP_SUM, times(unsqueeze(pairs.weight, 3), slope), BIT(1)), BIT(1));
}

static NodeId gradient_of_x(Pairs pairs, double p) {
    NodeId args[] = {pairs.x, pairs.y, pairs.weight, isinf(p) ? pairs.distance : pairs.weight};
    Node node = {.op = OP_CDIST_GRAD, .args = args, .arg_count = 4, .word = bits_of_double(p)};
    return surrogate(emit(node), gradient_by_definition(pairs, p));
}

/* pdist's pairs as a symmetric [1, rows, rows]. A 0 in front of them serves for the diagonal. */
static NodeId as_square(NodeId condensed, const Size *rows) {
    tj_device device = device_of(condensed);
    NodeId i = unsqueeze(iota(rows, device), 1);
    NodeId j = unsqueeze(iota(rows, device), 0);
    NodeId low = binary(OP_MIN, i, j);
    NodeId twice_left_out = times(low, with_number(OP_ADD, low, 3));
    NodeId start =
        binary(OP_SUB, times(low, size_as(TJ_I64, rows)), with_number(OP_SHR, twice_left_out, 1));
    NodeId index =
        replace_where(binary(OP_EQ, i, j), 0, binary(OP_ADD, start, binary(OP_MAX, i, j)));

    NodeId pieces[] = {filled(dtype_of(condensed), &(Shape){1, {number_as_size(1)}}, device, 0),
                       condensed};
    NodeId padded = emit((Node){.op = OP_CAT, .args = pieces, .arg_count = 2, .dim = 0});
    NodeId flat = gather(padded, 0, reshape(index, &(Shape){1, {size_mul(rows, rows)}}));
    return reshape(flat, &(Shape){3, {number_as_size(1), rows, rows}});
}

void distance_rule(const Step *step) {
    double p = double_of_bits(step->node.word);
    NodeId x = step->node.args[0];
    if (p == 0) {
        for (int i = 0; i < step->node.arg_count; i++) {
            give(step, i, filled_like(step->node.args[i], 0));
        }
    } else if (step->node.op == OP_PDIST) {
        const Size *rows = size_at(x, 0);
        Pairs pairs = {unsqueeze(x, 0), unsqueeze(x, 0), as_square(weight_of(step, p), rows),
                       as_square(step->result, rows)};
        give(step, 0, drop_dims(gradient_of_x(pairs, p), BIT(0)));
    } else {
        NodeId y = step->node.args[1];
        NodeId weight = weight_of(step, p);
        Pairs pairs = {x, y, transpose(weight, 1, 2), transpose(step->result, 1, 2)};
        give(step, 0, gradient_of_x(pairs, p));
        give(step, 1, gradient_of_x((Pairs){y, x, weight, step->result}, p));
    }
}
