/* Pooling, padding and interpolation. */
#include "spatial.h"

#include <math.h>

static tj_shape shape_from(tj_dims list) {
    tj_shape shape = {.rank = list.count};
    for (int i = 0; i < list.count; i++)
        shape.dims[i] = tj_size_of(list.dims[i]);
    return shape;
}

static void run_max_pool(library_call *call) {
    window_settings is = settings_of(call->args);
    int count = tj_rank(call->in[0]) - 2;
    (count == 1   ? tj_max_pool1d_with_indices
     : count == 2 ? tj_max_pool2d_with_indices
                  : tj_max_pool3d_with_indices)(
        call->in[0], list_of(is.kernel, count), list_of(is.stride, count), padding_of(&is, count),
        list_of(is.dilation, count), is.ceil_mode, &call->out[0], &call->out[1]);
}

static void expect_max_pool(naive_call *call) {
    window_settings is = settings_of(call->args);
    call->out[0] = naive_max_pool(call->in[0], &is, &call->out[1]);
}

/* With no batch, and one number for every dimension. */
static void run_max_pool_of_image(library_call *call) {
    tj_dims kernel = TJ_DIMS(settings_of(call->args).kernel[0]);
    call->out[0] =
        tj_max_pool2d(call->in[0], kernel, TJ_SAME_AS_KERNEL, TJ_DIMS(0), TJ_DIMS(1), false);
}

static void expect_max_pool_of_image(naive_call *call) {
    window_settings is = settings_of(call->args);
    array *indices;
    call->out[0] = naive_squeeze(naive_max_pool(naive_unsqueeze(call->in[0], 0), &is, &indices), 0);
}

static void run_avg_pool(library_call *call) {
    window_settings is = settings_of(call->args);
    tj_tensor *x = call->in[0];
    int count = tj_rank(x) - 2;
    tj_dims kernel = list_of(is.kernel, count);
    tj_dims stride = list_of(is.stride, count);
    tj_dims padding = padding_of(&is, count);
    call->out[0] =
        count == 1 ? tj_avg_pool1d(x, kernel, stride, padding, is.ceil_mode, is.count_include_pad)
                   : (count == 2 ? tj_avg_pool2d
                                 : tj_avg_pool3d)(x, kernel, stride, padding, is.ceil_mode,
                                                  is.count_include_pad, is.divisor_override);
}

static void expect_avg_pool(naive_call *call) {
    window_settings is = settings_of(call->args);
    call->out[0] = naive_avg_pool(call->in[0], &is);
}

static void run_adaptive_pool(library_call *call) {
    tj_tensor *x = call->in[0];
    int count = tj_rank(x) - 2;
    tj_shape size = shape_from(list_of(settings_of(call->args).adaptive_size, count));
    call->out[0] = (count == 1   ? tj_adaptive_avg_pool1d
                    : count == 2 ? tj_adaptive_avg_pool2d
                                 : tj_adaptive_avg_pool3d)(x, size);
    (count == 1   ? tj_adaptive_max_pool1d_with_indices
     : count == 2 ? tj_adaptive_max_pool2d_with_indices
                  : tj_adaptive_max_pool3d_with_indices)(x, size, &call->out[1], &call->out[2]);
}

static void expect_adaptive_pool(naive_call *call) {
    window_settings is = settings_of(call->args);
    call->out[0] = naive_avg_pool(call->in[0], &is);
    call->out[1] = naive_max_pool(call->in[0], &is, &call->out[2]);
}

/* Height, width, channels and batch. */
#define IMAGES "6x7x3x2 5x5x1x1 5x8x3x3 7x17x2x1 8x33x5x2 6x67x2x1 5x6x3x0"
#define SMALL_IMAGES IMAGES " 1x1x3x2 2x1x2x1 1x9x4x2"
#define BY_VALUE .match = MATCH_VALUE

