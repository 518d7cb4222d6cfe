/* Each workload as a TraceJIT model, op for op as in workloads.py. */
#pragma once

#include <tracejit/tracejit.h>

tj_model model_copy;
tj_model model_bias_gelu;
tj_model model_lstm_cell;
tj_model model_box_iou;
tj_model model_adam;
tj_model model_transpose_add;
tj_model model_softmax;
tj_model model_add_layer_norm;
tj_model model_cross_entropy;
tj_model model_column_sum;
tj_model model_mse;
tj_model model_chain;
tj_model model_mlp;
tj_model model_matmul;
tj_model model_linear_gelu;
tj_model model_pdist;
tj_model model_stencil;
tj_model model_group_norm;
tj_model model_odd_log_softmax;
tj_model model_middle_mean;
tj_model model_unit_vectors;
tj_model model_gaussian_f64;
