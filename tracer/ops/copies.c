/* Ops that replace all of a tensor. */
#include "runtime/device.h"
#include "tracer/ops/build.h"

static NodeId copy_body(const Arguments *in) {
    NodeId source = cast(in->operands[1].node, dtype_of(in->x));
    Shape shape = shape_of(in->x);
    return rank_of(source) == 0 ? repeat_scalar(source, &shape, device_of(in->x))
                                : expand(source, &shape);
}

tj_tensor *tj_copy_(tj_tensor *x, tj_tensor *source) {
    bool are_tensors = tj_rank(x) >= 0 && tj_rank(source) >= 0;
    if (are_tensors && !device_equal(x->device, source->device) &&
        (source->device.type != TJ_CPU || tj_rank(source) > 0)) {
        return copy_across_devices(x, source);
    }
    return dispatch(&(Call){"copy_", copy_body, INTO(x), TENSORS(x, source)});
}

static NodeId fill_body(const Arguments *in) {
    Shape shape = shape_of(in->x);
    return repeat_scalar(number_for(in->x, in->operands[1].node), &shape, device_of(in->x));
}

tj_tensor *tj_fill_(tj_tensor *x, tj_tensor *value) {
    value = storable("fill_", value, tj_options_of(x).dtype);
    return dispatch(&(Call){"fill_", fill_body, INTO(x), TENSORS(x, value)});
}

static NodeId zero_body(const Arguments *in) {
    Shape shape = shape_of(in->x);
    return repeat_scalar(constant(dtype_of(in->x), 0), &shape, device_of(in->x));
}

tj_tensor *tj_zero_(tj_tensor *x) {
    return dispatch(&(Call){"zero_", zero_body, INTO(x), TENSORS(x)});
}

static void rebind_detached(void *tensor) {
    Alias *alias = trace_alias_of(tensor);
    NodeId node = alias_read(alias);
    NodeId detached = emit((Node){.op = OP_DETACH, .args = &node, .arg_count = 1});
    trace_rebind(tensor, alias_new(detached, alias, SHARES_BUT_DETACHED));
}

tj_tensor *tj_detach_(tj_tensor *x) {
    if (!x) {
        fail_on_null("detach_");
        return NULL;
    }
    if (x == TJ_NONE || x->is_number) {
        fail(TJ_INVALID, "detach_: cannot write to %s", x == TJ_NONE ? "TJ_NONE" : "a number");
        return NULL;
    }
    if (!current_trace() && x->trace) {
        fail(TJ_INVALID, "detach_: a traced value is used outside its trace");
        return NULL;
    }
    return !current_trace() || trace_attempt("detach_", rebind_detached, x) == TJ_OK ? x : NULL;
}
