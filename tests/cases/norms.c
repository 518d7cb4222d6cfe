/* Normalizations besides layer_norm. */
#include "cases.h"

static const double EPSILON = 1e-3;

static array *per_channel(array *vector, const array *x) {
    for (int d = 2; d < x->shape.rank; d++)
        vector = naive_unsqueeze(vector, -1);
    return naive_cast(vector, TJ_F64);
}

/* Operands 1 and 2 are the weight and the bias of each channel. */
static array *scaled_and_shifted(const naive_call *call, array *y) {
    y = call->in[1] ? naive_mul(y, per_channel(call->in[1], y)) : y;
    y = call->in[2] ? naive_add(y, per_channel(call->in[2], y)) : y;
    return naive_cast(y, call->in[0]->dtype);
}

static array *normalize_last(const array *x, int rank) {
    return naive_layer_norm(naive_cast(x, TJ_F64), rank, NULL, NULL, EPSILON);
}

static array *divide_by_spread(array *x, array *variance) {
    return naive_div(x, naive_unary("sqrt", naive_add(variance, naive_float(EPSILON))));
}

static void run_rms_norm(library_call *call) {
    tj_tensor *x = call->in[0];
    call->out[0] = tj_rms_norm(x, TJ_SHAPE(tj_dim(x, -1)), call->in[1], EPSILON);
}

static void expect_rms_norm(naive_call *call) {
    array *x = naive_cast(call->in[0], TJ_F64);
    array *y = divide_by_spread(x, naive_reduce("mean", naive_mul(x, x), TJ_DIMS(-1), true));
    call->out[0] = naive_cast(call->in[1] ? naive_mul(y, call->in[1]) : y, call->in[0]->dtype);
}

static void run_group_norm(library_call *call) {
    call->out[0] = tj_group_norm(call->in[0], 2, call->in[1], call->in[2], EPSILON);
}

static void expect_group_norm(naive_call *call) {
    array *x = call->in[0];
    int64_t groups = 2 * array_size(x, 0);
    array *rows = naive_reshape(x, EXTENTS(groups, groups ? x->count / groups : 0));
    call->out[0] = scaled_and_shifted(call, naive_reshape(normalize_last(rows, 1), x->shape));
}

/* The integer says whether to use x's own statistics. */
static void run_batch_norm(library_call *call) {
    tj_tensor **in = call->in;
    call->out[0] =
        tj_batch_norm(in[0], in[3], in[4], in[1], in[2], call->args->integers[0], 0.1, EPSILON);
}

static void expect_batch_norm(naive_call *call) {
    array *x = call->in[0];
    array *y;
    if (call->args->integers[0]) {
        y = naive_transpose(normalize_last(naive_transpose(x, 0, 1), x->shape.rank - 1), 0, 1);
    } else {
        y = divide_by_spread(naive_sub(x, per_channel(call->in[3], x)),
                             per_channel(call->in[4], x));
    }
    call->out[0] = scaled_and_shifted(call, y);
}

static void run_instance_norm(library_call *call) {
    tj_tensor **in = call->in;
    call->out[0] = tj_instance_norm(in[0], TJ_NONE, TJ_NONE, in[1], in[2], true, 0.1, EPSILON);
}

static void expect_instance_norm(naive_call *call) {
    array *x = call->in[0];
    call->out[0] = scaled_and_shifted(call, normalize_last(x, x->shape.rank - 2));
}

/* The integer chooses instance_norm. The running statistics are copies. */
static void run_running_statistics(library_call *call) {
    call->out[0] = tj_clone(call->in[1]);
    call->out[1] = tj_clone(call->in[2]);
    (call->args->integers[0] ? tj_instance_norm : tj_batch_norm)(
        call->in[0], call->out[0], call->out[1], TJ_NONE, TJ_NONE, true, 0.25, EPSILON);
}

static void expect_running_statistics(naive_call *call) {
    array *x = call->in[0];
    tj_dims dims = call->args->integers[0] ? TJ_DIMS(2) : TJ_DIMS(0, 2);
    array *own[] = {naive_reduce("mean", x, dims, true), naive_var(x, dims, 1, true)};
    for (int i = 0; i < 2; i++) {
        array *step =
            naive_sub(naive_reduce("mean", own[i], TJ_DIMS(0, 2), false), call->in[i + 1]);
        array *moved = naive_add(call->in[i + 1], naive_mul(step, naive_float(0.25)));
        call->out[i] = x->count ? moved : call->in[i + 1];
    }
}

const op_case norm_cases[] = {
    CASE(rms_norm, "f32[n,m]; f32[m]", MATRICES LARGE, CLOSE),
    CASE(rms_norm, "bf16[n,m,k] offset; none", BOXES, CLOSE),
    CASE(group_norm, "f32[n,2m,k,2]; f32[2m]; f32[2m]", BOXES, CLOSE),
    CASE(group_norm, "f16[n,6m] transposed; none; f32[6m]", MATRICES, CLOSE),
    CASE(batch_norm, "f32[n,m,k,2]; f32[m]; f32[m]; f32[m]; f32[m] positive", BOXES, CLOSE),
    CASE(batch_norm, "f16[n,m]; none; none; f32[m]; f32[m] positive", MATRICES, CLOSE),
    CASE(batch_norm, "f32[n,m,2k]; f32[m]; f32[m]; none; none", BOXES, .integers = {true}, CLOSE),
    CASE(instance_norm, "f32[n,m,k,2]; f32[m]; none", BOXES, CLOSE),
    CASE(running_statistics, "f32[n,m,2k]; f32[m]; f32[m] positive", BOXES, CLOSE,
         .has_no_true_gradient = true),
    CASE(running_statistics, "f64[n,m,2k]; f64[m]; f64[m] positive", BOXES, .integers = {true},
         CLOSE, .has_no_true_gradient = true),
    END_OF_CASES,
};
