/* Every op against the naive evaluator, eagerly and replayed at other sizes. */
#include <string.h>

#include "cases/cases.h"

int main(int argc, char **argv) {
    const op_case *const tables[] = {
        factory_cases,     view_cases,      indexing_cases,  unary_cases,
        binary_cases,      reduction_cases, layer_cases,     norm_cases,
        elementwise_cases, product_cases,   rearrange_cases, statistic_cases,
    };
    /* On one thread a plan is one NVRTC program, which takes a third less work in all. */
    if (argc > 1 && strcmp(argv[1], "cuda-compile") == 0)
        tj_set_num_threads(1);
    return run_cases(tables, COUNT_OF(tables), NULL, 0, argc, argv);
}
