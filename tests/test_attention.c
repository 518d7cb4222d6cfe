/* Attention, in each way that models write it: it becomes one routine, and gives what its parts
 * give. cases/layers.c has scaled_dot_product_attention at more small sizes. */
#include "cases/cases.h"
#include "support/support.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    QUERY,
    KEY,
    VALUE,
    MASK
};

/* What a form does besides softmax(q k^T) v, in this order. */
enum {
    SHARES_HEADS = 1 << 0, /* two queries have one key */
    SCALES_OPERANDS = 1 << 1,
    DIVIDES = 1 << 2,
    DIVIDES_BY_DEPTH = 1 << 3,
    LOWEST_ABOVE_DIAGONAL = 1 << 4,
    ADDS_MASK = 1 << 5,
    HIDES_BY_MASK = 1 << 6,
    HIDES_ABOVE_DIAGONAL = 1 << 7,
    HIDES_PAST_CACHE = 1 << 8, /* the last query sees the last key */
    SCALES_LAST = 1 << 9,
    CLEARS_NANS = 1 << 10,
    JOINS_HEADS = 1 << 11,
    IS_THE_CAUSAL_OP = 1 << 12,
    USES_BMM = 1 << 13
};

/* n is the number of queries, m of keys, k their depth and b the batch. */
typedef struct {
    int steps;
    const char *operands;
    const char *sizes; /* traced at the first */
} attention_form;

static tj_tensor *triangle_for(tj_tensor *scores) {
    tj_options options = tj_options_of(scores);
    return tj_tril(tj_ones(TJ_SHAPE(tj_dim(scores, -2), tj_dim(scores, -1)), options), 0);
}

static tj_tensor *masked(tj_tensor *scores, tj_tensor *mask, int steps) {
    if (steps & LOWEST_ABOVE_DIAGONAL)
        scores = tj_where(tj_cast(triangle_for(scores), TJ_BOOL), scores, -FLT_MAX);
    if (steps & ADDS_MASK)
        scores = tj_add(mask, scores);
    if (steps & HIDES_BY_MASK)
        scores = tj_masked_fill(scores, mask, -INFINITY);
    if (steps & HIDES_ABOVE_DIAGONAL)
        scores = tj_masked_fill(scores, tj_eq(triangle_for(scores), 0), -INFINITY);
    if (steps & HIDES_PAST_CACHE) {
        tj_size keys = tj_dim(scores, -1);
        tj_options options = device_options(TJ_I64);
        tj_tensor *own = tj_add(tj_arange(0, tj_dim(scores, -2), 1, options),
                                tj_size_sub(keys, tj_dim(scores, -2)));
        scores = tj_where(tj_le(tj_arange(0, keys, 1, options), tj_unsqueeze(own, 1)), scores,
                          -INFINITY);
    }
    return scores;
}

static tj_tensor *through_bmm(tj_tensor *a, tj_tensor *b) {
    tj_shape shape = tj_shape_of(a);
    shape.dims[3] = tj_dim(b, 3);
    return tj_reshape(tj_bmm(tj_flatten(a, 0, 1), tj_flatten(b, 0, 1)), shape);
}

static tj_tensor *product(tj_tensor *a, tj_tensor *b, int steps) {
    return steps & USES_BMM ? through_bmm(a, b) : tj_matmul(a, b);
}

static tj_tensor *by_hand(tj_tensor *query, tj_tensor *key, tj_tensor *value, tj_tensor *mask,
                          int steps) {
    key = tj_transpose(key, -2, -1);
    tj_tensor *scores = steps & SCALES_OPERANDS ? product(tj_mul(query, 0.5), tj_div(key, 4), steps)
                                                : product(query, key, steps);
    if (steps & DIVIDES)
        scores = tj_div(scores, 8);
    if (steps & DIVIDES_BY_DEPTH)
        scores = tj_div(scores, tj_size_sub(-1, tj_dim(query, -1)));
    scores = masked(scores, mask, steps);
    tj_tensor *weights = tj_softmax(steps & SCALES_LAST ? tj_mul(scores, 0.125) : scores, -1);
    return product(steps & CLEARS_NANS ? tj_where(tj_isnan(weights), 0, weights) : weights, value,
                   steps);
}

