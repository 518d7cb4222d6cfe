#include "runtime/debug.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/common.h"

static const char *const TOPIC_NAMES[] = {
    [DEBUG_GRAPH] = "graph",     [DEBUG_PASSES] = "passes", [DEBUG_FUSION] = "fusion",
    [DEBUG_KERNELS] = "kernels", [DEBUG_PLAN] = "plan",     [DEBUG_LLVM] = "llvm",
    [DEBUG_CUDA] = "cuda",       [DEBUG_TIME] = "time",
};

static uint32_t enabled_topics;

static bool word_is(const char *word, size_t length, const char *name) {
    return strlen(name) == length && strncmp(word, name, length) == 0;
}

static uint32_t topics_named(const char *word, size_t length) {
    for (int topic = 0; topic < LENGTH(TOPIC_NAMES); topic++) {
        if (word_is(word, length, TOPIC_NAMES[topic])) {
            return BIT(topic);
        }
    }
    if (word_is(word, length, "all")) {
        return UINT32_MAX;
    }
    warning("TRACEJIT_DEBUG has no topic \"%.*s\"; it takes graph, passes, fusion, kernels, plan, "
            "llvm, cuda, time and all",
            (int)length, word);
    return 0;
}

static void read_environment(void) {
    const char *list = getenv("TRACEJIT_DEBUG");
    while (list && *(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        enabled_topics |= topics_named(list, length);
        list += length;
    }
}

bool debug_enabled(DebugTopic topic) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return (enabled_topics & BIT(topic)) != 0;
}

void debug_print(DebugTopic topic, const char *format, ...) {
    if (!debug_enabled(topic)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    fprintf(stderr, "[%s] ", TOPIC_NAMES[topic]);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
}

double debug_clock_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}
