/* What the tests of the compiler's insides share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* CMocka's macro would hide the library's function of that name. */
#undef fail

#include "ir/size.h"

typedef struct {
    void (*body)(SizePool *sizes);
    Arena arena;
} Trial;

static inline void run_trial(void *context) {
    Trial *trial = context;
    trial->body(size_pool_new(&trial->arena));
}

/* Runs the body in an arena of its own, and gives the status that it abandoned with, if any. */
static inline tj_status status_of(void (*body)(SizePool *sizes)) {
    Trial trial = {.body = body};
    tj_status status = attempt(run_trial, &trial);
    arena_free(&trial.arena);
    return status;
}

/* A test whose body gets a size pool, and must not abandon. */
#define POOL_TEST(name)                                                                            \
    static void name##_body(SizePool *sizes);                                                      \
    static void name(void **state) {                                                               \
        (void)state;                                                                               \
        if (status_of(name##_body) != TJ_OK) {                                                     \
            print_error("%s\n", tj_error_message());                                               \
            assert_true(false);                                                                    \
        }                                                                                          \
    }                                                                                              \
    static void name##_body(SizePool *sizes)

static inline const Size *free_size(SizePool *sizes, int index, int64_t example) {
    return size_symbol(sizes, (Symbol){SYMBOL_DIM, index, 0}, example);
}
