/* Layer, RMS, group, batch and instance normalisation. Each computes in at least float32 and rounds
 * once. */
#include <tracejit/norms.h>

#include <inttypes.h>

#include "tracer/ops/build.h"
#include "tracer/sure_copy.h"

enum {
    WEIGHT = 1,
    BIAS,
    RUNNING_MEAN,
    RUNNING_VAR,
    PARAMETERS = BIT(WEIGHT) | BIT(BIAS) | BIT(RUNNING_MEAN) | BIT(RUNNING_VAR)
};

/* The operand widened, or NO_NODE if it is left out. */
static NodeId parameter(const Arguments *in, int position, const Shape *expected) {
    static const char *const ROLES[] = {
        [WEIGHT] = "weight", "bias", "running mean", "running variance"};
    NodeId given = in->operands[position].node;
    if (given == NO_NODE) {
        return NO_NODE;
    }
    Shape shape = shape_of(given);
    tj_dtype wide = dtype_for_arithmetic(dtype_of(in->x));
    if (!assume_same_shape(&shape, expected) ||
        (dtype_of(given) != dtype_of(in->x) && dtype_of(given) != wide)) {
        abandon(TJ_INVALID, "the %s must be %s%s, but is %s%s", ROLES[position],
                tj_dtype_name(dtype_of(in->x)), shape_text(expected),
                tj_dtype_name(dtype_of(given)), describe(given));
    }
    return widen(given);
}

static NodeId channel_parameter(const Arguments *in, int position) {
    NodeId vector = parameter(in, position, &(Shape){1, {size_at(in->x, 1)}});
    return vector == NO_NODE ? NO_NODE : along(vector, 1, rank_of(in->x));
}

/* Of no elements it is 0, since NaN would reach the weight's gradient. */
static NodeId mean_square(NodeId x, uint32_t dims) {
    NodeId count = size_as(dtype_of(x), size_at_least(count_reduced(x, dims), 1));
    return binary(OP_DIV, reduce(OP_SUM, binary(OP_MUL, x, x), dims), count);
}

static NodeId inverse_spread(const Arguments *in, NodeId variance) {
    NodeId spread = unary(OP_SQRT, with_number(OP_ADD, variance, in->call->is.reals[0]));
    return from_number(OP_DIV, 1, spread);
}

static NodeId centred(NodeId x, uint32_t dims) {
    return binary(OP_SUB, x, reduce_mean(x, dims));
}

static NodeId standardized(const Arguments *in, NodeId x, uint32_t dims) {
    NodeId deviation = centred(x, dims);
    return binary(OP_MUL, deviation, inverse_spread(in, mean_square(deviation, dims)));
}

static NodeId affine(NodeId x, NodeId weight, NodeId bias) {
    if (weight == NO_NODE) {
        return bias == NO_NODE ? x : binary(OP_ADD, x, bias);
    }
    return bias == NO_NODE ? binary(OP_MUL, x, weight) : ternary(OP_FMA, x, weight, bias);
}

static uint32_t normalized_dims(const Arguments *in) {
    require_float(in->x);
    Shape trailing = shape_of(in->x);
    uint32_t leading = BIT(max_i64(trailing.rank - in->shape.rank, 0)) - 1;
    trailing = shape_without(&trailing, leading);
    if (in->shape.rank == 0 || !assume_same_shape(&trailing, &in->shape)) {
        abandon(TJ_INVALID, "shape %s does not end in the normalized shape %s", describe(in->x),
                shape_text(&in->shape));
    }
    return ~leading;
}

static NodeId layer_norm_body(const Arguments *in) {
    uint32_t dims = normalized_dims(in);
    NodeId weight = parameter(in, WEIGHT, &in->shape);
    NodeId bias = parameter(in, BIAS, &in->shape);
    return cast(affine(standardized(in, widen(in->x), dims), weight, bias), dtype_of(in->x));
}

