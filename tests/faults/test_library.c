/* Compiling a library over an older one, when memory or the disk runs out or the process is killed.
 * A script stands in for the C compiler and its tools, which would take seconds each time. */
#include "sweep.h"

#include <stdlib.h>

static const char *const PRODUCTS[] = {"out/model.h", "out/libmodel.a", "out/libmodel.so"};

/* Each library is a copy of the header, so that it tells which compile it is from. */
static void use_stand_in_tools(void) {
    enter_scratch_folder();
    setenv("CC", "true", true);
    setenv("OBJCOPY", "true", true);
    setenv("AR", formatted("sh %s/archive", (char *)cleanup_later(realpath(".", NULL), free)),
           true);
    put_file("archive", "cp model.h libmodel.a && cp model.h libmodel.so\n");
}

MODEL(scale_named) {
    out[0] = tj_mul(tj_name(in[0], user), sample_tensor("f32[3]"));
}

static tj_graph *graph_with_input(const char *name) {
    return trace_model(scale_named, (void *)name, INPUTS(sample_tensor("f32[3]")), 1);
}

static tj_status compile_library(const void *graph) {
    return tj_compile_library(graph, NULL, "out", "model");
}

static void assert_library_is(const char *name) {
    for (size_t i = 0; i < COUNT_OF(PRODUCTS); i++)
        assert_contains(file_text(PRODUCTS[i]), name);
    assert_int_equal(paths_matching("out/*").count, COUNT_OF(PRODUCTS));
}

static void compile_with_faults(fault_kind kind) {
    use_stand_in_tools();
    tj_graph *older = graph_with_input("older");
    tj_graph *newer = graph_with_input("newer");
    assert_ok(compile_library(older));
    FOR_EACH_FAULT(kind) {
        if (SUCCEEDS(compile_library(newer) == TJ_OK)) {
            assert_library_is("newer");
            assert_ok(compile_library(older));
        }
        assert_library_is("older");
    }
}

TEST(out_of_memory) {
    compile_with_faults(FAULT_MEMORY);
}

TEST(full_disk) {
    compile_with_faults(FAULT_FULL_DISK);
}

/* The header comes last, so a new one has new libraries. The next compile clears away the rest. */
TEST(killed) {
    use_stand_in_tools();
    tj_graph *older = graph_with_input("older");
    tj_graph *newer = graph_with_input("newer");
    assert_ok(compile_library(older));
    long point = 0;
    for (; is_killed_at(point, compile_library, newer); point++) {
        assert_contains(file_text(PRODUCTS[0]), "older");
        for (size_t i = 1; i < COUNT_OF(PRODUCTS); i++)
            assert_contains(file_text(PRODUCTS[i]), "model_run");
    }
    assert_true(point > 10);
    assert_library_is("newer");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(out_of_memory),
        cmocka_unit_test(full_disk),
        cmocka_unit_test(killed),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
