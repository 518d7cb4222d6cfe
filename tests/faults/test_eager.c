/* Running out of memory outside a trace: in an op's first call, which compiles it, and in later
 * ones. */
#include "sweep.h"

#include <dlpack/dlpack.h>

TEST(an_op_with_a_new_result) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *x = TENSOR("f32[2,2]", 1, 2, 3, 4);
        tj_tensor *y = NULL;
        bool has_worked =
            SUCCEEDS((y = tj_sum(tj_mul(tj_transpose(x, 0, 1), 2), 1, false)) != NULL);
        if (has_worked)
            assert_equals(y, ARRAY("f32[2]", 8, 12));
    }
}

TEST(a_write_that_overlaps_its_operand) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *x = untouched_by_failure(TENSOR("i32[4]", 1, 2, 3, 4));
        if (SUCCEEDS(tj_add_(tj_narrow(x, 0, 1, 3), tj_narrow(x, 0, 0, 3)) != NULL))
            assert_equals(x, ARRAY("i32[4]", 1, 3, 5, 7));
    }
}

TEST(a_draw_advances_its_state_once) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *generator = untouched_by_failure(TENSOR("i64[2]", 7, 0));
        if (SUCCEEDS(tj_rand(TJ_SHAPE(5), generator, device_options(TJ_F32)) != NULL))
            assert_equals(generator, ARRAY("i64[2]", 7, 1));
    }
}

TEST(batch_norm_updates_both_statistics_or_neither) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *x = TENSOR("f32[2,1]", 1, 5);
        tj_tensor *mean = untouched_by_failure(TENSOR("f32[1]", 1));
        tj_tensor *variance = untouched_by_failure(TENSOR("f32[1]", 2));
        if (!SUCCEEDS(tj_batch_norm(x, mean, variance, TJ_NONE, TJ_NONE, true, 0.5, 1e-5) != NULL))
            continue;
        assert_close(mean, ARRAY("f32[1]", 2));
        assert_close(variance, ARRAY("f32[1]", 5));
    }
}

TEST(an_op_of_many_tensors) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *parts[10];
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            parts[i] = TENSOR("i8[]", (double)i);
        tj_tensor *views[2];
        bool has_worked = SUCCEEDS((parts[0] = tj_stack(parts, COUNT_OF(parts), 0)) &&
                                   tj_broadcast_tensors(parts, 2, views) == TJ_OK);
        if (has_worked)
            assert_equals(views[0], ARRAY("i8[10]", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
    }
}

TEST(sparse_tensors) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *indices = TENSOR("i64[1,3]", 2, 0, 2);
        tj_tensor *values = TENSOR("f32[3]", 1, 2, 3);
        tj_tensor *dense = NULL;
        bool has_worked = SUCCEEDS((dense = tj_to_dense(tj_coalesce(tj_sparse_coo_tensor(
                                        indices, values, TJ_SHAPE(3))))) != NULL);
        if (has_worked)
            assert_equals(dense, ARRAY("f32[3]", 2, 0, 4));
    }
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

TEST(a_failure_leaves_borrowed_memory_to_its_owner) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        float data[] = {1, 2};
        int deletions = 0;
        tj_scope scope = tj_scope_open();
        bool is_wrapped = SUCCEEDS(
            tj_from_blob(data, TJ_SHAPE(2), NULL, (tj_options){0}, count_call, &deletions) != NULL);
        tj_scope_close(scope);
        assert_int_equal(deletions, is_wrapped);
    }
}

TEST(exchanging_and_printing) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *x = TENSOR("i32[2]", 1, 2);
        DLManagedTensor *lent = NULL;
        tj_tensor *back = NULL;
        char *text = NULL;
        bool has_worked = SUCCEEDS((lent = tj_to_dlpack(x, NULL)) &&
                                   (back = tj_from_dlpack(lent)) && (text = tj_tensor_text(back)));
        if (has_worked)
            assert_contains(result_text(text), "[1, 2]");
        if (lent && !back)
            lent->deleter(lent);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_op_with_a_new_result),
        cmocka_unit_test(a_write_that_overlaps_its_operand),
        cmocka_unit_test(a_draw_advances_its_state_once),
        cmocka_unit_test(batch_norm_updates_both_statistics_or_neither),
        cmocka_unit_test(an_op_of_many_tensors),
        cmocka_unit_test(sparse_tensors),
        cmocka_unit_test(a_failure_leaves_borrowed_memory_to_its_owner),
        cmocka_unit_test(exchanging_and_printing),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
