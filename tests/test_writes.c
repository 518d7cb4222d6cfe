/* Writes through views, to inputs and to captures: what they change, and what they refuse. */
#include "support/support.h"

#include <string.h>

typedef struct {
    const array *before;
    const array *after; /* NULL: unchanged */
} change;

#define CHANGES(...) (const change[]){__VA_ARGS__}, COUNT_OF(((const change[]){__VA_ARGS__}))

/* Runs a model of one output both eagerly and replayed, each time on inputs of its own. */
static tj_program *check_writes(tj_model *model, const array *result, const change *inputs,
                                size_t count) {
    tj_program *program = NULL;
    for (int is_replayed = 0; is_replayed < 2; is_replayed++) {
        tj_tensor *tensors[4];
        tj_tensor *output = NULL;
        for (size_t i = 0; i < count; i++)
            tensors[i] = tensor_from_array(inputs[i].before, LAYOUT_CONTIGUOUS);
        if (is_replayed) {
            program = build(model, (tensor_list){tensors, count});
            output = replay(program, (tensor_list){tensors, count});
        } else {
            model(tensors, &output, NULL);
        }
        assert_equals(output, result);
        for (size_t i = 0; i < count; i++)
            assert_equals(tensors[i], inputs[i].after ? inputs[i].after : inputs[i].before);
    }
    return program;
}

MODEL(add_to_second_row_of_a_clone) {
    out[0] = tj_clone(in[0]);
    tj_add_(tj_select(out[0], 0, 1), 2);
}

TEST(a_write_through_a_view_reaches_its_base) {
    tj_program *program =
        check_writes(add_to_second_row_of_a_clone, ARRAY("f32[2,3]", 1, 1, 1, 3, 3, 3),
                     CHANGES({ARRAY("f32[2,3]", 1, 1, 1, 1, 1, 1), NULL}));
    assert_equals(replay(program, INPUTS(TENSOR("f32[3,1]", 5, 6, 7))), ARRAY("f32[3,1]", 5, 8, 7));
}

MODEL(read_an_older_view) {
    tj_tensor *column = tj_select(in[0], 1, 0);
    tj_tensor *before = tj_clone(column);
    tj_mul_(tj_select(tj_transpose(in[0], 0, 1), 1, 1), 10);
    out[0] = tj_add(column, before);
}

TEST(a_view_sees_a_later_write_and_a_clone_does_not) {
    check_writes(read_an_older_view, ARRAY("f32[2]", 2, 33),
                 CHANGES({ARRAY("f32[2,2]", 1, 2, 3, 4), ARRAY("f32[2,2]", 1, 2, 30, 40)}));
}

MODEL(swap) {
    tj_tensor *saved = tj_clone(in[0]);
    tj_copy_(in[0], in[1]);
    tj_copy_(in[1], saved);
    out[0] = tj_sub(in[0], in[1]);
}

TEST(two_inputs_swap) {
    check_writes(swap, ARRAY("i32[2]", 4, 5),
                 CHANGES({ARRAY("i32[2]", 1, 2), ARRAY("i32[2]", 5, 7)},
                         {ARRAY("i32[2]", 5, 7), ARRAY("i32[2]", 1, 2)}));
}

MODEL(shift_and_transpose) {
    tj_add_(tj_slice(in[0], 0, 1, TJ_END, 1), tj_slice(in[0], 0, 0, -1, 1));
    out[0] = tj_copy_(in[1], tj_transpose(in[1], 0, 1));
}

TEST(an_op_reads_everything_before_it_writes) {
    check_writes(shift_and_transpose, ARRAY("f32[2,2]", 1, 3, 2, 4),
                 CHANGES({ARRAY("f32[4]", 1, 2, 4, 8), ARRAY("f32[4]", 1, 3, 6, 12)},
                         {ARRAY("f32[2,2]", 1, 2, 3, 4), ARRAY("f32[2,2]", 1, 3, 2, 4)}));
}

MODEL(write_beyond_a_detach) {
    tj_fill_(tj_select(tj_detach(in[0]), 0, -1), 9);
    out[0] = tj_neg(in[0]);
}

