/* Cross entropy, its last step nll_loss, and the mean squared error. */
#include <tracejit/losses.h>

#include "tracer/ops/build.h"

enum {
    PYTORCH_IGNORE_INDEX = -100
};

/* The class dimension is kept, at size 1, until the end. */
typedef struct {
    int dim;
    NodeId logits;
    NodeId most; /* NO_NODE if the logits are log-probabilities already */
    NodeId log_total;
    NodeId weight; /* of each class, or NO_NODE */
    double smoothing;
} Classes;

typedef struct {
    NodeId losses;
    NodeId divisor; /* of their mean */
} Loss;

static NodeId surprise_at(const Classes *classes, NodeId logits) {
    if (classes->most == NO_NODE) {
        return unary(OP_NEG, logits);
    }
    return binary(OP_SUB, classes->log_total, binary(OP_SUB, logits, classes->most));
}

static NodeId weighted_surprises(const Classes *classes) {
    NodeId surprises = surprise_at(classes, classes->logits);
    if (classes->weight == NO_NODE) {
        return surprises;
    }
    return binary(OP_MUL, surprises, along(classes->weight, classes->dim, rank_of(surprises)));
}

/* (1 - smoothing) x + smoothing uniform / classes */
static NodeId smooth(const Classes *classes, NodeId x, NodeId uniform) {
    NodeId count = size_as(dtype_of(x), size_at(classes->logits, classes->dim));
    NodeId share = binary(OP_MUL, uniform, from_number(OP_DIV, classes->smoothing, count));
    return binary(OP_ADD, with_number(OP_MUL, x, 1 - classes->smoothing), share);
}

static Loss loss_for_probabilities(const Classes *classes, NodeId target) {
    tj_dtype dtype = dtype_of(classes->logits);
    target = cast(target, dtype);
    target = classes->smoothing == 0 ? target : smooth(classes, target, constant(dtype, 1));
    NodeId losses =
        reduce(OP_SUM, binary(OP_MUL, weighted_surprises(classes), target), BIT(classes->dim));
    Shape shape = shape_of(losses);
    return (Loss){losses, size_as(dtype, shape_numel(current_trace()->graph->sizes, &shape))};
}

static Loss loss_for_indices(const Classes *classes, NodeId source, NodeId target,
                             int64_t ignore_index) {
    target = unsqueeze(target, classes->dim);
    NodeId is_ignored = binary(OP_EQ, cast(target, TJ_I64), integer(TJ_I64, ignore_index));
    NodeId index = replace_where(is_ignored, 0, target);
    NodeId weights = classes->weight == NO_NODE ? constant(dtype_of(classes->logits), 1)
                                                : index_select(classes->weight, 0, index);
    NodeId picked = widen(gather(source, classes->dim, index));
    if (source != classes->logits) {
        /* The two terms of a narrow gradient nearly cancel, so they meet before they are rounded.
         */
        picked = surrogate(picked, gather(classes->logits, classes->dim, index));
    }
    NodeId losses = binary(OP_MUL, surprise_at(classes, picked), weights);
    if (classes->smoothing != 0) {
        losses =
            smooth(classes, losses, reduce(OP_SUM, weighted_surprises(classes), BIT(classes->dim)));
    }
    losses = replace_where(is_ignored, 0, losses);
    return (Loss){losses, reduce(OP_SUM, replace_where(is_ignored, 0, weights), UINT32_MAX)};
}

static Classes describe_classes(const Arguments *in, tj_dtype dtype, bool normalizes) {
    NodeId weight = in->operands[2].node;
    Classes classes = {.dim = rank_of(in->x) > 1, .logits = cast(in->x, dtype), .weight = NO_NODE};
    classes.smoothing = in->call->is.reals[0];
    if (!(classes.smoothing >= 0 && classes.smoothing <= 1)) {
        abandon(TJ_INVALID, "label_smoothing must be in [0, 1], but is %g", classes.smoothing);
    }
    if (weight != NO_NODE) {
        require_float(weight);
        if (rank_of(weight) != 1 ||
            !assume(size_at(weight, 0), RELATION_EQ, size_at(in->x, classes.dim))) {
            abandon(TJ_INVALID, "a weight of shape %s does not fit logits of shape %s",
                    describe(weight), describe(in->x));
        }
        classes.weight = cast(weight, dtype_of(classes.logits));
    }
    if (!normalizes) {
        classes.most = NO_NODE;
        return classes;
    }
    classes.most = detach(reduce(OP_AMAX, classes.logits, BIT(classes.dim)));
    NodeId shifted = binary(OP_SUB, classes.logits, classes.most);
    classes.log_total = log_of_summed_exp(shifted, BIT(classes.dim));
    return classes;
}

