/* The decoder of examples/gpt2, which chooses tokens greedily and hands each to the host. */
#include "fail.h"
#include "networks.h"
#include "transformer.h"

enum {
    NEW_TOKENS = 64
};

static tj_tensor *new_position(int64_t position) {
    return tj_from_data(&position, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_I64});
}

static void decode(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    outputs[0] = gpt2(user, inputs[0], tj_size_from(inputs[1]), inputs[2]);
    outputs[1] = tj_argmax(outputs[0], 0, true);
}

static void generate(trial *t) {
    tj_tensor *token = t->inputs[0];
    for (int64_t position = 0; position < NEW_TOKENS; position++) {
        tj_scope scope = tj_scope_open();
        tj_tensor *inputs[] = {token, new_position(position), t->inputs[2]};
        tj_tensor *outputs[2];
        trial_run(t, inputs, outputs);
        int64_t id;
        require(tj_read(outputs[1], &id, sizeof id) == TJ_OK, t->work->name);
        token = tj_scope_return(scope, outputs[1]);
    }
}

void prepare_decoding(trial *t) {
    noise stream = {.options.device = t->device};
    Weights *weights = t->user = allocate(1, sizeof *weights);
    fill_transformer(&stream, GPT2_SMALL, weights);
    t->model = decode;
    t->call = generate;
    t->freezes = true;
    t->input_count = 3;
    t->output_count = 2;
    t->inputs[0] = noise_ids(&stream, TJ_SHAPE(t->rows), GPT2_SMALL.words);
    t->inputs[1] = new_position(NEW_TOKENS / 2);
    t->inputs[2] = tj_zeros(TJ_SHAPE(NEW_TOKENS * cache_floats_per_token(weights)), stream.options);
    t->examples[0] = tj_empty(TJ_SHAPE(t->example_rows), tj_options_of(t->inputs[0]));
    t->examples[1] = t->inputs[1];
    t->examples[2] = t->inputs[2];
}
