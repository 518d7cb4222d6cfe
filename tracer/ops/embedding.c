/* Rows of a table, alone and in bags. */
#include <tracejit/embedding.h>

#include <inttypes.h>
#include <math.h>

#include "tracer/ops/build.h"

enum {
    INDICES,
    WEIGHT,
    OFFSETS,
    SAMPLE_WEIGHTS
};

/* The words of a call. */
enum {
    HAS_PADDING,
    PADDING,
    SCALES_GRADIENT,
    MODE,
    HAS_LAST_OFFSET,
    SETTING_COUNT
};

static int64_t setting(const Arguments *in, int which) {
    return in->call->is.words[which];
}

static NodeId weight_of(const Arguments *in) {
    NodeId weight = in->operands[WEIGHT].node;
    if (rank_of(weight) != 2) {
        abandon(TJ_INVALID, "the weight must be a matrix, but has shape %s", describe(weight));
    }
    return weight;
}

static NodeId zeros(tj_dtype dtype, Shape shape, NodeId beside) {
    return repeat_scalar(constant(dtype, 0), &shape, device_of(beside));
}

/* For each number below `limit`, the sum of the `amounts` at which the vector `index` holds it. */
static NodeId tally(Indices kind, NodeId index, const Size *limit, NodeId amounts) {
    Shape shape = shape_of(index);
    return scatter_assuming(kind, zeros(TJ_I64, (Shape){1, {limit}}, index), 0, index,
                            expand(cast(amounts, TJ_I64), &shape), COMBINE_ADD);
}

static NodeId is_padding(const Arguments *in, NodeId indices) {
    if (!setting(in, HAS_PADDING)) {
        return zeros(TJ_BOOL, shape_of(indices), indices);
    }
    int64_t padding = setting(in, PADDING);
    const Size *rows = size_at(weight_of(in), 0);
    if (!assume(number_as_size(padding < 0 ? ~padding : padding), RELATION_LE,
                size_plus(rows, -1))) {
        abandon(TJ_OUT_OF_RANGE, "padding_idx %" PRId64 " is outside a weight of shape %s", padding,
                describe(weight_of(in)));
    }
    const Size *row = padding < 0 ? size_plus(rows, padding) : number_as_size(padding);
    return binary(OP_EQ, indices, size_as(TJ_I64, row));
}

static NodeId as_column(NodeId x) {
    return unsqueeze(x, rank_of(x));
}

static NodeId look_up(const Arguments *in, NodeId indices) {
    NodeId weight = weight_of(in);
    NodeId rows = index_select(weight, 0, indices);
    NodeId carrier = widen(rows);
    if (setting(in, SCALES_GRADIENT) && dtype_is_float(dtype_of(rows))) {
        NodeId counts =
            tally(INDICES_ANY, as_vector(indices), size_at(weight, 0), integer(TJ_I64, 1));
        NodeId own = as_column(index_select(counts, 0, indices));
        carrier = binary(OP_DIV, carrier, cast(own, dtype_of(carrier)));
    }
    if (setting(in, HAS_PADDING)) {
        carrier = replace_where(as_column(is_padding(in, indices)), 0, carrier);
    }
    bool is_plain = !setting(in, SCALES_GRADIENT) && !setting(in, HAS_PADDING);
    return is_plain ? rows : surrogate(rows, cast(carrier, dtype_of(rows)));
}

static NodeId embedding_body(const Arguments *in) {
    return look_up(in, as_index(in->x));
}

typedef struct {
    NodeId indices; /* a vector */
    NodeId owners;  /* the bag of each index; `count` for one that is past the last bag */
    const Size *count;
} Bags;

static Bags bags_of_rows(const Arguments *in) {
    Shape shape = shape_of(in->x);
    NodeId owners = expand(as_column(iota(shape.dims[0], device_of(in->x))), &shape);
    return (Bags){as_index(as_vector(in->x)), as_vector(owners), shape.dims[0]};
}

/* A bad offset is made a bad index, which the tally reports. */
static Bags bags_from_offsets(const Arguments *in) {
    NodeId offsets = as_index(in->operands[OFFSETS].node);
    int64_t extra = setting(in, HAS_LAST_OFFSET);
    if (!assume_at_least(size_at(offsets, 0), extra)) {
        abandon(TJ_INVALID, "include_last_offset needs at least one offset");
    }
    const Size *count = size_plus(size_at(offsets, 0), -extra);
    NodeId bags = iota(size_at(offsets, 0), device_of(offsets));
    NodeId earlier = gather(offsets, 0, with_number(OP_MAX, with_number(OP_SUB, bags, 1), 0));
    NodeId is_bad = where(with_number(OP_EQ, bags, 0), with_number(OP_NE, offsets, 0),
                          binary(OP_LT, offsets, earlier));
    const Size *length = size_at(in->x, 0);
    NodeId starts = tally(INDICES_GROUPED, replace_where(is_bad, -1, offsets), size_plus(length, 1),
                          integer(TJ_I64, 1));
    NodeId started = slice(scan(OP_CUMSUM, starts, 0), 0, number_as_size(0), length, 1);
    NodeId owners = with_number(OP_MAX, with_number(OP_SUB, started, 1), 0);
    return (Bags){as_index(in->x), owners, count};
}

