/* Ops that make complex tensors, and those that take them apart. */
#include "tracer/ops/complex.h"

#include <tracejit/complex.h>

#include <math.h>

static Parts checked_pair(const Arguments *in) {
    tj_dtype dtype = dtype_of(in->x);
    if (!op_accepts(OP_COMPLEX, dtype) || dtype_of(in->operands[1].node) != dtype) {
        abandon(TJ_INVALID, "needs two tensors of float32 or two of float64, but got %s and %s",
                tj_dtype_name(dtype), tj_dtype_name(dtype_of(in->operands[1].node)));
    }
    return (Parts){in->x, in->operands[1].node};
}

static NodeId complex_body(const Arguments *in) {
    return from_parts(checked_pair(in));
}

tj_tensor *tj_complex(tj_tensor *real, tj_tensor *imag) {
    return dispatch(&(Call){"complex", complex_body, TENSORS(real, imag)});
}

static NodeId polar_body(const Arguments *in) {
    Parts pair = checked_pair(in);
    return from_parts(complex_from_polar(pair.re, pair.im));
}

tj_tensor *tj_polar(tj_tensor *abs, tj_tensor *angle) {
    return dispatch(&(Call){"polar", polar_body, TENSORS(abs, angle)});
}

static NodeId reinterpret(Op op, NodeId x) {
    return emit((Node){.op = op, .args = &x, .arg_count = 1});
}

NodeId undo_reinterpretation(NodeId view, NodeId value, NodeId old) {
    switch (graph_node(current_trace()->graph, view)->op) {
    case OP_REAL:
        return from_parts((Parts){value, unary(OP_IMAG, old)});
    case OP_IMAG:
        return from_parts((Parts){unary(OP_REAL, old), value});
    case OP_VIEW_AS_REAL:
        return reinterpret(OP_VIEW_AS_COMPLEX, value);
    default:
        return reinterpret(OP_VIEW_AS_REAL, value);
    }
}

static bool is_complex(const tj_tensor *x) {
    return tj_rank(x) >= 0 && dtype_is_complex(x->dtype);
}

static tj_status check_view(const char *name, Op op, const tj_tensor *x) {
    const Layout *layout = &x->layout;
    bool makes_complex = op == OP_VIEW_AS_COMPLEX;
    if (!op_accepts(op, x->dtype)) {
        return fail(TJ_INVALID, "%s: needs %s, but got %s", name,
                    makes_complex ? "float32 or float64" : "a complex dtype",
                    tj_dtype_name(x->dtype));
    }
    if (makes_complex && (layout->rank == 0 || layout->sizes[layout->rank - 1] != 2)) {
        return fail(TJ_INVALID, "%s: the last size must be 2, but the shape is %s", name,
                    layout_label(layout).text);
    }
    if (op == OP_VIEW_AS_REAL && layout->rank == TJ_MAX_RANK) {
        return fail(TJ_UNSUPPORTED, "%s: needs rank %d, and the most is %d", name, TJ_MAX_RANK + 1,
                    TJ_MAX_RANK);
    }
    return TJ_OK;
}

static tj_tensor *view_in_dtype(const tj_tensor *x, tj_dtype dtype, const Layout *layout,
                                int64_t offset) {
    tj_tensor base = {.dtype = dtype,
                      .device = x->device,
                      .storage = x->storage,
                      .data = x->data,
                      .pending_offset = x->pending_offset};
    return tensor_view(&base, layout, offset);
}

static tj_tensor *view_of_parts(Op op, const tj_tensor *z) {
    tj_dtype dtype = dtype_of_parts(z->dtype);
    Layout layout = z->layout;
    for (int d = 0; d < layout.rank; d++) {
        layout.strides[d] = (int64_t)((uint64_t)layout.strides[d] * 2);
    }
    if (op == OP_VIEW_AS_REAL) {
        layout.sizes[layout.rank] = 2;
        layout.strides[layout.rank++] = 1;
    }
    if (layout_check(op_info(op)->name, &layout) != TJ_OK) {
        return NULL;
    }
    return view_in_dtype(z, dtype, &layout, op == OP_IMAG);
}

