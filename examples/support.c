#include "support.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void require(bool succeeded) {
    if (!succeeded) {
        die("%s", tj_error_message());
    }
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        die("out of memory");
    }
    return memory;
}

double largest_difference(tj_tensor *a, tj_tensor *b) {
    double difference;
    require(tj_item(tj_amax_all(tj_abs(tj_sub(a, b))), &difference) == TJ_OK);
    return difference;
}
