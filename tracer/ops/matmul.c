/* Matrix products. */
#include <tracejit/products.h>

#include "tracer/ops/complex.h"

static Shape batch_of(NodeId x) {
    Shape shape = shape_of(x);
    shape.rank -= 2;
    return shape;
}

static NodeId with_batch(NodeId x, Shape batch) {
    batch.dims[batch.rank++] = size_at(x, -2);
    batch.dims[batch.rank++] = size_at(x, -1);
    return expand(x, &batch);
}

/* No library multiplies integers, and fusion makes one kernel of this. */
static NodeId sum_of_products(NodeId a, NodeId b) {
    NodeId rows = unsqueeze(a, rank_of(a));
    NodeId products = binary(OP_MUL, rows, unsqueeze(b, rank_of(b) - 2));
    uint32_t inner = BIT(rank_of(products) - 2);
    return drop_dims(reduce(OP_SUM, products, inner), inner);
}

static NodeId real_product(NodeId a, NodeId b) {
    return matmul(a, b, dtype_of(a));
}

/* Three products would do, but they lose the accuracy of a part that is small. */
static NodeId complex_product(Parts a, Parts b) {
    NodeId re = binary(OP_SUB, real_product(a.re, b.re), real_product(a.im, b.im));
    NodeId im = binary(OP_ADD, real_product(a.re, b.im), real_product(a.im, b.re));
    return from_parts((Parts){re, im});
}

/* Gives NO_NODE if the shapes do not fit. */
static NodeId multiply_matrices(NodeId a, NodeId b, tj_dtype dtype) {
    Shape batch_a = batch_of(a);
    Shape batch_b = batch_of(b);
    Shape batch;
    if (!assume(size_at(a, -1), RELATION_EQ, size_at(b, -2)) ||
        !broadcast_shapes(&batch_a, &batch_b, &batch)) {
        return NO_NODE;
    }
    if (dtype_is_complex(dtype)) {
        return complex_product(parts_of(a), parts_of(b));
    }
    if (!dtype_is_float(dtype)) {
        return sum_of_products(a, b);
    }
    NodeId args[] = {with_batch(a, batch), b};
    args[1] = rank_of(b) == 2 ? b : with_batch(b, batch);
    return emit((Node){.op = OP_MATMUL, .args = args, .arg_count = 2, .dtype = dtype});
}

static NodeId try_matmul(NodeId a, NodeId b, tj_dtype dtype) {
    if (dtype_of(a) != dtype_of(b) || dtype_of(a) == TJ_BOOL) {
        abandon(TJ_INVALID, "needs operands of one number dtype, but got %s and %s",
                tj_dtype_name(dtype_of(a)), tj_dtype_name(dtype_of(b)));
    }
    if (rank_of(a) == 0 || rank_of(b) == 0) {
        return NO_NODE;
    }
    NodeId left = rank_of(a) == 1 ? unsqueeze(a, 0) : a;
    NodeId right = rank_of(b) == 1 ? unsqueeze(b, 1) : b;
    NodeId product = multiply_matrices(left, right, dtype);
    if (product == NO_NODE) {
        return NO_NODE;
    }
    int last = rank_of(product) - 1;
    return drop_dims(product, (left == a ? 0 : BIT(last - 1)) | (right == b ? 0 : BIT(last)));
}

NodeId matmul(NodeId a, NodeId b, tj_dtype dtype) {
    NodeId product = try_matmul(a, b, dtype);
    if (product == NO_NODE) {
        abandon(TJ_INVALID, "cannot multiply shapes %s and %s", describe(a), describe(b));
    }
    return product;
}

static NodeId matmul_body(const Arguments *in) {
    return matmul(in->x, in->operands[1].node, dtype_of(in->x));
}

tj_tensor *tj_matmul(tj_tensor *a, tj_tensor *b) {
    return dispatch(&(Call){"matmul", matmul_body, TENSORS(a, b)});
}

