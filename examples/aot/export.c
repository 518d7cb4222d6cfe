/* Traces a model that finds each pixel's nearest colour in a palette, and saves it as text. */
#include <stdio.h>

#include <tracejit/tracejit.h>

/* Red, green and blue, in the order of the names in main.c. */
static const float PALETTE[5][3] = {
    {0, 0, 0}, {255, 255, 255}, {255, 0, 0}, {0, 255, 0}, {0, 0, 255}};

/* The names given here become those of the generated header's parameters. */
static void nearest_colour(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    tj_tensor *palette = user;
    tj_tensor *pixels = tj_name(inputs[0], "pixels");
    tj_name_size(tj_dim(pixels, 0), "count");
    tj_tensor *offsets = tj_sub(tj_unsqueeze(pixels, 1), palette);
    tj_tensor *distances = tj_sum(tj_square(offsets), -1, false);
    outputs[0] = tj_name(tj_argmin(distances, -1, false), "nearest");
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: export_palette FILE.tj\n");
        return 2;
    }
    tj_tensor *palette = tj_from_data(PALETTE, TJ_SHAPE(5, 3), (tj_options){.dtype = TJ_F32});
    tj_tensor *example = tj_empty(TJ_SHAPE(8, 3), (tj_options){.dtype = TJ_U8});
    tj_graph *graph = tj_trace(nearest_colour, palette, &example, 1, 1);
    tj_status status = tj_graph_save(graph, argv[1]);
    if (status != TJ_OK) {
        fprintf(stderr, "export_palette: %s\n", tj_error_message());
    }
    tj_graph_free(graph);
    return status == TJ_OK ? 0 : 1;
}