static Bags bags_of(const Arguments *in) {
    NodeId offsets = in->operands[OFFSETS].node;
    if (rank_of(in->x) == 2 && offsets == NO_NODE) {
        return bags_of_rows(in);
    }
    if (rank_of(in->x) != 1 || offsets == NO_NODE || rank_of(offsets) != 1) {
        abandon(TJ_INVALID,
                "needs a matrix of indices, or vectors of indices and offsets, but got indices of "
                "shape %s and %s",
                describe(in->x), offsets == NO_NODE ? "no offsets" : describe(offsets));
    }
    return bags_from_offsets(in);
}

/* The result has a spare row, for what is in no bag. */
static NodeId join_rows(const Bags *bags, NodeId start, NodeId rows, Combine combine) {
    Shape shape = shape_of(rows);
    Shape joined = {2, {size_plus(bags->count, 1), shape.dims[1]}};
    return scatter_assuming(INDICES_GROUPED, repeat_scalar(start, &joined, device_of(rows)), 0,
                            expand(as_column(bags->owners), &shape), rows, combine);
}

/* The first of equal maxima gets the gradient. */
static NodeId bag_maxima(const Bags *bags, NodeId rows, NodeId is_kept) {
    tj_dtype dtype = dtype_of(rows);
    NodeId maxima = join_rows(bags, constant(dtype, -INFINITY), detach(rows), COMBINE_MAX);
    NodeId is_best = binary(OP_EQ, rows, index_select(maxima, 0, bags->owners));
    NodeId positions = as_column(iota(size_at(rows, 0), device_of(rows)));
    NodeId nowhere = integer(TJ_I64, INT64_MAX);
    NodeId candidates = where(binary(OP_AND, is_best, is_kept), positions, nowhere);
    NodeId firsts =
        index_select(join_rows(bags, nowhere, candidates, COMBINE_MIN), 0, bags->owners);
    NodeId winners = replace_where(binary(OP_NE, firsts, positions), 0, rows);
    return surrogate(maxima, join_rows(bags, constant(dtype, 0), winners, COMBINE_ADD));
}

static NodeId sample_weights_of(const Arguments *in) {
    NodeId factors = in->operands[SAMPLE_WEIGHTS].node;
    Shape wanted = shape_of(in->x);
    Shape given = shape_of(factors);
    if (setting(in, MODE) != TJ_BAG_SUM) {
        abandon(TJ_UNSUPPORTED, "only a sum takes per_sample_weights");
    }
    require_dtype_of(weight_of(in), factors, "per_sample_weights");
    if (!assume_same_shape(&wanted, &given)) {
        abandon(TJ_INVALID, "per_sample_weights must have shape %s, but have shape %s",
                describe(in->x), describe(factors));
    }
    return as_column(widen(as_vector(factors)));
}

static NodeId join_bags(const Arguments *in, const Bags *bags) {
    int64_t mode = setting(in, MODE);
    NodeId rows = widen(look_up(in, bags->indices));
    if (in->operands[SAMPLE_WEIGHTS].node != NO_NODE) {
        rows = binary(OP_MUL, rows, sample_weights_of(in));
    }
    NodeId is_left_out = is_padding(in, bags->indices);
    NodeId is_kept = unary(OP_NOT, is_left_out);
    rows = replace_where(as_column(is_left_out), mode == TJ_BAG_MAX ? -INFINITY : 0, rows);
    NodeId sizes =
        as_column(tally(INDICES_GROUPED, bags->owners, size_plus(bags->count, 1), is_kept));
    if (mode == TJ_BAG_MAX) {
        NodeId maxima = bag_maxima(bags, rows, as_column(is_kept));
        return replace_where(with_number(OP_EQ, sizes, 0), 0, maxima);
    }
    NodeId sums = join_rows(bags, constant(dtype_of(rows), 0), rows, COMBINE_ADD);
    NodeId divisors = cast(with_number(OP_MAX, sizes, 1), dtype_of(rows));
    return mode == TJ_BAG_MEAN ? binary(OP_DIV, sums, divisors) : sums;
}

