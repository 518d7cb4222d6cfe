/* Einsum as a series of steps, each of which contracts two tensors by one matmul. */
#include "tracer/ops/einsum.h"

#include <tracejit/products.h>

#include <inttypes.h>

#include "tracer/ops/build.h"

typedef struct {
    NodeId node;
    Labels labels;
} Factor;

static bool has(Labels labels, char label) {
    return labels_find(labels, label) >= 0;
}

/* The dimensions whose labels are also in `others`. */
static uint32_t dims_in(Labels labels, Labels others) {
    uint32_t dims = 0;
    for (int d = 0; d < labels_rank(labels); d++) {
        dims |= has(others, labels.of[d]) ? BIT(d) : 0;
    }
    return dims;
}

/* Appends the labels of those dimensions, unless they are there already. */
static Labels joined(Labels first, Labels more, uint32_t dims) {
    for (int d = 0; d < labels_rank(more); d++) {
        if ((dims & BIT(d)) && !has(first, more.of[d])) {
            require_rank_fits(labels_rank(first) + 1);
            first.of[labels_rank(first)] = more.of[d];
        }
    }
    return first;
}

static Labels only(Labels labels, uint32_t dims) {
    return joined((Labels){0}, labels, dims);
}

static _Noreturn void refuse_sizes(char label, const Size *a, const Size *b) {
    abandon(TJ_INVALID, "subscript %s is both %" PRId64 " and %" PRId64 " long",
            label > TJ_MAX_RANK ? (char[]){label, 0} : "...", a->example, b->example);
}

/* A label that occurs twice picks the diagonal. */
static Factor without_repeats(Factor x) {
    for (int d = rank_of(x.node) - 1; d > 0; d--) {
        int first = labels_find(x.labels, x.labels.of[d]);
        if (first == d) {
            continue;
        }
        if (!assume(size_at(x.node, first), RELATION_EQ, size_at(x.node, d))) {
            refuse_sizes(x.labels.of[d], size_at(x.node, first), size_at(x.node, d));
        }
        Shape shape = shape_of(x.node);
        shape.dims[d] = number_as_size(1);
        NodeId places = along(iota(shape.dims[first], device_of(x.node)), first, shape.rank);
        x.node = drop_dims(gather(x.node, d, expand(places, &shape)), BIT(d));
    }
    return (Factor){x.node, only(x.labels, UINT32_MAX)};
}

static Factor summed(Factor x, uint32_t kept_dims) {
    uint32_t dims = ~kept_dims & (BIT(rank_of(x.node)) - 1);
    if (dims == 0) {
        return x;
    }
    tj_dtype dtype = dtype_is_inexact(dtype_of(x.node)) ? dtype_of(x.node) : TJ_I64;
    NodeId sum = cast(reduce(OP_SUM, widen(cast(x.node, dtype)), dims), dtype);
    return (Factor){drop_dims(sum, dims), only(x.labels, kept_dims)};
}

/* Gives it exactly these dimensions; those that it lacks are 1. */
static NodeId arranged(Factor x, Labels order) {
    Node permute = {.op = OP_PERMUTE, .args = &x.node, .arg_count = 1};
    Shape shape = {.rank = labels_rank(order)};
    for (int d = 0, placed = 0; d < shape.rank; d++) {
        int own = labels_find(x.labels, order.of[d]);
        shape.dims[d] = own < 0 ? number_as_size(1) : size_at(x.node, own);
        if (own >= 0) {
            permute.order[placed++] = (uint8_t)own;
        }
    }
    return reshape(emit(permute), &shape);
}

static void broadcast_shared(Factor *a, Factor *b) {
    Shape left = shape_of(a->node);
    Shape right = shape_of(b->node);
    for (int d = 0; d < left.rank; d++) {
        int other = labels_find(b->labels, a->labels.of[d]);
        Shape both;
        if (other < 0) {
            continue;
        }
        if (!broadcast_shapes(&(Shape){1, {left.dims[d]}}, &(Shape){1, {right.dims[other]}},
                              &both)) {
            refuse_sizes(a->labels.of[d], left.dims[d], right.dims[other]);
        }
        left.dims[d] = right.dims[other] = both.dims[0];
    }
    a->node = expand(a->node, &left);
    b->node = expand(b->node, &right);
}

static NodeId as_matrices(Factor x, Labels batch, Labels rows, Labels columns) {
    NodeId ordered = arranged(x, joined(joined(batch, rows, UINT32_MAX), columns, UINT32_MAX));
    Shape shape = shape_of(ordered);
    shape.rank = labels_rank(batch);
    require_rank_fits(shape.rank + 2);
    shape.dims[shape.rank++] = count_reduced(x.node, dims_in(x.labels, rows));
    shape.dims[shape.rank++] = count_reduced(x.node, dims_in(x.labels, columns));
    return reshape(ordered, &shape);
}

