/* Ops that make tensors, and those that copy or convert them. */
#include <math.h>

#include "runtime/device.h"
#include "tracer/sparse/sparse.h"

void require_valid_shape(const Shape *shape) {
    for (int d = 0; d < shape->rank; d++) {
        if (!assume_at_least(shape->dims[d], 0)) {
            abandon(TJ_INVALID, "shape %s has a negative size", shape_text(shape));
        }
    }
}

static NodeId full_body(const Arguments *in) {
    require_valid_shape(&in->shape);
    tj_device device = in->call->is.device;
    if (rank_of(in->x) > 0 ||
        (device_of(in->x).type != TJ_CPU && !device_equal(device_of(in->x), device))) {
        abandon(TJ_INVALID, "the value must be a number, but is shape %s on %s", describe(in->x),
                device_label(device_of(in->x)).text);
    }
    NodeId repeated = repeat_scalar(cast(in->x, in->call->is.dtype), &in->shape, device);
    return emit((Node){.op = OP_CLONE, .args = &repeated, .arg_count = 1}); /* it is no view */
}

/* As in PyTorch, an unsigned dtype also takes the negations of its values, which wrap. */
static bool integer_dtype_holds(tj_dtype dtype, const tj_tensor *number) {
    int64_t highest = dtype_highest(dtype);
    if (dtype_is_inexact(number->dtype)) {
        double real = double_of_bits(number->number);
        return real >= (double)dtype_lowest(dtype) && real < (double)(uint64_t)highest + 1;
    }
    if (number->dtype != TJ_I64 || !dtype_fits_size(dtype) || dtype == TJ_I64) {
        return number->dtype != TJ_U64 || dtype == TJ_U64;
    }
    tj_size value = number->trace ? number->as_size : tj_size_of(number->number);
    tj_size lowest = tj_size_of(dtype_is_signed(dtype) ? dtype_lowest(dtype) : -highest);
    return tj_size_le(lowest, value) && tj_size_le(value, tj_size_of(highest));
}

static bool overflows(tj_dtype dtype, int64_t word) {
    return isfinite(double_of_bits(word)) &&
           !isfinite(double_of_bits(dtype_convert_word(word, TJ_F64, dtype)));
}

static bool dtype_holds(tj_dtype dtype, const tj_tensor *number) {
    if (number->dtype == TJ_C128 && dtype_is_complex(dtype)) {
        return !overflows(dtype, number->number) && !overflows(dtype, number->imaginary);
    }
    if (number->dtype == TJ_C128 && dtype != TJ_BOOL && double_of_bits(number->imaginary) != 0) {
        return false;
    }
    return dtype_kind(dtype) != KIND_INTEGER || integer_dtype_holds(dtype, number);
}

tj_tensor *storable(const char *function, tj_tensor *value, tj_dtype dtype) {
    if (!value || !value->is_number || dtype_holds(dtype, value)) {
        return value;
    }
    fail(TJ_INVALID, "%s: the value does not fit %s", function, tj_dtype_name(dtype));
    return NULL;
}

static tj_tensor *full(const char *name, tj_shape shape, tj_tensor *value, tj_options options) {
    if (check_options(name, &options) != TJ_OK) {
        return NULL;
    }
    value = storable(name, value, options.dtype);
    tj_tensor *filled = dispatch(&(Call){name, full_body, TENSORS(value), .shape = &shape,
                                         .is = {.dtype = options.dtype, .device = options.device}});
    return pin_if_asked(filled, options);
}

tj_tensor *new_empty(const char *name, tj_shape shape, tj_options options) {
    /* A graph has no undefined values. */
    return current_trace() ? full(name, shape, tj_number_int(0), options)
                           : allocate_tensor(name, &shape, &options);
}

tj_tensor *tj_full(tj_shape shape, tj_tensor *value, tj_options options) {
    return full("full", shape, value, options);
}

tj_tensor *tj_zeros(tj_shape shape, tj_options options) {
    return full("zeros", shape, tj_number_int(0), options);
}

tj_tensor *tj_ones(tj_shape shape, tj_options options) {
    return full("ones", shape, tj_number_int(1), options);
}

tj_tensor *tj_empty(tj_shape shape, tj_options options) {
    return new_empty("empty", shape, options);
}

tj_tensor *tj_full_like(tj_tensor *x, tj_tensor *value) {
    return full("full_like", tj_shape_of(x), value, tj_options_of(x));
}

tj_tensor *tj_zeros_like(tj_tensor *x) {
    if (tj_is_sparse(x)) {
        return sparse_zeros_like("zeros_like", x);
    }
    return full("zeros_like", tj_shape_of(x), tj_number_int(0), tj_options_of(x));
}

tj_tensor *tj_ones_like(tj_tensor *x) {
    return full("ones_like", tj_shape_of(x), tj_number_int(1), tj_options_of(x));
}

tj_status check_dense(const char *name, const tj_tensor *x) {
    tj_status status = check_operands(&(Call){name, TENSORS((tj_tensor *)x)});
    return status == TJ_OK ? refuse_sparse(name, x) : status;
}

static bool is_tensor(const char *name, tj_tensor *x) {
    return check_operands(&(Call){name, TENSORS(x)}) == TJ_OK;
}

static tj_tensor *new_full(const char *name, tj_tensor *x, tj_shape shape, tj_tensor *value) {
    return is_tensor(name, x) ? full(name, shape, value, tj_options_of(x)) : NULL;
}

tj_tensor *tj_new_empty(tj_tensor *x, tj_shape shape) {
    return is_tensor("new_empty", x) ? new_empty("new_empty", shape, tj_options_of(x)) : NULL;
}

