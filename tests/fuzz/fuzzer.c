/* The functions that libFuzzer calls. */
#include "fuzzer.h"

#include <stdio.h>

#include <tracejit/tracejit.h>

#include "promises.h"

size_t random_below(size_t limit) {
    return limit ? (size_t)random() % limit : 0;
}

int64_t random_integer(void) {
    static const int BITS[] = {4, 5, 6, 8, 12, 16, 24, 31, 32, 62, 63};
    if (random_below(4) > 0) {
        return (int64_t)random_below(12) - 2;
    }
    uint64_t magnitude = (UINT64_C(1) << BITS[random_below(LENGTH(BITS))]) + random_below(3) - 1;
    return (int64_t)(random_below(4) > 0 ? magnitude : -magnitude);
}

bool replace_span(Input *input, Span span, const void *bytes, size_t count) {
    size_t rest = input->size - span.end;
    if (span.begin + count + rest > input->capacity) {
        return false;
    }
    memmove(input->data + span.begin + count, input->data + span.end, rest);
    memcpy(input->data + span.begin, bytes, count);
    input->size = span.begin + count + rest;
    return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    srandom(seed);
    if (size == 0 || random_below(8) == 0) {
        return LLVMFuzzerMutate(data, size, capacity);
    }
    Input input = {data, size, capacity};
    Input copy = {memcpy(malloc(size), data, size), size, size};
    mutate_structure(&input, &copy);
    free(copy.data);
    return input.size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *result, size_t capacity,
                                 unsigned seed) {
    srandom(seed);
    if (size > capacity) {
        return 0;
    }
    Input input = {memcpy(result, data, size), size, capacity};
    mutate_structure(&input, &(Input){(uint8_t *)other, other_size, other_size});
    return input.size;
}

static void ignore_warning(const char *message, void *user) {
    (void)message, (void)user;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tj_set_warning_handler(ignore_warning, NULL);
    FILE *file = fopen(INPUT_PATH, "w");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0) {
        perror(INPUT_PATH);
        abort();
    }
    const char *broken = broken_promise(INPUT_PATH);
    if (broken) {
        fprintf(stderr, "broken promise: %s\nlast error: %s\n", broken, tj_error_message());
        abort();
    }
    return 0;
}
