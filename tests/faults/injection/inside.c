/* What the tests need that the public header does not offer. */
#include "injection.h"

#include "formats/onnx/export/save.h"
#include "tracer/trace.h"

bool thread_is_at_rest(void) {
    return !current_trace() && !error_latch(NULL);
}

tj_status save_onnx_in_two_files(const tj_graph *graph, const char *path) {
    enum {
        MOST_BYTES = 2000
    };
    return onnx_save(graph->graph, path, MOST_BYTES);
}