TEST(a_detached_tensor_shares_storage) {
    check_writes(write_beyond_a_detach, ARRAY("f32[2]", -1, -9),
                 CHANGES({ARRAY("f32[2]", 1, 2), ARRAY("f32[2]", 1, 9)}));
}

MODEL(count_in_a_constant) {
    tj_tensor *counter = tj_from_data(&(float){1}, TJ_SHAPE(1), tj_options_of(in[0]));
    out[0] = tj_add_(counter, tj_sum_all(in[0]));
}

TEST(a_constant_starts_afresh_on_each_replay) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_program *program = build(count_in_a_constant, INPUTS(x));
    tj_tensor *first = replay(program, INPUTS(x));
    assert_equals(replay(program, INPUTS(TENSOR("f32[1]", 7))), ARRAY("f32[1]", 8));
    assert_equals(first, ARRAY("f32[1]", 4));
}

MODEL(accumulate) {
    out[0] = tj_clone(tj_add_((tj_tensor *)user, in[0]));
}

TEST(a_capture_changes_on_each_replay_and_not_by_tracing) {
    tj_tensor *total = TENSOR("f32[2]", 10, 20);
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_program *program = build_program(accumulate, total, INPUTS(x), 1);
    assert_equals(total, ARRAY("f32[2]", 10, 20));
    tj_tensor *first = replay(program, INPUTS(x));
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 12, 24));
    assert_equals(first, ARRAY("f32[2]", 11, 22));
    if (!current_back_end()->reloads)
        assert_equals(total, ARRAY("f32[2]", 12, 24));
}

MODEL(append_to_cache) {
    tj_tensor *layer = tj_select(in[0], 0, 1);
    tj_copy_(tj_narrow(layer, 0, tj_size_from(in[2]), tj_dim(in[1], 0)), tj_neg(in[1]));
    out[0] = layer;
}

TEST(a_slice_is_written_without_copying_the_rest) {
    tj_tensor *cache = tj_zeros(TJ_SHAPE(2, 4), device_options(TJ_F32));
    tj_tensor *start = tj_full(TJ_SCALAR_SHAPE, 0, (tj_options){.dtype = TJ_I64});
    tj_program *program = build(append_to_cache, INPUTS(cache, TENSOR("f32[2]", 1, 2), start));
    assert_int_equal(tj_program_kernel_count(program), 1);

    replay(program, INPUTS(cache, TENSOR("f32[2]", 1, 2), start));
    tj_tensor *layer = replay(program, INPUTS(cache, TENSOR("f32[1]", 3), tj_add(start, 3)));
    assert_equals(cache, ARRAY("f32[2,4]", 0, 0, 0, 0, -1, -2, 0, -3));
    assert_ptr_equal(tj_data_ptr(layer), (float *)tj_data_ptr(cache) + 4);
    assert_int_equal(replay_status(program, INPUTS(cache, TENSOR("f32[1]", 3), tj_add(start, 4))),
                     TJ_GUARD_FAILED);
}

MODEL(scatter_into_a_layer) {
    tj_tensor *layer = tj_transpose(tj_select(in[0], 0, 1), 0, 1);
    out[0] = tj_index_add_(layer, 1, in[1], in[2]);
}

TEST(an_indexed_write_through_views_copies_nothing) {
    tj_program *program = check_writes(
        scatter_into_a_layer, ARRAY("f32[1,3]", 6, 5, 10),
        CHANGES({ARRAY("f32[2,3,1]", 1, 2, 3, 4, 5, 6), ARRAY("f32[2,3,1]", 1, 2, 3, 6, 5, 10)},
                {ARRAY("i64[3]", 2, 0, 2), NULL}, {ARRAY("f32[1,3]", 1, 2, 3), NULL}));
    assert_int_equal(tj_program_kernel_count(program), 1);
}

MODEL(momentum_step) {
    tj_add_(tj_mul_(in[1], 0.5), in[2]);
    out[0] = tj_sub_(in[0], in[1]);
}

