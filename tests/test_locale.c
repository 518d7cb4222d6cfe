/* A host's locale, with its decimal comma, must reach no text and no generated code. */
#include "support/folder.h"
#include "support/support.h"

#include <locale.h>

#define AWKWARD_CONSTANTS 0.5, -0.0, 1e-45, 2.2204460492503131e-16

static void restore_locale(void *unused) {
    (void)unused;
    setlocale(LC_ALL, "C");
}

static void speak_german(void) {
    cleanup_later(NULL, restore_locale);
    if (!setlocale(LC_ALL, "de_DE.UTF-8"))
        fail_msg("the locale de_DE.UTF-8 is missing: install locales-all");
    assert_string_equal(formatted("%.1f", 0.5), "0,5");
}

MODEL(scale_by_awkward_constants) {
    const double constants[] = {AWKWARD_CONSTANTS};
    tj_tensor *products[COUNT_OF(constants)];
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        products[i] = tj_mul(in[0], constants[i]);
    out[0] = tj_stack(products, COUNT_OF(products), 0);
}

TEST(constants_keep_their_bits) {
    tj_tensor *single = TENSOR("f32[]", 1);
    tj_tensor *wide = TENSOR("f64[]", 1);
    speak_german();
    check_eager_and_replayed(scale_by_awkward_constants, INPUTS(single),
                             ARRAY("f32[4]", AWKWARD_CONSTANTS));
    check_eager_and_replayed(scale_by_awkward_constants, INPUTS(wide),
                             ARRAY("f64[4]", AWKWARD_CONSTANTS));
}

MODEL(with_a_capture) {
    scale_by_awkward_constants(in, out, NULL);
    out[0] =
        tj_layer_norm(tj_add(out[0], (tj_tensor *)user), TJ_SHAPE(4), TJ_NONE, TJ_NONE, 1.5e-5);
}

static const char *listings_for(const tj_graph *graph, tj_device_type device, tj_stage code) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, (tj_device){device, 0}));
    assert_ok(tj_compile_options_set_dry_run(options, true));
    tj_program *program = compile_graph(graph, options);
    return formatted("%s%s%s%s", listing(tj_program_text(program, TJ_STAGE_KERNELS)),
                     listing(tj_program_text(program, TJ_STAGE_PLAN)),
                     listing(tj_program_text(program, code)), listing(tj_program_dot(program)));
}

static const char *every_text(tj_tensor *constants) {
    tj_graph *graph = trace_model(with_a_capture, constants, INPUTS(tj_select(constants, 0, 0)), 1);
    return formatted("%s%s%s%s%s", listing(tj_tensor_text(constants)),
                     listing(tj_graph_text(graph)), listing(tj_graph_dot(graph)),
                     listings_for(graph, TJ_CPU, TJ_STAGE_LLVM),
                     listings_for(graph, TJ_CUDA, TJ_STAGE_CUDA));
}

TEST(every_text_stays_the_same) {
    tj_tensor *constants = TENSOR("f64[4]", AWKWARD_CONSTANTS);
    const char *plain = every_text(constants);
    assert_contains(plain, "2.220446049250313e-16");
    speak_german();
    assert_string_equal(every_text(constants), plain);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_keep_their_bits),
        cmocka_unit_test(every_text_stays_the_same),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
