#include "support.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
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

tj_compile_options *inference_options(void) {
    tj_compile_options *options = tj_compile_options_new();
    require(tj_compile_options_set_freeze(options, true) == TJ_OK);
    return options;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        die("out of memory");
    }
    return memory;
}

bool have_same_shape(const tj_tensor *a, const tj_tensor *b) {
    bool same = tj_rank(a) == tj_rank(b);
    for (int dim = 0; same && dim < tj_rank(a); dim++) {
        same = tj_size_eq(tj_dim(a, dim), tj_dim(b, dim));
    }
    return same;
}

double largest_difference(tj_tensor *a, tj_tensor *b) {
    double difference;
    require(tj_item(tj_amax_all(tj_abs(tj_sub(a, b))), &difference) == TJ_OK);
    return difference;
}

char *path_in(const char *folder, const char *name) {
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0) {
        die("out of memory");
    }
    return path;
}
