/* Distributions, from random bits. Which bits make a uniform is a promise: see docs/random.md. */
#include <tracejit/random.h>

#include <inttypes.h>
#include <math.h>

#include "tracer/ops/random_state.h"

/* The low bits of a word, as a multiple of 2^-scale. */
static NodeId fraction(NodeId bits, int count, int scale, tj_dtype dtype) {
    NodeId low = binary(OP_AND, bits, integer(TJ_I32, BIT(count) - 1));
    return with_number(OP_MUL, cast(low, dtype), ldexp(1, -scale));
}

/* It takes as many bits as the dtype holds exactly, so it never rounds up to 1. */
static NodeId uniform(NodeId state, const Shape *shape, tj_dtype dtype, int plane) {
    NodeId bits = random_bits(state, shape, plane);
    if (dtype == TJ_F64) {
        NodeId more = random_bits(state, shape, plane + 1);
        return binary(OP_ADD, fraction(bits, 27, 27, dtype), fraction(more, 26, 53, dtype));
    }
    int digits = dtype == TJ_F32 ? 24 : dtype == TJ_F16 ? 11 : 8;
    return cast(fraction(bits, digits, digits, TJ_F32), dtype);
}

static NodeId polynomial(NodeId x, const double *coefficients, int count) {
    NodeId sum = constant(TJ_F32, coefficients[0]);
    for (int i = 1; i < count; i++) {
        sum = ternary(OP_FMA, sum, x, constant(TJ_F32, coefficients[i]));
    }
    return sum;
}

/* The normal quantile of a word's place among all 2^32, which reaches 6.3 and needs no sine. With x
 * that place in (-1, 1), it is x times a smooth function of w = -log(1 - x^2). */
static NodeId normal_float32(NodeId bits) {
    /* A minimax fit of that function for w <= 21.6, highest power first, within 1.2e-7. */
    static const double ABOVE[] = {2.92126692e-05, 0.00100260889, 0.0119029639,
                                   0.0899914343,   0.452907761,   1.25331428};
    static const double BELOW[] = {1.00380778e-06, 0.0001697613, 0.00229168905,
                                   0.0326918515,   0.0995715828, 1};
    NodeId step = constant(TJ_F32, 0x1p-31);
    NodeId half_step = constant(TJ_F32, 0x1p-32);
    NodeId x = ternary(OP_FMA, cast(bits, TJ_F32), step, half_step);
    /* 1 - |x| comes from the integer, since x has rounded the tails away. */
    NodeId magnitude = binary(OP_MAX, bits, unary(OP_NOT, bits));
    NodeId steps_left = binary(OP_XOR, magnitude, integer(TJ_I32, INT32_MAX));
    NodeId tail = ternary(OP_FMA, cast(steps_left, TJ_F32), step, half_step);
    NodeId w = unary(OP_NEG, unary(OP_LOG, binary(OP_MUL, tail, from_number(OP_SUB, 2, tail))));
    NodeId ratio =
        binary(OP_DIV, polynomial(w, ABOVE, LENGTH(ABOVE)), polynomial(w, BELOW, LENGTH(BELOW)));
    return binary(OP_MUL, x, ratio);
}

/* Box and Muller's transform. */
static NodeId normal_float64(NodeId state, const Shape *shape) {
    NodeId above_zero = from_number(OP_SUB, 1, uniform(state, shape, TJ_F64, 0));
    NodeId radius = unary(OP_SQRT, with_number(OP_MUL, unary(OP_LOG, above_zero), -2));
    NodeId angle = with_number(OP_MUL, uniform(state, shape, TJ_F64, 2), 2 * M_PI);
    return binary(OP_MUL, radius, unary(OP_COS, angle));
}

static tj_dtype float_result(const Arguments *in) {
    require_valid_shape(&in->shape);
    require_float(constant(in->call->is.dtype, 0));
    return in->call->is.dtype;
}