static NodeId reduce_loss(Loss loss, int64_t reduction) {
    if (reduction < TJ_REDUCTION_NONE || reduction > TJ_REDUCTION_SUM) {
        abandon(TJ_INVALID, "%d is not a reduction", (int)reduction);
    }
    if (reduction == TJ_REDUCTION_NONE) {
        return loss.losses;
    }
    NodeId total = reduce(OP_SUM, loss.losses, UINT32_MAX);
    total = reduction == TJ_REDUCTION_MEAN ? binary(OP_DIV, total, loss.divisor) : total;
    return drop_dims(total, UINT32_MAX);
}

static NodeId cross_entropy_body(const Arguments *in) {
    NodeId target = in->operands[1].node;
    int64_t reduction = in->call->is.ints[1];
    bool normalizes = in->call->is.ints[2];
    bool has_probabilities = normalizes && dtype_is_float(dtype_of(target));
    require_float(in->x);
    Shape expected = shape_of(in->x);
    Shape given = shape_of(target);
    expected = shape_without(&expected, has_probabilities ? 0 : BIT(expected.rank > 1));
    if (rank_of(in->x) == 0 || !assume_same_shape(&expected, &given)) {
        abandon(TJ_INVALID, "a target of shape %s does not fit logits of shape %s",
                describe(target), describe(in->x));
    }

    tj_dtype dtype = dtype_promote(dtype_of(in->x), dtype_of(has_probabilities ? target : in->x));
    Classes classes = describe_classes(in, dtype_for_arithmetic(dtype), normalizes);
    Loss loss = has_probabilities ? loss_for_probabilities(&classes, target)
                                  : loss_for_indices(&classes, in->x, target, in->call->is.ints[0]);
    NodeId result = cast(reduce_loss(loss, reduction), dtype);
    return drop_dims(result, BIT(classes.dim));
}

tj_tensor *tj_cross_entropy_with(tj_tensor *logits, tj_tensor *target, tj_tensor *weight,
                                 int64_t ignore_index, tj_reduction reduction,
                                 double label_smoothing) {
    return dispatch(&(Call){
        "cross_entropy", cross_entropy_body, TENSORS(logits, target, weight), .optional = BIT(2),
        .is = {.ints = {ignore_index, reduction, true}, .reals = {label_smoothing}}});
}

tj_tensor *tj_cross_entropy(tj_tensor *logits, tj_tensor *target) {
    return tj_cross_entropy_with(logits, target, TJ_NONE, PYTORCH_IGNORE_INDEX, TJ_REDUCTION_MEAN,
                                 0);
}

tj_tensor *tj_nll_loss_with(tj_tensor *x, tj_tensor *target, tj_tensor *weight,
                            int64_t ignore_index, tj_reduction reduction) {
    return dispatch(&(Call){"nll_loss", cross_entropy_body, TENSORS(x, target, weight),
                            .optional = BIT(2), .is.ints = {ignore_index, reduction, false}});
}

tj_tensor *tj_nll_loss(tj_tensor *x, tj_tensor *target) {
    return tj_nll_loss_with(x, target, TJ_NONE, PYTORCH_IGNORE_INDEX, TJ_REDUCTION_MEAN);
}

static NodeId mse_loss_body(const Arguments *in) {
    tj_dtype dtype = promote(in->operands, 2);
    NodeId x = widen(cast(in->x, dtype));
    require_float(x);
    NodeId error = binary(OP_SUB, x, widen(cast(in->operands[1].node, dtype)));
    Loss loss = {binary(OP_MUL, error, error),
                 size_as(dtype_of(x), count_reduced(error, UINT32_MAX))};
    return cast(reduce_loss(loss, in->call->is.ints[0]), dtype);
}

tj_tensor *tj_mse_loss_with(tj_tensor *x, tj_tensor *target, tj_reduction reduction) {
    return dispatch(&(Call){"mse_loss", mse_loss_body, TENSORS(x, target), .is.ints = {reduction}});
}

tj_tensor *tj_mse_loss(tj_tensor *x, tj_tensor *target) {
    return tj_mse_loss_with(x, target, TJ_REDUCTION_MEAN);
}
