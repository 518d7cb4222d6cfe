#include "suite.h"

#include "index.h"
#include "models.h"
#include "networks/networks.h"

#define PDIST(rows, columns, on_cpu)                                                               \
    {                                                                                              \
        .name = "pdist_" #rows "x" #columns, .group = "pdist", .model = model_pdist,               \
        .cpu_rows = (on_cpu) ? (rows) : 0, .gpu_rows = (rows),                                     \
        .inputs = {{NORMAL, {ROWS, columns}}}, .outputs = {                                        \
            {reference_pdist, {(rows) * ((rows) - 1) / 2}}                                         \
        }                                                                                          \
    }

#define CONVOLUTION(title, ...)                                                                    \
    {                                                                                              \
        .name = (title), .group = "conv", .prepare = prepare_convolution, .cpu_rows = 1,           \
        .gpu_rows = 32, .convolution = {                                                           \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

#define NETWORK(title, function, on_cpu, on_gpu, floats)                                           \
    {.name = (title),                                                                              \
     .group = "models",                                                                            \
     .prepare = (function),                                                                        \
     .cpu_rows = (on_cpu),                                                                         \
     .gpu_rows = (on_gpu),                                                                         \
     .dtype = (floats)}

#define LARGE_MATMUL(title, on_cpu, on_gpu, floats)                                                \
    {                                                                                              \
        .name = (title), .group = "limit", .model = model_matmul, .cpu_rows = (on_cpu),            \
        .gpu_rows = (on_gpu), .dtype = (floats),                                                   \
        .inputs = {{NORMAL, {ROWS, 2048}}, {NORMAL, {2048, 2048}}}, .outputs = {                   \
            {reference_matmul, {ROWS, 2048}}                                                       \
        }                                                                                          \
    }

const workload suite[] = {
    {.name = "copy",
     .group = "limit",
     .model = model_copy,
     .cpu_rows = 4096,
     .gpu_rows = 8 * 4096,
     .inputs = {{NORMAL, {ROWS, 4096}}},
     .outputs = {{reference_copy, {ROWS, 4096}}}},
    LARGE_MATMUL("matmul_f32", 1024, 16384, TJ_F32),
    LARGE_MATMUL("matmul_bf16", 0, 16384, TJ_BF16),
    {.name = "bias_gelu",
     .group = "fused",
     .model = model_bias_gelu,
     .cpu_rows = 2048,
     .gpu_rows = 8 * 2048,
     .inputs = {{NORMAL, {ROWS, 4096}}, {NORMAL, {4096}}},
     .outputs = {{reference_bias_gelu, {ROWS, 4096}}}},
    {.name = "lstm_cell",
     .group = "fused",
     .model = model_lstm_cell,
     .cpu_rows = 2048,
     .gpu_rows = 8 * 2048,
     .inputs = {{NORMAL, {ROWS, 4096}}, {NORMAL, {ROWS, 1024}}},
     .outputs = {{reference_lstm_hidden, {ROWS, 1024}}, {reference_lstm_state, {ROWS, 1024}}}},
    {.name = "box_iou",
     .group = "fused",
     .model = model_box_iou,
     .cpu_rows = 2048,
     .gpu_rows = 8 * 2048,
     .inputs = {{POSITIVE, {ROWS, 4}}, {POSITIVE, {4096, 4}}},
     .outputs = {{reference_box_iou, {ROWS, 4096}}}},
    {.name = "adam",
     .group = "fused",
     .model = model_adam,
     .cpu_rows = 1 << 22,
     .gpu_rows = 8 << 22,
     .inputs = {{NORMAL, {ROWS}}, {NORMAL, {ROWS}}, {NORMAL, {ROWS}}, {POSITIVE, {ROWS}}},
     .outputs = {{reference_adam_parameter, {ROWS}},
                 {reference_adam_momentum, {ROWS}},
                 {reference_adam_variance, {ROWS}}}},
    {.name = "transpose_add",
     .group = "fused",
     .model = model_transpose_add,
     .cpu_rows = 2048,
     .gpu_rows = 8 * 2048,
     .inputs = {{NORMAL, {ROWS, 4096}}, {NORMAL, {4096, ROWS}}},
     .outputs = {{reference_transpose_add, {ROWS, 4096}}}},
    {.name = "softmax",
     .group = "fused",
     .model = model_softmax,
     .cpu_rows = 4096,
     .gpu_rows = 8 * 4096,
     .inputs = {{NORMAL, {ROWS, 2048}}, {NORMAL, {2048}}},
     .outputs = {{reference_softmax, {ROWS, 2048}}}},
    {.name = "add_layer_norm",
     .group = "fused",
     .model = model_add_layer_norm,
     .cpu_rows = 8192,
     .gpu_rows = 8 * 8192,
     .inputs = {{NORMAL, {ROWS, 768}}, {NORMAL, {ROWS, 768}}, {NORMAL, {768}}, {NORMAL, {768}}},
     .outputs = {{reference_add_layer_norm, {ROWS, 768}}}},
    {.name = "cross_entropy",
     .group = "fused",
     .model = model_cross_entropy,
     .cpu_rows = 256,
     .gpu_rows = 8 * 256,
     .inputs = {{NORMAL, {ROWS, VOCABULARY}}, {TOKEN_IDS, {ROWS}}},
     .outputs = {{reference_cross_entropy, {0}}}},
    {.name = "column_sum",
     .group = "fused",
     .model = model_column_sum,
     .cpu_rows = 16384,
     .gpu_rows = 8 * 16384,
     .inputs = {{NORMAL, {ROWS, 1024}}},
     .outputs = {{reference_column_sum, {1024}}}},
    {.name = "mse",
     .group = "fused",
     .model = model_mse,
     .cpu_rows = 1 << 23,
     .gpu_rows = 8 << 23,
     .inputs = {{NORMAL, {ROWS}}, {NORMAL, {ROWS}}},
     .outputs = {{reference_mse, {0}}}},
    {.name = "chain",
     .group = "small",
     .model = model_chain,
     .cpu_rows = 1024,
     .gpu_rows = 1024,
     .inputs = {{NORMAL, {ROWS}}, {NORMAL, {ROWS}}},
     .outputs = {{reference_chain, {ROWS}}}},
    {.name = "mlp",
     .group = "small",
     .model = model_mlp,
     .cpu_rows = 1,
     .gpu_rows = 1,
     .inputs = {{NORMAL, {ROWS, 64}},
                {NORMAL, {64, 128}},
                {NORMAL, {128}},
                {NORMAL, {128, 128}},
                {NORMAL, {128}},
                {NORMAL, {128, 10}},
                {NORMAL, {10}}},
     .outputs = {{reference_mlp, {ROWS, 10}}},
     .magnifies_rounding = true},
    {.name = "unique_rows",
     .group = "index",
     .model = model_unique_rows,
     .cpu_rows = 1000,
     .gpu_rows = 1000,
     .inputs = {{BITS, {ROWS, 1000}}},
     .check = check_unique_rows,
     .checked_outputs = 2},
    {.name = "sort",
     .group = "index",
     .model = model_sort,
     .cpu_rows = 1 << 18,
     .gpu_rows = 64 << 18,
     .inputs = {{NORMAL, {ROWS}}},
     .check = check_sort,
     .checked_outputs = 2},
    {.name = "embedding_backward",
     .group = "index",
     .model = model_embedding_backward,
     .cpu_rows = 4096,
     .gpu_rows = 8 * 4096,
     .inputs = {{NORMAL, {ROWS, 768}}, {TOKEN_IDS, {ROWS}}},
     .outputs = {{reference_embedding_backward, {VOCABULARY, 768}}}},
    {.name = "matmul_1024",
     .group = "matmul",
     .model = model_matmul,
     .cpu_rows = 1024,
     .gpu_rows = 1024,
     .inputs = {{NORMAL, {ROWS, 1024}}, {NORMAL, {1024, 1024}}},
     .outputs = {{reference_matmul, {ROWS, 1024}}}},
    {.name = "linear_gelu",
     .group = "matmul",
     .model = model_linear_gelu,
     .cpu_rows = 128,
     .gpu_rows = 64 * 128,
     .inputs = {{NORMAL, {ROWS, 768}}, {NORMAL, {768, 3072}}, {NORMAL, {3072}}},
     .outputs = {{reference_linear_gelu, {ROWS, 3072}}}},
    PDIST(16, 16, true),
    PDIST(16, 1024, true),
    PDIST(1024, 16, true),
    PDIST(1024, 1024, true),
    PDIST(2048, 2048, true),
    PDIST(4096, 4096, false),
    {.name = "stencil",
     .group = "other",
     .model = model_stencil,
     .cpu_rows = 2048,
     .gpu_rows = 8 * 2048,
     .inputs = {{NORMAL, {ROWS, 4096}}},
     .outputs = {{reference_stencil, {ROWS, 4096}}}},
    {.name = "group_norm",
     .group = "other",
     .model = model_group_norm,
     .cpu_rows = 64,
     .gpu_rows = 8 * 64,
     .inputs = {{NORMAL, {ROWS, 128, 1024}}, {NORMAL, {128}}, {NORMAL, {128}}},
     .outputs = {{reference_group_norm, {ROWS, 128, 1024}}}},
    {.name = "odd_log_softmax",
     .group = "other",
     .model = model_odd_log_softmax,
     .cpu_rows = 8191,
     .gpu_rows = 8 * 8191,
     .inputs = {{NORMAL, {ROWS, 1001}}},
     .outputs = {{reference_odd_log_softmax, {ROWS, 1001}}}},
    {.name = "middle_mean",
     .group = "other",
     .model = model_middle_mean,
     .cpu_rows = 512,
     .gpu_rows = 8 * 512,
     .inputs = {{NORMAL, {ROWS, 256, 100}}},
     .outputs = {{reference_middle_mean, {ROWS, 100}}}},
    {.name = "unit_vectors",
     .group = "other",
     .model = model_unit_vectors,
     .cpu_rows = 2000000,
     .gpu_rows = 8 * 2000000,
     .inputs = {{NORMAL, {ROWS, 3}}},
     .outputs = {{reference_unit_vectors, {ROWS, 3}}}},
    {.name = "gaussian_f64",
     .group = "other",
     .model = model_gaussian_f64,
     .cpu_rows = 2000000,
     .gpu_rows = 8 * 2000000,
     .dtype = TJ_F64,
     .inputs = {{NORMAL, {ROWS}}, {NORMAL, {ROWS}}},
     .outputs = {{reference_gaussian_f64, {ROWS}}}},
    /* channels, filters, size, kernel, stride, groups */
    CONVOLUTION("conv7_stem", 3, 64, 224, 7, 2, 1),
    CONVOLUTION("conv3_64x56", 64, 64, 56, 3, 1, 1),
    CONVOLUTION("conv3_128x28_halving", 128, 256, 28, 3, 2, 1),
    CONVOLUTION("conv3_512x7", 512, 512, 7, 3, 1, 1),
    CONVOLUTION("conv1_256x56", 256, 64, 56, 1, 1, 1),
    CONVOLUTION("depthwise3_32x112", 32, 32, 112, 3, 1, 32),
    CONVOLUTION("depthwise7_96x56", 96, 96, 56, 7, 1, 96),
    NETWORK("minilm_1x128_f32", prepare_minilm, 1, 1, TJ_F32),
    NETWORK("resnet18_1_f32", prepare_resnet18, 1, 1, TJ_F32),
    NETWORK("gpt2_8x1024_bf16", prepare_gpt2, 0, 8, TJ_BF16),
    NETWORK("train_step", prepare_training, 8, 64, TJ_F32),
    NETWORK("gpt2_decode", prepare_decoding, 1, 1, TJ_F32),
    NETWORK("minilm_100_sizes", prepare_minilm_sizes, 8, 8, TJ_F32),
};

const size_t suite_size = sizeof suite / sizeof *suite;

int64_t workload_rows(const workload *work, tj_device device) {
    return device.type == TJ_CUDA ? work->gpu_rows : work->cpu_rows;
}

size_t workload_input_count(const workload *work) {
    size_t count = 0;
    while (count < MAX_INPUTS && work->inputs[count].sizes[0] != 0)
        count++;
    return count;
}

size_t workload_output_count(const workload *work) {
    size_t count = work->checked_outputs;
    while (count < MAX_OUTPUTS && work->outputs[count].expected)
        count++;
    return count;
}

extents extents_at(const int64_t *sizes, int64_t rows) {
    extents shape;
    for (int dim = 0; dim < MAX_EXTENTS; dim++)
        shape.sizes[dim] = sizes[dim] == ROWS ? rows : sizes[dim];
    return shape;
}
