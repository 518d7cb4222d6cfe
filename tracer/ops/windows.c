/* Window functions for spectral analysis, computed in float64. */
#include <tracejit/signal.h>

#include <math.h>

#include "tracer/ops/build.h"

/* `phase` runs from 0 to 1. */
typedef struct {
    NodeId (*formula)(NodeId phase, const double *parameters);
} Window;

static NodeId cosine_term(NodeId phase, int turns, double weight) {
    return with_number(OP_MUL, unary(OP_COS, with_number(OP_MUL, phase, 2 * M_PI * turns)), weight);
}

static NodeId raised_cosine(NodeId phase, const double *weights) {
    return from_number(OP_SUB, weights[0], cosine_term(phase, 1, weights[1]));
}

static NodeId blackman(NodeId phase, const double *weights) {
    return binary(OP_ADD, raised_cosine(phase, weights), cosine_term(phase, 2, 0.08));
}

static NodeId triangle(NodeId phase, const double *unused) {
    (void)unused;
    return with_number(OP_MUL, binary(OP_MIN, phase, from_number(OP_SUB, 1, phase)), 2);
}

static const Window RAISED_COSINE = {raised_cosine};
static const Window BLACKMAN = {blackman};
static const Window TRIANGLE = {triangle};

static NodeId window_body(const Arguments *in) {
    const Attributes *is = &in->call->is;
    const Window *window = is->description;
    bool periodic = is->ints[0];
    require_valid_shape(&in->shape);
    require_float(constant(is->dtype, 0));
    const Size *length = in->shape.dims[0];
    NodeId period = size_as(TJ_F64, size_plus(length, periodic ? 0 : -1));
    NodeId phase = binary(OP_DIV, cast(iota(length, is->device), TJ_F64), period);
    NodeId is_single = with_number(OP_EQ, size_as(TJ_I64, length), 1);
    return cast(replace_where(is_single, 1, window->formula(phase, is->reals)), is->dtype);
}

static tj_tensor *make_window(const char *name, Attributes is, tj_size length, tj_options options) {
    if (check_options(name, &options) != TJ_OK) {
        return NULL;
    }
    is.dtype = options.dtype;
    is.device = options.device;
    tj_shape shape = {1, {length}};
    return pin_if_asked(dispatch(&(Call){name, window_body, .shape = &shape, .is = is}), options);
}

tj_tensor *tj_hann_window(tj_size length, bool periodic, tj_options options) {
    Attributes is = {&RAISED_COSINE, {periodic}, .reals = {0.5, 0.5}};
    return make_window("hann_window", is, length, options);
}

tj_tensor *tj_hamming_window_with(tj_size length, bool periodic, double alpha, double beta,
                                  tj_options options) {
    Attributes is = {&RAISED_COSINE, {periodic}, .reals = {alpha, beta}};
    return make_window("hamming_window", is, length, options);
}

tj_tensor *tj_hamming_window(tj_size length, bool periodic, tj_options options) {
    return tj_hamming_window_with(length, periodic, 0.54, 0.46, options);
}

tj_tensor *tj_blackman_window(tj_size length, bool periodic, tj_options options) {
    Attributes is = {&BLACKMAN, {periodic}, .reals = {0.42, 0.5}};
    return make_window("blackman_window", is, length, options);
}

tj_tensor *tj_bartlett_window(tj_size length, bool periodic, tj_options options) {
    Attributes is = {&TRIANGLE, .ints = {periodic}};
    return make_window("bartlett_window", is, length, options);
}
