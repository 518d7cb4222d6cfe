#pragma once

#include <tracejit/tensor.h>

#include "ir/op.h"

/* tj_amax_dims or tj_amin_dims as ONNX has them: of no elements, they give the dtype's far end. */
tj_tensor *extreme_or_identity(Op op, tj_tensor *x, tj_dims dims, bool keepdim);
