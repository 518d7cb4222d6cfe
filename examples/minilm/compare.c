/* Compares a file that `minilm --save` wrote with one that reference.py wrote. */
#include <math.h>
#include <stdio.h>

#include <tracejit/tracejit.h>

#include "support.h"

static tj_tensor *load(const char *path, const char *name) {
    tj_safetensors *file = tj_safetensors_open(path);
    tj_tensor *tensor = tj_safetensors_get(file, name);
    tj_safetensors_close(file);
    require(tensor != NULL);
    return tensor;
}

static void compare(const char *path, const char *reference_path, const char *name,
                    double tolerance) {
    tj_tensor *found = load(path, name);
    tj_tensor *expected = load(reference_path, name);
    if (!have_same_shape(found, expected)) {
        die("%s: the shape of \"%s\" is not that in %s", path, name, reference_path);
    }
    double difference = largest_difference(found, expected);
    if (isnan(difference) || difference > tolerance) {
        die("%s: \"%s\" differs from %s by %g; the tolerance is %g", path, name, reference_path,
            difference, tolerance);
    }
    printf("%s: largest difference %g\n", name, difference);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: minilm_compare FILE REFERENCE\n", stderr);
        return 2;
    }
    tj_scope scope = tj_scope_open();
    compare(argv[1], argv[2], "ids", 0);
    compare(argv[1], argv[2], "embeddings", 1e-4);
    tj_scope_close(scope);
    return 0;
}
