/* NVIDIA's libraries on a GPU that is really full, and with more shapes than we keep plans for.
 * This needs a GPU to itself. */
#include "support/support.h"

enum {
    STEP_FLOATS = 1 << 19, /* the driver hands out 2 MiB at a time */
    STEPS = 1024,
    SIDE = 64
};

static tj_tensor *ones(tj_shape shape) {
    return succeeded(tj_ones(shape, device_options(TJ_F32)));
}

static tj_tensor *try_block(int64_t floats) {
    return tj_empty(TJ_SHAPE(floats), device_options(TJ_F32));
}

static tj_tensor *retained_step(void) {
    tj_scope scope = tj_scope_open();
    tj_tensor *block = tj_retain(succeeded(try_block(STEP_FLOATS)));
    tj_scope_close(scope);
    return block;
}

static void fill_the_gpu(void) {
    for (int64_t floats = 1 << 30; floats >= STEP_FLOATS; floats /= 2) {
        while (try_block(floats))
            continue;
        assert_error(TJ_NO_MEMORY, "cuda:0");
    }
}

/* Frees the GPU step by step, until the run works. */
static void check_on_a_full_gpu(tj_model *model, tj_tensor *x, double expected) {
    tj_program *program = build(model, INPUTS(x));
    tj_tensor *steps[STEPS];
    for (int i = 0; i < STEPS; i++)
        steps[i] = retained_step();
    fill_the_gpu();
    int freed = 0;
    while (freed < STEPS && replay_status(program, INPUTS(x)) == TJ_NO_MEMORY) {
        tj_release(steps[freed++]);
        tj_empty_cache();
    }
    assert_true(freed > 0);
    assert_close(replay(program, INPUTS(x)), ARRAY("f32[]", expected));
    while (freed < STEPS)
        tj_release(steps[freed++]);
}

MODEL(product) {
    out[0] = tj_mean_all(tj_matmul(in[0], in[0]));
}

MODEL(convolution) {
    tj_dims one = TJ_DIMS(1);
    tj_tensor *weight = tj_ones(TJ_SHAPE(SIDE, 2, 3, 3), tj_options_of(in[0]));
    out[0] = tj_mean_all(tj_conv2d(in[0], weight, TJ_NONE, one, TJ_DIMS(0), one, 1));
}

MODEL(transform) {
    out[0] = tj_amax_all(tj_abs(tj_rfft(in[0], -1, 1, TJ_FFT_BACKWARD)));
}

MODEL(decomposition) {
    out[0] = tj_amax_all(tj_eigvalsh(in[0], false));
}

TEST(cublaslt_on_a_full_gpu) {
    check_on_a_full_gpu(product, ones(TJ_SHAPE(16 * SIDE, 16 * SIDE)), 16 * SIDE);
}

TEST(cudnn_on_a_full_gpu) {
    check_on_a_full_gpu(convolution, ones(TJ_SHAPE(8, 2, SIDE, SIDE)), 2 * 3 * 3);
}

TEST(cufft_on_a_full_gpu) {
    check_on_a_full_gpu(transform, ones(TJ_SHAPE(SIDE, SIDE)), SIDE);
}

TEST(cusolver_on_a_full_gpu) {
    check_on_a_full_gpu(decomposition, ones(TJ_SHAPE(SIDE, SIDE)), SIDE);
}

/* No result is read until all are queued, so a plan may be in use when it is evicted. The second
 * round makes each plan again. */
TEST(more_transforms_than_plans) {
    enum {
        SHAPES = 40
    };
    tj_program *program = build(transform, INPUTS(ones(TJ_SHAPE(SIDE, SIDE))));
    tj_tensor *peaks[2 * SHAPES];
    for (int i = 0; i < 2 * SHAPES; i++)
        peaks[i] = replay(program, INPUTS(ones(TJ_SHAPE(100000, SIDE + i % SHAPES))));
    for (int i = 0; i < 2 * SHAPES; i++)
        assert_close(peaks[i], ARRAY("f32[]", SIDE + i % SHAPES));
}

TEST(more_convolutions_than_plans) {
    enum {
        SHAPES = 530
    };
    tj_program *program = build(convolution, INPUTS(ones(TJ_SHAPE(1, 2, SIDE, SIDE))));
    tj_tensor *means[2 * SHAPES];
    for (int i = 0; i < 2 * SHAPES; i++)
        means[i] = replay(program, INPUTS(ones(TJ_SHAPE(1, 2, SIDE, SIDE + i % SHAPES))));
    for (int i = 0; i < 2 * SHAPES; i++)
        assert_close(means[i], ARRAY("f32[]", 2 * 3 * 3));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cublaslt_on_a_full_gpu),
        cmocka_unit_test(cudnn_on_a_full_gpu),
        cmocka_unit_test(cufft_on_a_full_gpu),
        cmocka_unit_test(cusolver_on_a_full_gpu),
        cmocka_unit_test(more_transforms_than_plans),
        cmocka_unit_test(more_convolutions_than_plans),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
