/* Compiling a traced graph ahead of time. */
#include <tracejit/aot.h>

#include "runtime/error.h"

tj_status tj_compile_library(const tj_graph *graph, const tj_compile_options *options,
                             const char *directory, const char *name) {
    (void)options;
    if (!graph || !directory || !name) {
        return fail_on_null("compile_library");
    }
    return fail(TJ_UNSUPPORTED, "compile_library: this build cannot write libraries");
}
