/* One convolution with a bias. */
#include "fail.h"
#include "networks.h"
#include "noise.h"

typedef struct {
    convolution_spec spec;
    tj_tensor *weight;
    tj_tensor *bias;
} convolution;

static void convolve(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    const convolution *layer = user;
    outputs[0] = tj_conv2d(inputs[0], layer->weight, layer->bias, TJ_DIMS(layer->spec.stride),
                           TJ_DIMS(layer->spec.kernel / 2), TJ_DIMS(1), layer->spec.groups);
}

void prepare_convolution(trial *t) {
    convolution_spec spec = t->work->convolution;
    noise stream = {.options.device = t->device};
    int64_t depth = spec.channels / spec.groups;
    convolution *layer = t->user = allocate(1, sizeof *layer);
    layer->spec = spec;
    layer->weight = noise_weight(&stream, TJ_SHAPE(spec.filters, depth, spec.kernel, spec.kernel),
                                 depth * spec.kernel * spec.kernel);
    layer->bias = noise_vector(&stream, spec.filters, 0);

    t->model = convolve;
    t->freezes = true;
    t->input_count = 1;
    tj_shape images = TJ_SHAPE(t->rows, spec.channels, spec.size, spec.size);
    t->inputs[0] = noise_tensor(&stream, images, 0, 1);
    images.dims[0] = tj_size_of(t->example_rows);
    t->examples[0] = tj_empty(images, stream.options);
}
