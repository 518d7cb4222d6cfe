/* ResNet-18 for inference. */
#include "fail.h"
#include "networks.h"
#include "noise.h"

enum {
    IMAGE_SIZE = 224,
    STEM_FILTERS = 64,
    BLOCKS = 8,
    CLASSES = 1000
};

/* A convolution and its batch norm. */
typedef struct {
    int kernel;
    int stride;
    tj_tensor *filters, *weight, *bias, *mean, *variance;
} unit;

typedef struct {
    unit first, second;
    unit shortcut; /* only where the block halves the image */
} block;

typedef struct {
    unit stem;
    block blocks[BLOCKS];
    tj_tensor *head_weight, *head_bias;
} resnet;

static unit new_unit(noise *stream, int64_t channels, int64_t filters, int kernel, int stride) {
    unit result = {.kernel = kernel, .stride = stride};
    result.filters = noise_weight(stream, TJ_SHAPE(filters, channels, kernel, kernel),
                                  channels * kernel * kernel);
    result.weight = noise_vector(stream, filters, 1);
    result.bias = noise_vector(stream, filters, 0);
    result.mean = noise_vector(stream, filters, 0);
    result.variance = noise_vector(stream, filters, 1);
    return result;
}

static void fill_weights(noise *stream, resnet *model) {
    model->stem = new_unit(stream, 3, STEM_FILTERS, 7, 2);
    int64_t channels = STEM_FILTERS;
    for (int i = 0; i < BLOCKS; i++) {
        int stride = i > 0 && i % 2 == 0 ? 2 : 1;
        int64_t filters = channels * stride;
        model->blocks[i].first = new_unit(stream, channels, filters, 3, stride);
        model->blocks[i].second = new_unit(stream, filters, filters, 3, 1);
        if (stride > 1)
            model->blocks[i].shortcut = new_unit(stream, channels, filters, 1, stride);
        channels = filters;
    }
    model->head_weight = noise_weight(stream, TJ_SHAPE(CLASSES, channels), channels);
    model->head_bias = noise_vector(stream, CLASSES, 0);
}

static tj_tensor *apply_unit(const unit *layer, tj_tensor *x) {
    x = tj_conv2d(x, layer->filters, TJ_NONE, TJ_DIMS(layer->stride), TJ_DIMS(layer->kernel / 2),
                  TJ_DIMS(1), 1);
    return tj_batch_norm(x, layer->mean, layer->variance, layer->weight, layer->bias, false, 0.1,
                         1e-5);
}

static tj_tensor *apply_block(const block *layer, tj_tensor *x) {
    tj_tensor *update = apply_unit(&layer->second, tj_relu(apply_unit(&layer->first, x)));
    return tj_relu(tj_add(update, layer->shortcut.filters ? apply_unit(&layer->shortcut, x) : x));
}

static void classify(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    const resnet *model = user;
    tj_tensor *x = tj_relu(apply_unit(&model->stem, inputs[0]));
    x = tj_max_pool2d(x, TJ_DIMS(3), TJ_DIMS(2), TJ_DIMS(1), TJ_DIMS(1), false);
    for (int i = 0; i < BLOCKS; i++)
        x = apply_block(&model->blocks[i], x);
    x = tj_flatten(tj_adaptive_avg_pool2d(x, TJ_SHAPE(1, 1)), 1, -1);
    outputs[0] = tj_linear(x, model->head_weight, model->head_bias);
}

void prepare_resnet18(trial *t) {
    noise stream = {.options.device = t->device};
    t->user = allocate(1, sizeof(resnet));
    fill_weights(&stream, t->user);
    t->model = classify;
    t->freezes = true;
    t->input_count = 1;
    t->inputs[0] = noise_tensor(&stream, TJ_SHAPE(t->rows, 3, IMAGE_SIZE, IMAGE_SIZE), 0, 1);
    t->examples[0] = tj_empty(TJ_SHAPE(t->example_rows, 3, IMAGE_SIZE, IMAGE_SIZE), stream.options);
}
