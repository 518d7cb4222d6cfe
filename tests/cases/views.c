/* Views. Their sizes are expressions of the input's, which every replay must work out anew. */
#include "cases.h"

static void run_reshape_swapped(library_call *call) {
    call->out[0] = tj_reshape(call->in[0], TJ_SHAPE(tj_dim(call->in[0], 1), -1));
}

static void expect_reshape_swapped(naive_call *call) {
    array *x = call->in[0];
    call->out[0] = naive_reshape(x, EXTENTS(array_size(x, 1), x->count / array_size(x, 1)));
}

static void run_reshape_split(library_call *call) {
    tj_tensor *x = call->in[0];
    call->out[0] = tj_reshape(x, TJ_SHAPE(tj_dim(x, 0), 4, tj_size_div(tj_dim(x, 1), 4)));
}

static void expect_reshape_split(naive_call *call) {
    array *x = call->in[0];
    call->out[0] = naive_reshape(x, EXTENTS(array_size(x, 0), 4, array_size(x, 1) / 4));
}

static void run_flatten(library_call *call) {
    call->out[0] = tj_flatten(call->in[0], call->args->dims.dims[0], call->args->dims.dims[1]);
}

static void expect_flatten(naive_call *call) {
    array *x = call->in[0];
    int first = array_axis(x, call->args->dims.dims[0]);
    int last = array_axis(x, call->args->dims.dims[1]);
    extents shape = {.rank = 0};
    for (int d = 0; d < x->shape.rank; d++) {
        if (d > first && d <= last)
            shape.dims[first] *= array_size(x, d);
        else
            shape.dims[shape.rank++] = array_size(x, d);
    }
    call->out[0] = naive_reshape(x, shape);
}

static void run_permute(library_call *call) {
    call->out[0] = tj_permute(call->in[0], call->args->dims);
}

static void expect_permute(naive_call *call) {
    call->out[0] = naive_permute(call->in[0], call->args->dims);
}

static void run_transpose(library_call *call) {
    call->out[0] = tj_transpose(call->in[0], call->args->dim, -1);
}

static void expect_transpose(naive_call *call) {
    call->out[0] = naive_transpose(call->in[0], call->args->dim, -1);
}

static void run_expand(library_call *call) {
    call->out[0] = tj_expand(call->in[0], TJ_SHAPE(2, -1, tj_dim(call->in[1], 0)));
}

static void expect_expand(naive_call *call) {
    extents shape = EXTENTS(2, array_size(call->in[0], 0), array_size(call->in[1], 0));
    call->out[0] = naive_expand(call->in[0], shape);
}

static void run_narrow(library_call *call) {
    const op_case *args = call->args;
    call->out[0] = tj_narrow(call->in[0], args->dim, args->integers[0], args->integers[1]);
}

static void expect_narrow(naive_call *call) {
    const op_case *args = call->args;
    array *rest = naive_slice(call->in[0], args->dim, args->integers[0], TJ_END, 1);
    call->out[0] = naive_slice(rest, args->dim, 0, args->integers[1], 1);
}

static void run_narrow_middle_third(library_call *call) {
    tj_size third = tj_size_div(tj_dim(call->in[0], 1), 3);
    call->out[0] = tj_narrow(call->in[0], 1, third, third);
}

static void expect_narrow_middle_third(naive_call *call) {
    int64_t third = array_size(call->in[0], 1) / 3;
    call->out[0] = naive_slice(call->in[0], 1, third, 2 * third, 1);
}

static void run_slice(library_call *call) {
    const int64_t *range = call->args->integers;
    call->out[0] = tj_slice(call->in[0], call->args->dim, range[0], range[1], range[2]);
}

static void expect_slice(naive_call *call) {
    const int64_t *range = call->args->integers;
    call->out[0] = naive_slice(call->in[0], call->args->dim, range[0], range[1], range[2]);
}

static void run_select(library_call *call) {
    call->out[0] = tj_select(call->in[0], call->args->dim, call->args->integers[0]);
}

static void expect_select(naive_call *call) {
    call->out[0] = naive_select(call->in[0], call->args->dim, call->args->integers[0]);
}

static void run_squeeze(library_call *call) {
    call->out[0] = tj_squeeze(call->in[0], call->args->dim);
}

static void expect_squeeze(naive_call *call) {
    call->out[0] = naive_squeeze(call->in[0], call->args->dim);
}