const op_case pooling_cases[] = {
    CASE(max_pool, "f32[b,k,n,m]", SMALL_IMAGES " 70x131x9x2",
         WINDOW(.kernel = {3, 3}, .stride = {2, 2}, PADDED(1, 1))),
    CASE(max_pool, "f32[b,k,n,m] sprinkled", IMAGES,
         WINDOW(.kernel = {2, 3}, .stride = {3, 2}, PADDED(1, 0), .ceil_mode = true), BY_VALUE),
    CASE(max_pool, "f32[b,k,n,m] masked", IMAGES,
         WINDOW(.kernel = {2, 2}, .dilation = {2, 3}, .before = {0, 1}, .after = {1, 0})),
    CASE(max_pool, "f16[b,k,n,m]", IMAGES, WINDOW(.kernel = {9, 9}, PADDED(4, 4))),
    CASE(max_pool, "i32[b,k,m]", IMAGES, WINDOW(.kernel = {4}, .stride = {3}, PADDED(2))),
    CASE(max_pool, "f64[b,k,3,n,m]", IMAGES,
         WINDOW(.kernel = {2, 2, 2}, .stride = {2, 2, 2}, .ceil_mode = true)),
    CASE(max_pool_of_image, "f32[k,n,m]", IMAGES, WINDOW(.kernel = {2, 2}, .stride = {2, 2}),
         .kernels = 1, .every_layout = true),

    CASE(avg_pool, "f32[b,k,n,m]", SMALL_IMAGES,
         WINDOW(.kernel = {3, 3}, PADDED(1, 1), .count_include_pad = true), CLOSE, .kernels = 1),
    CASE(avg_pool, "f32[b,k,n,m]", SMALL_IMAGES,
         WINDOW(.kernel = {3, 4}, .stride = {2, 3}, PADDED(1, 2), .ceil_mode = true), CLOSE),
    CASE(avg_pool, "bf16[b,k,m]", IMAGES,
         WINDOW(.kernel = {4}, .stride = {4}, PADDED(1), .ceil_mode = true,
                .count_include_pad = true),
         CLOSE),
    CASE(avg_pool, "f64[b,k,3,n,m]", IMAGES, WINDOW(.kernel = {3, 5, 4}, .divisor_override = 7),
         CLOSE),

    CASE(adaptive_pool, "f32[b,k,n,m]", SMALL_IMAGES, WINDOW(.adaptive_size = {1, 1}), CLOSE),
    CASE(adaptive_pool, "f32[b,k,n,m]", SMALL_IMAGES, WINDOW(.adaptive_size = {3, 5}), CLOSE),
    CASE(adaptive_pool, "f16[b,k,m]", SMALL_IMAGES, WINDOW(.adaptive_size = {4}), CLOSE),
    CASE(adaptive_pool, "f64[b,k,3,n,m]", IMAGES, WINDOW(.adaptive_size = {2, 1, 4}), CLOSE),
    END_OF_CASES,
};

/* The dims are the amounts, and the integer is the mode. */
static void run_pad(library_call *call) {
    tj_pad_mode mode = (tj_pad_mode)call->args->integers[0];
    call->out[0] = tj_pad(call->in[0], shape_from(call->args->dims), mode, call->in[1]);
}

static void expect_pad(naive_call *call) {
    tj_pad_mode mode = (tj_pad_mode)call->args->integers[0];
    call->out[0] = naive_pad(call->in[0], call->args->dims, mode, call->in[1]);
}

/* Pads or cuts the rows to the length of the columns. */
static void run_pad_to_square(library_call *call) {
    tj_tensor *x = call->in[0];
    tj_shape amounts = TJ_SHAPE(tj_size_sub(tj_dim(x, 0), tj_dim(x, 1)), 0);
    call->out[0] = tj_mul(tj_pad(x, amounts, TJ_PAD_CONSTANT, 1), 2);
}

static void expect_pad_to_square(naive_call *call) {
    array *x = call->in[0];
    tj_dims amounts = TJ_DIMS((int)(array_size(x, 0) - array_size(x, 1)), 0);
    call->out[0] = naive_mul(naive_pad(x, amounts, TJ_PAD_CONSTANT, naive_int(1)), naive_int(2));
}

/* The integers are the mode and align_corners. Either the dims are the sizes, or the reals are the
 * scale factors. */
