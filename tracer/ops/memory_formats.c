/* A tensor in another memory format is a row-major one, with its dimensions permuted back. */
#include <tracejit/strides.h>

#include "tracer/ops/build.h"
#include "tracer/sparse/sparse.h"

typedef struct {
    const char *name;
    tj_tensor *x; /* NULL where there is only a shape */
    tj_memory_format format;
    tj_dims order;     /* from the outermost dimension in memory to the innermost */
    const Size *doubt; /* of a preserved order: above 0 where a replay's x has another */
    tj_tensor *packed;
    bool is_contiguous;
} Arrangement;

static int rank_for(tj_memory_format format) {
    if (format == TJ_CHANNELS_LAST_3D) {
        return 5;
    }
    return format == TJ_CHANNELS_LAST ? 4 : -1;
}

static tj_dims order_for(tj_memory_format format, int rank) {
    tj_dims order = {.count = rank};
    bool is_channels_last = rank_for(format) > 0;
    for (int d = 1; d < rank; d++) {
        order.dims[d] = is_channels_last ? d + 1 : d;
    }
    if (is_channels_last) {
        order.dims[rank - 1] = 1;
    }
    return order;
}

static bool is_identity(const tj_dims *order) {
    for (int d = 0; d < order->count; d++) {
        if (order->dims[d] != d) {
            return false;
        }
    }
    return true;
}

/* Where the example has gaps, only the same sizes and strides are sure to give its order. */
static const Size *departure_from_example(const Shape *shape) {
    const Size *departure = number_as_size(0);
    for (int d = 0; d < shape->rank; d++) {
        const Size *change = size_plus(shape->dims[d], -shape->dims[d]->example);
        departure = size_max(departure, size_max(change, size_times(change, -1)));
    }
    return departure;
}

static void preserve_traced_order(void *context) {
    Arrangement *work = context;
    Alias *alias = trace_alias_of(work->x);
    Location location = alias_locate(alias, LOCATE_STRIDES);
    Shape shape = shape_of(alias->first_node);
    const Shape *strides = &location.placement.strides;
    Layout example = example_layout(&shape, strides);
    work->order = layout_order(&example);
    const Size *doubt = obstacles_to_order(&shape, strides, &work->order);
    if (doubt->example > 0) {
        doubt = size_max(departure_from_example(&shape), departure_from_example(strides));
    }
    work->doubt = size_max(doubt, location.doubt);
}

static tj_status check_format(const Arrangement *work, bool may_preserve) {
    if ((int)work->format < 0 || work->format > TJ_PRESERVE_FORMAT) {
        return fail(TJ_INVALID, "%s: %d is not a memory format", work->name, (int)work->format);
    }
    if (work->format == TJ_PRESERVE_FORMAT && !may_preserve) {
        return fail(TJ_INVALID, "%s: only empty_like and clone take preserve_format", work->name);
    }
    return TJ_OK;
}

static tj_status choose_order(Arrangement *work, int rank) {
    int needed = rank_for(work->format);
    if (needed > 0 && rank != needed) {
        return fail(TJ_INVALID, "%s: channels_last%s needs rank %d, but got rank %d", work->name,
                    needed == 5 ? "_3d" : "", needed, rank);
    }
    if (work->format != TJ_PRESERVE_FORMAT) {
        work->order = order_for(work->format, rank);
    } else if (current_trace()) {
        return trace_attempt(work->name, preserve_traced_order, work);
    } else {
        work->order = layout_order(&work->x->layout);
    }
    return TJ_OK;
}

static bool begin(Arrangement *work, bool may_preserve) {
    return check_dense(work->name, work->x) == TJ_OK && check_format(work, may_preserve) == TJ_OK &&
           choose_order(work, tj_rank(work->x)) == TJ_OK;
}

static Layout permuted_layout(const Layout *layout, const tj_dims *order) {
    Layout permuted = {.rank = layout->rank};
    for (int d = 0; d < layout->rank; d++) {
        permuted.sizes[d] = layout->sizes[order->dims[d]];
        permuted.strides[d] = layout->strides[order->dims[d]];
    }
    return permuted;
}

/* Unlike an eager tj_permute, this keeps the strides of the dimensions of size 1. */
static tj_tensor *permuted(tj_tensor *x, tj_dims order) {
    if (!x || is_identity(&order)) {
        return x;
    }
    if (current_trace() || x->trace) {
        return tj_permute(x, order);
    }
    Layout layout = permuted_layout(&x->layout, &order);
    return scope_adopt(tensor_view(x, &layout, 0));
}

