/* TraceJIT: write a model as a C function, trace it once, replay it at any size.
 * Include this header alone; it compiles as C11 and as C++17. */
#pragma once

#include <tracejit/aot.h>
#include <tracejit/compiler.h>
#include <tracejit/complex.h>
#include <tracejit/device.h>
#include <tracejit/distances.h>
#include <tracejit/dlpack.h>
#include <tracejit/elementwise.h>
#include <tracejit/embedding.h>
#include <tracejit/error.h>
#include <tracejit/graph.h>
#include <tracejit/in_place.h>
#include <tracejit/inspect.h>
#include <tracejit/jit.h>
#include <tracejit/linalg.h>
#include <tracejit/losses.h>
#include <tracejit/norms.h>
#include <tracejit/ops.h>
#include <tracejit/products.h>
#include <tracejit/random.h>
#include <tracejit/rearrange.h>
#include <tracejit/safetensors.h>
#include <tracejit/scatter.h>
#include <tracejit/signal.h>
#include <tracejit/size.h>
#include <tracejit/sort.h>
#include <tracejit/sparse.h>
#include <tracejit/spatial.h>
#include <tracejit/statistics.h>
#include <tracejit/strides.h>
#include <tracejit/tensor.h>
#include <tracejit/trace.h>

#include <tracejit/conversions.h>
