/* Convolution and its transpose. */
#include "spatial.h"

#include <string.h>

window_settings settings_of(const op_case *row) {
    window_settings is = *(const window_settings *)row->settings;
    for (int i = 0; i < 3; i++) {
        is.stride[i] += is.stride[i] == 0;
        is.dilation[i] += is.dilation[i] == 0;
    }
    is.groups += is.groups == 0;
    return is;
}

tj_dims list_of(const int *values, int count) {
    tj_dims list = {.count = count};
    memcpy(list.dims, values, (size_t)count * sizeof *values);
    return list;
}

tj_dims padding_of(const window_settings *is, int count) {
    tj_dims list = list_of(is->before, count);
    if (memcmp(is->before, is->after, sizeof is->before) != 0) {
        memcpy(&list.dims[count], is->after, (size_t)count * sizeof *is->after);
        list.count *= 2;
    }
    return list;
}

/* The first integer asks for padding="same", which the settings then spell out. */
static void run_conv(library_call *call) {
    window_settings is = settings_of(call->args);
    tj_tensor **in = call->in;
    int count = tj_rank(in[1]) - 2;
    tj_dims padding = call->args->integers[0] ? TJ_DIMS(TJ_PADDING_SAME) : padding_of(&is, count);
    call->out[0] = (count == 1   ? tj_conv1d
                    : count == 2 ? tj_conv2d
                                 : tj_conv3d)(in[0], in[1], in[2], list_of(is.stride, count),
                                              padding, list_of(is.dilation, count), is.groups);
}

static void expect_layer(naive_call *call,
                         array *(*layer)(array *, array *, array *, const window_settings *)) {
    window_settings is = settings_of(call->args);
    array **in = call->in;
    bool has_batch = in[0]->shape.rank == in[1]->shape.rank;
    array *result = layer(has_batch ? in[0] : naive_unsqueeze(in[0], 0), in[1], in[2], &is);
    call->out[0] = has_batch ? result : naive_squeeze(result, 0);
}

static void expect_conv(naive_call *call) {
    expect_layer(call, naive_conv);
}

static void run_conv_transpose(library_call *call) {
    window_settings is = settings_of(call->args);
    tj_tensor **in = call->in;
    int count = tj_rank(in[1]) - 2;
    call->out[0] = (count == 1   ? tj_conv_transpose1d
                    : count == 2 ? tj_conv_transpose2d
                                 : tj_conv_transpose3d)(
        in[0], in[1], in[2], list_of(is.stride, count), padding_of(&is, count),
        list_of(is.output_padding, count), is.groups, list_of(is.dilation, count));
}

static void expect_conv_transpose(naive_call *call) {
    expect_layer(call, naive_conv_transpose);
}

/* A scale, a residual and an activation, stored with the channels last. */
static void run_conv_block(library_call *call) {
    run_conv(call);
    tj_tensor *sum = tj_add(tj_mul(call->out[0], call->in[3]), call->in[0]);
    call->out[0] =
        call->args->keepdim ? tj_relu(sum) : tj_contiguous(tj_permute(sum, TJ_DIMS(0, 2, 3, 1)));
}

static void expect_conv_block(naive_call *call) {
    expect_conv(call);
    array *sum = naive_add(naive_mul(call->out[0], call->in[3]), call->in[0]);
    call->out[0] =
        call->args->keepdim ? naive_unary("relu", sum) : naive_permute(sum, TJ_DIMS(0, 2, 3, 1));
}

/* Height, width, channels and batch. */
#define IMAGES "6x7x4x2 5x5x1x1 5x8x3x3 7x17x2x1 9x33x5x2 5x6x3x0"
#define SMALL_IMAGES IMAGES " 1x1x3x5 2x1x2x1 1x9x4x2"
/* Deeper than a panel, which then ends inside a channel; and enough for several tasks. */
#define LARGE_IMAGES " 5x4x131x2 37x41x16x2 3x3x0x2"
#define IMAGE(dtype) dtype "[b,k,n,m]; "