/* The doubt becomes a guard only if the model goes on to depend on the strides. */
static void note_arrangement(void *context) {
    const Arrangement *work = context;
    Alias *alias = trace_alias_of(work->packed);
    alias->family->keeps_layout |= !is_identity(&work->order);
    if (work->doubt) {
        alias->obstacles = work->doubt;
    }
}

static tj_tensor *finish(Arrangement *work, tj_tensor *packed) {
    work->packed = packed;
    if (!packed || (packed->trace && trace_attempt(work->name, note_arrangement, work) != TJ_OK)) {
        return NULL;
    }
    tj_dims inverse = {.count = work->order.count};
    for (int d = 0; d < inverse.count; d++) {
        inverse.dims[work->order.dims[d]] = d;
    }
    return permuted(packed, inverse);
}

static tj_tensor *finish_empty(Arrangement *work, tj_shape shape, tj_options options) {
    tj_shape in_memory = {.rank = shape.rank};
    for (int d = 0; d < shape.rank; d++) {
        in_memory.dims[d] = shape.dims[work->order.dims[d]];
    }
    return finish(work, new_empty(work->name, in_memory, options));
}

tj_tensor *tj_empty_with(tj_shape shape, tj_options options, tj_memory_format memory_format) {
    Arrangement work = {"empty", .format = memory_format};
    bool is_valid = check_shape(work.name, &shape) == TJ_OK &&
                    check_format(&work, false) == TJ_OK && choose_order(&work, shape.rank) == TJ_OK;
    return is_valid ? finish_empty(&work, shape, options) : NULL;
}

tj_tensor *tj_empty_like_with(tj_tensor *x, tj_options options, tj_memory_format memory_format) {
    if (tensor_is_sparse(x) && memory_format == TJ_PRESERVE_FORMAT) {
        return tj_to(sparse_zeros_like("empty_like", x), options, false);
    }
    Arrangement work = {"empty_like", x, .format = memory_format};
    return begin(&work, true) ? finish_empty(&work, tj_shape_of(x), options) : NULL;
}

tj_tensor *tj_empty_like(tj_tensor *x) {
    return tj_empty_like_with(x, tj_options_of(x), TJ_PRESERVE_FORMAT);
}

tj_tensor *tj_clone_with(tj_tensor *x, tj_memory_format memory_format) {
    Arrangement work = {"clone", x, .format = memory_format};
    return begin(&work, true) ? finish(&work, tj_clone(permuted(x, work.order))) : NULL;
}

static bool lies_in_order(const tj_tensor *x, const tj_dims *order) {
    Layout layout = permuted_layout(&x->layout, order);
    return layout_is_row_major(&layout);
}

tj_tensor *tj_contiguous_with(tj_tensor *x, tj_memory_format memory_format) {
    Arrangement work = {"contiguous", x, .format = memory_format};
    if (!begin(&work, false)) {
        return NULL;
    }
    if (!x->trace && lies_in_order(x, &work.order)) {
        return scope_adopt(tj_retain(x));
    }
    return finish(&work, tj_contiguous(permuted(x, work.order)));
}

static void decide_contiguity(void *context) {
    Arrangement *work = context;
    Alias *alias = trace_alias_of(work->x);
    Shape shape = shape_of(alias->first_node);
    Shape strides = alias_locate_surely(alias, LOCATE_STRIDES).placement.strides;
    work->is_contiguous =
        decide(obstacles_to_order(&shape, &strides, &work->order), RELATION_LE, number_as_size(0));
}

bool tj_is_contiguous_with(const tj_tensor *x, tj_memory_format memory_format) {
    Arrangement work = {"is_contiguous", (tj_tensor *)x, .format = memory_format};
    bool has_other_rank = rank_for(memory_format) > 0 && tj_rank(x) != rank_for(memory_format);
    if ((tj_rank(x) >= 0 && has_other_rank) || !begin(&work, false)) {
        return false;
    }
    if (!x->trace) {
        return lies_in_order(x, &work.order);
    }
    if (!current_trace()) {
        check_real(work.name, x);
        return false;
    }
    return trace_attempt(work.name, decide_contiguity, &work) == TJ_OK && work.is_contiguous;
}

bool tj_is_contiguous(const tj_tensor *x) {
    return tj_is_contiguous_with(x, TJ_CONTIGUOUS_FORMAT);
}