MODEL(attend) {
    int steps = ((const attention_form *)user)->steps;
    tj_tensor *key = steps & SHARES_HEADS ? tj_repeat_interleave(in[KEY], 2, 1) : in[KEY];
    tj_tensor *value = steps & SHARES_HEADS ? tj_repeat_interleave(in[VALUE], 2, 1) : in[VALUE];
    tj_tensor *mask = steps & (ADDS_MASK | HIDES_BY_MASK) ? in[MASK] : TJ_NONE;
    out[0] = steps & IS_THE_CAUSAL_OP
                 ? tj_scaled_dot_product_attention(in[QUERY], key, value, mask, true, TJ_NONE)
                 : by_hand(in[QUERY], key, value, mask, steps);
    out[0] = steps & JOINS_HEADS ? tj_flatten(tj_transpose(out[0], 1, 2), 2, 3) : out[0];
}

static array *naive_visible(const array *scores, int64_t diagonal) {
    extents shape = EXTENTS(array_size(scores, -2), array_size(scores, -1));
    return naive_triangle(naive_expand(naive_bool(true), shape), diagonal, false);
}

static array *naive_masked(array *scores, array *mask, int steps) {
    array *hidden = naive_float(-INFINITY);
    if (steps & LOWEST_ABOVE_DIAGONAL)
        scores = naive_where(naive_visible(scores, 0), scores, naive_float(-FLT_MAX));
    if (mask && steps & ADDS_MASK)
        scores = naive_cast(naive_cast(naive_add(scores, mask), mask->dtype), TJ_F32);
    if (steps & HIDES_BY_MASK)
        scores = naive_where(mask, hidden, scores);
    if (steps & HIDES_ABOVE_DIAGONAL)
        scores = naive_where(naive_visible(scores, 0), scores, hidden);
    int64_t cached = array_size(scores, -1) - array_size(scores, -2);
    return steps & HIDES_PAST_CACHE ? naive_where(naive_visible(scores, cached), scores, hidden)
                                    : scores;
}

static array *naive_by_hand(array *query, array *key, array *value, array *mask, int steps) {
    array *scores =
        naive_matmul(naive_cast(query, TJ_F32), naive_cast(naive_transpose(key, -2, -1), TJ_F32));
    double divisor = steps & DIVIDES_BY_DEPTH ? -1 - (double)array_size(query, -1) : 8;
    scores = steps & SCALES_LAST ? scores : naive_div(scores, naive_float(divisor));
    scores = naive_masked(scores, mask, steps);
    scores = steps & SCALES_LAST ? naive_div(scores, naive_float(8)) : scores;
    array *weights = naive_softmax(scores, -1);
    if (steps & CLEARS_NANS)
        weights = naive_where(naive_binary("ne", weights, weights), naive_float(0), weights);
    return naive_cast(naive_matmul(weights, naive_cast(value, TJ_F32)), query->dtype);
}

static array *naive_attend(const operand_list *given, int steps) {
    array *x[] = {given->items[QUERY].values, given->items[KEY].values, given->items[VALUE].values};
    for (int i = KEY; i <= VALUE && steps & SHARES_HEADS; i++)
        x[i] = naive_cycle(x[i], 1, array_size(x[QUERY], 1), 0, 0.5);
    array *mask = given->count > MASK ? given->items[MASK].values : NULL;
    array *scale = naive_float(1 / sqrt(fmax((double)array_size(x[KEY], -1), 1)));
    array *y = steps & IS_THE_CAUSAL_OP
                   ? naive_attention(x[QUERY], x[KEY], x[VALUE], NULL, true, scale)
                   : naive_by_hand(x[QUERY], x[KEY], x[VALUE], mask, steps);
    if (!(steps & JOINS_HEADS))
        return y;
    return naive_reshape(naive_transpose(y, 1, 2), EXTENTS(array_size(y, 0), array_size(y, 2),
                                                           array_size(y, 1) * array_size(y, 3)));
}

static tensor_list tensors_of(const operand_list *given) {
    tj_tensor **tensors = scratch_memory(given->count * sizeof(tj_tensor *));
    for (size_t i = 0; i < given->count; i++)
        tensors[i] = tensor_from_array(given->items[i].values, given->items[i].layout);
    return (tensor_list){tensors, given->count};
}

static bool has_routine(const tj_program *program) {
    return strstr(listing(tj_program_text(program, TJ_STAGE_KERNELS)), "routine attention");
}

static tj_program *build_form(const attention_form *form) {
    const char *sizes = form->sizes;
    size_point point;
    next_size_point(&sizes, &point);
    operand_list examples = make_operands(form->operands, &point, LAYOUT_CONTIGUOUS);
    return build_program(attend, (void *)form, tensors_of(&examples), 1);
}

/* Each matrix gets one special value in turn, some way before its last row. */
static void spoil(const operand_list *given, int turn) {
    static const double SPECIALS[] = {NAN, INFINITY, -INFINITY};
    int64_t matrices =
        array_size(given->items[KEY].values, 0) * array_size(given->items[KEY].values, 1);
    for (int64_t matrix = 0; matrix < matrices; matrix++) {
        int64_t choice = turn * matrices + matrix;
        array *x = given->items[VALUE - choice % 3].values;
        int64_t each = x->count / matrices;
        if (each > 0)
            array_set_real(x, matrix * each + each * 9 / 10, SPECIALS[choice / 3 % 3]);
    }
}

