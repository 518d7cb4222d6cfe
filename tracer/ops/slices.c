/* Views of a part of one dimension. */
#include <tracejit/rearrange.h>

#include <inttypes.h>

#include "tracer/ops/build.h"

/* Beyond any size, and far from overflowing. */
static const int64_t FARTHEST = INT64_C(1) << 59;

NodeId slice(NodeId x, int dim, const Size *start, const Size *length, int64_t step) {
    Shape shape = shape_of(x);
    shape.dims[dim] = length;
    Node node = {.op = OP_SLICE, .args = &x, .arg_count = 1, .shape = &shape, .dim = dim};
    node.size = start;
    node.step = step;
    return emit(node);
}

static int sliced_dim(const Arguments *in) {
    if (rank_of(in->x) == 0) {
        abandon(TJ_INVALID, "needs a dimension, but got shape []");
    }
    return wrap_dim(in->call->is.ints[0], rank_of(in->x));
}

/* A negative position counts from the end. This needs no guard on its sign. */
static const Size *from_start(const Size *position, const Size *size) {
    return size_add(position, size_mul(size, size_less(position, number_as_size(0))));
}

/* Clamps nest from slice to slice. Past some depth they become guards, where the example allows. */
static bool assume_unclamped(const Size *start, const Size *end, const Size *size) {
    enum {
        MOST_CLAMPED_DEPTH = 8
    };
    bool is_inside =
        0 <= start->example && start->example <= end->example && end->example <= size->example;
    return size->depth > MOST_CLAMPED_DEPTH && is_inside && assume_at_least(start, 0) &&
           assume(start, RELATION_LE, end) && assume(end, RELATION_LE, size);
}

static NodeId slice_body(const Arguments *in) {
    int dim = sliced_dim(in);
    int64_t step = min_i64(in->call->is.ints[1], FARTHEST);
    if (step <= 0) {
        abandon(TJ_INVALID, "the step must be positive, but is %" PRId64, step);
    }
    const Size *size = size_at(in->x, dim);
    const Size *start =
        size_is(in->sizes[0], -FARTHEST) ? number_as_size(0) : from_start(in->sizes[0], size);
    const Size *end = size_is(in->sizes[1], FARTHEST) ? size : from_start(in->sizes[1], size);
    const Size *span = size_sub(end, start);
    if (!assume_unclamped(start, end, size)) {
        /* A start past the end, or an end before 0, only matters to an empty slice. Leaving them be
         * gives x[1:] and x[:-1] one length. */
        start = size_at_least(start, 0);
        span = size_at_least(size_sub(size_min(end, size), start), 0);
    }
    return slice(in->x, dim, start, size_chunks(span, step), step);
}

static tj_size within_reach(tj_size position) {
    return position.expression ? position
                               : tj_size_of(max_i64(min_i64(position.value, FARTHEST), -FARTHEST));
}

tj_tensor *tj_slice(tj_tensor *x, int dim, tj_size start, tj_size end, int64_t step) {
    return dispatch(&(Call){"slice", slice_body, .sharing = SHARES_ALWAYS, TENSORS(x),
                            .sizes = {within_reach(start), within_reach(end)}, .size_count = 2,
                            .is.ints = {dim, step}});
}

static NodeId narrow_body(const Arguments *in) {
    int dim = sliced_dim(in);
    const Size *size = size_at(in->x, dim);
    const Size *start = from_start(in->sizes[0], size);
    const Size *length = in->sizes[1];
    if (!assume_at_least(start, 0) || !assume_at_least(length, 0) ||
        !assume(size_add(start, length), RELATION_LE, size)) {
        abandon(TJ_OUT_OF_RANGE,
                "%" PRId64 " elements from position %" PRId64 " do not fit dimension %d of %s",
                length->example, in->sizes[0]->example, dim, describe(in->x));
    }
    return slice(in->x, dim, start, length, 1);
}

tj_tensor *tj_narrow(tj_tensor *x, int dim, tj_size start, tj_size length) {
    return dispatch(&(Call){"narrow", narrow_body, .sharing = SHARES_ALWAYS, TENSORS(x),
                            .sizes = {start, length}, .size_count = 2, .is.ints = {dim}});
}

static NodeId select_body(const Arguments *in) {
    int dim = sliced_dim(in);
    const Size *size = size_at(in->x, dim);
    const Size *index = from_start(in->sizes[0], size);
    if (!assume_at_least(index, 0) || !assume(size_plus(index, 1), RELATION_LE, size)) {
        abandon(TJ_OUT_OF_RANGE, "index %" PRId64 " is out of range for dimension %d of %s",
                in->sizes[0]->example, dim, describe(in->x));
    }
    return drop_dims(slice(in->x, dim, index, number_as_size(1), 1), BIT(dim));
}

tj_tensor *tj_select(tj_tensor *x, int dim, tj_size index) {
    return dispatch(&(Call){"select", select_body, .sharing = SHARES_ALWAYS, TENSORS(x),
                            .sizes = {index}, .size_count = 1, .is.ints = {dim}});
}