static NodeId rand_body(const Arguments *in) {
    return uniform(in->x, &in->shape, float_result(in), 0);
}

static NodeId randn_body(const Arguments *in) {
    tj_dtype dtype = float_result(in);
    return dtype == TJ_F64 ? normal_float64(in->x, &in->shape)
                           : cast(normal_float32(random_bits(in->x, &in->shape, 0)), dtype);
}

/* The whole numbers that a dtype holds without a gap. */
static int64_t highest_whole(tj_dtype dtype) {
    switch (dtype) {
    case TJ_F64:
        return INT64_C(1) << 53;
    case TJ_F32:
        return BIT(24);
    case TJ_F16:
        return BIT(11);
    case TJ_BF16:
        return BIT(8);
    case TJ_U64:
        return INT64_MAX; /* as far as the bounds reach */
    default:
        return dtype_highest(dtype);
    }
}

static void require_valid_bounds(const Size *low, const Size *high, tj_dtype dtype) {
    if (low->example >= high->example || !assume_at_least(size_sub(high, low), 1)) {
        abandon(TJ_INVALID, "needs low < high, but got %" PRId64 " and %" PRId64, low->example,
                high->example);
    }
    int64_t highest = highest_whole(dtype);
    int64_t lowest = dtype_is_float(dtype) ? -highest : dtype_lowest(dtype);
    if ((lowest > INT64_MIN && !assume_at_least(low, lowest)) ||
        (highest < INT64_MAX && !assume(high, RELATION_LE, number_as_size(highest + 1)))) {
        abandon(TJ_OUT_OF_RANGE, "%s cannot hold every whole number in [%" PRId64 ", %" PRId64 ")",
                tj_dtype_name(dtype), low->example, high->example);
    }
}

static NodeId low_bits(NodeId bits, int64_t mask) {
    return binary(OP_AND, cast(bits, TJ_I64), integer(TJ_I64, mask));
}

static NodeId random_word(NodeId state, const Shape *shape) {
    NodeId lower = low_bits(random_bits(state, shape, 0), UINT32_MAX);
    NodeId upper = low_bits(random_bits(state, shape, 1), INT32_MAX);
    return binary(OP_OR, lower, with_number(OP_MUL, upper, 0x1p32));
}

/* The order of 63-bit keys, which tie too rarely to show. */
static NodeId randperm_body(const Arguments *in) {
    require_valid_shape(&in->shape);
    tj_dtype dtype = in->call->is.dtype;
    if (dtype != TJ_I64) {
        require_valid_bounds(number_as_size(0), size_at_least(in->shape.dims[0], 1), dtype);
    }
    return cast(argsort(random_word(in->x, &in->shape), 0, false), dtype);
}

/* The remainder of 63 bits, whose bias is the range over 2^63. */
static NodeId randint_body(const Arguments *in) {
    const Size *low = in->sizes[0];
    const Size *high = in->sizes[1];
    require_valid_shape(&in->shape);
    require_valid_bounds(low, high, in->call->is.dtype);
    NodeId bits = random_word(in->x, &in->shape);
    NodeId above_low = binary(OP_FMOD, bits, size_as(TJ_I64, size_sub(high, low)));
    return cast(binary(OP_ADD, above_low, size_as(TJ_I64, low)), in->call->is.dtype);
}

static tj_tensor *fill(Call call, tj_shape shape, tj_tensor *state, tj_options options) {
    if (check_shape(call.name, &shape) != TJ_OK || check_options(call.name, &options) != TJ_OK) {
        return NULL;
    }
    call.tensors = &state;
    call.tensor_count = 1;
    call.shape = &shape;
    call.is.dtype = options.dtype;
    return pin_if_asked(dispatch_draw(&call, &state, options.device), options);
}

tj_tensor *tj_rand(tj_shape shape, tj_tensor *state, tj_options options) {
    return fill((Call){.name = "rand", .body = rand_body}, shape, state, options);
}

