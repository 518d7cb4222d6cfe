/* Views of any elements of a storage. A graph knows no storage, so a trace looks for a tensor that
 * holds those elements without gaps, and views that as a vector in the order of its memory. */
#include <inttypes.h>

#include <tracejit/strides.h>

#include "tracer/ops/build.h"

typedef struct {
    tj_tensor *x;
    const tj_shape *size;
    const tj_shape *stride;
    const tj_size *storage_offset; /* NULL: that of x */
    const Alias *result;
} Request;

static Shape traced_shape(const tj_shape *shape) {
    Shape traced = {.rank = shape->rank};
    for (int d = 0; d < traced.rank; d++) {
        traced.dims[d] = trace_size_of(shape->dims[d]);
    }
    return traced;
}

static bool is_zero_in_example(const Size *obstacles) {
    return obstacles->example <= 0;
}

/* Gives NO_NODE, and guards nothing, unless the example's elements all belong to `holder`. */
static NodeId view_within(Alias *holder, const Location *location, const Shape *shape,
                          Placement wanted) {
    Shape own = shape_of(holder->first_node);
    const Shape *strides = &location->placement.strides;
    Layout example = example_layout(&own, strides);
    tj_dims order = layout_order(&example);
    const Size *gaps = obstacles_to_order(&own, strides, &order);
    const Size *count = shape_numel(current_trace()->graph->sizes, &own);
    wanted.offset = size_sub(wanted.offset, location->placement.offset);
    if (!is_zero_in_example(gaps) ||
        !is_zero_in_example(placement_overrun(&wanted, shape, count))) {
        return NO_NODE;
    }
    assume(gaps, RELATION_LE, number_as_size(0));
    wanted.offset = settle_strides(wanted.offset);
    if (!assume(placement_overrun(&wanted, shape, count), RELATION_LE, number_as_size(0))) {
        return NO_NODE;
    }
    NodeId x = alias_read(holder);
    Node in_memory = {.op = OP_PERMUTE, .args = &x, .arg_count = 1};
    for (int d = 0; d < own.rank; d++) {
        in_memory.order[d] = (uint8_t)order.dims[d];
    }
    NodeId vector =
        reshape(layout_is_row_major(&example) ? x : emit(in_memory), &(Shape){1, {count}});
    Node view = {.op = OP_AS_STRIDED, .args = &vector, .arg_count = 1, .shape = shape};
    view.strides = &wanted.strides;
    view.size = wanted.offset;
    return emit(view);
}

/* Beyond a detach the gradient would go where it must not, and beyond a part the dtype differs. */
static bool may_bypass(const Alias *alias, const Location *location) {
    Op op = graph_node(current_trace()->graph, alias->first_node)->op;
    return alias != location->owner && alias->sharing != SHARES_BUT_DETACHED &&
           !op_reinterprets(op);
}

static Placement wanted_placement(const Request *request) {
    Placement wanted = {traced_shape(request->stride), NULL};
    for (int d = 0; d < wanted.strides.rank; d++) {
        if (!assume_at_least(wanted.strides.dims[d], 0)) {
            abandon(TJ_INVALID, "stride %" PRId64 " is negative", wanted.strides.dims[d]->example);
        }
    }
    wanted.offset = request->storage_offset ? trace_size_of(*request->storage_offset) : NULL;
    return wanted;
}

/* Where an empty tensor lies, and in whose storage, is not guarded, so nothing may depend on it. */
static void require_way_out(const Alias *holder, const Shape *shape) {
    SizePool *sizes = current_trace()->graph->sizes;
    Shape own = shape_of(holder->first_node);
    const Size *has_elements = size_at_most(shape_numel(sizes, shape), 1);
    if (!assume(has_elements, RELATION_LE, shape_numel(sizes, &own))) {
        abandon(TJ_UNSUPPORTED, "in a trace, an empty tensor gives only empty views");
    }
}

/* Tries the holder, and then each tensor that it is a view of. Leaves the one that served. */
static NodeId view_of_storage(Alias **holder, const Shape *shape, Placement wanted) {
    for (;; *holder = (*holder)->parent) {
        Location location = alias_locate_surely(*holder, LOCATE_STORAGE);
        wanted.offset = wanted.offset ? wanted.offset : location.placement.offset;
        NodeId view = view_within(*holder, &location, shape, wanted);
        if (view != NO_NODE) {
            return view;
        }
        if (!may_bypass(*holder, &location)) {
            abandon(
                TJ_UNSUPPORTED,
                "in a trace the elements must all belong to a tensor without gaps, but shape %s "
                "with strides %s reaches outside the one that this tensor comes from",
                shape_text(shape), shape_text(&wanted.strides));
        }
        require_way_out(*holder, shape);
        (*holder)->is_bypassed = true;
    }
}