static NodeId embedding_bag_body(const Arguments *in) {
    int64_t mode = setting(in, MODE);
    if (mode < TJ_BAG_SUM || mode > TJ_BAG_MAX) {
        abandon(TJ_INVALID, "%d is not a mode", (int)mode);
    }
    if (mode == TJ_BAG_MAX && setting(in, SCALES_GRADIENT)) {
        abandon(TJ_UNSUPPORTED, "a maximum does not take scale_grad_by_freq");
    }
    require_float(weight_of(in));
    Bags bags = bags_of(in);
    NodeId joined = slice(join_bags(in, &bags), 0, number_as_size(0), bags.count, 1);
    return cast(joined, dtype_of(weight_of(in)));
}

static tj_tensor *dispatch_lookup(Call call, int64_t settings[SETTING_COUNT],
                                  const tj_tensor *padding_idx) {
    if (!padding_idx) {
        fail_on_null(call.name);
        return NULL;
    }
    if (padding_idx != TJ_NONE &&
        (!padding_idx->is_number || padding_idx->trace || padding_idx->dtype != TJ_I64)) {
        fail(TJ_INVALID, "%s: padding_idx must be a C integer or TJ_NONE", call.name);
        return NULL;
    }
    settings[HAS_PADDING] = padding_idx != TJ_NONE;
    settings[PADDING] = padding_idx != TJ_NONE ? padding_idx->number : 0;
    call.is.words = settings;
    call.is.word_count = SETTING_COUNT;
    return dispatch(&call);
}

tj_tensor *tj_embedding(tj_tensor *indices, tj_tensor *weight) {
    return tj_embedding_with(indices, weight, TJ_NONE, false);
}

tj_tensor *tj_embedding_with(tj_tensor *indices, tj_tensor *weight, tj_tensor *padding_idx,
                             bool scale_grad_by_freq) {
    int64_t settings[SETTING_COUNT] = {[SCALES_GRADIENT] = scale_grad_by_freq};
    return dispatch_lookup((Call){"embedding", embedding_body, TENSORS(indices, weight)}, settings,
                           padding_idx);
}

tj_tensor *tj_embedding_bag(tj_tensor *indices, tj_tensor *weight, tj_tensor *offsets,
                            tj_bag_mode mode) {
    return tj_embedding_bag_with(indices, weight, offsets, false, mode, TJ_NONE, false, TJ_NONE);
}

tj_tensor *tj_embedding_bag_with(tj_tensor *indices, tj_tensor *weight, tj_tensor *offsets,
                                 bool scale_grad_by_freq, tj_bag_mode mode,
                                 tj_tensor *per_sample_weights, bool include_last_offset,
                                 tj_tensor *padding_idx) {
    int64_t settings[SETTING_COUNT] = {[SCALES_GRADIENT] = scale_grad_by_freq,
                                       [MODE] = mode,
                                       [HAS_LAST_OFFSET] = include_last_offset};
    Call call = {"embedding_bag", embedding_bag_body,
                 TENSORS(indices, weight, offsets, per_sample_weights),
                 .optional = BIT(OFFSETS) | BIT(SAMPLE_WEIGHTS)};
    return dispatch_lookup(call, settings, padding_idx);
}

/* A repeated index brings the same row each time, since all are read before any is written. */
static NodeId renorm_body(const Arguments *in) {
    static const double EPSILON = 1e-7;
    double max_norm = in->call->is.reals[0];
    NodeId weight = weight_of(in);
    require_float(weight);
    Operand indices = {as_index(as_vector(in->x)), false};
    NodeId index = resolve_indices(weight, &indices, 1).index;
    NodeId rows = widen(index_select(weight, 0, index));
    NodeId norms = norm_of(rows, in->call->is.reals[1], BIT(1));
    NodeId factors = from_number(OP_DIV, max_norm, with_number(OP_ADD, norms, EPSILON));
    rows = where(from_number(OP_LT, max_norm, norms), binary(OP_MUL, rows, factors), rows);
    Shape shape = shape_of(rows);
    return surrogate(scatter_assuming(INDICES_UNORDERED, weight, 0,
                                      expand(as_column(index), &shape),
                                      cast(rows, dtype_of(weight)), COMBINE_REPLACE),
                     weight);
}

tj_tensor *tj_embedding_renorm_(tj_tensor *weight, tj_tensor *indices, double max_norm,
                                double norm_type) {
    return dispatch(&(Call){"embedding_renorm_", renorm_body, INTO(weight),
                            TENSORS(indices, weight), .is.reals = {max_norm, norm_type}});
}
