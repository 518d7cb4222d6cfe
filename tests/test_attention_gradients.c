/* The gradients of attention, which a GPU computes without storing the weights. */
#include "support/support.h"

#include <math.h>
#include <string.h>

enum {
    QUERY,
    KEY,
    VALUE,
    GRADIENT,
    MASK,
    INPUT_COUNT,
    HEADS = 2
};

typedef struct {
    const char *operands; /* each is [batch, length, heads * head size]; n queries and m keys */
    int64_t depth;
    int64_t width;
    bool is_by_hand; /* with a finite fill instead of a causal mask, and its keys shared by heads */
} training_form;

static const double SCALE = 0.125;
static const double FILL = -3;

static tj_tensor *by_head(tj_tensor *x, int heads, int64_t size) {
    return tj_transpose(tj_reshape(x, TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), heads, size)), 1, 2);
}

MODEL(gradients) {
    const training_form *form = user;
    int copies = form->is_by_hand ? HEADS : 1;
    tj_tensor *query = by_head(in[QUERY], HEADS, form->depth);
    tj_tensor *key = tj_repeat_interleave(by_head(in[KEY], HEADS / copies, form->depth), copies, 1);
    tj_tensor *value =
        tj_repeat_interleave(by_head(in[VALUE], HEADS / copies, form->width), copies, 1);
    tj_tensor *heads = NULL;
    if (form->is_by_hand) {
        tj_tensor *scores = tj_div(tj_matmul(query, tj_transpose(key, 2, 3)), 1 / SCALE);
        heads = tj_matmul(tj_softmax(tj_masked_fill(scores, in[MASK], FILL), -1), value);
    } else {
        heads = tj_scaled_dot_product_attention(query, key, value, in[MASK], true,
                                                tj_number_float(SCALE));
    }
    out[3] = tj_flatten(tj_transpose(heads, 1, 2), 2, 3);
    tj_grad(tj_sum_all(tj_mul(out[3], in[GRADIENT])), in, 3, out);
}

static array *naive_by_head(array *x, int64_t size) {
    extents shape = EXTENTS(array_size(x, 0), array_size(x, 1), array_size(x, 2) / size, size);
    return naive_transpose(naive_reshape(naive_cast(x, TJ_F64), shape), 1, 2);
}

static array *naive_joined(array *x, const array *like) {
    x = array_size(like, 2) == array_size(x, 3) ? naive_reduce("sum", x, TJ_DIMS(1), true) : x;
    return naive_cast(naive_reshape(naive_transpose(x, 1, 2), like->shape), TJ_F32);
}

static void expect_gradients(const training_form *form, array *const *in, array **out) {
    array *query = naive_by_head(in[QUERY], form->depth);
    array *key = naive_by_head(in[KEY], form->depth);
    array *value = naive_by_head(in[VALUE], form->width);
    array *gradient = naive_by_head(in[GRADIENT], form->width);
    array *scores = naive_mul(naive_matmul(query, naive_transpose(key, 2, 3)), naive_float(SCALE));
    array *is_kept = form->is_by_hand
                         ? naive_binary("eq", in[MASK], naive_bool(false))
                         : naive_triangle(naive_expand(naive_bool(true), scores->shape), 0, false);
    scores = form->is_by_hand
                 ? naive_where(is_kept, scores, naive_float(FILL))
                 : naive_where(is_kept, naive_add(scores, in[MASK]), naive_float(-INFINITY));
    array *takes_part = naive_binary("ne", scores, naive_float(-INFINITY));
    array *weights = naive_where(takes_part, naive_softmax(scores, -1), naive_float(0));

    array *slopes = naive_matmul(gradient, naive_transpose(value, 2, 3));
    array *mean = naive_reduce("sum", naive_mul(weights, slopes), TJ_DIMS(3), true);
    array *by_scores = naive_mul(naive_mul(weights, naive_sub(slopes, mean)), naive_float(SCALE));
    by_scores = naive_where(is_kept, by_scores, naive_float(0));
    out[QUERY] = naive_joined(naive_matmul(by_scores, key), in[QUERY]);
    out[KEY] = naive_joined(naive_matmul(naive_transpose(by_scores, 2, 3), query), in[KEY]);
    out[VALUE] = naive_joined(naive_matmul(naive_transpose(weights, 2, 3), gradient), in[VALUE]);
    out[3] = naive_joined(naive_matmul(weights, value), in[GRADIENT]);
}

static void check_training(training_form form) {
    const char *sizes = runs_on_cuda()
                            ? "5x7x1x3 33x65x1x2 70x31x1x1 130x150x1x1 1x9x1x1 0x4x1x2 4x0x1x2"
                            : "5x7x1x3";
    tj_program *program = NULL;
    size_point point;
    for (int turn = 0; next_size_point(&sizes, &point); turn++) {
        operand_list given = make_operands(form.operands, &point, LAYOUT_CONTIGUOUS);
        array *values[INPUT_COUNT];
        tj_tensor *inputs[INPUT_COUNT];
        for (int i = 0; i < INPUT_COUNT; i++) {
            values[i] = given.items[i].values;
            inputs[i] =
                tensor_from_array(values[i], turn == 2 ? LAYOUT_MISALIGNED : LAYOUT_CONTIGUOUS);
        }
        program = program ? program
                          : build_program(gradients, &form, (tensor_list){inputs, INPUT_COUNT}, 4);
        if (current_back_end()->only_compiles)
            break;
        array *expected[4];
        tj_tensor *found[4];
        expect_gradients(&form, values, expected);
        assert_ok(tj_run(program, inputs, INPUT_COUNT, found, 4));
        for (int i = 0; i < 4; i++)
            assert_matches(found[i], expected[i], MATCH_SCALED, point.text);
    }
    if (runs_on_cuda() || current_back_end()->only_compiles)
        assert_null(strstr(listing(tj_program_text(program, TJ_STAGE_KERNELS)), "amax"));
}

TEST(the_causal_op_with_padding) {
    check_training((training_form){"f32[b,n,128] unit; f32[b,m,128]; f32[b,m,112] unit; "
                                   "f32[b,n,112] unit; f32[b,1,1,m] masked",
                                   64, 56, false});
}

TEST(shared_heads_by_hand) {
    check_training((training_form){
        "f32[b,n,16]; f32[b,m,8]; f32[b,m,24] unit; f32[b,n,48] unit; bool[n,m]", 8, 24, true});
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_causal_op_with_padding),
        cmocka_unit_test(shared_heads_by_hand),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
