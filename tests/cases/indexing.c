/* Ops that join tensors, or pick elements by index. */
#include "cases.h"

static void run_cat(library_call *call) {
    call->out[0] = tj_cat(call->in, call->count, call->args->dim);
}

static void expect_cat(naive_call *call) {
    call->out[0] = naive_cat(call->in, call->count, call->args->dim);
}

static void run_stack(library_call *call) {
    call->out[0] = tj_stack(call->in, call->count, call->args->dim);
}

static void expect_stack(naive_call *call) {
    for (size_t i = 0; i < call->count; i++)
        call->in[i] = naive_unsqueeze(call->in[i], call->args->dim);
    expect_cat(call);
}

void run_gather(library_call *call) {
    call->out[0] = tj_gather(call->in[0], call->args->dim, call->in[1]);
}

void expect_gather(naive_call *call) {
    call->out[0] = naive_gather(call->in[0], call->args->dim, call->in[1]);
}

static void run_index_select(library_call *call) {
    call->out[0] = tj_index_select(call->in[0], call->args->dim, call->in[1]);
}

static void expect_index_select(naive_call *call) {
    call->out[0] = naive_take(call->in[0], call->args->dim, call->in[1]);
}

static void run_embedding(library_call *call) {
    call->out[0] = tj_embedding(call->in[0], call->in[1]);
}

static void expect_embedding(naive_call *call) {
    call->out[0] = naive_take(call->in[1], 0, call->in[0]);
}

/* The size m, which is indexed, is never 0. */
#define LOOKUPS NONEMPTY_BOXES " 0x3x4 2x3x0 300x70x129"

const op_case indexing_cases[] = {
    CASE(cat, "f32[n]; f32[m]", MATRICES " 70001x9"),
    CASE(cat, "f32[n,k]; f32[m,k]", BOXES, .dim = 0),
    CASE(cat, "f32[n,m]; f32[n,k]; f32[n,1]", BOXES, .dim = -1, .every_layout = true),
    CASE(cat, "u8[2,n,k] wide; u8[2,m,k] wide", BOXES, .dim = 1),
    CASE(cat, "i32[n]; f16[m]; bool[n]", MATRICES),
    CASE(cat, "i64[n] wide", VECTORS),
    CASE(stack, "f32[n,m]; f32[n,m]; f32[n,m]", MATRICES, .dim = 0),
    CASE(stack, "bf16[n]; bf16[n]", VECTORS, .dim = -1),
    CASE(stack, "f32[]; f64[]", "1", .dim = 0),

    CASE(gather, "f32[n,m]; i64[n,k] below m", LOOKUPS, .dim = 1, .every_layout = true),
    CASE(gather, "i64[m,n] wide; i32[k,n] below m", LOOKUPS, .dim = 0),
    CASE(gather, "f16[2n,m,3]; i64[n,k,2] below m", LOOKUPS, .dim = -2),
    CASE(index_select, "f32[m,n]; i64[k] below m", LOOKUPS, .dim = 0),
    CASE(index_select, "bool[n,m]; i32[k] below m", LOOKUPS, .dim = 1),
    CASE(index_select, "f64[n,m,2] stepped; i64[k] below m stepped", LOOKUPS, .dim = 1),
    CASE(embedding, "i64[n] below m; f32[m,k]", LOOKUPS),
    CASE(embedding, "i32[2,n] below m; bf16[m,k]", LOOKUPS),
    CASE(embedding, "i64[] below m; f32[m,k] transposed", LOOKUPS),
    END_OF_CASES,
};
