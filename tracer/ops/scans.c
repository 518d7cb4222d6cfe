/* Running totals. */
#include <tracejit/statistics.h>

#include "tracer/ops/complex.h"

NodeId scan(Op op, NodeId x, int dim) {
    if (dtype_is_complex(dtype_of(x))) {
        return complex_scan(op, x, dim);
    }
    return emit((Node){.op = op, .args = &x, .arg_count = 1, .dim = dim});
}

static NodeId scan_body(const Arguments *in) {
    tj_dtype dtype = dtype_is_inexact(dtype_of(in->x)) ? dtype_of(in->x) : TJ_I64;
    int dim = wrap_dim(in->call->is.ints[1], rank_of(in->x));
    NodeId x = widen(cast(in->x, dtype));
    return cast(rank_of(x) == 0 ? unary(OP_CLONE, x) : scan((Op)in->call->is.ints[0], x, dim),
                dtype);
}

tj_tensor *tj_cumsum(tj_tensor *x, int dim) {
    return dispatch(&(Call){"cumsum", scan_body, TENSORS(x), .is.ints = {OP_CUMSUM, dim}});
}

tj_tensor *tj_cumprod(tj_tensor *x, int dim) {
    return dispatch(&(Call){"cumprod", scan_body, TENSORS(x), .is.ints = {OP_CUMPROD, dim}});
}
