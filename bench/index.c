#include "index.h"

#include "fail.h"

#include <string.h>

void model_unique_rows(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    (void)user;
    tj_unique(inputs[0], 0, &outputs[0], &outputs[1], NULL);
}

void model_sort(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    (void)user;
    tj_sort(inputs[0], 0, false, &outputs[0], &outputs[1]);
}

void model_embedding_backward(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    (void)user;
    tj_tensor *gradient = inputs[0];
    tj_tensor *table = tj_zeros(TJ_SHAPE(VOCABULARY, tj_dim(gradient, 1)), tj_options_of(gradient));
    tj_grad(tj_sum_all(tj_mul(tj_embedding(inputs[1], table), gradient)), &table, 1, outputs);
}

double reference_embedding_backward(const array *inputs, int64_t row, int64_t column) {
    const float *gradient = inputs[0].data;
    const int64_t *ids = inputs[1].data;
    double total = 0;
    for (int64_t i = 0; i < inputs[1].shape.sizes[0]; i++)
        if (ids[i] == row)
            total += gradient[i * inputs[0].shape.sizes[1] + column];
    return total;
}

static void *read_all(const tj_tensor *tensor, int64_t count, size_t element_size) {
    void *data = allocate(count, element_size);
    require(tj_read(tensor, data, count * element_size) == TJ_OK, "reading a result");
    return data;
}

static void expect(bool holds, const char *problem) {
    if (!holds)
        errx(EXIT_FAILURE, "%s", problem);
}

/* Pairs of a value and its position that rise strictly hold each position once. */
void check_sort(const array *inputs, tj_tensor *const *outputs) {
    const float *x = inputs[0].data;
    int64_t count = inputs[0].shape.sizes[0];
    float *values = read_all(outputs[0], count, sizeof *values);
    int64_t *order = read_all(outputs[1], count, sizeof *order);
    for (int64_t i = 0; i < count; i++) {
        expect(order[i] >= 0 && order[i] < count && x[order[i]] == values[i],
               "sort: a value is not the one at its index");
        expect(i == 0 || values[i - 1] < values[i] ||
                   (values[i - 1] == values[i] && order[i - 1] < order[i]),
               "sort: the values are not in stable order");
    }
    free(values);
    free(order);
}

void check_unique_rows(const array *inputs, tj_tensor *const *outputs) {
    const int64_t *x = inputs[0].data;
    int64_t rows = inputs[0].shape.sizes[0];
    int64_t width = inputs[0].shape.sizes[1];
    int64_t count = tj_size_value(tj_dim(outputs[0], 0));
    int64_t *values = read_all(outputs[0], count * width, sizeof *values);
    int64_t *inverse = read_all(outputs[1], rows, sizeof *inverse);
    size_t row_bytes = width * sizeof *x;
    expect(count <= rows, "unique_rows: there are too many");
    for (int64_t i = 0; i < rows; i++)
        expect(inverse[i] >= 0 && inverse[i] < count &&
                   memcmp(values + inverse[i] * width, x + i * width, row_bytes) == 0,
               "unique_rows: the inverse does not give the input back");
    /* For zeros and ones, the order of bytes is that of the numbers. */
    for (int64_t i = 1; i < count; i++)
        expect(memcmp(values + (i - 1) * width, values + i * width, row_bytes) < 0,
               "unique_rows: the rows do not rise");
    free(values);
    free(inverse);
}