TEST(an_optimiser_updates_its_state_in_one_kernel) {
    tj_program *program = check_writes(momentum_step, ARRAY("f32[2]", 8, 16),
                                       CHANGES({ARRAY("f32[2]", 10, 20), ARRAY("f32[2]", 8, 16)},
                                               {ARRAY("f32[2]", 2, 4), ARRAY("f32[2]", 2, 4)},
                                               {ARRAY("f32[2]", 1, 2), NULL}));
    assert_int_equal(tj_program_kernel_count(program), 1);
}

MODEL(times_one) {
    out[0] = tj_mul(in[0], 1);
}

TEST(writing_to_an_output_changes_no_input_or_later_output) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_program *program = build(times_one, INPUTS(x));
    tj_tensor *y = succeeded(tj_add_(replay(program, INPUTS(x)), 1));
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 1, 2));
    assert_equals(y, ARRAY("f32[2]", 2, 3));
}

MODEL(double_then_add) {
    out[0] = tj_add(tj_mul_(in[0], 2), in[1]);
}

TEST(a_written_input_that_overlaps_another_is_refused) {
    tj_options options = device_options(TJ_F32);
    tj_program *program = build(
        double_then_add, INPUTS(tj_ones(TJ_SHAPE(4), options), tj_ones(TJ_SHAPE(4), options)));
    tj_tensor *b = tj_ones(TJ_SHAPE(8), options);
    assert_status(replay_status(program, INPUTS(tj_narrow(b, 0, 0, 4), tj_narrow(b, 0, 2, 4))),
                  TJ_INVALID, "writes to input", "overlaps input");
    assert_status(replay_status(program, INPUTS(tj_expand(tj_narrow(b, 0, 0, 1), TJ_SHAPE(4)),
                                                tj_narrow(b, 0, 4, 4))),
                  TJ_INVALID, "overlap each other");
    assert_equals(b, ARRAY("f32[8]", 1, 1, 1, 1, 1, 1, 1, 1));

    tj_tensor *even = tj_slice(b, 0, 0, TJ_END, 2);
    tj_tensor *odd = tj_slice(b, 0, 1, TJ_END, 2);
    assert_equals(replay(program, INPUTS(even, odd)), ARRAY("f32[4]", 3, 3, 3, 3));
    assert_equals(b, ARRAY("f32[8]", 2, 1, 2, 1, 2, 1, 2, 1));
}

enum {
    MANY = 20
};

MODEL(double_all_but_the_last) {
    for (int i = 0; i < MANY - 1; i++)
        tj_mul_(in[i], 2);
    out[0] = tj_neg(in[MANY - 1]);
}

TEST(one_overlap_among_many_written_inputs_is_refused) {
    tj_tensor *all = tj_ones(TJ_SHAPE(MANY, 2), device_options(TJ_F32));
    tj_tensor *rows[MANY];
    for (int i = 0; i < MANY; i++)
        rows[i] = tj_select(all, 0, i * 7 % MANY);
    tensor_list inputs = {rows, MANY};
    tj_program *program = build(double_all_but_the_last, inputs);
    assert_equals(replay(program, inputs), ARRAY("f32[2]", -1, -1));

    for (int start = 0; start < 4; start++) {
        rows[MANY - 1] = tj_narrow(tj_flatten(all, 0, 1), 0, start * 5, 2);
        assert_status(replay_status(program, inputs), TJ_INVALID, "overlaps input");
    }
    assert_equals(tj_sum_all(all), ARRAY("f32[]", 4 * (MANY - 1) + 2));
}

MODEL(write_one_capture_read_another) {
    tj_tensor **captures = user;
    out[0] = tj_add(tj_add_(captures[0], in[0]), captures[1]);
}