static void check_form(attention_form form) {
    tj_program *program = build_form(&form);
    assert_true(has_routine(program));
    size_point point;
    for (int turn = 0; !current_back_end()->only_compiles && next_size_point(&form.sizes, &point);
         turn++) {
        operand_list given =
            make_operands(form.operands, &point, turn == 2 ? LAYOUT_MISALIGNED : LAYOUT_CONTIGUOUS);
        assert_matches(replay(program, tensors_of(&given)), naive_attend(&given, form.steps),
                       MATCH_SCALED, point.text);
        spoil(&given, turn);
        assert_matches(replay(program, tensors_of(&given)), naive_attend(&given, form.steps),
                       MATCH_SCALED, point.text);
    }
}

#define QKV(type) type "[b,3,n,k]; " type "[b,3,m,k]; " type "[b,3,m,24]"
/* Either side of a tile, a block and a part; then one query, no query and no key. */
#define LENGTHS                                                                                    \
    "5x7x16x2 33x65x8x3 17x130x13x1 130x63x32x1 1x300x16x3 2x5x40x3 1x1x8x2 0x4x8x2 4x0x8x2 "      \
    "6x6x0x1 5x7x8x0"
/* A GPU skips tiles only where there are many. */
#define AND_LONG_ONES(more) (runs_on_cuda() ? LENGTHS " " more : LENGTHS)

TEST(the_causal_op) {
    check_form(
        (attention_form){IS_THE_CAUSAL_OP | JOINS_HEADS, QKV("f32"), AND_LONG_ONES("400x450x8x1")});
}

TEST(the_causal_op_in_bfloat16) {
    check_form((attention_form){IS_THE_CAUSAL_OP, QKV("bf16"), AND_LONG_ONES("400x450x8x1")});
}

/* Small integers have exact products, so the sum with the mask rounds as the oracle's does. */
TEST(a_mask_that_is_added_in_float16) {
    check_form((attention_form){
        SCALES_OPERANDS | ADDS_MASK,
        "f16[b,3,n,k] ties; f16[b,3,m,k] ties; f16[b,3,m,24]; f16[b,1,1,m] masked", LENGTHS});
}

TEST(a_mask_and_a_triangle_before_the_scale) {
    check_form((attention_form){HIDES_BY_MASK | HIDES_ABOVE_DIAGONAL | SCALES_LAST,
                                QKV("f32") "; bool[n,m] rarely_true", LENGTHS});
}

TEST(gpt2s_lowest_float_and_padding_through_bmm) {
    check_form(
        (attention_form){DIVIDES | LOWEST_ABOVE_DIAGONAL | ADDS_MASK | USES_BMM | JOINS_HEADS,
                         QKV("f32") "; f32[b,1,1,m] masked", LENGTHS});
}

TEST(two_fills_before_the_scale) {
    check_form((attention_form){LOWEST_ABOVE_DIAGONAL | HIDES_BY_MASK | SCALES_LAST,
                                QKV("f32") "; bool[b,1,1,m]", "5x7x16x2 33x65x8x3"});
}

TEST(weights_that_are_cleared_of_nans_as_pytorch_exports_them) {
    check_form((attention_form){SCALES_OPERANDS | ADDS_MASK | CLEARS_NANS | JOINS_HEADS,
                                QKV("f32") "; f32[b,1,n,m] masked", LENGTHS});
}

TEST(shared_heads_over_a_cache_with_a_negative_scale) {
    check_form((attention_form){
        SHARES_HEADS | DIVIDES_BY_DEPTH | HIDES_BY_MASK | HIDES_PAST_CACHE | JOINS_HEADS,
        "f32[b,6,n,k]; f32[b,3,m,k]; f32[b,3,m,24]; bool[b,6,1,m] rarely_true",
        AND_LONG_ONES("450x400x8x1")});
}

/* On a GPU the example chooses the tiles. */
static void check_on_a_gpu(const char *operands, const char *sizes) {
    if (!runs_on_cuda())
        skip();
    check_form((attention_form){IS_THE_CAUSAL_OP, operands, sizes});
}

#define SQUARE_QKV(type) type "[b,3,n,k] unit; " type "[b,3,m,k]; " type "[b,3,m,k]"

