/* Ops, with PyTorch's names, argument order and meaning. Outside a trace they run at once; inside,
 * they are recorded. A negative dimension counts from the end. A form that ends in _with takes the
 * arguments that the short one leaves at PyTorch's defaults.
 *
 * An *operand* is a tensor, a C number or a tj_size: tj_mul(x, 2.0). As in PyTorch, a number takes
 * part in type promotion by its kind alone, and a 0-d CPU tensor mixes with any device. Before C23,
 * `true` is the integer 1, so write (bool)true. */
#pragma once

#include <tracejit/activations.h>
#include <tracejit/complex.h>
#include <tracejit/distances.h>
#include <tracejit/elementwise.h>
#include <tracejit/embedding.h>
#include <tracejit/factories.h>
#include <tracejit/in_place.h>
#include <tracejit/linalg.h>
#include <tracejit/losses.h>
#include <tracejit/norms.h>
#include <tracejit/products.h>
#include <tracejit/random.h>
#include <tracejit/rearrange.h>
#include <tracejit/reductions.h>
#include <tracejit/scatter.h>
#include <tracejit/signal.h>
#include <tracejit/sort.h>
#include <tracejit/sparse.h>
#include <tracejit/spatial.h>
#include <tracejit/statistics.h>
#include <tracejit/strides.h>
#include <tracejit/views.h>

TJ_BEGIN_API

/* ---- Numbers as operands, for other languages. In C and C++ the header's macros call these. */
tj_tensor *tj_number_float(double value);
tj_tensor *tj_number_complex(double real, double imag);
tj_tensor *tj_number_int(int64_t value);
tj_tensor *tj_number_bool(bool value);
tj_tensor *tj_number_size(tj_size value);
tj_tensor *tj_number_uint(uint64_t value); /* differs from int only above INT64_MAX */

TJ_END_API
