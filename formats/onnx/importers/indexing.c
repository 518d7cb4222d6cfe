/* Reading and writing by index. ONNX's indices count from the end where they are negative. */
#include "formats/onnx/importers/importers.h"

static tj_tensor *gather_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *indices = input_at(node, 1);
    int axis = axis_attribute(node, 0, tj_rank(x));
    if (tj_rank(indices) == 0 && holds_sizes(node, indices)) {
        return tj_select(x, axis, size_in(node, indices));
    }
    return take_along(x, axis, from_the_start(node, indices, tj_dim(x, axis)));
}

static tj_tensor *gather_elements(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    int axis = axis_attribute(node, 0, tj_rank(x));
    return tj_gather(x, axis, from_the_start(node, input_at(node, 1), tj_dim(x, axis)));
}

/* Fills `parts` with an index for each of x's first dimensions, and gives their number. */
static size_t split_coordinates(const OnnxNode *node, int64_t batch_rank, tj_tensor **parts) {
    tj_tensor *coordinates = ranked_input(node, 1, 1);
    int rank = tj_rank(coordinates) - 1;
    int64_t length = fixed_size(node, tj_dim(coordinates, -1));
    REQUIRE(batch_rank >= 0 && batch_rank <= rank && length >= 1 &&
                length <= tj_rank(input_at(node, 0)) - batch_rank,
            "its indices do not fit the rank of its data");
    size_t count = 0;
    for (int d = 0; d < batch_rank; d++) {
        parts[count++] = counting_along(tj_dim(coordinates, d), d, rank, TJ_I64);
    }
    for (int64_t i = 0; i < length; i++) {
        parts[count++] = tj_select(coordinates, -1, i);
    }
    return count;
}

static tj_tensor *gather_nd(OnnxNode *node) {
    tj_tensor *parts[TJ_MAX_RANK];
    size_t count = split_coordinates(node, int_attribute(node, "batch_dims", 0), parts);
    return tj_index(input_at(node, 0), parts, count);
}

static tj_tensor *scatter_along(const OnnxNode *node, tj_tensor *x, int axis, tj_tensor *indices,
                                tj_tensor *updates) {
    static const struct {
        const char *name;
        tj_scatter_reduction reduction;
    } REDUCTIONS[] = {{"add", TJ_SCATTER_SUM},
                      {"mul", TJ_SCATTER_PROD},
                      {"max", TJ_SCATTER_AMAX},
                      {"min", TJ_SCATTER_AMIN}};
    for (int i = 0; i < LENGTH(REDUCTIONS); i++) {
        if (attribute_is(node, "reduction", REDUCTIONS[i].name)) {
            return tj_scatter_reduce(x, axis, indices, updates, REDUCTIONS[i].reduction, true);
        }
    }
    return tj_scatter(x, axis, indices, updates);
}

static tj_tensor *scatter_elements(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    int axis = axis_attribute(node, 0, tj_rank(x));
    tj_tensor *indices = from_the_start(node, input_at(node, 1), tj_dim(x, axis));
    return scatter_along(node, x, axis, indices, input_at(node, 2));
}

/* The indexed dimensions become rows. Reading each row's number checks every coordinate. */
static tj_tensor *scatter_nd(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *parts[TJ_MAX_RANK];
    int count = (int)split_coordinates(node, 0, parts);
    tj_shape shape = checked_shape(x);
    tj_shape indexed = {0};
    append_sizes(&indexed, &shape, 0, count);
    tj_size row_count = product_of_sizes(&shape, 0, count);
    tj_size width = product_of_sizes(&shape, count, shape.rank);
    tj_tensor *numbers = tj_reshape(tj_arange(0, row_count, 1, typed(TJ_I64)), indexed);
    tj_tensor *rows = tj_index(numbers, parts, (size_t)count);
    tj_shape written = TJ_SHAPE(tj_numel(rows), width);
    rows = tj_expand(tj_reshape(rows, TJ_SHAPE(tj_numel(rows), 1)), written);
    tj_tensor *table = tj_reshape(x, TJ_SHAPE(row_count, width));
    return tj_reshape(scatter_along(node, table, 0, rows, tj_reshape(input_at(node, 2), written)),
                      shape);
}

