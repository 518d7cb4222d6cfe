/* What each workload must compute, in plain C and double precision, without TraceJIT. */
#pragma once

#include "array.h"

/* One element of one output. An output of rank 1 or 0 is a single row. */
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
