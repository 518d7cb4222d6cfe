/* The different elements or slices of a tensor, here called items. In order, equal items form runs.
 * Each step is an op of its own, so that the results share one sort eagerly too. */
#include <tracejit/sort.h>

#include "tracer/ops/build.h"

/* The operands of every step. Those that are not known yet are TJ_NONE. */
enum {
    X,
    ORDER,   /* TJ_NONE for the order that the items have */
    TALLIES, /* for each item in order, the runs that have started */
    STARTS,  /* of the runs */
    OPERAND_COUNT
};

static bool takes_elements(const Arguments *in) {
    return in->call->is.ints[1];
}

static int dim_of_items(const Arguments *in) {
    if (rank_of(in->x) == 0) {
        abandon(TJ_OUT_OF_RANGE, "a tensor of shape [] has no dimension %d",
                (int)in->call->is.ints[0]);
    }
    return wrap_dim(in->call->is.ints[0], rank_of(in->x));
}

/* A vector of elements, or a matrix with a row for each slice. */
static NodeId items_of(const Arguments *in) {
    if (takes_elements(in)) {
        return as_vector(in->x);
    }
    int dim = dim_of_items(in);
    NodeId x = in->x;
    for (int d = dim; d > 0; d--) {
        x = transpose(x, d, d - 1);
    }
    return reshape(x, &(Shape){2, {size_at(x, 0), count_reduced(x, ~BIT(0))}});
}

static NodeId order_body(const Arguments *in) {
    if (takes_elements(in)) {
        return argsort(items_of(in), 0, false);
    }
    NodeId keys = sortable(items_of(in));
    return emit((Node){.op = OP_LEXSORT, .args = &keys, .arg_count = 1});
}

/* Where the items with these ranks lie in x. */
static NodeId places_of(const Arguments *in, NodeId ranks) {
    NodeId order = in->operands[ORDER].node;
    return order == NO_NODE ? ranks : gather(order, 0, ranks);
}

static NodeId tallies_body(const Arguments *in) {
    NodeId items = items_of(in);
    NodeId order = in->operands[ORDER].node;
    NodeId ranks = iota(size_at(items, 0), device_of(items));
    NodeId earlier = with_number(OP_MAX, with_number(OP_SUB, ranks, 1), 0);
    NodeId own = order == NO_NODE ? items : index_select(items, 0, order);
    /* Elements are worth putting in order once, and slices too large for that. */
    NodeId previous = takes_elements(in) ? gather(own, 0, earlier)
                                         : index_select(items, 0, places_of(in, earlier));
    NodeId differs = binary(OP_NE, widen(own), widen(previous));
    if (!takes_elements(in)) {
        differs = drop_dims(reduce(OP_AMAX, differs, BIT(1)), BIT(1));
    }
    NodeId starts_run = binary(OP_OR, differs, with_number(OP_EQ, ranks, 0));
    return scan(OP_CUMSUM, cast(starts_run, TJ_I64), 0);
}

static NodeId starts_body(const Arguments *in) {
    return tallied_positions(in->operands[TALLIES].node, size_at_least(in->sizes[0], 0));
}

static NodeId values_body(const Arguments *in) {
    NodeId places = places_of(in, in->operands[STARTS].node);
    return takes_elements(in) ? gather(as_vector(in->x), 0, places)
                              : index_select(in->x, dim_of_items(in), places);
}

static NodeId inverse_body(const Arguments *in) {
    NodeId runs = with_number(OP_SUB, in->operands[TALLIES].node, 1);
    NodeId order = in->operands[ORDER].node;
    if (order != NO_NODE) {
        Shape line = shape_of(runs);
        NodeId zeros = repeat_scalar(integer(TJ_I64, 0), &line, device_of(runs));
        runs = scatter_assuming(INDICES_UNORDERED, zeros, 0, order, runs, COMBINE_REPLACE);
    }
    Shape shape = shape_of(takes_elements(in) ? in->x : runs);
    return reshape(runs, &shape);
}

static NodeId counts_body(const Arguments *in) {
    NodeId starts = in->operands[STARTS].node;
    NodeId runs = iota(size_at(starts, 0), device_of(starts));
    NodeId last = size_as(TJ_I64, size_plus(size_at(starts, 0), -1));
    NodeId next = gather(starts, 0, binary(OP_MIN, with_number(OP_ADD, runs, 1), last));
    NodeId end = size_as(TJ_I64, size_at(in->operands[TALLIES].node, 0));
    return binary(OP_SUB, where(binary(OP_EQ, runs, last), end, next), starts);
}

static tj_tensor *take_step(Call call, OpBody *body) {
    call.body = body;
    return dispatch(&call);
}

static tj_status find_unique(Call call, tj_tensor *x, bool sorts, tj_tensor **values,
                             tj_tensor **inverse, tj_tensor **counts) {
    tj_tensor *operands[OPERAND_COUNT] = {x, TJ_NONE, TJ_NONE, TJ_NONE};
    call.tensors = operands;
    call.tensor_count = OPERAND_COUNT;
    call.optional = ~BIT(X);
    operands[ORDER] = sorts ? take_step(call, order_body) : TJ_NONE;
    operands[TALLIES] = take_step(call, tallies_body);
    /* Before the count, so that it need not wait for that. */
    tj_tensor *runs = inverse ? take_step(call, inverse_body) : operands[TALLIES];
    if (values || counts) {
        Call sized = call;
        sized.sizes[sized.size_count++] = count_tallied(call.name, operands[TALLIES]);
        operands[STARTS] = take_step(sized, starts_body);
    }
    tj_tensor *items = values ? take_step(call, values_body) : TJ_NONE;
    tj_tensor *lengths = counts ? take_step(call, counts_body) : TJ_NONE;
    tj_status status = deliver_pair(runs ? items : NULL, lengths, values, counts);
    if (inverse) {
        *inverse = status == TJ_OK ? runs : NULL;
    }
    return status;
}

tj_status tj_unique(tj_tensor *x, int dim, tj_tensor **values, tj_tensor **inverse,
                    tj_tensor **counts) {
    return find_unique((Call){"unique", .is.ints = {dim}}, x, true, values, inverse, counts);
}

tj_status tj_unique_all(tj_tensor *x, tj_tensor **values, tj_tensor **inverse, tj_tensor **counts) {
    return find_unique((Call){"unique", .is.ints = {0, true}}, x, true, values, inverse, counts);
}

tj_status tj_unique_consecutive(tj_tensor *x, int dim, tj_tensor **values, tj_tensor **inverse,
                                tj_tensor **counts) {
    Call call = {"unique_consecutive", .is.ints = {dim}};
    return find_unique(call, x, false, values, inverse, counts);
}

tj_status tj_unique_consecutive_all(tj_tensor *x, tj_tensor **values, tj_tensor **inverse,
                                    tj_tensor **counts) {
    Call call = {"unique_consecutive", .is.ints = {0, true}};
    return find_unique(call, x, false, values, inverse, counts);
}