static tj_tensor *view_of_pairs(const tj_tensor *x) {
    tj_dtype dtype = dtype_as_complex(x->dtype);
    Layout layout = x->layout;
    bool has_pairs = layout.strides[--layout.rank] == 1;
    for (int d = 0; d < layout.rank; d++) {
        has_pairs &= layout.strides[d] % 2 == 0 || layout.sizes[d] == 1;
        layout.strides[d] /= 2;
    }
    has_pairs &= x->device.type != TJ_CUDA || (uintptr_t)x->data % tj_dtype_size(dtype) == 0;
    if (!has_pairs && layout_numel(&layout) > 0) {
        fail(TJ_INVALID, "view_as_complex: the last stride must be 1, and the other strides and "
                         "the offset even; use tj_clone first");
        return NULL;
    }
    return view_in_dtype(x, dtype, &layout, 0);
}

static NodeId view_body(const Arguments *in) {
    Op op = (Op)in->call->is.ints[0];
    NodeId x = in->x;
    if (op == OP_VIEW_AS_COMPLEX) {
        assume_constant(size_at(x, -1), 2);
        Shape shape = shape_of(x);
        shape.dims[shape.rank - 1] = number_as_size(2);
        x = reshape(x, &shape);
    }
    return reinterpret(op, x);
}

/* A plan's results have the dtype of the memory that they view, so eager mode needs no plan. */
static tj_tensor *view(Op op, tj_tensor *x) {
    const char *name = op_info(op)->name;
    bool is_tensor = tj_rank(x) >= 0;
    if (is_tensor && check_view(name, op, x) != TJ_OK) {
        return NULL;
    }
    if (is_tensor && !current_trace() && !x->trace && !x->is_number) {
        return scope_adopt(op == OP_VIEW_AS_COMPLEX ? view_of_pairs(x) : view_of_parts(op, x));
    }
    return dispatch(&(Call){name, view_body, SHARES_ALWAYS, TENSORS(x), .is.ints = {op}});
}

static tj_tensor *itself(const char *name, tj_tensor *x) {
    return convert_dtype(name, x, tj_rank(x) >= 0 ? x->dtype : TJ_F32);
}

tj_tensor *tj_real(tj_tensor *x) {
    return is_complex(x) ? view(OP_REAL, x) : itself("real", x);
}

tj_tensor *tj_imag(tj_tensor *x) {
    return view(OP_IMAG, x);
}

tj_tensor *tj_view_as_real(tj_tensor *x) {
    return view(OP_VIEW_AS_REAL, x);
}

tj_tensor *tj_view_as_complex(tj_tensor *x) {
    return view(OP_VIEW_AS_COMPLEX, x);
}

static NodeId function_body(const Arguments *in) {
    return complex_function(in->call->name, cast(in->x, promote(in->operands, 1)));
}

tj_tensor *tj_conj(tj_tensor *x) {
    return is_complex(x) ? dispatch(&(Call){"conj", function_body, TENSORS(x)}) : itself("conj", x);
}

tj_tensor *tj_sgn(tj_tensor *x) {
    return is_complex(x) ? dispatch(&(Call){"sgn", function_body, TENSORS(x)}) : tj_sign(x);
}

static NodeId real_angle_body(const Arguments *in) {
    tj_dtype dtype = promote(in->operands, 1);
    dtype = dtype_is_float(dtype) ? dtype : tj_get_default_dtype();
    NodeId x = widen(cast(in->x, dtype));
    NodeId angle = replace_where(with_number(OP_LT, x, 0), M_PI, constant(dtype_of(x), 0));
    angle = replace_where(binary(OP_NE, x, x), NAN, angle);
    return cast(angle, dtype);
}

tj_tensor *tj_angle(tj_tensor *x) {
    return dispatch(&(Call){"angle", is_complex(x) ? function_body : real_angle_body, TENSORS(x)});
}