static void run_interpolate(library_call *call) {
    const op_case *args = call->args;
    tj_interpolate_mode mode = (tj_interpolate_mode)args->integers[0];
    tj_tensor *x = call->in[0];
    call->out[0] =
        args->dims.count
            ? tj_interpolate(x, shape_from(args->dims), mode, args->integers[1])
            : tj_interpolate_by(x, args->reals, (size_t)tj_rank(x) - 2, mode, args->integers[1]);
}

static void expect_interpolate(naive_call *call) {
    const op_case *args = call->args;
    tj_interpolate_mode mode = (tj_interpolate_mode)args->integers[0];
    extents shape = call->in[0]->shape;
    window_settings area = {.dilation = {1, 1, 1}};
    for (int d = 2; d < shape.rank; d++) {
        shape.dims[d] = args->dims.count
                            ? args->dims.dims[d - 2]
                            : (int64_t)floor((double)shape.dims[d] * args->reals[d - 2]);
        area.adaptive_size[d - 2] = (int)shape.dims[d];
    }
    const double *factors = args->dims.count ? NULL : args->reals;
    call->out[0] = mode == TJ_INTERPOLATE_AREA
                       ? naive_avg_pool(call->in[0], &area)
                       : naive_interpolate(call->in[0], shape, factors, mode, args->integers[1]);
}

const op_case resizing_cases[] = {
    CASE(pad, "f32[n,m]; none", MATRICES LARGE, .dims = {4, {1, 2, 3, 0}}, .kernels = 1,
         .every_layout = true),
    CASE(pad, "f16[b,k,n,m]; -2.5", IMAGES, .dims = {6, {-2, 9, 1, -3, 0, 1}}),
    CASE(pad, "bool[n]; true", VECTORS, .dims = {2, {0, 3}}),
    CASE(pad, "i64[n,m]; i64[]", MATRICES, .dims = {4, {0, 0, 2, 2}}),
    CASE(pad, "f32[b,k,n,m]; none", IMAGES, .dims = {4, {4, 2, -1, 3}},
         .integers = {TJ_PAD_REFLECT}),
    CASE(pad, "u8[b,k,n,m]; none", SMALL_IMAGES, .dims = {4, {9, 0, 1, 2}},
         .integers = {TJ_PAD_REPLICATE}),
    CASE(pad, "f64[b,k,n,m]; none", IMAGES, .dims = {4, {5, 2, -1, 3}},
         .integers = {TJ_PAD_CIRCULAR}),
    CASE(pad_to_square, "f32[n,m]", MATRICES, .kernels = 1),

    CASE(interpolate, "f32[b,k,n,m]", SMALL_IMAGES, .reals = {2, 3}),
    CASE(interpolate, "u8[b,k,n,m]", IMAGES " 10x15x1x1", .reals = {0.6, 1.0 / 3}),
    CASE(interpolate, "f16[b,k,n,m]", SMALL_IMAGES, .dims = {2, {4, 19}},
         .integers = {TJ_INTERPOLATE_NEAREST_EXACT}),
    CASE(interpolate, "f32[b,k,n,m]", SMALL_IMAGES, .reals = {1.125, 2},
         .integers = {TJ_INTERPOLATE_LINEAR}, CLOSE),
    CASE(interpolate, "bf16[b,k,m]", SMALL_IMAGES, .dims = {1, {11}},
         .integers = {TJ_INTERPOLATE_LINEAR, true}, CLOSE),
    CASE(interpolate, "f64[b,k,3,n,m]", IMAGES, .dims = {3, {1, 9, 4}},
         .integers = {TJ_INTERPOLATE_LINEAR, true}, CLOSE),
    CASE(interpolate, "f64[b,k,n,m]", SMALL_IMAGES, .dims = {2, {9, 12}},
         .integers = {TJ_INTERPOLATE_CUBIC}, CLOSE),
    CASE(interpolate, "f32[b,k,n,m]", IMAGES, .reals = {0.5, 0.75},
         .integers = {TJ_INTERPOLATE_AREA}, CLOSE),
    END_OF_CASES,
};