/* Part `index` of `count`, all of one length but the last, which is not empty unless all are. */
static NodeId take_part(const Arguments *in, const Size *length) {
    int dim = sliced_dim(in);
    int64_t count = in->call->is.ints[1];
    int64_t index = in->call->is.ints[2];
    const Size *size = size_at(in->x, dim);
    const Size *last_start = size_times(length, count - 1);
    const Size *least = count > 1 ? size_add(last_start, size_at_most(length, 1)) : last_start;
    if (!assume_at_least(length, 0) || !assume(least, RELATION_LE, size) ||
        !assume(size, RELATION_LE, size_times(length, count))) {
        abandon(TJ_INVALID, "dimension %d of %s does not make %" PRId64 " parts of %" PRId64, dim,
                describe(in->x), count, length->example);
    }
    const Size *own_length = index == count - 1 ? size_sub(size, last_start) : length;
    return slice(in->x, dim, size_times(length, index), own_length, 1);
}

static NodeId split_body(const Arguments *in) {
    return take_part(in, in->sizes[0]);
}

static NodeId chunk_body(const Arguments *in) {
    return take_part(in, size_chunks(size_at(in->x, sliced_dim(in)), in->call->is.ints[1]));
}

static tj_status check_room(const char *name, tj_tensor **parts, size_t count) {
    if (!parts || count == 0 || count > MAX_GRAPH_PORTS) {
        return fail(TJ_INVALID, "%s: needs room for 1 to %d parts, but got %zu", name,
                    MAX_GRAPH_PORTS, parts ? count : 0);
    }
    return TJ_OK;
}

/* After one of them has failed. */
static tj_status forget_parts(tj_tensor **parts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        parts[i] = NULL;
    }
    return tj_error_status();
}

static tj_status take_parts(Call call, int dim, tj_tensor **parts, size_t count) {
    tj_status status = check_room(call.name, parts, count);
    for (size_t i = 0; status == TJ_OK && i < count; i++) {
        call.is = (Attributes){.ints = {dim, (int64_t)count, (int64_t)i}};
        parts[i] = dispatch(&call);
        status = parts[i] ? TJ_OK : forget_parts(parts, count);
    }
    return status;
}

tj_status tj_split(tj_tensor *x, tj_size split_size, int dim, tj_tensor **parts, size_t count) {
    Call call = {
        "split",        split_body, .sharing = SHARES_ALWAYS, TENSORS(x), .sizes = {split_size},
        .size_count = 1};
    return take_parts(call, dim, parts, count);
}

tj_status tj_chunk(tj_tensor *x, size_t count, int dim, tj_tensor **parts) {
    return take_parts((Call){"chunk", chunk_body, .sharing = SHARES_ALWAYS, TENSORS(x)}, dim, parts,
                      count);
}

static NodeId unbind_body(const Arguments *in) {
    int dim = sliced_dim(in);
    int64_t count = in->call->is.ints[1];
    if (!assume_constant(size_at(in->x, dim), count)) {
        abandon(TJ_INVALID, "dimension %d of %s does not make %" PRId64 " parts", dim,
                describe(in->x), count);
    }
    return select_body(in);
}

tj_status tj_unbind(tj_tensor *x, int dim, tj_tensor **parts, size_t count) {
    tj_status status = check_room("unbind", parts, count);
    for (size_t i = 0; status == TJ_OK && i < count; i++) {
        parts[i] = dispatch(&(Call){"unbind", unbind_body, .sharing = SHARES_ALWAYS, TENSORS(x),
                                    .sizes = {tj_size_of((int64_t)i)}, .size_count = 1,
                                    .is.ints = {dim, (int64_t)count}});
        status = parts[i] ? TJ_OK : forget_parts(parts, count);
    }
    return status;
}

static NodeId sized_part_body(const Arguments *in) {
    int dim = sliced_dim(in);
    bool is_last = in->call->is.ints[1];
    const Size *end = size_add(in->sizes[0], in->sizes[1]);
    if (!assume_at_least(in->sizes[1], 0) ||
        !assume(end, is_last ? RELATION_EQ : RELATION_LE, size_at(in->x, dim))) {
        abandon(TJ_INVALID, "the sizes must not be negative, and add up to dimension %d of %s", dim,
                describe(in->x));
    }
    return slice(in->x, dim, in->sizes[0], in->sizes[1], 1);
}

tj_status tj_split_with_sizes(tj_tensor *x, const tj_size *split_sizes, int dim, tj_tensor **parts,
                              size_t count) {
    if (!split_sizes) {
        return fail(TJ_INVALID, "split_with_sizes: the sizes are NULL");
    }
    tj_status status = check_room("split_with_sizes", parts, count);
    tj_size start = tj_size_of(0);
    for (size_t i = 0; status == TJ_OK && i < count; i++) {
        parts[i] = dispatch(&(Call){"split_with_sizes", sized_part_body, .sharing = SHARES_ALWAYS,
                                    TENSORS(x), .sizes = {start, split_sizes[i]}, .size_count = 2,
                                    .is.ints = {dim, i + 1 == count}});
        status = parts[i] ? TJ_OK : forget_parts(parts, count);
        start = parts[i] ? tj_size_add(start, split_sizes[i]) : start;
    }
    return status;
}