TEST(a_written_capture_that_overlaps_another_is_refused) {
    tj_tensor *b = TENSOR("f32[3]", 1, 2, 3);
    tj_tensor *captures[] = {tj_narrow(b, 0, 0, 2), tj_narrow(b, 0, 1, 2)};
    tj_tensor *x = TENSOR("f32[2]", 1, 1);
    tj_graph *graph = owned_graph(tj_trace(write_one_capture_read_another, captures, &x, 1, 1));
    assert_refused(tj_compile(graph, NULL), TJ_INVALID, "overlaps another captured");

    tj_program *program =
        compile_graph(owned_graph(tj_trace(accumulate, captures[0], &x, 1, 1)), NULL);
    assert_status(replay_status(program, INPUTS(captures[1])), TJ_INVALID, "overlaps input");
}

MODEL(negate_flattened) {
    out[0] = tj_neg_(tj_flatten(in[0], 0, 1));
}

MODEL(negate_contiguous) {
    out[0] = tj_flatten(tj_neg_(tj_contiguous(in[0])), 0, 1);
}

TEST(whether_a_written_reshape_is_a_view_is_guarded) {
    const array *values = ARRAY("f32[2,2]", 1, 2, 3, 4);
    tj_model *const models[] = {negate_flattened, negate_contiguous};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        tj_tensor *packed = tensor_from_array(values, LAYOUT_CONTIGUOUS);
        tj_tensor *turned = tensor_from_array(values, LAYOUT_TRANSPOSED);
        tj_program *for_views = build(models[i], INPUTS(packed));
        tj_program *for_copies = build(models[i], INPUTS(turned));
        assert_status(replay_status(for_views, INPUTS(turned)), TJ_GUARD_FAILED, "_as_a_view",
                      "stride 0 of input");
        assert_status(replay_status(for_copies, INPUTS(packed)), TJ_GUARD_FAILED, "_as_a_copy");

        assert_equals(replay(for_copies, INPUTS(turned)), ARRAY("f32[4]", -1, -2, -3, -4));
        assert_equals(turned, values);
        assert_equals(replay(for_views, INPUTS(packed)), ARRAY("f32[4]", -1, -2, -3, -4));
        assert_equals(packed, ARRAY("f32[2,2]", -1, -2, -3, -4));
    }
}

MODEL(zero_a_flattened_column) {
    out[0] = tj_zero_(tj_flatten(tj_slice(in[0], 1, 1, TJ_END, 1), 0, 1));
}

TEST(flattening_a_size_of_one_away_gives_a_view) {
    check_writes(zero_a_flattened_column, ARRAY("f32[2]", 0, 0),
                 CHANGES({ARRAY("f32[2,2]", 1, 2, 3, 4), ARRAY("f32[2,2]", 1, 0, 3, 0)}));
}

MODEL(negate_a_column_of_a_detached_expansion) {
    tj_tensor *wide = tj_detach(tj_expand(in[0], TJ_SHAPE(-1, 3)));
    tj_neg_(tj_select(wide, 1, 0));
    out[0] = tj_clone(wide);
}

MODEL(negate_a_detached_window) {
    tj_tensor *windows = tj_detach(tj_as_strided(in[0], TJ_SHAPE(2, 2), TJ_SHAPE(1, 1)));
    tj_neg_(tj_select(windows, 0, 0));
    out[0] = tj_clone(windows);
}

MODEL(negate_a_real_column_of_an_expansion) {
    out[0] = tj_neg_(tj_select(tj_real(tj_expand(in[0], TJ_SHAPE(-1, 3))), 1, 0));
}

TEST(a_write_is_not_undone_by_the_repeats_of_its_elements) {
    check_writes(negate_a_column_of_a_detached_expansion, ARRAY("f32[2,3]", -1, -1, -1, -2, -2, -2),
                 CHANGES({ARRAY("f32[2,1]", 1, 2), ARRAY("f32[2,1]", -1, -2)}));
    check_writes(negate_a_detached_window, ARRAY("f32[2,2]", -1, -2, -2, 3),
                 CHANGES({ARRAY("f32[3]", 1, 2, 3), ARRAY("f32[3]", -1, -2, 3)}));
    tj_tensor *z = tj_ones(TJ_SHAPE(2, 1), device_options(TJ_C64));
    assert_refused(tj_trace(negate_a_real_column_of_an_expansion, NULL, &z, 1, 1), TJ_INVALID,
                   "overlap");
}