tj_tensor *tj_layer_norm(tj_tensor *x, tj_shape normalized_shape, tj_tensor *weight,
                         tj_tensor *bias, double eps) {
    return dispatch(&(Call){"layer_norm", layer_norm_body, TENSORS(x, weight, bias),
                            .optional = PARAMETERS, .shape = &normalized_shape, .is.reals = {eps}});
}

static NodeId rms_norm_body(const Arguments *in) {
    uint32_t dims = normalized_dims(in);
    NodeId weight = parameter(in, WEIGHT, &in->shape);
    NodeId x = widen(in->x);
    NodeId y = binary(OP_MUL, x, inverse_spread(in, mean_square(x, dims)));
    return cast(affine(y, weight, NO_NODE), dtype_of(in->x));
}

tj_tensor *tj_rms_norm(tj_tensor *x, tj_shape normalized_shape, tj_tensor *weight, double eps) {
    return dispatch(&(Call){"rms_norm", rms_norm_body, TENSORS(x, weight), .optional = PARAMETERS,
                            .shape = &normalized_shape, .is.reals = {eps}});
}

static void require_channels(NodeId x) {
    require_float(x);
    if (rank_of(x) < 2) {
        abandon(TJ_INVALID, "needs a batch and channels, but got shape %s", describe(x));
    }
}

static NodeId group_norm_body(const Arguments *in) {
    require_channels(in->x);
    const Size *groups = in->sizes[0];
    const Size *channels = size_at(in->x, 1);
    if (!assume_at_least(groups, 1) ||
        !assume(size_mul(groups, size_div(channels, groups)), RELATION_EQ, channels)) {
        abandon(TJ_INVALID, "the channels of shape %s do not make %" PRId64 " groups",
                describe(in->x), groups->example);
    }
    NodeId weight = channel_parameter(in, WEIGHT);
    NodeId bias = channel_parameter(in, BIAS);
    Shape shape = shape_of(in->x);
    const Size *places = count_reduced(in->x, ~(BIT(0) | BIT(1)));
    Shape grouped = {4, {shape.dims[0], groups, size_div(channels, groups), places}};
    NodeId y = standardized(in, reshape(widen(in->x), &grouped), BIT(2) | BIT(3));
    return cast(affine(reshape(y, &shape), weight, bias), dtype_of(in->x));
}

tj_tensor *tj_group_norm(tj_tensor *x, tj_size num_groups, tj_tensor *weight, tj_tensor *bias,
                         double eps) {
    return dispatch(&(Call){"group_norm", group_norm_body, TENSORS(x, weight, bias),
                            .optional = PARAMETERS, .sizes = {num_groups}, .size_count = 1,
                            .is.reals = {eps}});
}

/* Batch and instance normalisation differ only in these, which the statistics are taken over. */
static uint32_t measured_dims(const Arguments *in) {
    return (uint32_t)in->call->is.ints[0];
}

static void require_statistics(const Arguments *in, bool measures) {
    int running =
        (in->operands[RUNNING_MEAN].node != NO_NODE) + (in->operands[RUNNING_VAR].node != NO_NODE);
    if (running == 1 || (running == 0 && !measures)) {
        abandon(TJ_INVALID, "needs both the running mean and the running variance%s",
                measures ? ", or neither" : "");
    }
    if (measures &&
        !assume(count_reduced(in->x, measured_dims(in)), RELATION_NE, number_as_size(1))) {
        abandon(TJ_INVALID, "shape %s has only one value to take each statistic from",
                describe(in->x));
    }
}

static NodeId channel_norm_body(const Arguments *in) {
    bool measures = in->call->is.ints[1];
    require_channels(in->x);
    require_statistics(in, measures);
    NodeId weight = channel_parameter(in, WEIGHT);
    NodeId bias = channel_parameter(in, BIAS);
    NodeId mean = channel_parameter(in, RUNNING_MEAN);
    NodeId variance = channel_parameter(in, RUNNING_VAR);
    NodeId x = widen(in->x);
    NodeId deviation = measures ? centred(x, measured_dims(in)) : binary(OP_SUB, x, mean);
    variance = measures ? mean_square(deviation, measured_dims(in)) : variance;
    NodeId scale = affine(inverse_spread(in, variance), weight, NO_NODE);
    return cast(affine(deviation, scale, bias), dtype_of(in->x));
}