TEST(large_batches) {
    check_on_a_gpu(SQUARE_QKV("f32"), "70x9x32x40 130x150x24x1");
    check_on_a_gpu(SQUARE_QKV("f32"), "70x9x64x40 130x150x56x1 40x40x8x60");
}

TEST(wide_heads) {
    check_on_a_gpu(SQUARE_QKV("f32"), "70x9x128x40 130x150x96x1");
    check_on_a_gpu(SQUARE_QKV("f32"), "9x7x128x2 130x150x128x1 1x3000x128x1");
}

TEST(wide_heads_in_bfloat16) {
    check_on_a_gpu(SQUARE_QKV("bf16"), "9x7x64x2 130x150x64x1");
    check_on_a_gpu(SQUARE_QKV("bf16"), "9x7x128x2 130x150x96x1 1x3000x128x1");
}

MODEL(from_one_projection) {
    tj_tensor *parts =
        tj_permute(tj_reshape(in[0], TJ_SHAPE(tj_dim(in[0], 0), tj_dim(in[0], 1), 3, 2, 8)),
                   TJ_DIMS(2, 0, 3, 1, 4));
    tj_tensor *heads =
        tj_scaled_dot_product_attention(tj_select(parts, 0, 0), tj_select(parts, 0, 1),
                                        tj_select(parts, 0, 2), TJ_NONE, true, TJ_NONE);
    out[0] = tj_flatten(tj_transpose(heads, 1, 2), 2, 3);
}

TEST(slices_of_a_projection_are_read_and_joined_without_a_copy) {
    tj_program *program = build(from_one_projection, INPUTS(sample_tensor("f32[2,5,48]")));
    assert_int_equal(tj_program_kernel_count(program), 1);
    if (current_back_end()->only_compiles)
        return;
    array *x = sample_array("f32[3,40,48]");
    array *parts = naive_permute(naive_reshape(x, EXTENTS(3, 40, 3, 2, 8)), TJ_DIMS(2, 0, 3, 1, 4));
    array *heads = naive_attention(naive_select(parts, 0, 0), naive_select(parts, 0, 1),
                                   naive_select(parts, 0, 2), NULL, true, NULL);
    assert_close(replay(program, INPUTS(tensor_from_array(x, LAYOUT_CONTIGUOUS))),
                 naive_reshape(naive_transpose(heads, 1, 2), EXTENTS(3, 40, 16)));
}

MODEL(with_its_weights) {
    out[1] = tj_softmax(tj_matmul(in[0], tj_transpose(in[0], 0, 1)), -1);
    out[0] = tj_matmul(out[1], in[0]);
}

MODEL(softmax_over_the_queries) {
    out[0] = tj_matmul(tj_softmax(tj_matmul(in[0], tj_transpose(in[0], 0, 1)), 0), in[0]);
}

TEST(what_only_looks_like_attention_stays_composed) {
    tensor_list x = INPUTS(sample_tensor("f32[5,8]"));
    tj_compile_options *options = back_end_options();
    tj_compile_options_set_dry_run(options, true);
    assert_false(has_routine(compile_graph(trace_model(with_its_weights, NULL, x, 2), options)));
    assert_false(
        has_routine(compile_graph(trace_model(softmax_over_the_queries, NULL, x, 1), options)));
}

TEST(a_few_queries_with_many_keys_stay_composed) {
    attention_form form = {DIVIDES, QKV("f32"), "8x2048x8x1"};
    size_point point;
    next_size_point(&form.sizes, &point);
    operand_list examples = make_operands(form.operands, &point, LAYOUT_CONTIGUOUS);
    tj_compile_options *options = back_end_options();
    tj_compile_options_set_dry_run(options, true);
    assert_false(
        has_routine(compile_graph(trace_model(attend, &form, tensors_of(&examples), 1), options)));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_causal_op),
        cmocka_unit_test(the_causal_op_in_bfloat16),
        cmocka_unit_test(a_mask_that_is_added_in_float16),
        cmocka_unit_test(a_mask_and_a_triangle_before_the_scale),
        cmocka_unit_test(gpt2s_lowest_float_and_padding_through_bmm),
        cmocka_unit_test(two_fills_before_the_scale),
        cmocka_unit_test(weights_that_are_cleared_of_nans_as_pytorch_exports_them),
        cmocka_unit_test(shared_heads_over_a_cache_with_a_negative_scale),
        cmocka_unit_test(large_batches),
        cmocka_unit_test(wide_heads),
        cmocka_unit_test(wide_heads_in_bfloat16),
        cmocka_unit_test(slices_of_a_projection_are_read_and_joined_without_a_copy),
        cmocka_unit_test(what_only_looks_like_attention_stays_composed),
        cmocka_unit_test(a_few_queries_with_many_keys_stay_composed),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