static void record_view(void *context) {
    Request *request = context;
    Shape shape = traced_shape(request->size);
    require_valid_shape(&shape);
    Placement wanted = wanted_placement(request);
    Alias *holder = trace_alias_of(request->x);
    NodeId view = NO_NODE;
    if (!wanted.offset) {
        /* Within x itself, it does not matter where x lies or whose storage that is. */
        Location own = alias_locate_surely(holder, LOCATE_STRIDES);
        view = view_within(holder, &own, &shape, (Placement){wanted.strides, own.placement.offset});
    }
    if (view == NO_NODE) {
        view = view_of_storage(&holder, &shape, wanted);
    }
    holder->family->keeps_layout = true;
    request->result = alias_new(view, holder, SHARES_ALWAYS);
}

static tj_status check_reach(const tj_tensor *x, const Layout *layout, int64_t offset) {
    int64_t width = (int64_t)tj_dtype_size(x->dtype);
    int64_t bytes = x->storage ? (int64_t)x->storage->bytes : width;
    int64_t length = (bytes - tensor_storage_offset(x) % width) / width;
    bool is_empty = layout_numel(layout) == 0;
    if (offset < 0 || offset > (is_empty ? INT64_MAX / width : length - layout_span(layout))) {
        return fail(TJ_OUT_OF_RANGE,
                    "as_strided: shape %s reaches %" PRId64 " elements from offset %" PRId64
                    ", but the storage has %" PRId64,
                    layout_label(layout).text, layout_span(layout), offset, length);
    }
    return TJ_OK;
}

static tj_tensor *view_eagerly(const Request *request) {
    const tj_tensor *x = request->x;
    Layout layout = {.rank = request->size->rank};
    bool is_traced = request->storage_offset && request->storage_offset->expression;
    for (int d = 0; d < layout.rank; d++) {
        layout.sizes[d] = request->size->dims[d].value;
        layout.strides[d] = request->stride->dims[d].value;
        is_traced |= request->size->dims[d].expression || request->stride->dims[d].expression;
    }
    if (is_traced) {
        fail(TJ_INVALID, "as_strided: a traced size is used outside its trace");
        return NULL;
    }
    int64_t own = tensor_stride(x, STORAGE_OFFSET);
    int64_t offset = request->storage_offset ? request->storage_offset->value : own;
    if (check_real("as_strided", x) != TJ_OK || layout_check("as_strided", &layout) != TJ_OK ||
        check_reach(x, &layout, offset) != TJ_OK) {
        return NULL;
    }
    return scope_adopt(tensor_view(x, &layout, offset - own));
}

static tj_status check_request(const Request *request) {
    const char *name = "as_strided";
    if (check_dense(name, request->x) != TJ_OK || check_shape(name, request->size) != TJ_OK ||
        check_shape(name, request->stride) != TJ_OK) {
        return tj_error_status();
    }
    if (request->x->is_number) {
        return fail(TJ_INVALID, "%s: a number has no storage", name);
    }
    if (request->size->rank != request->stride->rank) {
        return fail(TJ_INVALID, "%s: %d sizes need as many strides, not %d", name,
                    request->size->rank, request->stride->rank);
    }
    const tj_size *offset = request->storage_offset;
    if (offset && size_has_failed(*offset)) {
        return fail_on_null(name);
    }
    if (offset && !tj_size_le(tj_size_of(0), *offset)) {
        return fail(TJ_INVALID, "%s: the offset %" PRId64 " is negative", name, offset->value);
    }
    return TJ_OK;
}

static tj_tensor *as_strided(Request request) {
    if (check_request(&request) != TJ_OK) {
        return NULL;
    }
    if (!current_trace()) {
        return view_eagerly(&request);
    }
    return trace_attempt("as_strided", record_view, &request) == TJ_OK
               ? trace_value_of(request.result)
               : NULL;
}

tj_tensor *tj_as_strided(tj_tensor *x, tj_shape size, tj_shape stride) {
    return as_strided((Request){x, &size, .stride = &stride});
}

tj_tensor *tj_as_strided_with(tj_tensor *x, tj_shape size, tj_shape stride,
                              tj_size storage_offset) {
    return as_strided((Request){x, &size, &stride, .storage_offset = &storage_offset});
}

/* For an empty tensor it may be more than is needed. */
static tj_size span_of(const tj_shape *size, const tj_shape *stride) {
    tj_size span = tj_size_of(1);
    for (int d = 0; d < size->rank && d < stride->rank; d++) {
        tj_size steps = tj_size_sub(size->dims[d], tj_size_of(1));
        span = tj_size_add(span, tj_size_mul(steps, stride->dims[d]));
    }
    return tj_size_max(span, tj_size_of(0));
}

tj_tensor *tj_empty_strided(tj_shape size, tj_shape stride, tj_options options) {
    const char *name = "empty_strided";
    if (check_shape(name, &size) != TJ_OK || check_shape(name, &stride) != TJ_OK) {
        return NULL;
    }
    tj_scope scope = tj_scope_open();
    tj_tensor *storage = new_empty(name, (tj_shape){1, {span_of(&size, &stride)}}, options);
    return tj_scope_return(scope, tj_as_strided(storage, size, stride));
}