const op_case convolution_cases[] = {
    CASE(conv, IMAGE("f32") "f32[7,k,3,3]; f32[7]", SMALL_IMAGES LARGE_IMAGES, WINDOW(PADDED(1, 1)),
         CLOSE),
    CASE(conv, IMAGE("f32") "f32[5,k,3,2]; none", IMAGES, WINDOW(.groups = 1), CLOSE,
         .every_layout = true),
    CASE(conv, IMAGE("f32") "f32[13,k,3,5]; f32[13]", SMALL_IMAGES,
         WINDOW(.stride = {2, 2}, PADDED(1, 3)), CLOSE),
    CASE(conv, IMAGE("f32") "f32[3,k,2,3]; none", IMAGES,
         WINDOW(.stride = {3, 5}, .dilation = {3, 2}, PADDED(0, 1)), CLOSE),
    CASE(conv, IMAGE("f32") "f32[9,k,1,1]; f32[9]", SMALL_IMAGES, WINDOW(.groups = 1), CLOSE),
    CASE(conv, IMAGE("f32") "f32[9,k,1,1]; none", SMALL_IMAGES, WINDOW(.stride = {2, 3}), CLOSE),
    CASE(conv, IMAGE("f32") "f32[3,k,3,3]; none", IMAGES,
         WINDOW(.stride = {2, 1}, .before = {0, 2}, .after = {1, 0}), CLOSE),
    CASE(conv, IMAGE("f32") "f32[3,k,4,3]; none", SMALL_IMAGES,
         WINDOW(.dilation = {1, 2}, .before = {1, 2}, .after = {2, 2}), .integers = {true}, CLOSE),
    CASE(conv, "f32[k,n,m]; f32[1,k,3,3]; f32[1]", IMAGES, WINDOW(PADDED(1, 0)), CLOSE),
    CASE(conv, "f32[b,6,n,m]; f32[8,3,3,3]; f32[8]", SMALL_IMAGES,
         WINDOW(PADDED(1, 1), .groups = 2), CLOSE),
    CASE(conv, "f32[b,6,n,m]; f32[3,2,3,3]; none", IMAGES, WINDOW(PADDED(1, 1), .groups = 3),
         CLOSE),
    CASE(conv, "f32[b,5,n,m]; f32[5,1,3,3]; f32[5]", SMALL_IMAGES,
         WINDOW(PADDED(1, 1), .groups = 5), CLOSE, .kernels = 1),
    CASE(conv, "f32[b,3,n,m]; f32[6,1,5,5]; none", SMALL_IMAGES,
         WINDOW(.stride = {2, 2}, PADDED(2, 2), .groups = 3), CLOSE),
    CASE(conv, "f32[b,2,n,m]; f32[2,1,9,7]; none", SMALL_IMAGES, WINDOW(PADDED(4, 3), .groups = 2),
         CLOSE),
    CASE(conv, "bf16[b,4,n,m]; bf16[4,1,3,3]; none", IMAGES, WINDOW(PADDED(1, 1), .groups = 4),
         CLOSE),
    CASE(conv, IMAGE("f64") "f64[7,k,3,3]; f64[7]", SMALL_IMAGES,
         WINDOW(.stride = {1, 2}, PADDED(1, 1)), CLOSE),
    CASE(conv, IMAGE("f16") "f16[8,k,3,3]; f16[8]", IMAGES, WINDOW(PADDED(1, 1)), CLOSE),
    CASE(conv, IMAGE("bf16") "bf16[8,k,3,3]; none", IMAGES, WINDOW(.stride = {2, 2}), CLOSE),
    /* The filter's length varies too. */
    CASE(conv, "f32[b,k,n]; f32[4,k,m]; none", "9x3x4x2 1x1x1x1 70x5x3x2 1100x1050x2x1",
         WINDOW(PADDED(2)), CLOSE),
    CASE(conv, "f32[b,k,4,n,m]; f32[3,k,2,3,3]; f32[3]", IMAGES,
         WINDOW(.stride = {2, 1, 2}, PADDED(1, 0, 1)), CLOSE),

    CASE(conv_block, IMAGE("f32") "f32[k,k,3,3]; f32[k]; f32[k,1,1]", SMALL_IMAGES,
         WINDOW(PADDED(1, 1)), .keepdim = true, CLOSE),
    CASE(conv_block, IMAGE("f32") "f32[k,k,3,3]; none; f32[n,1]", IMAGES, WINDOW(PADDED(1, 1)),
         CLOSE),

    CASE(conv_transpose, IMAGE("f32") "f32[k,7,3,3]; f32[7]", SMALL_IMAGES " 3x3x0x2",
         WINDOW(PADDED(1, 1)), CLOSE),
    CASE(conv_transpose, IMAGE("f32") "f32[k,3,3,4]; f32[3]", SMALL_IMAGES,
         WINDOW(.stride = {2, 2}, PADDED(1, 1), .output_padding = {1, 0}), CLOSE),
    CASE(conv_transpose, IMAGE("f32") "f32[k,2,1,2]; none", IMAGES,
         WINDOW(.stride = {2, 3}, PADDED(0, 4)), CLOSE),
    CASE(conv_transpose, IMAGE("f64") "f64[k,2,3,2]; none", IMAGES,
         WINDOW(.stride = {2, 1}, .dilation = {2, 3}, .before = {1, 0}, .after = {0, 0},
                .output_padding = {0, 2}),
         CLOSE),
    CASE(conv_transpose, "f32[4,n,m]; f32[4,3,3,3]; f32[6]", IMAGES,
         WINDOW(.stride = {2, 1}, .groups = 2), CLOSE),
    CASE(conv_transpose, "f32[b,3,n,m]; f32[3,1,3,3]; none", IMAGES,
         WINDOW(.stride = {2, 2}, PADDED(1, 1), .groups = 3), CLOSE),
    CASE(conv_transpose, "f16[b,k,n]; f16[k,4,m]; f16[4]", "9x3x4x2 1x1x1x1 20x8x3x2",
         WINDOW(.stride = {3}), CLOSE),
    CASE(conv_transpose, "f32[b,k,2,n,m]; f32[k,2,2,3,3]; none", "4x5x3x2 1x1x2x1",
         WINDOW(.stride = {2, 2, 2}, PADDED(0, 1, 1)), CLOSE),
    END_OF_CASES,
};
