/* Compiling a graph ahead of time, to a C library that needs nothing of TraceJIT. */
#pragma once

#include <tracejit/trace.h>

TJ_BEGIN_API

/* How many threads a run of the library uses on the CPU. 0, the default, is all the cores of the
 * machine that runs it. tj_compile ignores this: see tj_set_num_threads. */
tj_status tj_compile_options_set_threads(tj_compile_options *options, int count);

/* Writes NAME.h, libNAME.a and libNAME.so, weights included, into `directory`, which is made if
 * need be. `name` is a letter, then letters, digits and underscores. NULL options are the defaults;
 * here the target may also be a CPU that this machine is not, such as "aarch64".
 *
 * This runs the C compiler and its tools: $CC, $AR and $OBJCOPY, or else the target's usual ones. A
 * failure leaves no new file, and old ones as they were. */
tj_status tj_compile_library(const tj_graph *graph, const tj_compile_options *options,
                             const char *directory, const char *name);

TJ_END_API
