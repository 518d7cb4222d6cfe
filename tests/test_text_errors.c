/* A bad .tj file is refused when it is loaded, or else when a replay's sizes would go wrong. */
#include "support/folder.h"
#include "support/support.h"

#include <string.h>

#define INPUT_LINES "tracejit 1\ninput %x: float32[a, b]\ninput %y: float32[c, d]\n"

static tj_graph *try_loading(const char *text) {
    put_file("bad.tj", text);
    return tj_graph_load("bad.tj");
}

TEST(an_error_gives_file_line_column_and_cause) {
    static const struct {
        const char *line;
        const char *place;
        const char *cause;
    } cases[] = {
        {"%z = frobnicate %x", "4:6", "unknown op 'frobnicate'"},
        {"%z = load %x, %x, %x", "4:6", "unknown op 'load'"},
        {"%z = neg %w", "4:10", "%w is not defined"},
        {"%z = neg %z", "4:10", "%z is not defined"},
        {"%x = neg %y", "4:1", "defined twice"},
        {"%z = add %x", "4:6", "number of operands"},
        {"%z = neg %x, %y", "4:12", "the end of the line"},
        {"%z: int32 = neg %x", "4:13", "gives float32"},
        {"%z: complex64 = cast %x", "4:17", "a real dtype"},
        {"%z = reshape %x", "4:6", "needs the shape"},
        {"%z: [n] = reshape %x", "4:6", "unknown size 'n'"},
        {"%z: [-1] = reshape %x", "4:6", "negative"},
        {"%z: [1, 1, 1, 1, 1, 1, 1, 1, 1] = reshape %x", "4:30", "at most 8"},
        {"%z: [4294967296, 4294967296] = iota", "4:", "overflows"},
        {"%z: [a, b] = iota", "4:14", "one dimension"},
        {"%z: [div(a, 0)] = iota", "4:13", "never holds"},
        {"%z: [a + 1, b] = slice %x dim=0 start=0", "4:18", "never holds"},
        {"%z: [2, a, b] = windows %x dim=1", "4:17", "never holds"},
        {"%z: [a, b] = windows %x dim=1", "4:14", "one dimension more"},
        {"%z: [a, b] = pad %x, %y dim=1 start=1", "4:14", "0-d fill"},
        {"%z: [a, b] = conv %x, %y", "4:", "rank from 3 to 5"},
        {"%z: [a, b, 1] = conv %x, %y stride=[1, 1]", "4:", "needs 1 numbers"},
        {"%z: [a, b, 1] = conv %x, %y stride=[0]", "4:37", "0 is not in"},
        {"%z: [a, b, 1] = conv_weight %x, %y", "4:17", "of one rank"},
        {"%z = sum %x dims=[2]", "4:19", "2 is not in [-2, 1]"},
        {"%z = permute %x dims=[0, 0]", "4:26", "listed twice"},
        {"%z = add 1, 2", "4:10", "dtype"},
        {"%z = add %x, 1e39", "4:14", "fits float32"},
        {"%z = neg int8(128)", "4:15", "128 is not in"},
        {"%z = neg %x on cuda", "4:6", "its input is on cpu"},
        {"%z: float32[3] = capture [1, 2]", "4:31", "takes 3 numbers"},
        {"%z: float32[3] = capture \"w\"", "4:26", "no 'weights' line"},
        {"%\"\xc3\xa9\" = neg ?", "4:12", "unexpected '?'"},
        {"%\"z = neg %x", "4:13", "closing quote"},
        {"input %n: float32[] value=k", "4:7", "only one integer"},
        {"example a = -1", "4:13", "negative"},
        {"guard a = b", "4:9", "=="},
    };
    enter_scratch_folder();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = formatted("%s%s\noutput %%x\nend\n", INPUT_LINES, cases[i].line);
        assert_refused(try_loading(text), TJ_BAD_FILE, formatted("bad.tj:%s", cases[i].place),
                       cases[i].cause);
    }
}

TEST(other_versions_and_formats_are_refused_by_name) {
    enter_scratch_folder();
    assert_refused(try_loading("tracejit 2\n@ new syntax"), TJ_BAD_FILE, "1:10", "version 2");
    assert_refused(try_loading(""), TJ_BAD_FILE, "bad.tj:1:1", "tracejit 1");
    assert_refused(try_loading("\xff\xfet"), TJ_BAD_FILE, "UTF-8");
    assert_refused(try_loading("tracejit 1\r\n\r\nwhat"), TJ_BAD_FILE, "bad.tj:3:1");
    assert_refused(tj_graph_load("missing.tj"), TJ_BAD_FILE, "missing.tj", "No such file");
}

TEST(deep_nesting_is_refused) {
    char brackets[100000] = "";
    memset(brackets, '(', sizeof brackets - 1);
    enter_scratch_folder();
    assert_refused(try_loading(formatted("tracejit 1\nguard %s", brackets)), TJ_BAD_FILE, "256");
}

TEST(a_file_that_is_cut_short_is_refused) {
    const char *text = INPUT_LINES "%1 = neg %x\n%12 = neg %y\noutput p = %1\noutput q = %12\nend";
    enter_scratch_folder();
    owned_graph(try_loading(text));
    for (int length = 0; text[length]; length++)
        assert_refused(try_loading(formatted("%.*s", length, text)), TJ_BAD_FILE, "bad.tj:");
}

/* None of these holds for x of shape [2, 3] and y of shape [4, 5], and no file says so. */
TEST(what_an_op_needs_of_its_sizes_is_guarded) {
    static const char *const lines[] = {
        "%z = add %x, %y",
        "%z: [c, d] = neg %x",
        "%z: [c, b] = reshape %x",
        "%z: [c, b] = expand %x",
        "%z = matmul %x, %y",
        "%z = cat %x, %y dim=0",
        "%z: [c, b] = slice %x dim=0 start=0",
        "%z: [2, b] = slice %x dim=0 start=0 step=2",
        "%z: [1, b] = slice %x dim=0 start=a - c",
        "%z: [1, d] = slice %x dim=0 start=0",
        "%z: [a - c] = iota",
        "%z: [div(a, c - 4)] = iota",
        "%i: int64 = cast %y\n%z = gather %x, %i dim=0",
        "%p: [a, b, 1] = reshape %x\n%q: [c, 1, d] = reshape %y\n%z = matmul %p, %q",
    };
    enter_scratch_folder();
    tensor_list inputs = INPUTS(sample_tensor("f32[2,3]"), sample_tensor("f32[4,5]"));
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *text = formatted("%s%s\noutput %%z\nend\n", INPUT_LINES, lines[i]);
        tj_program *program = compile_graph(reload(owned_graph(try_loading(text))), NULL);
        assert_status(replay_status(program, inputs), TJ_GUARD_FAILED, "needs");
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_gives_file_line_column_and_cause),
        cmocka_unit_test(other_versions_and_formats_are_refused_by_name),
        cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(a_file_that_is_cut_short_is_refused),
        cmocka_unit_test(what_an_op_needs_of_its_sizes_is_guarded),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
