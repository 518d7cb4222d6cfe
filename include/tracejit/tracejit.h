/* TraceJIT: write a model as a C function, trace it once, replay it at any size.
 *
 * Include this header alone; it compiles as C11 and as C++17. A program that is written against one
 * release compiles and runs with every later one. Those may add functions and enumerators, and give
 * a meaning to `reserved` fields. Names with "private" in them, and the files that this one
 * includes, are no part of that promise. */
#pragma once

#include <tracejit/aot.h>
#include <tracejit/compiler.h>
#include <tracejit/device.h>
#include <tracejit/dlpack.h>
#include <tracejit/error.h>
#include <tracejit/graph.h>
#include <tracejit/inspect.h>
#include <tracejit/jit.h>
#include <tracejit/ops.h>
#include <tracejit/safetensors.h>
#include <tracejit/size.h>
#include <tracejit/tensor.h>
#include <tracejit/trace.h>
#include <tracejit/version.h>

#include <tracejit/wrappers.h>

#undef TJ_BEGIN_API
#undef TJ_END_API
#undef TJ_GROWING