tj_tensor *tj_rand_like(tj_tensor *x, tj_tensor *state) {
    Call call = {.name = "rand_like", .body = rand_body};
    return fill(call, tj_shape_of(x), state, tj_options_of(x));
}

tj_tensor *tj_randn(tj_shape shape, tj_tensor *state, tj_options options) {
    return fill((Call){.name = "randn", .body = randn_body}, shape, state, options);
}

tj_tensor *tj_randn_like(tj_tensor *x, tj_tensor *state) {
    Call call = {.name = "randn_like", .body = randn_body};
    return fill(call, tj_shape_of(x), state, tj_options_of(x));
}

tj_tensor *tj_randint(tj_size low, tj_size high, tj_shape shape, tj_tensor *state,
                      tj_options options) {
    Call call = {"randint", randint_body, .sizes = {low, high}, .size_count = 2};
    return fill(call, shape, state, options);
}

tj_tensor *tj_randint_like(tj_tensor *x, tj_size low, tj_size high, tj_tensor *state) {
    Call call = {"randint_like", randint_body, .sizes = {low, high}, .size_count = 2};
    return fill(call, tj_shape_of(x), state, tj_options_of(x));
}

tj_tensor *tj_randperm(tj_size n, tj_tensor *state, tj_options options) {
    Call call = {.name = "randperm", .body = randperm_body};
    return fill(call, (tj_shape){1, {n}}, state, options);
}

static NodeId bernoulli_body(const Arguments *in) {
    require_float(in->x);
    Shape shape = shape_of(in->x);
    NodeId chance = widen(in->x);
    NodeId drawn = uniform(in->operands[1].node, &shape, dtype_of(chance), 0);
    NodeId is_valid = binary(OP_AND, from_number(OP_LE, 0, chance), with_number(OP_LE, chance, 1));
    Node check = {OP_ASSERT, &is_valid, 1, .message = "a probability is not in [0, 1]"};
    return cast(binary(OP_AND, binary(OP_LT, drawn, chance), emit(check)), dtype_of(in->x));
}

tj_tensor *tj_bernoulli(tj_tensor *probabilities, tj_tensor *state) {
    tj_tensor *operands[] = {probabilities, state};
    Call call = {"bernoulli", bernoulli_body, .tensors = operands, .tensor_count = 2};
    return dispatch_draw(&call, &operands[1], tj_options_of(probabilities).device);
}

/* A product, so that a dropped NaN or infinity gives NaN, as in PyTorch. */
static NodeId dropout_body(const Arguments *in) {
    require_float(in->x);
    Shape shape = shape_of(in->x);
    NodeId x = widen(in->x);
    NodeId drawn = uniform(in->operands[1].node, &shape, TJ_F32, 0);
    NodeId is_dropped = binary(OP_LT, drawn, cast(in->operands[2].node, TJ_F32));
    NodeId factor = replace_where(is_dropped, 0, cast(in->operands[3].node, dtype_of(x)));
    return cast(binary(OP_MUL, x, factor), dtype_of(in->x));
}

tj_tensor *tj_dropout(tj_tensor *x, double p, bool training, tj_tensor *state) {
    if (!x || !state) {
        fail_on_null("dropout");
        return NULL;
    }
    if (!(p >= 0 && p <= 1)) {
        fail(TJ_INVALID, "dropout: the probability must be between 0 and 1, but is %g", p);
        return NULL;
    }
    if (x != TJ_NONE && (p == 0 || !training)) {
        return scope_adopt(tj_retain(x));
    }
    tj_tensor *operands[] = {x, state, tj_number_float(p),
                             tj_number_float(p < 1 ? 1 / (1 - p) : 0)};
    Call call = {"dropout", dropout_body, .tensors = operands, .tensor_count = LENGTH(operands)};
    return dispatch_draw(&call, &operands[1], tj_options_of(x).device);
}