tj_tensor *tj_new_zeros(tj_tensor *x, tj_shape shape) {
    return new_full("new_zeros", x, shape, tj_number_int(0));
}

tj_tensor *tj_new_ones(tj_tensor *x, tj_shape shape) {
    return new_full("new_ones", x, shape, tj_number_int(1));
}

tj_tensor *tj_new_full(tj_tensor *x, tj_shape shape, tj_tensor *value) {
    return new_full("new_full", x, shape, value);
}

static NodeId arange_body(const Arguments *in) {
    NodeId start = in->operands[0].node;
    NodeId step = in->operands[1].node;
    tj_dtype exact = dtype_promote(dtype_promote(dtype_of(start), dtype_of(step)), TJ_I64);
    NodeId steps = cast(iota(in->shape.dims[0], in->call->is.device), exact);
    NodeId offsets = binary(OP_MUL, steps, cast(step, exact));
    return cast(binary(OP_ADD, offsets, cast(start, exact)), in->call->is.dtype);
}

static bool is_whole(const tj_tensor *number) {
    double real = double_of_bits(number->number);
    return number->dtype != TJ_F64 || (fabs(real) < 0x1p53 && real == trunc(real));
}

static tj_size size_of_number(const tj_tensor *number) {
    if (number->trace) {
        return number->as_size;
    }
    return tj_size_of(
        dtype_convert_word(dtype_load_word(number->dtype, number->data), number->dtype, TJ_I64));
}

static double real_of_number(const tj_tensor *number) {
    return number->dtype == TJ_F64 ? double_of_bits(number->number)
                                   : (double)tj_size_value(size_of_number(number));
}

static tj_size refuse_step(void) {
    fail(TJ_INVALID,
         "arange: the step must be nonzero and lead from a finite start to a finite end");
    return failed_size();
}

static tj_size count_steps(const tj_tensor *start, const tj_tensor *end, const tj_tensor *step) {
    if (!is_whole(start) || !is_whole(end) || !is_whole(step)) {
        double count = (real_of_number(end) - real_of_number(start)) / real_of_number(step);
        return count >= 0 && count < 0x1p62 ? tj_size_of((int64_t)ceil(count)) : refuse_step();
    }
    tj_size zero = tj_size_of(0);
    if (tj_size_eq(size_of_number(step), zero)) {
        return refuse_step();
    }
    /* Dividing the other way round rounds up. */
    tj_size back =
        tj_size_div(tj_size_sub(size_of_number(start), size_of_number(end)), size_of_number(step));
    bool is_upward = tj_size_lt(zero, size_of_number(step));
    if (!tj_size_le(size_of_number(is_upward ? start : end),
                    size_of_number(is_upward ? end : start))) {
        return refuse_step();
    }
    return tj_size_max(tj_size_sub(zero, back), zero);
}

tj_tensor *tj_arange(tj_tensor *start, tj_tensor *end, tj_tensor *step, tj_options options) {
    tj_tensor *bounds[] = {start, end, step};
    for (int i = 0; i < LENGTH(bounds); i++) {
        if (!bounds[i]) {
            fail_on_null("arange");
            return NULL;
        }
        if (bounds[i] == TJ_NONE || !bounds[i]->is_number) {
            fail(TJ_INVALID,
                 "arange: the start, end and step must be numbers or sizes, not tensors");
            return NULL;
        }
        if (dtype_is_complex(bounds[i]->dtype)) {
            fail(TJ_INVALID, "arange: the start, end and step must be real");
            return NULL;
        }
        if (bounds[i]->dtype == TJ_U64) {
            fail(TJ_OUT_OF_RANGE, "arange: the start, end and step must fit int64");
            return NULL;
        }
    }
    if (check_options("arange", &options) != TJ_OK) {
        return NULL;
    }
    tj_shape shape = {1, {count_steps(start, end, step)}};
    tj_tensor *steps =
        dispatch(&(Call){"arange", arange_body, TENSORS(start, step), .shape = &shape,
                         .is = {.dtype = options.dtype, .device = options.device}});
    return pin_if_asked(steps, options);
}

static NodeId clone_body(const Arguments *in) {
    return emit((Node){.op = OP_CLONE, .args = &in->x, .arg_count = 1});
}

tj_tensor *tj_clone(tj_tensor *x) {
    return dispatch(&(Call){"clone", clone_body, TENSORS(x)});
}

static bool is_real(const tj_tensor *x) {
    return x && x != TJ_NONE && !x->trace;
}

static tj_tensor *itself(tj_tensor *x) {
    return scope_adopt(tj_retain(x));
}

/* An input's strides may differ from one replay to the next, so a traced value is recorded as a
 * copy, which costs nothing unless it is an output. A write decides which it really is. */
tj_tensor *tj_contiguous(tj_tensor *x) {
    if (is_real(x) && layout_is_row_major(&x->layout)) {
        return itself(x);
    }
    return dispatch(&(Call){"contiguous", clone_body, .sharing = SHARES_IF_ROW_MAJOR, TENSORS(x)});
}

static NodeId cast_body(const Arguments *in) {
    return cast(in->x, in->call->is.dtype);
}

tj_tensor *convert_dtype(const char *name, tj_tensor *x, tj_dtype dtype) {
    if (dtype_check(name, dtype) != TJ_OK) {
        return NULL;
    }
    bool keeps_dtype = tj_rank(x) >= 0 && x->dtype == dtype && !x->is_number;
    if (keeps_dtype && (is_real(x) || (current_trace() && x->trace == current_trace()->serial))) {
        return itself(x);
    }
    return dispatch(&(Call){name, cast_body, TENSORS(x), .is.dtype = dtype});
}

tj_tensor *tj_cast(tj_tensor *x, tj_dtype dtype) {
    return convert_dtype("cast", x, dtype);
}
