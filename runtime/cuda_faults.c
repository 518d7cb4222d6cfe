#include "runtime/cuda_faults.h"

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/device.h"

/* The last word serves all who find the others taken. Every wait reads it, so nothing is lost. */
enum {
    SHARED_WORD = STATUS_WORD_COUNT - 1
};

/* A word keeps its stream for good, since kernels there may write it at any time. */
typedef struct {
    const void *stream;
    _Atomic(const void *) thread; /* NULL once it has ended */
} Claim;

typedef struct {
    _Atomic int32_t *words;
    Claim claims[SHARED_WORD];
    atomic_int count;
} Words;

static Words words_of[MAX_CUDA_DEVICES];
static pthread_mutex_t claim_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_end;
static atomic_bool ignores_threads;

void status_words_start(int index, _Atomic int32_t *words) {
    words_of[index].words = words;
}

void status_words_ignore_threads(void) {
    ignores_threads = true;
}

static const void *this_thread(void) {
    static _Thread_local char identity;
    return ignores_threads ? (const void *)&ignores_threads : &identity;
}

static void give_up_claims(void *thread) {
    for (Words *gpu = words_of; gpu < words_of + MAX_CUDA_DEVICES; gpu++) {
        for (int i = 0; i < gpu->count; i++) {
            if (gpu->claims[i].thread == thread) {
                gpu->claims[i].thread = NULL;
            }
        }
    }
}

static void create_thread_end(void) {
    pthread_key_create(&thread_end, give_up_claims);
}

static int find_claim(const Words *gpu, const void *stream, const void *thread) {
    for (int i = 0; i < gpu->count; i++) {
        if (gpu->claims[i].stream == stream && gpu->claims[i].thread == thread) {
            return i;
        }
    }
    return SHARED_WORD;
}

static int add_claim(Words *gpu, const void *stream) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!ignores_threads) {
        pthread_once(&once, create_thread_end);
        pthread_setspecific(thread_end, this_thread());
    }
    pthread_mutex_lock(&claim_lock);
    int word = find_claim(gpu, stream, NULL);
    if (word != SHARED_WORD) {
        gpu->claims[word].thread = this_thread();
    } else if (gpu->count < SHARED_WORD) {
        word = gpu->count;
        gpu->claims[word].stream = stream;
        gpu->claims[word].thread = this_thread();
        gpu->count++;
    }
    pthread_mutex_unlock(&claim_lock);
    return word;
}

_Atomic int32_t *status_word_claim(int index, const void *stream) {
    Words *gpu = &words_of[index];
    int word = find_claim(gpu, stream, this_thread());
    return &gpu->words[word != SHARED_WORD ? word : add_claim(gpu, stream)];
}

int32_t status_words_collect(int index, const void *stream) {
    Words *gpu = &words_of[index];
    for (int i = 0; i < gpu->count; i++) {
        const void *thread = gpu->claims[i].thread;
        bool is_ours = gpu->claims[i].stream == stream && (!thread || thread == this_thread());
        int32_t code = is_ours ? atomic_exchange(&gpu->words[i], 0) : 0;
        if (code != 0) {
            return code;
        }
    }
    return atomic_exchange(&gpu->words[SHARED_WORD], 0);
}
