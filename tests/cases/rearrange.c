/* Ops that move, repeat, mask or pick elements. */
#include "cases.h"

static void run_movedim(library_call *call) {
    call->out[0] = tj_movedim(call->in[0], call->args->dim, (int)call->args->integers[0]);
}

static void expect_movedim(naive_call *call) {
    call->out[0] = naive_permute(call->in[0], call->args->dims);
}

static void run_unbind(library_call *call) {
    tj_unbind(call->in[0], call->args->dim, call->out, 3);
}

static void expect_unbind(naive_call *call) {
    for (int i = 0; i < 3; i++)
        call->out[i] = naive_select(call->in[0], call->args->dim, i);
}

/* Of a dimension of 3m: m, nothing, and the rest. */
static void run_split_with_sizes(library_call *call) {
    tj_size third = tj_size_div(tj_dim(call->in[0], 1), 3);
    tj_size sizes[] = {third, tj_size_of(0), tj_size_mul(third, 2)};
    tj_split_with_sizes(call->in[0], sizes, -1, call->out, 3);
}

static void expect_split_with_sizes(naive_call *call) {
    int64_t third = array_size(call->in[0], 1) / 3;
    call->out[0] = naive_slice(call->in[0], 1, 0, third, 1);
    call->out[1] = naive_slice(call->in[0], 1, 0, 0, 1);
    call->out[2] = naive_slice(call->in[0], 1, third, 3 * third, 1);
}

static void run_flip(library_call *call) {
    call->out[0] = tj_flip(call->in[0], call->args->dims);
}

static void expect_flip(naive_call *call) {
    array *x = call->in[0];
    for (int i = 0; i < call->args->dims.count; i++) {
        int dim = call->args->dims.dims[i];
        x = naive_cycle(x, dim, array_size(x, dim), -1, -1);
    }
    call->out[0] = x;
}

static tj_shape listed_integers(const op_case *args, int count) {
    tj_shape list = {.rank = count};
    for (int i = 0; i < count; i++)
        list.dims[i] = tj_size_of(args->integers[i]);
    return list;
}

static void run_roll(library_call *call) {
    tj_dims dims = call->args->dims;
    call->out[0] =
        tj_roll(call->in[0], listed_integers(call->args, dims.count ? dims.count : 1), dims);
}

static void expect_roll(naive_call *call) {
    tj_dims dims = call->args->dims.count ? call->args->dims : TJ_DIMS(0);
    array *x = call->in[0];
    x = call->args->dims.count ? x : naive_reshape(x, EXTENTS(x->count));
    for (int i = 0; i < dims.count; i++)
        x = naive_cycle(x, dims.dims[i], array_size(x, dims.dims[i]), -call->args->integers[i], 1);
    call->out[0] = naive_reshape(x, call->in[0]->shape);
}

/* `dim` counts the repeats. */
static void run_repeat(library_call *call) {
    call->out[0] = tj_repeat(call->in[0], listed_integers(call->args, call->args->dim));
}

static void expect_repeat(naive_call *call) {
    array *x = call->in[0];
    int count = call->args->dim;
    while (x->shape.rank < count)
        x = naive_unsqueeze(x, 0);
    for (int i = 0; i < count; i++)
        x = naive_cycle(x, i - count, array_size(x, i - count) * call->args->integers[i], 0, 1);
    call->out[0] = x;
}

static void run_tile(library_call *call) {
    call->out[0] = tj_tile(call->in[0], listed_integers(call->args, call->args->dim));
}

static void expect_tile(naive_call *call) {
    expect_repeat(call);
}

static void run_repeat_interleave(library_call *call) {
    call->out[0] = tj_repeat_interleave(call->in[0], 4, call->args->dim);
}

static void expect_repeat_interleave(naive_call *call) {
    int dim = call->args->dim;
    call->out[0] = naive_cycle(call->in[0], dim, 4 * array_size(call->in[0], dim), 0, 0.25);
}

/* The indices count from the end where the row's integer says so. */
static void run_index(library_call *call) {
    tj_tensor *indices[TJ_MAX_RANK];
    for (size_t d = 0; d + 1 < call->count; d++) {
        indices[d] = call->in[d + 1];
        if (indices[d] != TJ_NONE && call->args->integers[0])
            indices[d] = tj_sub(indices[d], tj_dim(call->in[0], (int)d));
    }
    call->out[0] = tj_index(call->in[0], indices, call->count - 1);
}

