/* Running out of memory in a trace. One that succeeds must record what it always does. */
#include "models.h"

static const char *text_of(const tj_graph *graph) {
    return result_text(tj_graph_text(graph));
}

static void tracing(void **state) {
    const char *usual = text_of(trace_instance(new_instance(*state)));
    FOR_EACH_FAULT(FAULT_MEMORY) {
        instance *it = watched(new_instance(*state));
        tj_graph *graph = NULL;
        bool has_worked = SUCCEEDS((graph = try_to_trace(it)) != NULL);
        if (has_worked)
            assert_string_equal(text_of(owned_graph(graph)), usual);
    }
}

MODEL(call_graph) {
    tj_graph_call(user, in, 1, out, 1);
    tj_add_output(tj_as_strided(tj_contiguous(in[0]), TJ_SHAPE(2), TJ_SHAPE(2)));
}

TEST(calling_a_graph) {
    instance *it = new_instance(&selecting);
    tj_graph *called = trace_instance(it);
    const char *usual = text_of(trace_model(call_graph, called, INPUTS(it->inputs[0]), 1));
    FOR_EACH_FAULT(FAULT_MEMORY) {
        tj_graph *graph = NULL;
        bool has_worked =
            SUCCEEDS((graph = tj_trace(call_graph, called, it->inputs, 1, 1)) != NULL);
        if (has_worked)
            assert_string_equal(text_of(owned_graph(graph)), usual);
    }
}

TEST(listing_a_graph) {
    tj_graph *graph = trace_instance(new_instance(&decoding));
    char *(*const printers[])(const tj_graph *) = {tj_graph_text, tj_graph_dot};
    for (size_t i = 0; i < COUNT_OF(printers); i++) {
        const char *usual = result_text(printers[i](graph));
        FOR_EACH_FAULT(FAULT_MEMORY) {
            char *text = NULL;
            bool has_worked = SUCCEEDS((text = printers[i](graph)) != NULL);
            if (has_worked)
                assert_string_equal(result_text(text), usual);
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_EACH_MODEL(tracing),
        cmocka_unit_test(calling_a_graph),
        cmocka_unit_test(listing_a_graph),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
