/* Times eager ops on small CPU tensors from C. It prints one JSON line for each, and eager.py puts
 * those beside the same ops from Python. */
#include <stdio.h>

#include "fail.h"
#include "timing.h"

enum {
    SIZE = 8,
    CALLS = 200,
    BATCHES = 101
};

typedef struct {
    tj_tensor *a;
    tj_tensor *b;
    tj_tensor *written;
} operands;

#define OP(name, result)                                                                           \
    static tj_tensor *run_##name(const operands *in) {                                             \
        return result;                                                                             \
    }

OP(add, tj_add(in->a, in->b))
OP(add_number, tj_add(in->a, 2.5))
OP(add_, tj_add_(in->written, in->b))
OP(relu, tj_relu(in->a))
OP(exp, tj_exp(in->a))
OP(sum, tj_sum(in->a, 1, false))
OP(softmax, tj_softmax(in->a, 1))
OP(matmul, tj_matmul(in->a, in->b))
OP(transpose, tj_transpose(in->a, 0, 1))
OP(reshape, tj_reshape(in->a, TJ_SHAPE(-1)))
OP(select, tj_select(in->a, 0, 3))
OP(cat, tj_cat((tj_tensor *[]){in->a, in->b}, 2, 0))

static const struct {
    const char *name;
    tj_tensor *(*run)(const operands *in);
} OPS[] = {{"add", run_add},
           {"add_number", run_add_number},
           {"add_", run_add_},
           {"relu", run_relu},
           {"exp", run_exp},
           {"sum", run_sum},
           {"softmax", run_softmax},
           {"matmul", run_matmul},
           {"transpose", run_transpose},
           {"reshape", run_reshape},
           {"select", run_select},
           {"cat", run_cat}};

int main(void) {
    tj_shape shape = TJ_SHAPE(SIZE, SIZE);
    tj_options options = {.dtype = TJ_F32};
    operands in = {tj_ones(shape, options), tj_ones(shape, options), tj_zeros(shape, options)};
    for (size_t op = 0; op < sizeof OPS / sizeof *OPS; op++) {
        double batches[BATCHES];
        for (int batch = 0; batch < BATCHES; batch++) {
            double start = now();
            for (int call = 0; call < CALLS; call++) {
                tj_scope scope = tj_scope_open();
                require(OPS[op].run(&in) != NULL, OPS[op].name);
                tj_scope_close(scope);
            }
            batches[batch] = (now() - start) / CALLS;
        }
        printf("{\"name\": \"%s\", \"us\": %.3f}\n", OPS[op].name, median(batches, BATCHES) * 1e6);
    }
    return EXIT_SUCCESS;
}
