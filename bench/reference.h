/* What each workload must compute, in plain C and double precision, without TraceJIT. */
#pragma once

#include "array.h"

#define NORM_GROUPS 32

/* One element of one output. Columns are its last dimension, and rows count through the others. */
typedef double reference(const array *inputs, int64_t row, int64_t column);

reference reference_copy;
reference reference_bias_gelu;
reference reference_lstm_hidden;
reference reference_lstm_state;
reference reference_box_iou;
reference reference_adam_parameter;
reference reference_adam_momentum;
reference reference_adam_variance;
reference reference_transpose_add;
reference reference_softmax;
reference reference_add_layer_norm;
reference reference_cross_entropy;
reference reference_column_sum;
reference reference_mse;
reference reference_chain;
reference reference_mlp;
reference reference_matmul;
reference reference_linear_gelu;
reference reference_pdist;
reference reference_stencil;
reference reference_group_norm;
reference reference_odd_log_softmax;
reference reference_middle_mean;
reference reference_unit_vectors;
reference reference_gaussian_f64;
