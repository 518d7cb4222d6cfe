/* Which rule serves which primitive. */
#include "tracer/gradient/gradient.h"
#include "tracer/ops/complex.h"

static void surrogate_rule(const Step *step) {
    give(step, 1, step->gradient);
}

/* The gradient of a complex number is those of its parts, joined in the same way. That is PyTorch's
 * convention: the conjugate Wirtinger derivative, doubled. */
static void complex_rule(const Step *step) {
    give(step, 0, unary(OP_REAL, step->gradient));
    give(step, 1, unary(OP_IMAG, step->gradient));
}

static void reinterpret_rule(const Step *step) {
    NodeId zero = constant(dtype_of(step->node.args[0]), 0);
    give(step, 0, undo_reinterpretation(step->result, step->gradient, zero));
}

/* Other elementwise primitives are in elementwise.c. */
// clang-format off
static Rule *const RULES[] = {
    [OP_RESHAPE]   = reshape_rule,
    [OP_PERMUTE]   = permute_rule,
    [OP_EXPAND]    = expand_rule,
    [OP_SLICE]     = slice_rule,
    [OP_AS_STRIDED] = as_strided_rule,
    [OP_SURROGATE] = surrogate_rule,
    [OP_REAL]      = reinterpret_rule,
    [OP_IMAG]      = reinterpret_rule,
    [OP_COMPLEX]   = complex_rule,
    [OP_VIEW_AS_REAL]    = reinterpret_rule,
    [OP_VIEW_AS_COMPLEX] = reinterpret_rule,
    [OP_SUM]       = sum_rule,
    [OP_PROD]      = prod_rule,
    [OP_AMAX]      = extreme_rule,
    [OP_AMIN]      = extreme_rule,
    [OP_MATMUL]    = matmul_rule,
    [OP_PDIST]     = distance_rule,
    [OP_CDIST]     = distance_rule,
    [OP_CUMSUM]    = cumsum_rule,
    [OP_CUMPROD]   = cumprod_rule,
    [OP_FFT]       = fft_rule,
    [OP_IFFT]      = fft_rule,
    [OP_RFFT]      = fft_rule,
    [OP_IRFFT]     = fft_rule,
    [OP_CAT]       = cat_rule,
    [OP_GATHER]    = gather_rule,
    [OP_SCATTER]   = scatter_rule,
    [OP_ASSIGN]    = assign_rule,
    [OP_PAD]       = pad_rule,
    [OP_WINDOWS]   = windows_rule,
    [OP_CONV]      = convolution_rule,
    [OP_CONV_TRANSPOSE] = convolution_rule,
    [OP_CONV_WEIGHT]    = convolution_rule,
};
// clang-format on

bool gradient_flows(const Graph *graph, const Node *node, int operand) {
    switch (node->op) {
    case OP_DETACH:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_RINT:
    case OP_TRUNC:
        return false;
    case OP_SURROGATE:
        return operand == 1;
    default:
        return dtype_is_inexact(graph_arg(graph, node, operand)->dtype);
    }
}

void refuse_gradient(const Step *step) {
    const char *op = step->node.source ? step->node.source : op_info(step->node.op)->name;
    abandon(TJ_UNSUPPORTED, "%s has no gradient; tj_detach its result to treat it as a constant",
            op);
}

void apply_rule(const Step *step) {
    Op op = step->node.op;
    if ((int)op < LENGTH(RULES) && RULES[op]) {
        RULES[op](step);
    } else if (node_is(&step->node, CLASS_ELEMENTWISE)) {
        elementwise_rule(step);
    } else {
        refuse_gradient(step);
    }
}