MODEL(overwrite_a_packed_expansion) {
    tj_tensor *wide = tj_expand(tj_neg(tj_slice(in[0], 1, 0, 1, 1)), tj_shape_of(in[0]));
    out[0] = tj_copy_(tj_contiguous(wide), in[0]);
}

/* In the example nothing repeats, so contiguous is no copy. */
TEST(a_write_to_an_expansion_that_would_be_copied_is_refused) {
    tj_program *program = build(overwrite_a_packed_expansion, INPUTS(TENSOR("f32[2,1]", 1, 2)));
    assert_equals(replay(program, INPUTS(TENSOR("f32[1,1]", 3))), ARRAY("f32[1,1]", 3));
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[2,3]"))), TJ_GUARD_FAILED,
                  "contiguous_as_a_view");
}

MODEL(negate_a_turned_temporary) {
    out[0] = tj_neg_(tj_flatten(tj_transpose(tj_abs(in[0]), 0, 1), 0, 1));
}

TEST(a_reshape_whose_source_is_not_read_again_needs_no_guard) {
    tj_program *program = build(negate_a_turned_temporary, INPUTS(sample_tensor("f32[2,3]")));
    assert_equals(replay(program, INPUTS(TENSOR("f32[1,2]", 1, -2))), ARRAY("f32[2]", -1, -2));
}

MODEL(call_on_a_row) {
    tj_tensor *copy = tj_clone(in[0]);
    tj_tensor *row = tj_narrow(copy, 0, 1, 1);
    tj_tensor *result = NULL;
    tj_graph_call(user, &row, 1, &result, 1);
    tj_mul_(result, 10);
    out[0] = copy;
}

TEST(a_called_graph_writes_to_its_argument_and_returns_a_view_of_it) {
    tj_graph *callee = trace_model(negate_flattened, NULL, INPUTS(sample_tensor("f32[3,4]")), 1);
    tj_tensor *x = TENSOR("f32[2,2]", 1, 2, 3, 4);
    assert_equals(replay(build_program(call_on_a_row, callee, INPUTS(x), 1), INPUTS(x)),
                  ARRAY("f32[2,2]", 1, 2, -30, -40));
}

MODEL(add_to_regrouped_repeats) {
    tj_tensor *repeats = tj_expand(tj_clone(tj_select(in[0], 0, 0)), tj_shape_of(in[0]));
    out[0] = tj_add_(tj_reshape(repeats, TJ_SHAPE(tj_dim(in[0], 1), tj_dim(in[0], 0))), 1);
}

TEST(a_reshape_does_not_hide_that_elements_overlap) {
    assert_refused(
        tj_trace(add_to_regrouped_repeats, NULL, INPUTS(sample_tensor("f32[4,4]")).items, 1, 1),
        TJ_INVALID, "overlap");
}

static tj_tensor *misuse(int which, tj_tensor *x) {
    switch (which) {
    case 0:
        return tj_add_(tj_expand(x, TJ_SHAPE(3, 2)), 1);
    case 1:
        return tj_add_(x, tj_unsqueeze(x, 1));
    case 2:
        return tj_div_(tj_cast(x, TJ_I32), 2);
    case 3:
        return tj_exp_out(tj_number_float(1), x);
    default:
        return tj_fill_(x, x);
    }
}

MODEL(misusing) {
    out[0] = misuse(*(int *)user, in[0]);
}

TEST(a_destination_that_does_not_fit_is_refused) {
    static const char *const REASONS[] = {"expanded", "does not fit", "float32 result", "a number",
                                          "must be a number"};
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    for (int which = 0; which < (int)COUNT_OF(REASONS); which++) {
        assert_refused(misuse(which, x), TJ_INVALID, REASONS[which]);
        assert_refused(tj_trace(misusing, &which, &x, 1, 1), TJ_INVALID, REASONS[which]);
    }
    assert_equals(x, ARRAY("f32[2]", 1, 2));
}