static Factor matrix_product(Factor a, Factor b, Labels inner) {
    Labels batch = only(a.labels, dims_in(a.labels, b.labels) & ~dims_in(a.labels, inner));
    Labels rows = only(a.labels, ~dims_in(a.labels, b.labels));
    Labels columns = only(b.labels, ~dims_in(b.labels, a.labels));
    NodeId left = as_matrices(a, batch, rows, inner);
    NodeId product = matmul(left, as_matrices(b, batch, inner, columns), dtype_of(left));

    Labels labels = joined(joined(batch, rows, UINT32_MAX), columns, UINT32_MAX);
    Shape shape = {.rank = labels_rank(labels)};
    for (int d = 0; d < shape.rank; d++) {
        Factor owner = has(a.labels, labels.of[d]) ? a : b;
        shape.dims[d] = size_at(owner.node, labels_find(owner.labels, labels.of[d]));
    }
    return (Factor){reshape(product, &shape), labels};
}

static NodeId contracted(Factor a, Factor b, Labels result) {
    tj_dtype dtype = dtype_promote(dtype_of(a.node), dtype_of(b.node));
    a = summed(a, dims_in(a.labels, result) | dims_in(a.labels, b.labels));
    b = summed(b, dims_in(b.labels, result) | dims_in(b.labels, a.labels));
    broadcast_shared(&a, &b);
    Labels inner = only(a.labels, ~dims_in(a.labels, result));
    a.node = cast(a.node, dtype);
    b.node = cast(b.node, dtype);
    if (labels_rank(inner) > 0) {
        return arranged(matrix_product(a, b, inner), result);
    }
    NodeId left = widen(arranged(a, result));
    NodeId right = widen(arranged(b, result));
    return cast(binary(dtype == TJ_BOOL ? OP_AND : OP_MUL, left, right), dtype);
}

static NodeId step_body(const Arguments *in) {
    const int64_t *words = in->call->is.ints;
    Labels result = {.word = words[2]};
    Factor a = without_repeats((Factor){in->x, {.word = words[0]}});
    if (in->call->tensor_count == 1) {
        return arranged(summed(a, dims_in(a.labels, result)), result);
    }
    Factor b = without_repeats((Factor){in->operands[1].node, {.word = words[1]}});
    return contracted(a, b, result);
}

static bool is_needed_after(const Equation *equation, size_t step, size_t count, char label) {
    bool is_needed = has(equation->result, label);
    for (size_t later = step + 1; later < count; later++) {
        is_needed |= has(equation->operands[later], label);
    }
    return is_needed;
}

/* What is left of the product so far and of operand `step`. Fails if that is too much. */
static bool labels_after(const Equation *equation, size_t step, size_t count, Labels *labels) {
    Labels factors[] = {*labels, equation->operands[step]};
    *labels = step + 1 == count ? equation->result : (Labels){0};
    for (int i = 0; i < LENGTH(factors); i++) {
        for (int d = 0; d < labels_rank(factors[i]); d++) {
            char label = factors[i].of[d];
            if (has(*labels, label) || !is_needed_after(equation, step, count, label)) {
                continue;
            }
            if (labels_rank(*labels) == TJ_MAX_RANK) {
                fail(TJ_UNSUPPORTED, "einsum: a partial product needs a rank above %d",
                     TJ_MAX_RANK);
                return false;
            }
            labels->of[labels_rank(*labels)] = label;
        }
    }
    return true;
}

static tj_status check_arguments(const char *equation, tj_tensor *const *tensors, size_t count) {
    if (!equation || !tensors || count == 0 || count > MAX_EINSUM_TENSORS) {
        return fail(TJ_INVALID, "einsum: needs an equation and 1 to %d tensors, but got %zu",
                    MAX_EINSUM_TENSORS, tensors ? count : 0);
    }
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i]) {
            return fail_on_null("einsum");
        }
        if (tensors[i] == TJ_NONE) {
            return fail(TJ_INVALID, "einsum: tensor %zu is TJ_NONE, but it is not optional", i);
        }
    }
    return TJ_OK;
}

tj_tensor *tj_einsum(const char *equation, tj_tensor *const *tensors, size_t count) {
    Equation parsed;
    if (check_arguments(equation, tensors, count) != TJ_OK ||
        equation_parse(equation, tensors, count, &parsed) != TJ_OK) {
        return NULL;
    }
    tj_tensor *product = tensors[0];
    Labels labels = parsed.operands[0];
    if (count == 1) {
        return dispatch(&(Call){"einsum", step_body,
                                .sharing = labels_rank(labels) == labels_rank(parsed.result)
                                               ? SHARES_ALWAYS
                                               : SHARES_NOTHING,
                                TENSORS(product), .is.ints = {labels.word, 0, parsed.result.word}});
    }
    for (size_t step = 1; step < count; step++) {
        Labels before = labels;
        if (!labels_after(&parsed, step, count, &labels)) {
            return NULL;
        }
        product =
            dispatch(&(Call){"einsum", step_body, TENSORS(product, tensors[step]),
                             .is.ints = {before.word, parsed.operands[step].word, labels.word}});
    }
    return product;
}
