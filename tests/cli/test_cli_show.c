/* tracejit show. The pictures go through the real dot. */
#include <string.h>
#include <sys/stat.h>

#include "command.h"

static const char *stage_of_layer(const char *stage) {
    return output_of(COMMAND("show", LAYER, "--stage", stage));
}

TEST(each_stage_is_listed) {
    assert_string_equal(output_of(COMMAND("show", LAYER)), stage_of_layer("graph"));
    assert_contains(stage_of_layer("graph"), "float32[batch, 2] = matmul");
    assert_contains(stage_of_layer("kernels"), "matmul max");
    assert_contains(stage_of_layer("plan"), "launch kernel0(");
    assert_contains(stage_of_layer("llvm"), "@kernel0(");
    assert_contains(stage_of_layer("cuda"), "__global__");
    assert_contains(stage_of_layer("dot"), "subgraph cluster");
    assert_contains(output_of(COMMAND("show", LAYER, "--stage", "plan", "--device", "cuda")),
                    "launch gemm(");
}

TEST(the_optimized_stage_has_no_detach_and_takes_pins) {
    enter_scratch_folder();
    put_file("m.tj", "tracejit 1\ninput %x: float32[n]\n%0 = detach %x\n%y = exp %0\n"
                     "output %y\nend\n");
    assert_contains(output_of(COMMAND("show", "m.tj")), "detach");
    const char *optimized = output_of(COMMAND("show", "m.tj", "--stage=optimized", "--pin=n=7"));
    assert_contains(optimized, "float32[7] = exp %x");
    assert_null(strstr(optimized, "detach"));
    assert_fails(COMMAND("show", "m.tj", "--stage=plan", "--pin=k=7"), 1, "m.tj", "\"k\"", "has n");
}

TEST(the_picture_boxes_fused_groups) {
    enter_scratch_folder();
    assert_string_equal(output_of(COMMAND("show", LAYER, "--svg", "-a b.svg")), "");
    const char *fused = file_text("-a b.svg");
    assert_int_equal(occurrences(fused, "class=\"cluster\""), 2);
    assert_contains(fused, ">matmul max<");
    assert_int_equal(occurrences(fused, "class=\"node\""), 7);
    assert_int_equal(occurrences(fused, "class=\"edge\""), 6);

    output_of(COMMAND("show", LAYER, "--stage", "graph", "--svg", "-a b.svg"));
    const char *plain = file_text("-a b.svg");
    assert_int_equal(occurrences(plain, "class=\"cluster\""), 0);
    assert_int_equal(occurrences(plain, "class=\"node\""), 7);
    assert_int_equal(files_here(), 1);
}

TEST(names_stay_text_in_the_picture) {
    enter_scratch_folder();
    output_of(COMMAND("show", MODEL_FILE("odd_names.tj"), "--svg", "odd.svg"));
    const char *picture = file_text("odd.svg");
    assert_contains(picture, ">a&quot;]; injected [label=&quot;b<");
    assert_contains(picture, ">back\\N\\<");
    assert_contains(picture, ">&lt;b&gt;&amp;lt;&lt;/b&gt;<");
    assert_contains(picture, ">first<");
    assert_contains(picture, ">second $(touch oops)<");
    assert_int_equal(occurrences(picture, "class=\"node\""), 4);
    assert_int_equal(files_here(), 1);
}

TEST(a_failure_leaves_the_old_picture) {
    enter_scratch_folder();
    put_file("old.svg", "old");
    const char *const *draw = WORDS("env", "PATH=.", TRACEJIT, "show", LAYER, "--svg", "old.svg");
    assert_fails(finish_child(start_child(draw)), 1, "old.svg", "cannot run dot", "graphviz");

    put_file("dot", "#!/bin/sh\necho '<svg'\necho 'out of ink' >&2\nexit 3\n");
    assert_int_equal(chmod("dot", 0700), 0);
    assert_fails(finish_child(start_child(draw)), 1, "old.svg", "dot failed: out of ink");
    assert_fails(COMMAND("show", LAYER, "--svg", "absent/a.svg"), 1, "absent/a.svg", "No such");
    assert_fails(COMMAND("show", LAYER, "--svg", "."), 1, "not a regular file");
    assert_string_equal(file_text("old.svg"), "old");
    assert_int_equal(files_here(), 2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stage_is_listed),
        cmocka_unit_test(the_optimized_stage_has_no_detach_and_takes_pins),
        cmocka_unit_test(the_picture_boxes_fused_groups),
        cmocka_unit_test(names_stay_text_in_the_picture),
        cmocka_unit_test(a_failure_leaves_the_old_picture),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