static void run_unsqueeze(library_call *call) {
    call->out[0] = tj_unsqueeze(call->in[0], call->args->dim);
}

static void expect_unsqueeze(naive_call *call) {
    call->out[0] = naive_unsqueeze(call->in[0], call->args->dim);
}

enum {
    PARTS = 3
};

static void expect_parts(naive_call *call, int64_t length) {
    for (int i = 0; i < PARTS; i++)
        call->out[i] = naive_slice(call->in[0], call->args->dim, i * length, (i + 1) * length, 1);
}

/* A failure leaves the outputs NULL, which the driver reports. */
static void run_split(library_call *call) {
    tj_split(call->in[0], tj_dim(call->in[1], 0), call->args->dim, call->out, PARTS);
}

static void expect_split(naive_call *call) {
    expect_parts(call, array_size(call->in[1], 0));
}

static void run_chunk(library_call *call) {
    tj_chunk(call->in[0], PARTS, call->args->dim, call->out);
}

static void expect_chunk(naive_call *call) {
    expect_parts(call, (array_size(call->in[0], call->args->dim) + PARTS - 1) / PARTS);
}

const op_case view_cases[] = {
    CASE(reshape_swapped, "f32[n,m]", NONEMPTY_MATRICES " 0x3"),
    CASE(reshape_split, "i16[n,4m]", MATRICES),
    CASE(flatten, "f32[n,m,k]", BOXES, .dims = {2, {0, -1}}),
    CASE(flatten, "f32[n,m,k,2]", BOXES, .dims = {2, {1, 2}}),
    /* These two must copy. With a size of 1 they could be views, which a guard may refuse. */
    CASE(reshape_swapped, "f32[n,m] transposed", "5x3 2x7 17x16 63x65"),
    CASE(flatten, "u8[n,m] stepped", "5x3 2x7 17x16 63x65", .dims = {2, {0, 1}}),

    CASE(permute, "f32[n,m,k]", BOXES, .dims = {3, {2, 0, 1}}, .every_layout = true),
    CASE(permute, "bool[n,m,k]", BOXES, .dims = {3, {-2, 0, -1}}),
    CASE(transpose, "f64[n,m,k]", BOXES, .dim = 0),
    CASE(transpose, "f32[n,m]", MATRICES, .dim = 1),
    CASE(expand, "f32[n,1]; f32[m]", MATRICES),

    /* The integers are the start and the length. */
    CASE(narrow, "f32[n,m]", "5x4 1x3 0x3 17x65", .dim = 1, .integers = {1, 2}),
    CASE(narrow, "f32[n,m]", "5x4 3x1 65x17", .dim = 0, .integers = {-3, 2}),
    CASE(narrow_middle_third, "f32[n,m]", "5x7 " MATRICES),

    /* The integers are the start, the end and the step. Short inputs clamp them. */
    CASE(slice, "f32[n]", VECTORS, .integers = {1, TJ_END, 1}),
    CASE(slice, "f32[n]", VECTORS, .integers = {2, 12, 1}),
    CASE(slice, "f32[n]", VECTORS, .integers = {-8, -1, 1}),
    CASE(slice, "f32[n]", VECTORS, .integers = {9, -9, 2}),
    CASE(slice, "i8[n,m]", MATRICES, .dim = -1, .integers = {1, TJ_END, 3}, .every_layout = true),

    CASE(select, "f32[n,m]", NONEMPTY_MATRICES " 3x0", .dim = 0, .integers = {0}),
    CASE(select, "f32[n,m,k]", NONEMPTY_BOXES, .dim = 1, .integers = {-1}),
    CASE(select, "i64[n] wide", "5 3 65", .integers = {2}),
    CASE(squeeze, "f32[n,1,m]", MATRICES, .dim = 1),
    CASE(squeeze, "f32[n,m]", "5x3 1x2 4x0 17x9", .dim = -1),
    CASE(unsqueeze, "f32[n,m]", MATRICES, .dim = 1),
    CASE(unsqueeze, "f32[]", "1", .dim = -1),

    /* Each of these sizes gives three parts. */
    CASE(split, "f32[n,m]; f32[k]", "4x8x3 1x3x1 2x17x8 0x6x2 7x65x30", .dim = 1),
    CASE(chunk, "f32[n,m]", "8x4 3x1 5x0 9x2 17x16 65x3", .dim = 0),
    END_OF_CASES,
};
