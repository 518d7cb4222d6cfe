/* Prints how similar sentences are. The model is traced once, before any sentence is seen, and that
 * one program is replayed on batches of every size and length. */
#include <stdio.h>
#include <stdlib.h>

#include <tracejit/tracejit.h>

#include "arguments.h"
#include "model.h"
#include "support.h"
#include "tokenizer.h"
#include "weights.h"

enum {
    TRACED_BATCH = 4,
    TRACED_LENGTH = 16
};

/* ---- Sentences to tensors. */

typedef struct {
    Tokens *tokens;
    int count;
    int pad_id;
} Sentences;

/* On the CPU, and padded to its own longest sentence. */
typedef struct {
    tj_tensor *ids;
    tj_tensor *mask;
} Batch;

static Sentences tokenize_all(Vocab *vocab, char **texts, int count) {
    Tokens *tokens = allocate((size_t)count, sizeof *tokens);
    for (int i = 0; i < count; i++) {
        if (!tokenize(vocab, texts[i], &tokens[i])) {
            die("sentence %d is not valid UTF-8", i + 1);
        }
    }
    return (Sentences){tokens, count, vocab_find(vocab, "[PAD]")};
}

static int longest_length(const Tokens *rows, int count) {
    int longest = 0;
    for (int row = 0; row < count; row++) {
        if (rows[row].count > longest) {
            longest = rows[row].count;
        }
    }
    return longest;
}

static Batch make_batch(const Sentences *sentences, int first, int count) {
    const Tokens *rows = sentences->tokens + first;
    int length = longest_length(rows, count);
    Batch batch = {
        .ids = tj_empty(TJ_SHAPE(count, length), (tj_options){.dtype = TJ_I64}),
        .mask = tj_empty(TJ_SHAPE(count, length), (tj_options){.dtype = TJ_BOOL}),
    };
    require(batch.ids && batch.mask);
    int64_t *ids = tj_data_ptr(batch.ids);
    bool *mask = tj_data_ptr(batch.mask);
    for (int row = 0; row < count; row++) {
        for (int position = 0; position < length; position++) {
            bool is_real = position < rows[row].count;
            *ids++ = is_real ? rows[row].ids[position] : sentences->pad_id;
            *mask++ = is_real;
        }
    }
    return batch;
}

/* ---- Trace once, replay for each batch. */

static void traced_minilm(tj_tensor *const *inputs, tj_tensor **outputs, void *weights) {
    tj_tensor *ids = tj_name(inputs[0], "ids");
    tj_tensor *mask = tj_name(inputs[1], "mask");
    tj_name_size(tj_dim(ids, 0), "batch");
    tj_name_size(tj_dim(ids, 1), "length");
    outputs[0] = tj_name(minilm(weights, ids, mask), "embeddings");
}

/* A trace reads no values, so the examples need none. */
static tj_graph *trace_model(Weights *weights, tj_device device) {
    tj_shape shape = TJ_SHAPE(TRACED_BATCH, TRACED_LENGTH);
    tj_tensor *examples[] = {
        tj_empty(shape, (tj_options){.device = device, .dtype = TJ_I64}),
        tj_empty(shape, (tj_options){.device = device, .dtype = TJ_BOOL}),
    };
    tj_graph *graph = tj_trace(traced_minilm, weights, examples, 2, 1);
    require(graph != NULL);
    return graph;
}

static void embed_batch(tj_program *program, Batch batch, tj_tensor *rows, tj_device device) {
    tj_tensor *inputs[] = {
        tj_to(batch.ids, (tj_options){.device = device, .dtype = TJ_I64}, false),
        tj_to(batch.mask, (tj_options){.device = device, .dtype = TJ_BOOL}, false),
    };
    require(tj_run_into(program, inputs, 2, &rows, 1) == TJ_OK);
}

static tj_tensor *embed_all(tj_program *program, const Sentences *sentences, int batch_size,
                            tj_device device) {
    tj_options options = {.device = device, .dtype = TJ_F32};
    tj_tensor *embeddings = tj_empty(TJ_SHAPE(sentences->count, HIDDEN), options);
    for (int first = 0; first < sentences->count; first += batch_size) {
        int remaining = sentences->count - first;
        int count = remaining < batch_size ? remaining : batch_size;
        tj_scope scope = tj_scope_open();
        tj_tensor *rows = tj_narrow(embeddings, 0, first, count);
        embed_batch(program, make_batch(sentences, first, count), rows, device);
        tj_scope_close(scope);
    }
    return embeddings;
}

/* ---- Results. */

static void save(const char *path, tj_tensor *embeddings, const Sentences *sentences) {
    Batch batch = make_batch(sentences, 0, sentences->count);
    const char *names[] = {"ids", "mask", "embeddings"};
    tj_tensor *tensors[] = {batch.ids, batch.mask, embeddings};
    require(tj_safetensors_save(path, names, tensors, 3) == TJ_OK);
}

/* The embeddings have unit length, so their dot products are the cosines. */
static void print_similarities(tj_tensor *embeddings, char **texts, size_t count) {
    tj_tensor *products = tj_matmul(embeddings, tj_transpose(embeddings, 0, 1));
    float *cosines = allocate(count * count, sizeof *cosines);
    require(tj_read(products, cosines, count * count * sizeof *cosines) == TJ_OK);
    for (size_t row = 0; row < count; row++) {
        for (size_t column = 0; column < count; column++) {
            printf("%6.3f ", (double)cosines[row * count + column]);
        }
        printf(" %s\n", texts[row]);
    }
    free(cosines);
}

static void compare_sentences(const tj_graph *graph, Vocab *vocab, const Arguments *arguments) {
    tj_compile_options *options = inference_options();
    tj_program *program = tj_compile(graph, options);
    tj_compile_options_free(options);
    require(program != NULL);
    Sentences sentences = tokenize_all(vocab, arguments->sentences, arguments->sentence_count);
    tj_tensor *embeddings =
        embed_all(program, &sentences, arguments->batch_size, arguments->device);
    if (arguments->save_path) {
        save(arguments->save_path, embeddings, &sentences);
    }
    print_similarities(embeddings, arguments->sentences, (size_t)sentences.count);
    free(sentences.tokens);
    tj_program_free(program);
}

int main(int argc, char **argv) {
    Arguments arguments = arguments_parse(argc, argv);
    char *vocab_path = path_in(arguments.model_folder, "vocab.txt");
    char *weights_path = path_in(arguments.model_folder, "model.safetensors");
    tj_scope scope = tj_scope_open();

    Vocab *vocab = vocab_load(vocab_path);
    Weights weights = weights_load(weights_path, vocab_size(vocab), arguments.device);
    tj_graph *graph = trace_model(&weights, arguments.device);
    if (arguments.export_path) {
        require(tj_graph_save(graph, arguments.export_path) == TJ_OK);
    }
    if (arguments.sentence_count > 0) {
        compare_sentences(graph, vocab, &arguments);
    }

    tj_graph_free(graph);
    vocab_free(vocab);
    tj_scope_close(scope);
    free(weights_path);
    free(vocab_path);
    return 0;
}
