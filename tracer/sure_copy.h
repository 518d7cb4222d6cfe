#pragma once

#include <tracejit/tensor.h>

/* tj_copy_ for work that has begun to write, and so must not stop for lack of memory. The two
 * tensors are real, of one shape and dtype, and apart. */
tj_status copy_surely(tj_tensor *to, tj_tensor *from);
