/* Each file in found/ once broke a promise, and is named for how. */
#include "promises.h"
#include "support/folder.h"
#include "support/support.h"

TEST(what_the_fuzzers_found_stays_mended) {
    enter_scratch_folder();
    path_list files = paths_matching(FOUND_FOLDER "/[a-z]*");
    assert_true(files.count > 0);
    for (size_t i = 0; i < files.count; i++) {
        const char *broken = broken_promise(files.paths[i]);
        if (broken)
            fail_msg("%s: %s (%s)", files.paths[i], broken, tj_error_message());
    }
    tj_error_clear();
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_fuzzers_found_stays_mended),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
