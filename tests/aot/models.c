#include "models.h"

#include <stdio.h>

tj_tensor *sample_batch(int batch) {
    char text[32];
    snprintf(text, sizeof text, "f32[%d,%d]", batch, FEATURES);
    return sample_tensor(text);
}

tj_tensor *jit_result(const tj_graph *graph, tensor_list inputs) {
    return replay(compile_graph(graph, back_end_options()), inputs);
}

MODEL(classifier) {
    tj_tensor *const *weights = user;
    tj_tensor *x = tj_name(in[0], "x");
    tj_name_size(tj_dim(x, 0), "batch");
    tj_tensor *hidden = tj_gelu(tj_linear(x, weights[0], TJ_NONE));
    out[0] = tj_name(tj_softmax(tj_linear(hidden, weights[1], weights[2]), -1), "y");
}

tj_graph *trace_classifier(void) {
    tj_tensor *weights[] = {sample_tensor("f32[32,20]"), sample_tensor("f32[10,32]"),
                            sample_tensor("f32[10]")};
    return trace_model(classifier, weights, INPUTS(sample_batch(4)), 1);
}

MODEL(medley) {
    tj_tensor *x = tj_tanh(tj_add(in[0], user));
    tj_tensor *whole = tj_cast(tj_mul(in[0], 8), TJ_I32);
    tj_tensor *wide = tj_cast(x, TJ_F64);
    tj_tensor *heads = tj_unsqueeze(x, 0);
    tj_tensor *best;
    tj_topk(x, 3, 1, true, true, &best, NULL);
    tj_tensor *parts[] = {
        tj_mul(tj_cast(in[0], TJ_F16), 3),
        tj_add(tj_cast(in[0], TJ_BF16), 1),
        tj_mul(tj_cast(whole, TJ_I8), 7),
        tj_add(tj_cast(whole, TJ_U8), tj_cast(whole, TJ_I16)),
        tj_add(tj_floor_divide(whole, 3), tj_remainder(tj_cast(whole, TJ_I64), 5)),
        tj_where(tj_gt(x, 0), tj_round(in[0]), tj_floor(in[0])),
        tj_add(tj_sin(x), tj_erf(tj_log1p(tj_exp(x)))),
        tj_sqrt(tj_pow(tj_abs(wide), 1.5)),
        tj_gather(x, 1, tj_argmax(in[0], 1, true)),
        tj_cumsum(x, 0),
        best,
        tj_any(tj_lt(in[0], -1), 1, true),
        tj_sub(x, tj_add(tj_mean(x, 0, true), tj_amax_all(x))),
        tj_layer_norm(x, TJ_SHAPE(FEATURES), TJ_NONE, TJ_NONE, 1e-5),
        tj_matmul(wide, tj_matmul(tj_transpose(wide, 0, 1), wide)),
        tj_squeeze(tj_scaled_dot_product_attention(heads, heads, heads, TJ_NONE, true, TJ_NONE), 0),
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = tj_cast(parts[i], TJ_F32);
    out[0] = tj_cat(parts, COUNT_OF(parts), 1);
}

tj_graph *trace_medley(void) {
    return trace_model(medley, sample_tensor("f32[20]"), INPUTS(sample_batch(4)), 1);
}
