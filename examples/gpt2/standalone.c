/* The decoder as a library from `gpt2 --library`: this program links nothing of TraceJIT, and owns
 * the cache. Define ON_CUDA for a library that was compiled with --device cuda.
 *
 *     standalone MERGES.txt PROMPT NEW_TOKENS */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "decoder.h"
#include "tokenizer.h"

/* All of GPT-2's positions, at its smallest size. A run that needs more is refused. */
enum {
    POSITIONS = 1024,
    CACHE_FLOATS = POSITIONS * 12 * 2 * 768
};

typedef struct {
    int64_t *tokens; /* the answer, then the input */
    float *cache;
    void *workspace;
    size_t workspace_bytes;
} Memory;

static void check(int code) {
    if (code != 0) {
        errx(EXIT_FAILURE, "%s", decoder_error(code));
    }
}

#ifdef ON_CUDA

#include <cuda_runtime_api.h>

static void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) {
        errx(EXIT_FAILURE, "%s", cudaGetErrorString(error));
    }
}

/* The tokens lie in pinned memory, which the host and the GPU both reach. */
static void start(Memory *memory) {
    check(decoder_load(0));
    check_cuda(cudaMallocHost((void **)&memory->tokens, POSITIONS * sizeof(int64_t)));
    check_cuda(cudaMalloc((void **)&memory->cache, CACHE_FLOATS * sizeof(float)));
    check_cuda(cudaMalloc(&memory->workspace, memory->workspace_bytes));
}

static void stop(const Memory *memory) {
    check_cuda(cudaFreeHost(memory->tokens));
    check_cuda(cudaFree(memory->cache));
    check_cuda(cudaFree(memory->workspace));
    decoder_unload();
}

#else

static void start(Memory *memory) {
    memory->tokens = malloc(POSITIONS * sizeof(int64_t));
    memory->cache = malloc(CACHE_FLOATS * sizeof(float));
    memory->workspace = malloc(memory->workspace_bytes);
    if (!memory->tokens || !memory->cache || !memory->workspace) {
        errx(EXIT_FAILURE, "out of memory");
    }
}

static void stop(const Memory *memory) {
    free(memory->tokens);
    free(memory->cache);
    free(memory->workspace);
}

#endif

/* The answer lands in the first slot, since a GPU wants its outputs aligned. */
static int64_t next_token(const Memory *memory, Tokens tokens, int64_t position) {
    int64_t *next = memory->tokens;
    int64_t *input = memcpy(next + 1, tokens.ids, (size_t)tokens.count * sizeof *input);
#ifdef ON_CUDA
    check(decoder_run(tokens.count, position, CACHE_FLOATS, input, memory->cache, next,
                      memory->workspace, memory->workspace_bytes, NULL));
    check(decoder_finish(NULL));
#else
    check(decoder_run(tokens.count, position, CACHE_FLOATS, input, memory->cache, next,
                      memory->workspace, memory->workspace_bytes));
#endif
    return *next;
}

static void generate(const Tokenizer *tokenizer, Tokens prompt, int64_t new_tokens) {
    Memory memory = {.workspace_bytes = decoder_workspace(prompt.count, POSITIONS, CACHE_FLOATS)};
    start(&memory);
    Tokens pending = prompt;
    int64_t id = -1;
    for (int64_t position = 0;
         new_tokens > 0 && position + pending.count < POSITIONS && id != end_of_text(tokenizer);
         new_tokens--) {
        id = next_token(&memory, pending, position);
        position += pending.count;
        pending = (Tokens){&id, 1};
        print_token(tokenizer, id, stdout);
        fflush(stdout);
    }
    stop(&memory);
}

int main(int argc, char **argv) {
    char *end = NULL;
    long new_tokens = argc == 4 ? strtol(argv[3], &end, 10) : -1;
    if (new_tokens < 0 || *end != '\0') {
        errx(2, "usage: standalone MERGES.txt PROMPT NEW_TOKENS");
    }
    Tokenizer *tokenizer = tokenizer_load(argv[1]);
    Tokens prompt = tokenize(tokenizer, argv[2]);
    for (int64_t i = 0; i < prompt.count; i++) {
        print_token(tokenizer, prompt.ids[i], stdout);
    }
    generate(tokenizer, prompt, new_tokens);
    printf("\n");
    free(prompt.ids);
    tokenizer_free(tokenizer);
    return 0;
}
