/* Graphs of more than 2^24 nodes. */
#include <stdio.h>
#include <stdlib.h>

#include "support/folder.h"
#include "support/memory_cap.h"
#include "support/support.h"

enum {
    MOST_NODES = 1 << 24
};

TEST(text_is_refused_before_it_is_parsed) {
    enter_scratch_folder();
    FILE *file = fopen("big.tj", "w");
    if (!file)
        abort();
    fputs("tracejit 1\ninput %0: float32[n]\n", file);
    for (int i = 0; i <= MOST_NODES; i++)
        fprintf(file, "%%%d = neg %%%d\n", i + 1, i);
    fputs("end\n", file);
    assert_int_equal(fclose(file), 0);
    assert_refused(tj_graph_load("big.tj"), TJ_BAD_FILE, "big.tj", "at most 16777216 nodes");
}

MODEL(endless) {
    out[0] = in[0];
    while (out[0]) {
        tj_scope scope = tj_scope_open();
        out[0] = tj_scope_return(scope, tj_neg(out[0]));
    }
}

/* A trace cannot know what is to come, and that many nodes do not fit under the cap. */
TEST(an_endless_trace_runs_out_of_memory_and_says_so) {
    tj_tensor *x = sample_tensor("f32[3]");
    assert_refused(tj_trace(endless, NULL, &x, 1, 1), TJ_NO_MEMORY, "neg");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_refused_before_it_is_parsed),
        cmocka_unit_test(an_endless_trace_runs_out_of_memory_and_says_so),
    };
    return cap_memory_at_4_gb() ? run_suite(tests, COUNT_OF(tests), argc, argv) : 1;
}