/* The running statistic, moved towards x's own. The variance is the unbiased one. */
static NodeId update_body(const Arguments *in) {
    int position = (int)in->call->is.ints[1];
    double momentum = in->call->is.reals[0];
    uint32_t dims = measured_dims(in);
    NodeId x = detach(widen(in->x));
    NodeId own = reduce_mean(x, dims);
    if (position == RUNNING_VAR) {
        NodeId count = size_as(dtype_of(x), count_reduced(x, dims));
        NodeId correction = binary(OP_DIV, count, with_number(OP_SUB, count, 1));
        own = binary(OP_MUL, mean_square(centred(x, dims), dims), correction);
    }
    own = drop_dims(reduce_mean(own, BIT(0)), ~BIT(1));
    NodeId old = widen(in->operands[position].node);
    NodeId moved = ternary(OP_FMA, own, constant(dtype_of(x), momentum),
                           with_number(OP_MUL, old, 1 - momentum));
    NodeId is_empty = with_number(OP_EQ, size_as(TJ_I64, count_reduced(x, UINT32_MAX)), 0);
    return where(is_empty, old, moved);
}

static bool update_into(tj_tensor *destination, Call call, int position, double momentum) {
    call.body = update_body;
    call.writes = true;
    call.destination = destination;
    call.is = (Attributes){.ints = {call.is.ints[0], position}, .reals = {momentum}};
    return dispatch(&call) != NULL;
}

/* Outside a trace the new variance waits elsewhere, so that a failure updates neither. */
static bool update_statistics(const Call *call, double momentum) {
    tj_tensor *variance = call->tensors[RUNNING_VAR];
    tj_scope scope = tj_scope_open();
    tj_tensor *updated = current_trace() ? variance : tj_empty_like(variance);
    bool is_done = update_into(updated, *call, RUNNING_VAR, momentum) &&
                   update_into(call->tensors[RUNNING_MEAN], *call, RUNNING_MEAN, momentum) &&
                   (updated == variance || copy_surely(variance, updated) == TJ_OK);
    tj_scope_close(scope);
    return is_done;
}

static tj_tensor *channel_norm(const char *name, uint32_t dims, tj_tensor *const *tensors,
                               bool measures, double momentum, double eps) {
    Call call = {name,
                 channel_norm_body,
                 .tensors = tensors,
                 .tensor_count = RUNNING_VAR + 1,
                 .optional = PARAMETERS,
                 .is = {.ints = {dims, measures}, .reals = {eps}}};
    tj_tensor *result = dispatch(&call);
    bool updates = measures && tensors[RUNNING_MEAN] != TJ_NONE;
    return result && updates && !update_statistics(&call, momentum) ? NULL : result;
}

tj_tensor *tj_batch_norm(tj_tensor *x, tj_tensor *running_mean, tj_tensor *running_var,
                         tj_tensor *weight, tj_tensor *bias, bool training, double momentum,
                         double eps) {
    tj_tensor *tensors[] = {x, weight, bias, running_mean, running_var};
    return channel_norm("batch_norm", ~BIT(1), tensors, training, momentum, eps);
}

tj_tensor *tj_instance_norm(tj_tensor *x, tj_tensor *running_mean, tj_tensor *running_var,
                            tj_tensor *weight, tj_tensor *bias, bool use_input_stats,
                            double momentum, double eps) {
    tj_tensor *tensors[] = {x, weight, bias, running_mean, running_var};
    return channel_norm("instance_norm", ~(BIT(0) | BIT(1)), tensors, use_input_stats, momentum,
                        eps);
}