static tj_tensor *tensor_scatter(OnnxNode *node) {
    tj_tensor *cache = input_at(node, 0);
    tj_tensor *update = input_at(node, 1);
    int rank = tj_rank(cache);
    int axis = axis_attribute(node, -2, rank);
    tj_tensor *positions = counting_along(tj_dim(update, axis), axis, rank, TJ_I64);
    if (has_input_at(node, 2)) {
        positions = tj_add(positions, laid_along(input_at(node, 2), 0, rank));
    }
    if (attribute_is(node, "mode", "circular")) {
        positions = tj_remainder(positions, tj_dim(cache, axis));
    }
    return tj_scatter(cache, axis, tj_expand(positions, tj_shape_of(update)), update);
}

static tj_tensor *reverse_sequence(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 2);
    int rank = tj_rank(x);
    int time = axis_within(int_attribute(node, "time_axis", 0), 2);
    int batch = axis_within(int_attribute(node, "batch_axis", 1), 2);
    tj_tensor *steps = counting_along(tj_dim(x, time), time, rank, TJ_I64);
    tj_tensor *mirrored = tj_sub(tj_sub(laid_along(input_at(node, 1), batch, rank), 1), steps);
    tj_tensor *sources = tj_where(tj_ge(mirrored, 0), mirrored, steps);
    return tj_gather(x, time, tj_expand(sources, tj_shape_of(x)));
}

static tj_tensor *top_k(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_size k = node->opset < 10 ? tj_size_of(count_attribute(node, "k"))
                                 : size_in(node, input_at(node, 1));
    tj_topk(x, k, axis_attribute(node, -1, tj_rank(x)), flag_attribute(node, "largest", true),
            flag_attribute(node, "sorted", true), &node->outputs[0], &node->outputs[1]);
    return node->outputs[0];
}

static tj_tensor *nonzero(OnnxNode *node) {
    return tj_transpose(tj_nonzero(affordable(node, ranked_input(node, 0, 1))), 0, 1);
}

static tj_tensor *compress(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *kept = tj_select(tj_nonzero(affordable(node, ranked_input(node, 1, 1))), 1, 0);
    return has_attribute(node, "axis")
               ? tj_index_select(x, axis_attribute(node, 0, tj_rank(x)), kept)
               : tj_index_select(tj_flatten(x, 0, -1), 0, kept);
}

static tj_tensor *unique(OnnxNode *node) {
    bool has_axis = has_attribute(node, "axis");
    tj_tensor *x = affordable(node, input_at(node, 0));
    x = has_axis ? x : checked(tj_flatten(x, 0, -1));
    int axis = axis_attribute(node, 0, tj_rank(x));
    tj_tensor *values = NULL;
    tj_tensor *inverse = NULL;
    tj_tensor *counts = NULL;
    abandon_on_error(has_axis ? tj_unique(x, axis, &values, &inverse, &counts)
                              : tj_unique_all(x, &values, &inverse, &counts));
    tj_tensor *positions = tj_arange(0, tj_dim(x, axis), 1, typed(TJ_I64));
    tj_tensor *firsts = tj_scatter_reduce(counts, 0, inverse, positions, TJ_SCATTER_AMIN, false);
    if (!int_attribute(node, "sorted", 1)) {
        tj_tensor *order = NULL;
        tj_sort(firsts, 0, false, &firsts, &order);
        values = tj_index_select(values, axis, order);
        inverse = tj_gather(tj_argsort(order, 0, false), 0, inverse);
        counts = tj_gather(counts, 0, order);
    }
    node->outputs[1] = firsts;
    node->outputs[2] = inverse;
    node->outputs[3] = counts;
    return values;
}

#define REDUCTIONS "reduction=none|add|mul|max|min"

const Importer INDEXING_IMPORTERS[] = {
    {"Compress", compress, 2, .attributes = "axis"},
    {"Gather", gather_op, 2, .attributes = "axis"},
    {"GatherElements", gather_elements, 2, .attributes = "axis"},
    {"GatherND", gather_nd, 2, .attributes = "batch_dims"},
    {"NonZero", nonzero, .max_inputs = 1},
    {"ReverseSequence", reverse_sequence, 2, .attributes = "batch_axis time_axis"},
    {"Scatter", scatter_elements, 3, .attributes = "axis"},
    {"ScatterElements", scatter_elements, 3, .attributes = "axis " REDUCTIONS},
    {"ScatterND", scatter_nd, 3, .attributes = REDUCTIONS},
    {"TensorScatter", tensor_scatter, 3, .attributes = "axis mode=linear|circular"},
    {"TopK", top_k, 2, .attributes = "axis k largest sorted"},
    {"Unique", unique, 1, .attributes = "axis sorted"},
    {0},
};
