/* The limits of docs/limits.md, in a trace and in text. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/folder.h"
#include "support/memory_cap.h"
#include "support/support.h"

enum {
    MOST_PORTS = 65536
};

static FILE *start_text(void) {
    enter_scratch_folder();
    FILE *file = fopen("big.tj", "w");
    if (!file)
        abort();
    fputs("tracejit 1\ninput %x: float32[n]\n", file);
    return file;
}

static tj_graph *try_loading(FILE *file) {
    fputs("end\n", file);
    assert_int_equal(fclose(file), 0);
    return tj_graph_load("big.tj");
}

static tj_graph *try_lines(const char *lines) {
    FILE *file = start_text();
    fputs(lines, file);
    return try_loading(file);
}

static void *try_planning(void *graph) {
    tj_compile_options *options = tj_compile_options_new();
    tj_compile_options_set_dry_run(options, true);
    tj_program *program = tj_compile(graph, options);
    tj_compile_options_free(options);
    return program;
}

static void plan_on_a_small_stack(tj_graph *graph) {
    pthread_attr_t attributes;
    pthread_t thread;
    void *program = NULL;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 512 << 10);
    assert_int_equal(pthread_create(&thread, &attributes, try_planning, graph), 0);
    pthread_join(thread, &program);
    pthread_attr_destroy(&attributes);
    assert_non_null(program);
    tj_program_free(program);
}

TEST(a_ninth_dimension_is_refused) {
    tj_tensor *widest = succeeded(tj_empty(TJ_SHAPE(1, 1, 1, 1, 1, 1, 1, 1), (tj_options){0}));
    assert_refused(tj_unsqueeze(widest, 0), TJ_UNSUPPORTED, "unsqueeze", "8");
    assert_refused(tj_stack(&widest, 1, 0), TJ_UNSUPPORTED, "stack", "8");
    owned_graph(try_lines("input %y: bool[1, 1, 1, 1, 1, 1, 1, 1]\n"));
    assert_refused(try_lines("input %y: bool[1, 1, 1, 1, 1, 1, 1, 1, 1]\n"), TJ_BAD_FILE,
                   "big.tj:3:", "at most 8 dimensions");
}

TEST(too_many_ports_are_refused_in_a_trace) {
    tj_tensor *x = sample_tensor("f32[1]");
    tj_tensor **inputs = scratch_memory((MOST_PORTS + 1) * sizeof *inputs);
    for (int i = 0; i <= MOST_PORTS; i++)
        inputs[i] = x;
    assert_refused(tj_trace(twice_plus_one, NULL, inputs, MOST_PORTS + 1, 1), TJ_UNSUPPORTED,
                   "at most 65536 inputs");
    assert_refused(tj_trace(twice_plus_one, NULL, inputs, 1, MOST_PORTS + 1), TJ_UNSUPPORTED,
                   "at most 65536", "outputs");
}

TEST(too_many_ports_are_refused_in_text) {
    FILE *file = start_text();
    for (int i = 0; i < MOST_PORTS; i++)
        fprintf(file, "input %%%d: bool[]\n", i);
    assert_refused(try_loading(file), TJ_BAD_FILE, "big.tj:65538:", "at most 65536 inputs");
    file = start_text();
    for (int i = 0; i <= MOST_PORTS; i++)
        fprintf(file, "output o%d = %%x\n", i);
    assert_refused(try_loading(file), TJ_BAD_FILE, "big.tj:65539:", "at most 65536 outputs");
}

MODEL(nested_remainders) {
    tj_size size = tj_dim(in[0], 0);
    for (int i = 0; i < *(int *)user; i++)
        size = tj_size_mod(tj_dim(in[0], 1), tj_size_add(size, 1));
    out[0] = tj_add(in[0], size);
}

TEST(a_size_nests_at_most_256_deep_in_a_trace) {
    tj_tensor *x = sample_tensor("f32[2,3]");
    plan_on_a_small_stack(reload(trace_model(nested_remainders, &(int){120}, INPUTS(x), 1)));
    assert_refused(tj_trace(nested_remainders, &(int){130}, &x, 1, 1), TJ_UNSUPPORTED,
                   "more than 256 levels deep");
}

static tj_graph *try_nested_sizes(int depth) {
    FILE *file = start_text();
    fputs("input %y: float32[m]\nsize s0 = n\n", file);
    for (int i = 1; i <= depth; i++)
        fprintf(file, "size s%d = less(s%d, m)\n", i, i - 1);
    return try_loading(file);
}

TEST(a_size_nests_at_most_256_deep_in_text) {
    owned_graph(try_nested_sizes(256));
    assert_refused(try_nested_sizes(257), TJ_BAD_FILE, "big.tj:261:", "more than 256 levels deep");
}

static FILE *start_with_sizes(int count) {
    FILE *file = start_text();
    for (int i = 0; i < count; i++)
        fprintf(file, "input %%%d: float32[s%d]\nexample s%d = 1\n", i, i, i);
    return file;
}

/* The size `all` is 1 and that many others, with `sign` between them. */
static FILE *start_with_joined_sizes(int count, char sign) {
    FILE *file = start_with_sizes(count);
    fputs("size all = 1", file);
    for (int i = 0; i < count; i++)
        fprintf(file, " %c s%d", sign, i);
    fputs("\n", file);
    return file;
}

