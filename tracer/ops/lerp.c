/* Linear interpolation. */
#include <tracejit/elementwise.h>

#include "tracer/ops/build.h"

/* It starts from the nearer end, so that weights of 0 and 1 give the ends exactly. */
static NodeId lerp_body(const Arguments *in) {
    NodeId end = in->operands[1].node;
    NodeId weight = in->operands[2].node;
    tj_dtype dtype = dtype_of(in->x);
    require_inexact(in->x);
    if (dtype_of(end) != dtype || (rank_of(weight) > 0 && dtype_of(weight) != dtype)) {
        abandon(TJ_INVALID, "needs tensors of one dtype, but got %s and %s", tj_dtype_name(dtype),
                tj_dtype_name(dtype_of(dtype_of(end) != dtype ? end : weight)));
    }
    NodeId start = widen(in->x);
    end = widen(end);
    weight = cast(weight, dtype_of(start));
    NodeId is_near_start = with_number(OP_LT, unary(OP_ABS, weight), 0.5);
    NodeId share = where(is_near_start, weight, with_number(OP_SUB, weight, 1));
    NodeId nearer = where(is_near_start, start, end);
    return cast(ternary(OP_FMA, share, binary(OP_SUB, end, start), nearer), dtype);
}

tj_tensor *tj_lerp(tj_tensor *start, tj_tensor *end, tj_tensor *weight) {
    return dispatch(&(Call){"lerp", lerp_body, TENSORS(start, end, weight)});
}

tj_tensor *tj_lerp_out(tj_tensor *out, tj_tensor *start, tj_tensor *end, tj_tensor *weight) {
    return dispatch(&(Call){"lerp", lerp_body, INTO(out), TENSORS(start, end, weight)});
}

tj_tensor *tj_lerp_(tj_tensor *start, tj_tensor *end, tj_tensor *weight) {
    return tj_lerp_out(start, start, end, weight);
}
