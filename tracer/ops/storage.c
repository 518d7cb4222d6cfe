/* Asking where a tensor lies in its storage, and giving it another. */
#include <tracejit/strides.h>

#include "runtime/device.h"
#include "tracer/ops/build.h"

typedef struct {
    tj_tensor *x;
    int dim;
    tj_size answer;
} Question;

static void find_traced_stride(void *context) {
    Question *question = context;
    bool is_offset = question->dim == STORAGE_OFFSET;
    Location location = alias_locate_surely(trace_alias_of(question->x),
                                            is_offset ? LOCATE_STORAGE : LOCATE_STRIDES);
    const Placement *placement = &location.placement;
    question->answer = trace_public_size(
        settle_strides(is_offset ? placement->offset : placement->strides.dims[question->dim]));
}

static tj_size stride_of(const char *name, const tj_tensor *x, int dim) {
    Question question = {(tj_tensor *)x, dim, failed_size()};
    if (check_dense(name, x) != TJ_OK) {
        return question.answer;
    }
    if (!x->trace) {
        return tj_size_of(tensor_stride(x, dim));
    }
    if (current_trace()) {
        trace_attempt(name, find_traced_stride, &question);
    } else {
        check_real(name, x);
    }
    return question.answer;
}

tj_size tj_stride(const tj_tensor *x, int dim) {
    int rank = tj_rank(x);
    if (rank >= 0 && (dim < -rank || dim >= rank)) {
        fail(TJ_OUT_OF_RANGE, "stride: there is no dimension %d in shape %s", dim,
             layout_label(&x->layout).text);
        return failed_size();
    }
    return stride_of("stride", x, dim < 0 ? dim + rank : dim);
}

tj_size tj_storage_offset(const tj_tensor *x) {
    return stride_of("storage_offset", x, STORAGE_OFFSET);
}

size_t tj_storage_nbytes(const tj_tensor *x) {
    if (check_real("storage_nbytes", x) != TJ_OK) {
        return 0;
    }
    return x->storage ? x->storage->bytes : tensor_bytes(x);
}

typedef struct {
    tj_tensor *x;
    tj_tensor *source;
} Rebinding;

static bool stands_for_callers_tensor(const Alias *alias) {
    while (alias->sharing == SHARES_BUT_DETACHED) {
        alias = alias->parent;
    }
    return node_is(graph_node(current_trace()->graph, alias->first_node), CLASS_SOURCE);
}

/* In eager mode contiguous may give the very tensor that it is given, and set_ changes both. */
static bool may_have_a_double(const Alias *alias) {
    const Trace *trace = current_trace();
    for (int i = 0; i < trace->aliases.count; i++) {
        const Alias *other = trace->aliases.items[i];
        if (other->family == alias->family && other->sharing == SHARES_IF_ROW_MAJOR) {
            return true;
        }
    }
    return false;
}

static void rebind_traced(void *context) {
    const Rebinding *rebinding = context;
    const Alias *old = trace_alias_of(rebinding->x);
    if (stands_for_callers_tensor(old)) {
        abandon(TJ_UNSUPPORTED, "a replay cannot give an input or a captured tensor other storage; "
                                "write to it with copy_");
    }
    if (may_have_a_double(old)) {
        abandon(TJ_UNSUPPORTED, "in a trace, not on a tensor that contiguous took or gave, since "
                                "the two may be one tensor; set a view of it");
    }
    Alias *source = trace_alias_of(rebinding->source);
    NodeId twin = graph_add_twin(current_trace()->graph, alias_read(source));
    trace_rebind(rebinding->x, alias_new(twin, source, SHARES_ALWAYS));
    rebinding->x->layout = rebinding->source->layout;
}

static tj_status rebind_real(tj_tensor *x, const tj_tensor *source) {
    if (check_real("set_", x) != TJ_OK || check_real("set_", source) != TJ_OK) {
        return tj_error_status();
    }
    if (x->graph_holds > 0) {
        return fail(TJ_INVALID, "set_: a graph or a program has captured the tensor, and relies on "
                                "its storage; write to it with copy_, or free those first");
    }
    if (!x->storage || !source->storage) {
        return fail(TJ_INVALID, "set_: a number has no storage");
    }
    Storage *old = x->storage;
    atomic_fetch_add(&source->storage->references, 1);
    x->storage = source->storage;
    x->layout = source->layout;
    x->data = source->data;
    x->pending_offset = source->pending_offset;
    storage_release(old);
    return TJ_OK;
}

static tj_status check_pair(tj_tensor *x, tj_tensor *source) {
    if (check_dense("set_", x) != TJ_OK || check_dense("set_", source) != TJ_OK) {
        return tj_error_status();
    }
    if (x->is_number || source->is_number) {
        return fail(TJ_INVALID, "set_: a number has no storage");
    }
    if (x->sparse_holds > 0) {
        return fail(TJ_INVALID, "set_: the tensor is the indices or the values of a sparse tensor; "
                                "write to it with copy_, or set a view of it");
    }
    if (x->dtype != source->dtype || !device_equal(x->device, source->device)) {
        return fail(TJ_INVALID, "set_: the source must be %s on %s, but is %s on %s",
                    tj_dtype_name(x->dtype), device_label(x->device).text,
                    tj_dtype_name(source->dtype), device_label(source->device).text);
    }
    return TJ_OK;
}

tj_tensor *tj_set_(tj_tensor *x, tj_tensor *source) {
    tj_status status = check_pair(x, source);
    if (status == TJ_OK) {
        status = current_trace() ? trace_attempt("set_", rebind_traced, &(Rebinding){x, source})
                                 : rebind_real(x, source);
    }
    return status == TJ_OK ? x : NULL;
}