tj_tensor *tj_matmul_out(tj_tensor *out, tj_tensor *a, tj_tensor *b) {
    return dispatch(&(Call){"matmul", matmul_body, INTO(out), TENSORS(a, b)});
}

static NodeId linear_body(const Arguments *in) {
    NodeId weight = in->operands[1].node;
    NodeId bias = in->operands[2].node;
    tj_dtype dtype = dtype_of(in->x);
    NodeId product = try_matmul(in->x, rank_of(weight) == 2 ? transpose(weight, 0, 1) : weight,
                                bias == NO_NODE ? dtype : dtype_for_arithmetic(dtype));
    if (product == NO_NODE || rank_of(weight) > 2) {
        abandon(TJ_INVALID, "an input of shape %s does not fit a weight of shape %s",
                describe(in->x), describe(weight));
    }
    if (bias == NO_NODE) {
        return product;
    }
    if (dtype_of(bias) != dtype) {
        abandon(TJ_INVALID, "the bias must be %s, but is %s", tj_dtype_name(dtype),
                tj_dtype_name(dtype_of(bias)));
    }
    Shape shape = shape_of(product);
    return cast(binary(OP_ADD, product, expand(widen(bias), &shape)), dtype);
}

tj_tensor *tj_linear(tj_tensor *x, tj_tensor *weight, tj_tensor *bias) {
    return dispatch(&(Call){"linear", linear_body, TENSORS(x, weight, bias), .optional = BIT(2)});
}

/* A product of operands that have exactly the rank in the call's attributes, and one batch. */
static NodeId strict_product(const Arguments *in, tj_dtype dtype) {
    NodeId a = in->x;
    NodeId b = in->operands[1].node;
    int64_t rank = in->call->is.ints[0];
    if (rank_of(a) != rank || rank_of(b) != rank ||
        (rank == 3 && !assume(size_at(a, 0), RELATION_EQ, size_at(b, 0)))) {
        abandon(TJ_INVALID, "needs two %s, but got shapes %s and %s",
                rank == 3 ? "equal batches of matrices" : "matrices", describe(a), describe(b));
    }
    return matmul(a, b, dtype);
}

static NodeId strict_product_body(const Arguments *in) {
    return strict_product(in, dtype_of(in->x));
}

tj_tensor *tj_mm(tj_tensor *a, tj_tensor *b) {
    return dispatch(&(Call){"mm", strict_product_body, TENSORS(a, b), .is.ints = {2}});
}

tj_tensor *tj_bmm(tj_tensor *a, tj_tensor *b) {
    return dispatch(&(Call){"bmm", strict_product_body, TENSORS(a, b), .is.ints = {3}});
}

static NodeId add_product_body(const Arguments *in) {
    NodeId addend = in->operands[2].node;
    double beta = in->call->is.reals[0];
    double alpha = in->call->is.reals[1];
    tj_dtype dtype = dtype_of(in->x);
    NodeId sum = with_number(OP_MUL, strict_product(in, dtype_for_arithmetic(dtype)), alpha);
    if (dtype_of(addend) != dtype) {
        abandon(TJ_INVALID, "cannot add %s to a product of %s", tj_dtype_name(dtype_of(addend)),
                tj_dtype_name(dtype));
    }
    Shape shape = shape_of(sum);
    addend = expand(with_number(OP_MUL, widen(addend), beta), &shape);
    return cast(beta == 0 ? sum : binary(OP_ADD, sum, addend), dtype);
}

tj_tensor *tj_addmm(tj_tensor *x, tj_tensor *a, tj_tensor *b, double beta, double alpha) {
    return dispatch(&(Call){"addmm", add_product_body, TENSORS(a, b, x),
                            .is = {.ints = {2}, .reals = {beta, alpha}}});
}

tj_tensor *tj_baddbmm(tj_tensor *x, tj_tensor *a, tj_tensor *b, double beta, double alpha) {
    return dispatch(&(Call){"baddbmm", add_product_body, TENSORS(a, b, x),
                            .is = {.ints = {3}, .reals = {beta, alpha}}});
}
