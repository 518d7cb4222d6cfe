/* The real MiniLM, from its text, as a library in a plain C program. */
#include <stdio.h>

#include "shell.h"

static void free_graph(void *graph) {
    tj_graph_free(graph);
}

/* Row r is a sentence of length - r tokens, then padding. */
static void check_size(tj_program *program, int batch, int length) {
    char text[64];
    snprintf(text, sizeof text, "i64[%d,%d] below 30000", batch, length);
    tj_tensor *ids = sample_tensor(text);
    tj_options integers = {.dtype = TJ_I64};
    tj_tensor *rows = tj_unsqueeze(tj_arange(0, batch, 1, integers), 1);
    tj_tensor *mask = succeeded(tj_lt(tj_add(tj_arange(0, length, 1, integers), rows), length));
    write_tensor("ids", ids);
    write_tensor("mask", mask);

    snprintf(text, sizeof text, "./program %d %d", batch, length);
    assert_shell(text);
    tj_tensor *expected = replay(program, INPUTS(ids, mask));
    assert_equals(read_tensor("embeddings", expected), array_from_tensor(expected));
}

TEST(minilm_gives_the_bits_of_the_jit_at_new_sizes) {
    enter_new_folder();
    assert_shell("'" MINILM_COMMAND "' --export minilm.tj '" MINILM_FOLDER "'");
    assert_shell("'" TRACEJIT_COMMAND "' aot minilm.tj -o . --name minilm");
    assert_shell("cc -o program -include minilm.h '" SOURCE_FOLDER "/embed_tokens.c' libminilm.a"
                 " -lm -lpthread");
    assert_shell("! ldd program | grep -Ei 'tracejit|llvm'");

    tj_graph *graph = tj_graph_load("minilm.tj");
    assert_succeeded(graph != NULL);
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_freeze(options, true));
    tj_program *program = compile_graph(cleanup_later(graph, free_graph), options);
    check_size(program, 1, 3);
    check_size(program, 7, 29);
    check_size(program, 2, 200);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(minilm_gives_the_bits_of_the_jit_at_new_sizes),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
