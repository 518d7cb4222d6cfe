/* The gradients of padding, of windows and of convolutions. */
#include "tracer/ops/spatial.h"

#include "tracer/gradient/gradient.h"

void pad_rule(const Step *step) {
    const Node *node = &step->node;
    int dim = (int)node->dim;
    NodeId x = node->args[0];
    NodeId g = step->gradient;
    give(step, 0,
         pad(g, dim, size_times(node->size, -1), size_at(x, dim), constant(dtype_of(g), 0)));
    if (wants_gradient(step->pass, node->args[1])) {
        Shape shape = shape_of(x);
        NodeId is_fill = pad(filled(TJ_BOOL, &shape, device_of(x), 0), dim, node->size,
                             size_at(g, dim), constant(TJ_BOOL, 1));
        give(step, 1, only_where(is_fill, g));
    }
}

/* The elements at `phase`, `phase + step` and so on get a shifted row from each tap that meets
 * them.
 */
static NodeId fold_phase(const Node *node, NodeId g, int64_t phase, const Size *length) {
    NodeId sum = NO_NODE;
    for (int64_t tap = 0; tap < size_at(g, 0)->constant; tap++) {
        int64_t offset = tap * node->size->constant;
        if (offset % node->step == phase) {
            NodeId row = drop_dims(slice(g, 0, number_as_size(tap), number_as_size(1), 1), BIT(0));
            row = pad(row, (int)node->dim, number_as_size(offset / node->step), length,
                      constant(dtype_of(g), 0));
            sum = sum == NO_NODE ? widen(row) : binary(OP_ADD, sum, widen(row));
        }
    }
    Shape shape = shape_of(node->args[0]);
    shape.dims[node->dim] = length;
    return sum == NO_NODE ? filled(dtype_of(g), &shape, device_of(g), 0) : cast(sum, dtype_of(g));
}

static NodeId fold_by_phases(const Step *step) {
    const Node *node = &step->node;
    int dim = (int)node->dim;
    Shape shape = shape_of(node->args[0]);
    const Size *length = size_chunks(shape.dims[dim], node->step);
    NodeId *phases = NEW(step->pass->scratch, NodeId, node->step);
    for (int phase = 0; phase < node->step; phase++) {
        phases[phase] = unsqueeze(fold_phase(node, step->gradient, phase, length), dim + 1);
    }
    NodeId whole =
        emit((Node){.op = OP_CAT, .args = phases, .arg_count = (int)node->step, .dim = dim + 1});
    shape.dims[dim] = size_times(length, node->step);
    return slice(reshape(whole, &shape), dim, number_as_size(0), size_at(node->args[0], dim), 1);
}

static NodeId fold_by_scatter(const Step *step) {
    const Node *node = &step->node;
    int dim = (int)node->dim;
    NodeId x = node->args[0];
    NodeId g = widen(step->gradient);
    NodeId index = windows(positions_along(x, dim, size_at(x, dim)), dim, size_at(g, 0),
                           size_at(g, dim + 1), node->step, node->size->constant);
    Shape by_tap = shape_of(g);
    index = expand(index, &by_tap);
    for (int d = 0; d < dim; d++) {
        g = transpose(g, d, d + 1);
        index = transpose(index, d, d + 1);
    }
    Shape shape = shape_of(x);
    NodeId zeros = filled(dtype_of(g), &shape, device_of(x), 0);
    shape.dims[dim] = size_mul(by_tap.dims[0], by_tap.dims[dim + 1]);
    return cast(scatter(zeros, dim, reshape(index, &shape), reshape(g, &shape), COMBINE_ADD),
                dtype_of(x));
}

/* Shifted reads run in parallel, but take a node for each tap and a kernel for each phase. */
void windows_rule(const Step *step) {
    enum {
        MOST_TAPS = 16,
        MOST_PHASES = 4
    };
    const Size *taps = size_at(step->result, 0);
    bool is_small = taps->kind == SIZE_CONSTANT && taps->constant <= MOST_TAPS &&
                    step->node.step <= MOST_PHASES;
    give(step, 0, is_small ? fold_by_phases(step) : fold_by_scatter(step));
}

static void give_convolution(const Step *step, int operand, Op op, NodeId a, NodeId b) {
    NodeId x = step->node.args[operand];
    Shape shape = shape_of(x);
    give(step, operand, convolution(op, a, b, step->node.convolution, &shape, dtype_of(x)));
}

void convolution_rule(const Step *step) {
    NodeId first = step->node.args[0];
    NodeId second = step->node.args[1];
    NodeId g = cast(step->gradient, dtype_of(first));
    if (step->node.op == OP_CONV) {
        give_convolution(step, 0, OP_CONV_TRANSPOSE, g, second);
        give_convolution(step, 1, OP_CONV_WEIGHT, first, g);
    } else if (step->node.op == OP_CONV_TRANSPOSE) {
        give_convolution(step, 0, OP_CONV, g, second);
        give_convolution(step, 1, OP_CONV_WEIGHT, g, first);
    } else {
        give_convolution(step, 0, OP_CONV_TRANSPOSE, second, g);
        give_convolution(step, 1, OP_CONV, first, g);
    }
}
