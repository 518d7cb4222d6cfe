/* Generates text. The model is traced once, and that one program takes the whole prompt and then
 * each new token, at every position. */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "arguments.h"
#include "support.h"
#include "tokenizer.h"
#include "weights.h"

enum {
    TRACED_LENGTH = 16,
    TRACED_POSITION = 112
};

typedef struct {
    Weights weights;
    double temperature;
    tj_device device;
} Decoder;

/* ---- One step, from tokens to the next token. */

/* The largest logit after Gumbel noise is a sample of the softmax. */
static tj_tensor *choose_token(tj_tensor *logits, double temperature) {
    if (temperature > 0) {
        tj_tensor *exponential = tj_neg(tj_log(tj_rand_like(logits, TJ_NONE)));
        logits = tj_sub(logits, tj_mul(temperature, tj_log(exponential)));
    }
    return tj_argmax(logits, 0, true);
}

static void decode(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    const Decoder *decoder = user;
    tj_tensor *tokens = tj_name(inputs[0], "tokens");
    tj_size position = tj_size_from(tj_name(inputs[1], "position"));
    tj_tensor *cache = tj_name(inputs[2], "cache");
    tj_name_size(tj_dim(tokens, 0), "length");
    tj_name_size(tj_dim(cache, 0), "cache_floats");
    tj_tensor *logits = gpt2(&decoder->weights, tokens, position, cache);
    outputs[0] = tj_name(choose_token(logits, decoder->temperature), "next");
}

static tj_options token_options(const Decoder *decoder) {
    return (tj_options){.device = decoder->device, .dtype = TJ_I64};
}

static tj_tensor *new_position(int64_t position) {
    return tj_from_data(&position, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_I64});
}

/* No position is read before it is written, so the floats may start as anything. */
static tj_tensor *new_cache(const Decoder *decoder, int64_t capacity) {
    int64_t floats = capacity * cache_floats_per_token(&decoder->weights);
    return tj_empty(TJ_SHAPE(floats), (tj_options){.device = decoder->device, .dtype = TJ_F32});
}

static tj_graph *trace_decoder(Decoder *decoder) {
    tj_scope scope = tj_scope_open();
    tj_tensor *examples[] = {
        tj_empty(TJ_SHAPE(TRACED_LENGTH), token_options(decoder)),
        new_position(TRACED_POSITION),
        new_cache(decoder, TRACED_POSITION + TRACED_LENGTH),
    };
    tj_graph *graph = tj_trace(decode, decoder, examples, 3, 1);
    require(graph != NULL);
    tj_scope_close(scope);
    return graph;
}

/* ---- Generating. */

static int64_t next_token(tj_program *program, const Decoder *decoder, Tokens tokens,
                          int64_t position, tj_tensor *cache) {
    tj_scope scope = tj_scope_open();
    tj_tensor *inputs[] = {
        tj_from_data(tokens.ids, TJ_SHAPE(tokens.count), token_options(decoder)),
        new_position(position),
        cache,
    };
    tj_tensor *next;
    int64_t id;
    require(tj_run(program, inputs, 3, &next, 1) == TJ_OK);
    require(tj_read(next, &id, sizeof id) == TJ_OK);
    tj_scope_close(scope);
    return id;
}

static void show(const Tokenizer *tokenizer, Tokens tokens, bool as_ids) {
    for (int64_t i = 0; i < tokens.count; i++) {
        if (as_ids) {
            printf("%" PRId64 " ", tokens.ids[i]);
        } else {
            print_token(tokenizer, tokens.ids[i], stdout);
        }
    }
    fflush(stdout);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void generate(tj_program *program, const Decoder *decoder, const Tokenizer *tokenizer,
                     Tokens prompt, const Arguments *arguments) {
    int64_t wanted = prompt.count + (int64_t)arguments->new_tokens;
    int64_t total = wanted < POSITIONS ? wanted : POSITIONS;
    tj_tensor *cache = new_cache(decoder, total);
    show(tokenizer, prompt, arguments->prints_ids);

    Tokens pending = prompt;
    int64_t id = -1;
    int64_t position = 0;
    double prompt_done = 0;
    while (position + pending.count < total && id != end_of_text(tokenizer)) {
        id = next_token(program, decoder, pending, position, cache);
        prompt_done = position == 0 ? seconds() : prompt_done;
        position += pending.count;
        pending = (Tokens){&id, 1};
        show(tokenizer, pending, arguments->prints_ids);
    }
    printf("\n");
    fflush(stdout);
    if (position > prompt.count) {
        double rate = (double)(position - prompt.count) / (seconds() - prompt_done);
        fprintf(stderr, "%.1f tokens a second\n", rate);
    }
}

static void continue_prompt(const tj_graph *graph, const Decoder *decoder, Tokenizer *tokenizer,
                            const Arguments *arguments) {
    Tokens prompt = tokenize(tokenizer, arguments->prompt);
    if (prompt.count > POSITIONS) {
        die("the prompt has %" PRId64 " tokens, and GPT-2 takes %d", prompt.count, POSITIONS);
    }
    tj_compile_options *options = inference_options();
    tj_program *program = tj_compile(graph, options);
    tj_compile_options_free(options);
    require(program != NULL);
    generate(program, decoder, tokenizer, prompt, arguments);
    tj_program_free(program);
    free(prompt.ids);
}

int main(int argc, char **argv) {
    Arguments arguments = arguments_parse(argc, argv);
    char *merges_path = path_in(arguments.model_folder, "merges.txt");
    char *weights_path = path_in(arguments.model_folder, "model.safetensors");
    tj_scope scope = tj_scope_open();

    Tokenizer *tokenizer = tokenizer_load(merges_path);
    Decoder decoder = {
        .weights = weights_load(weights_path, tokenizer_size(tokenizer), arguments.device),
        .temperature = arguments.temperature,
        .device = arguments.device,
    };
    tj_graph *graph = trace_decoder(&decoder);
    if (arguments.library_folder) {
        tj_compile_options *options = inference_options();
        require(tj_compile_library(graph, options, arguments.library_folder, "decoder") == TJ_OK);
        tj_compile_options_free(options);
    }
    if (arguments.prompt) {
        continue_prompt(graph, &decoder, tokenizer, &arguments);
    }

    tj_graph_free(graph);
    tokenizer_free(tokenizer);
    tj_scope_close(scope);
    free(weights_path);
    free(merges_path);
    return 0;
}
