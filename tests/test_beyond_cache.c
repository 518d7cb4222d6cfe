/* Kernels that move over 24 MB, and so store past the cache. Whole rows of an odd length start at
 * every alignment. The cases with gathers get other code on x86-64-v3 than on a Zen. */
#include "cases/cases.h"
#include "support/support.h"

static void run_widened(library_call *call) {
    call->out[0] = tj_cast(call->in[0], TJ_F64);
    call->out[1] = tj_cast(call->in[0], TJ_BF16);
}

static void expect_widened(naive_call *call) {
    call->out[0] = naive_cast(call->in[0], TJ_F64);
    call->out[1] = naive_cast(call->in[0], TJ_BF16);
}

static void run_centred_rows(library_call *call) {
    call->out[0] = tj_sub(call->in[0], tj_amax(call->in[0], 1, true));
}

static void expect_centred_rows(naive_call *call) {
    call->out[0] = naive_sub(call->in[0], naive_reduce("amax", call->in[0], TJ_DIMS(1), true));
}

static void run_transposed(library_call *call) {
    call->out[0] = tj_contiguous(tj_transpose(call->in[0], 0, 1));
}

static void expect_transposed(naive_call *call) {
    call->out[0] = naive_transpose(call->in[0], 0, 1);
}

static void run_outer_product_of_a_column(library_call *call) {
    tj_tensor *column = tj_select(call->in[0], 1, 0);
    call->out[0] = tj_mul(tj_unsqueeze(column, 1), column);
}

static void expect_outer_product_of_a_column(naive_call *call) {
    array *column = naive_select(call->in[0], 1, 0);
    call->out[0] = naive_mul(naive_unsqueeze(column, 1), column);
}

static const op_case cases[] = {
    CASE(widened, "f32[n]", "1900003 17"),
    CASE_OF(unary, "exp", "f64[n]", "1600003 17", .unary = tj_exp, .op = "exp", RELATIVE),
    CASE(gather, "f64[m]; i64[n] below m", "1600003x1001 17x3", .dim = 0),
    CASE(centred_rows, "f64[n,m]", "1601x1003 3x17"),
    CASE(transposed, "f64[n,m]", "1280x1251 1251x1280"),
    CASE(outer_product_of_a_column, "f64[n,m]", "1792x37 1783x5"),
    END_OF_CASES,
};

int main(int argc, char **argv) {
    const op_case *const tables[] = {cases};
    return run_cases(tables, COUNT_OF(tables), NULL, 0, argc, argv);
}
