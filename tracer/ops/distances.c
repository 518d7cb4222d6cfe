/* Distances between rows. */
#include <tracejit/distances.h>

#include "ir/distance.h"
#include "tracer/ops/build.h"

static int64_t checked_p(const Arguments *in) {
    double p = in->call->is.reals[0];
    if (!(p >= 0)) {
        abandon(TJ_INVALID, "p must be 0 or more, but is %g", p);
    }
    return bits_of_double(p == 0 ? 0 : p);
}

static NodeId pdist_body(const Arguments *in) {
    require_float(in->x);
    if (rank_of(in->x) != 2) {
        abandon(TJ_INVALID, "needs a matrix, but got shape %s", describe(in->x));
    }
    NodeId x = widen(in->x);
    NodeId distances =
        emit((Node){.op = OP_PDIST, .args = &x, .arg_count = 1, .word = checked_p(in)});
    return cast(distances, dtype_of(in->x));
}

tj_tensor *tj_pdist(tj_tensor *x, double p) {
    return dispatch(&(Call){"pdist", pdist_body, TENSORS(x), .is.reals = {p}});
}

static Shape batch_of(NodeId x) {
    Shape shape = shape_of(x);
    shape.rank -= 2;
    return shape;
}

static Shape matrices_of(Shape batch, const Size *rows, const Size *columns) {
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static NodeId with_flat_batch(NodeId x, const Shape *batch) {
    Shape whole = matrices_of(*batch, size_at(x, -2), size_at(x, -1));
    const Size *count = shape_numel(current_trace()->graph->sizes, batch);
    return reshape(expand(widen(x), &whole), &(Shape){3, {count, size_at(x, -2), size_at(x, -1)}});
}

static NodeId cdist_body(const Arguments *in) {
    NodeId x = in->x;
    NodeId y = in->operands[1].node;
    require_float(x);
    require_dtype_of(x, y, "second operand");
    if (rank_of(x) < 2 || rank_of(y) < 2 || !assume(size_at(x, -1), RELATION_EQ, size_at(y, -1))) {
        abandon(TJ_INVALID, "needs matrices with rows of one length, but got shapes %s and %s",
                describe(x), describe(y));
    }
    Shape batch_x = batch_of(x);
    Shape batch_y = batch_of(y);
    Shape batch;
    if (!broadcast_shapes(&batch_x, &batch_y, &batch)) {
        abandon(TJ_INVALID, "the batches of shapes %s and %s do not broadcast", describe(x),
                describe(y));
    }
    NodeId args[] = {with_flat_batch(x, &batch), with_flat_batch(y, &batch)};
    NodeId distances =
        emit((Node){.op = OP_CDIST, .args = args, .arg_count = 2, .word = checked_p(in)});
    Shape shape = matrices_of(batch, size_at(x, -2), size_at(y, -2));
    return cast(reshape(distances, &shape), dtype_of(x));
}

tj_tensor *tj_cdist(tj_tensor *x1, tj_tensor *x2, double p) {
    return dispatch(&(Call){"cdist", cdist_body, TENSORS(x1, x2), .is.reals = {p}});
}
