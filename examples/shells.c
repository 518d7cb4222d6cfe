/* Counts the pairs of points at each distance, as one does to find the shells of a crystal.
 *
 *     shells [DEVICE]
 *
 * Data decides two sizes inside the one trace: how many points differ, and how many distances. */
#include <stdio.h>
#include <stdlib.h>

#include <tracejit/tracejit.h>

#include "support.h"

static void count_shells(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    (void)user;
    tj_tensor *sites = NULL;
    tj_unique(inputs[0], 0, &sites, NULL, NULL);
    tj_unique_all(tj_pdist(sites, 2), &outputs[0], NULL, &outputs[1]);
}

static void print_shells(tj_program *program, const char *title, tj_tensor *points) {
    tj_tensor *shells[2];
    require(tj_run(program, &points, 1, shells, 2) == TJ_OK);
    printf("%s:", title);
    for (int64_t i = 0; i < tj_size_value(tj_numel(shells[0])); i++) {
        double distance = 0;
        double pairs = 0;
        require(tj_item(tj_select(shells[0], 0, i), &distance) == TJ_OK);
        require(tj_item(tj_select(shells[1], 0, i), &pairs) == TJ_OK);
        printf("%s %.0f at %.3f", i > 0 ? "," : "", pairs, distance);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    /* Each shape lists a point twice. */
    static const float SQUARE[5][2] = {{0, 0}, {0, 1}, {1, 1}, {1, 0}, {0, 0}};
    static const float CUBE[9][3] = {{0, 0, 0}, {0, 0, 1}, {0, 1, 0}, {0, 1, 1}, {1, 0, 0},
                                     {1, 0, 1}, {1, 1, 0}, {1, 1, 1}, {0, 1, 0}};
    tj_options options = {.dtype = TJ_F32};
    require(tj_device_parse(argc > 1 ? argv[1] : "cpu", &options.device) == TJ_OK);

    tj_scope scope = tj_scope_open();
    tj_tensor *square = tj_from_data(SQUARE, TJ_SHAPE(5, 2), options);
    tj_graph *graph = tj_trace(count_shells, NULL, &square, 1, 2);
    tj_program *program = tj_compile(graph, NULL);
    print_shells(program, "square", square);
    print_shells(program, "cube", tj_from_data(CUBE, TJ_SHAPE(9, 3), options));
    tj_program_free(program);
    tj_graph_free(graph);
    tj_scope_close(scope);
    return EXIT_SUCCESS;
}
