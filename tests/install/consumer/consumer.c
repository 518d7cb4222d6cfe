/* A user of the installed library, valid as both C11 and C++17. */
#ifdef __cplusplus
#include <complex>
#define IMAGINARY_UNIT std::complex<double>(0, 1)
/* Needless, but many programs do it to every C header. */
extern "C" {
#include <tracejit/tracejit.h>
}
#else
#include <complex.h>
#define IMAGINARY_UNIT I
#include <tracejit/tracejit.h>
#endif

#include <stdio.h>

static void doubled_sum(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    (void)user;
    outputs[0] =
        tj_sum_dims(tj_imag(tj_mul(tj_mul(inputs[0], 2), IMAGINARY_UNIT)), TJ_DIMS(0), false);
}

int main(void) {
    static tj_options float32_on_cpu;
    const float values[] = {1, 2, 3, 4};
    tj_scope scope = tj_scope_open();
    tj_tensor *example = tj_zeros(TJ_SHAPE(3), float32_on_cpu);
    tj_tensor *input = tj_from_data(values, TJ_SHAPE(4), float32_on_cpu);

    tj_graph *graph = tj_trace(doubled_sum, NULL, &example, 1, 1);
    tj_program *program = tj_compile(graph, NULL);
    tj_tensor *output = NULL;
    double sum = 0;
    if (tj_run(program, &input, 1, &output, 1) != TJ_OK || tj_item(output, &sum) != TJ_OK)
        fprintf(stderr, "%s\n", tj_error_message());
    printf("twice the sum is %g\n", sum);

    tj_program_free(program);
    tj_graph_free(graph);
    tj_scope_close(scope);
    return sum == 20 ? 0 : 1;
}
