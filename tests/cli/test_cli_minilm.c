/* The real MiniLM, exported as text, against the program that traced it. The build defines MINILM,
 * that program, and MINILM_FOLDER, where the model was downloaded to. */
#include "command.h"

/* The trace saw 4 sentences of 16 tokens. The example saves its inputs beside its results. */
static void check_against_the_jit(const char *const *embed_and_save) {
    output_of(finish_child(start_child(embed_and_save)));
    output_of(COMMAND("run", "minilm.tj", IN_AND_OUT, ON_BACK_END));
    assert_close(saved_tensor("out.safetensors", "embeddings"),
                 array_from_tensor(saved_tensor("in.safetensors", "embeddings")));
}

#define EMBED(...)                                                                                 \
    WORDS(MINILM, ON_BACK_END, "--save", "in.safetensors", MINILM_FOLDER, __VA_ARGS__)

TEST(the_exported_model_gives_the_jits_embeddings_at_new_sizes) {
    enter_scratch_folder();
    output_of(RUN(MINILM, "--export", "minilm.tj", MINILM_FOLDER));
    check_against_the_jit(EMBED("Hello."));
    const char *longer =
        "A sentence that runs on, and on, and on, until it is well past the length "
        "of the examples that the model was traced with.";
    check_against_the_jit(EMBED("The cat sleeps.", longer, "Rain is expected tomorrow."));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exported_model_gives_the_jits_embeddings_at_new_sizes),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