static tj_graph *try_product_of(int count) {
    return try_loading(start_with_joined_sizes(count, '*'));
}

TEST(a_term_has_at_most_64_factors) {
    owned_graph(try_product_of(64));
    assert_refused(try_product_of(65), TJ_BAD_FILE, "big.tj:", "more than 64");
}

static tj_graph *try_square_of_a_sum(int count) {
    FILE *file = start_with_joined_sizes(count, '+');
    fputs("size square = all * all\n", file);
    return try_loading(file);
}

TEST(a_product_has_at_most_65536_terms) {
    owned_graph(try_square_of_a_sum(255));
    assert_refused(try_square_of_a_sum(256), TJ_BAD_FILE, "big.tj:", "more than 65536 terms");
}

TEST(products_cannot_multiply_out_without_end) {
    FILE *file = start_with_sizes(14);
    fputs("size p = 1", file);
    for (int i = 0; i < 14; i++)
        fprintf(file, " * (s%d + 1)", i);
    for (int i = 0; i < 10000; i++)
        fprintf(file, "\nguard p != %d", i);
    fputs("\n", file);
    assert_refused(try_loading(file), TJ_BAD_FILE, "big.tj:", "too many terms");
}

/* Term by term, each of these would take 6 GB. */
TEST(a_long_sum_takes_little_memory) {
    const int count = 15000;
    FILE *file = start_with_sizes(count);
    fputs("%all: [n", file);
    for (int i = 0; i < count; i++)
        fprintf(file, " + s%d", i);
    fputs("] = cat %x", file);
    for (int i = 0; i < count; i++)
        fprintf(file, ", %%%d", i);
    fputs(" dim=0\noutput %all\n", file);
    assert_int_equal(tj_graph_input_count(owned_graph(try_loading(file))), count + 1);
}

TEST(a_long_chain_of_equal_sizes_needs_no_deep_stack) {
    const int count = 20000;
    FILE *file = start_with_sizes(count);
    for (int i = count - 1; i > 0; i--)
        fprintf(file, "guard s%d == s%d\n", i - 1, i);
    plan_on_a_small_stack(owned_graph(try_loading(file)));
}

TEST(guards_that_contradict_each_other_are_named) {
    tj_graph *graph = owned_graph(try_lines("guard n == 3\n%y: [2, 2] = reshape %x\noutput %y\n"));
    assert_refused(tj_compile(graph, NULL), TJ_INVALID, "no run can pass the guard", "reshape");
}

TEST(a_size_that_text_claims_but_does_not_hold_is_refused) {
    assert_refused(try_lines("%w: float32[1000000000000] = capture [1]\n"), TJ_BAD_FILE,
                   "takes 1000000000000 numbers, but there are 1");
    FILE *file = start_text();
    assert_ok(tj_safetensors_save("w.safetensors", (const char *[]){"w"},
                                  (tj_tensor *[]){sample_tensor("f32[4]")}, 1));
    fputs("weights \"w.safetensors\"\n%w: float32[1000000000000] = capture \"w\" offset=0\n", file);
    assert_refused(try_loading(file), TJ_BAD_FILE, "float32[4]", "does not hold");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ninth_dimension_is_refused),
        cmocka_unit_test(too_many_ports_are_refused_in_a_trace),
        cmocka_unit_test(too_many_ports_are_refused_in_text),
        cmocka_unit_test(a_size_nests_at_most_256_deep_in_a_trace),
        cmocka_unit_test(a_size_nests_at_most_256_deep_in_text),
        cmocka_unit_test(a_term_has_at_most_64_factors),
        cmocka_unit_test(a_product_has_at_most_65536_terms),
        cmocka_unit_test(products_cannot_multiply_out_without_end),
        cmocka_unit_test(a_long_sum_takes_little_memory),
        cmocka_unit_test(a_long_chain_of_equal_sizes_needs_no_deep_stack),
        cmocka_unit_test(guards_that_contradict_each_other_are_named),
        cmocka_unit_test(a_size_that_text_claims_but_does_not_hold_is_refused),
    };
    return cap_memory_at_4_gb() ? run_suite(tests, COUNT_OF(tests), argc, argv) : 1;
}
