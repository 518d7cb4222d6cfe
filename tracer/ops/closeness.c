/* Whether two tensors agree within tolerances. */
#include <tracejit/elementwise.h>

#include <math.h>

#include "tracer/ops/complex.h"

static NodeId magnitude(NodeId x) {
    return dtype_is_complex(dtype_of(x)) ? complex_magnitude(parts_of(x)) : unary(OP_ABS, x);
}

/* An infinity is close to nothing but itself, however large the tolerance. */
static NodeId is_within(NodeId a, NodeId b, double rtol, double atol) {
    if (!dtype_is_inexact(dtype_of(a))) {
        a = cast(a, tj_get_default_dtype());
        b = cast(b, tj_get_default_dtype());
    }
    NodeId error = magnitude(binary(OP_SUB, a, b));
    NodeId allowed = with_number(OP_ADD, with_number(OP_MUL, magnitude(b), rtol), atol);
    return binary(OP_AND, with_number(OP_LT, error, INFINITY), binary(OP_LE, error, allowed));
}

static NodeId isclose_body(const Arguments *in) {
    double rtol = in->call->is.reals[0];
    double atol = in->call->is.reals[1];
    require_dtype_of(in->x, in->operands[1].node, "second tensor");
    if (!(rtol >= 0 && atol >= 0)) {
        abandon(TJ_INVALID, "the tolerances cannot be negative, but are %g and %g", rtol, atol);
    }
    NodeId a = widen(in->x);
    NodeId b = widen(in->operands[1].node);
    NodeId is_close = binary(OP_EQ, a, b);
    if (in->call->is.ints[0]) {
        is_close = binary(OP_OR, is_close, both_are_nan(a, b));
    }
    /* Integers that differ may round to one float. */
    bool is_exact = rtol == 0 && atol == 0;
    return is_exact ? is_close : binary(OP_OR, is_close, is_within(a, b, rtol, atol));
}

tj_tensor *tj_isclose(tj_tensor *a, tj_tensor *b, double rtol, double atol, bool equal_nan) {
    return dispatch(&(Call){"isclose", isclose_body, TENSORS(a, b),
                            .is = {.ints = {equal_nan}, .reals = {rtol, atol}}});
}

tj_status tj_allclose(tj_tensor *a, tj_tensor *b, double rtol, double atol, bool equal_nan,
                      bool *are_close) {
    tj_scope scope = tj_scope_open();
    tj_status status =
        tj_read(tj_all_all(tj_isclose(a, b, rtol, atol, equal_nan)), are_close, sizeof *are_close);
    tj_scope_close(scope);
    return status;
}

bool have_one_shape(const tj_tensor *a, const tj_tensor *b) {
    bool are_equal = tj_rank(a) == tj_rank(b);
    for (int d = 0; d < tj_rank(a) && are_equal; d++) {
        are_equal = tj_size_eq(tj_dim(a, d), tj_dim(b, d));
    }
    return are_equal;
}

tj_status tj_equal(tj_tensor *a, tj_tensor *b, bool *are_equal) {
    if (check_dense("equal", a) != TJ_OK || check_dense("equal", b) != TJ_OK) {
        return tj_error_status();
    }
    if (!are_equal) {
        return fail_on_null("equal");
    }
    if (!have_one_shape(a, b)) {
        *are_equal = false;
        return TJ_OK;
    }
    tj_scope scope = tj_scope_open();
    tj_status status = tj_read(tj_all_all(tj_eq(a, b)), are_equal, sizeof *are_equal);
    tj_scope_close(scope);
    return status;
}