#define FORMS(name) {#name, (tj_##name), (tj_##name##_), (tj_##name##_out)}

/* One of each way that the forms are defined. test_ops checks the values of the plain ones. */
TEST(each_form_gives_what_the_plain_op_gives) {
    static const struct {
        const char *name;
        tj_tensor *(*plain)(tj_tensor *, tj_tensor *);
        tj_tensor *(*in_place)(tj_tensor *, tj_tensor *);
        tj_tensor *(*into)(tj_tensor *, tj_tensor *, tj_tensor *);
    } OPS[] = {FORMS(sub), FORMS(remainder), FORMS(pow), FORMS(lt)};
    for (size_t i = 0; i < COUNT_OF(OPS); i++) {
        tj_tensor *a = sample_tensor("f16[3,17] positive");
        tj_tensor *b = sample_tensor("f32[17] positive");
        tj_tensor *wide = tensor_from_array(sample_array("f64[3,17]"), LAYOUT_STEPPED);
        tj_tensor *expected = succeeded(OPS[i].plain(a, b));
        assert_ptr_equal(OPS[i].into(wide, a, b), wide);
        assert_matches(wide, array_from_tensor(tj_cast(expected, TJ_F64)), MATCH_BITS, OPS[i].name);
        assert_ptr_equal(OPS[i].in_place(a, b), a);
        assert_matches(a, array_from_tensor(tj_cast(expected, TJ_F16)), MATCH_BITS, OPS[i].name);
    }
    assert_equals(tj_relu_(TENSOR("i8[2]", -3, 4)), ARRAY("i8[2]", 0, 4));
    assert_equals(tj_leaky_relu_(TENSOR("f32[2]", -4, 4), 0.25), ARRAY("f32[2]", -1, 4));
    assert_equals(tj_clamp_(TENSOR("f32[2]", -4, 4), TJ_NONE, 1), ARRAY("f32[2]", -4, 1));
    assert_equals(tj_zero_(TENSOR("bool[2]", 1, 0)), ARRAY("bool[2]", 0, 0));
    assert_equals(tj_copy_(TENSOR("i32[2]", 0, 0), 2.75), ARRAY("i32[2]", 2, 2));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_through_a_view_reaches_its_base),
        cmocka_unit_test(a_view_sees_a_later_write_and_a_clone_does_not),
        cmocka_unit_test(two_inputs_swap),
        cmocka_unit_test(a_write_to_an_expansion_that_would_be_copied_is_refused),
        cmocka_unit_test(a_write_is_not_undone_by_the_repeats_of_its_elements),
        cmocka_unit_test(flattening_a_size_of_one_away_gives_a_view),
        cmocka_unit_test(an_op_reads_everything_before_it_writes),
        cmocka_unit_test(a_detached_tensor_shares_storage),
        cmocka_unit_test(a_constant_starts_afresh_on_each_replay),
        cmocka_unit_test(a_capture_changes_on_each_replay_and_not_by_tracing),
        cmocka_unit_test(a_slice_is_written_without_copying_the_rest),
        cmocka_unit_test(an_indexed_write_through_views_copies_nothing),
        cmocka_unit_test(an_optimiser_updates_its_state_in_one_kernel),
        cmocka_unit_test(writing_to_an_output_changes_no_input_or_later_output),
        cmocka_unit_test(a_written_input_that_overlaps_another_is_refused),
        cmocka_unit_test(one_overlap_among_many_written_inputs_is_refused),
        cmocka_unit_test(a_written_capture_that_overlaps_another_is_refused),
        cmocka_unit_test(whether_a_written_reshape_is_a_view_is_guarded),
        cmocka_unit_test(a_reshape_whose_source_is_not_read_again_needs_no_guard),
        cmocka_unit_test(a_called_graph_writes_to_its_argument_and_returns_a_view_of_it),
        cmocka_unit_test(a_reshape_does_not_hide_that_elements_overlap),
        cmocka_unit_test(a_destination_that_does_not_fit_is_refused),
        cmocka_unit_test(each_form_gives_what_the_plain_op_gives),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