static void expect_index(naive_call *call) {
    call->out[0] = naive_index(call->in[0], call->in + 1, (int)call->count - 1);
}

static void run_triangles(library_call *call) {
    call->out[0] = tj_tril(call->in[0], call->args->integers[0]);
    call->out[1] = tj_triu(call->in[0], call->args->integers[0]);
}

static void expect_triangles(naive_call *call) {
    call->out[0] = naive_triangle(call->in[0], call->args->integers[0], false);
    call->out[1] = naive_triangle(call->in[0], call->args->integers[0], true);
}

static void run_eye(library_call *call) {
    tj_tensor *x = call->in[0];
    call->out[0] = tj_eye(tj_dim(x, 0), tj_dim(x, 1), tj_options_of(x));
}

static void expect_eye(naive_call *call) {
    array *ones = naive_expand(naive_cast(naive_int(1), call->in[0]->dtype), call->in[0]->shape);
    call->out[0] = naive_triangle(naive_triangle(ones, 0, false), 0, true);
}

static void run_one_hot(library_call *call) {
    call->out[0] = tj_one_hot(call->in[0], tj_dim(call->in[1], 0));
}

static void expect_one_hot(naive_call *call) {
    int64_t classes = call->in[1]->count;
    extents shape = call->in[0]->shape;
    shape.dims[shape.rank++] = classes;
    call->out[0] = array_new(TJ_I64, shape);
    for (int64_t i = 0; i < call->in[0]->count; i++)
        array_set_integer(call->out[0], i * classes + call->in[0]->integer[i], 1);
}

/* The sizes n and m, which are indexed, are never 0. */
#define PICKS NONEMPTY_BOXES " 2x3x0"

const op_case rearrange_cases[] = {
    CASE(movedim, "f32[n,m,k]", BOXES, .dim = 0, .integers = {-1}, .dims = {3, {1, 2, 0}}),
    CASE(movedim, "f32[2,n,m,k]", BOXES, .dim = 3, .integers = {1}, .dims = {4, {0, 3, 1, 2}}),
    CASE(unbind, "f32[n,3,m]", MATRICES, .dim = -2),
    CASE(split_with_sizes, "f32[n,3m]", MATRICES),

    CASE(flip, "f32[n,m]", MATRICES, .dims = {1, {-1}}, .every_layout = true),
    CASE(flip, "u8[n,m,k] wide", BOXES, .dims = {2, {2, 0}}),
    CASE(flip, "f16[n]", VECTORS, .dims = {0}),
    CASE(roll, "f32[n,m]", MATRICES, .integers = {2, -11}, .dims = {2, {1, 0}}),
    CASE(roll, "i16[n,m] transposed", MATRICES, .integers = {-3}),
    CASE(repeat, "f32[n,m]", MATRICES, .dim = 3, .integers = {2, 1, 3}),
    CASE(repeat, "bool[n]", VECTORS, .dim = 1, .integers = {0}),
    CASE(tile, "f32[n,m,k] transposed", BOXES, .dim = 2, .integers = {3, 2}),
    CASE(tile, "f32[2,1,2,1,2,1,n,m]", "5x3 1x1 0x2", .dim = 2, .integers = {3, 2}),
    CASE(repeat_interleave, "bf16[n,m,k]", BOXES, .dim = 1),

    CASE(index, "f32[n,m]; i64[k] below n", PICKS, .integers = {true}),
    CASE(index, "f32[n,m]; none; i32[2,k] below m", PICKS),
    CASE(index, "f32[n,m,6]; i64[k,1] below n; i64[2] below m", PICKS, .integers = {true},
         .every_layout = true),
    CASE(index, "i8[6,n,m,2]; none; i64[k] below n; i64[] below m", PICKS),
    CASE(index, "f64[2,n,6,m]; none; i64[k] below n; none; i64[k] below m", PICKS),
    CASE(index, "f32[n,m,6]; i64[k] below n; i64[k] below m; i64[k] below 6", PICKS),

    CASE(triangles, "f32[n,m] mixed", MATRICES),
    CASE(triangles, "bool[k,n,m]", BOXES, .integers = {-2}),
    CASE(triangles, "f16[n,m] transposed", MATRICES, .integers = {INT64_MAX}),
    CASE(eye, "f32[n,m]", MATRICES),
    CASE(one_hot, "i64[n,k] below m; f32[m]", PICKS),
    END_OF_CASES,
};
