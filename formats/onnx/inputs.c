/* A model's inputs: what the file declares, and the examples to trace it on. */
#include <inttypes.h>

#include "formats/onnx/dtypes.h"
#include "formats/onnx/import.h"
#include "ir/graph_names.h"
#include "runtime/device.h"
#include "tracer/guards.h"
#include "tracer/trace.h"

typedef Onnx__TensorShapeProto__Dimension Dimension;

typedef struct {
    OnnxImport *import;
    Arena *arena;
    Table sizes; /* by name */
} Describing;

static FreeSize *new_free_size(OnnxImport *import, FreeSize size) {
    Arena *arena = import->file->arena;
    FreeSize *kept = arena_copy(arena, &size, sizeof size);
    PUSH(arena, import->free_sizes, kept);
    return kept;
}

/* Typical of a batch, an image or a sequence, since examples steer tuning. No two are equal and
 * none is 1, so that no op takes them to be. */
static int64_t typical_size(const OnnxImport *import, int rank, int dim) {
    int64_t size = dim == 0 && rank > 1 ? 8 : rank == 4 && dim >= 2 ? 224 : 128;
    int64_t step = size == 224 ? 32 : size / 8;
    for (int i = 0; i < import->free_sizes.count && i < 64; i++) {
        if (import->free_sizes.items[i]->example == size) {
            size += step;
            i = -1;
        }
    }
    return size;
}

static FreeSize *free_size_of(Describing *at, const OnnxInput *input, int dim, const char *name) {
    TableValue unnamed = {0};
    TableValue *entry = name ? table_at_string(at->arena, &at->sizes, name) : &unnamed;
    if (!entry->is_set) {
        FreeSize size = {.name = name, .example = typical_size(at->import, input->rank, dim)};
        *entry = (TableValue){.is_set = true, .pointer = new_free_size(at->import, size)};
    }
    FreeSize *size = (FreeSize *)entry->pointer;
    if (input->given && !size->is_given) {
        size->example = input->given->layout.sizes[dim];
        size->is_given = true;
    }
    return size;
}

static void describe_dimension(Describing *at, OnnxInput *input, int dim, const Dimension *proto) {
    bool is_named = proto->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                    proto->dim_param[0] && strcmp(proto->dim_param, "?") != 0;
    if (proto->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        proto->dim_value >= 0) {
        input->fixed[dim] = proto->dim_value;
    } else {
        input->free[dim] = free_size_of(at, input, dim, is_named ? proto->dim_param : NULL);
    }
}

static int64_t example_size(const OnnxInput *input, int dim) {
    return input->free[dim] ? input->free[dim]->example : input->fixed[dim];
}

static void check_given_sizes(const OnnxInput *input) {
    for (int d = 0; d < input->rank; d++) {
        int64_t found = input->given->layout.sizes[d];
        if (found != example_size(input, d)) {
            const FreeSize *free = input->free[d];
            abandon(TJ_INVALID,
                    "dimension %d of input \"%s\" must be %s%s%" PRId64 ", but is %" PRId64, d,
                    input->name, free ? free->name : "", free ? ", which is " : "",
                    example_size(input, d), found);
        }
    }
}

static int rank_of_input(const OnnxInput *input, const Onnx__TensorShapeProto *shape) {
    const tj_tensor *given = input->given;
    if (!shape && !given) {
        abandon(TJ_UNSUPPORTED, "input \"%s\" has no declared rank, so loading needs an example",
                input->name);
    }
    size_t rank = shape ? shape->n_dim : (size_t)given->layout.rank;
    if (rank > TJ_MAX_RANK) {
        abandon(TJ_UNSUPPORTED, "input \"%s\" has rank %zu; the most is %d", input->name, rank,
                TJ_MAX_RANK);
    }
    if (given && (given->dtype != input->dtype || given->layout.rank != (int)rank)) {
        abandon(TJ_INVALID, "input \"%s\" must be %s of rank %zu, but is %s%s", input->name,
                tj_dtype_name(input->dtype), rank, tj_dtype_name(given->dtype),
                layout_label(&given->layout).text);
    }
    return (int)rank;
}

static OnnxInput describe_input(Describing *at, const Onnx__ValueInfoProto *proto,
                                tj_tensor *given) {
    OnnxInput input = {.name = or_empty(proto->name), .given = given};
    const Onnx__TypeProto *type = proto->type;
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ||
        !onnx_dtype_of_code(type->tensor_type->elem_type, &input.dtype)) {
        abandon(TJ_BAD_FILE, "input \"%s\" has no type", input.name);
    }
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    input.rank = rank_of_input(&input, shape);
    for (int d = 0; d < input.rank; d++) {
        describe_dimension(at, &input, d, shape ? shape->dim[d] : &(Dimension){0});
    }
    if (given) {
        check_given_sizes(&input);
    }
    return input;
}

/* An input that has an initializer is a weight, unless the caller has an example for it. */
void onnx_describe_inputs(OnnxImport *import, OnnxExamples examples) {
    const Onnx__GraphProto *graph = import->file->model->graph;
    Describing at = {.import = import, .arena = import->file->arena};
    Table weights = {0};
    Table given = {0};
    for (size_t i = 0; i < graph->n_initializer; i++) {
        table_at_string(at.arena, &weights, or_empty(graph->initializer[i]->name))->is_set = true;
    }
    for (size_t i = 0; i < examples.count; i++) {
        table_at_string(at.arena, &given, examples.names[i])->pointer = examples.tensors[i];
    }
    import->has_examples = examples.count > 0;
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = or_empty(graph->input[i]->name);
        tj_tensor *example = (tj_tensor *)table_at_string(at.arena, &given, name)->pointer;
        if (example || !table_at_string(at.arena, &weights, name)->is_set) {
            OnnxInput input = describe_input(&at, graph->input[i], example);
            PUSH(at.arena, import->inputs, input);
            import->has_examples &= example && example->device.type != TJ_META;
        }
    }
}

static tj_tensor *checked_example(tj_tensor *example) {
    if (!example) {
        abandon_on_error(tj_error_status());
    }
    return example;
}

/* The graph is the CPU's wherever the examples are, like one that is loaded without them. One with
 * no data stands for its shape alone. */
tj_tensor *onnx_example_of(const OnnxInput *input) {
    tj_options options = {.dtype = input->dtype};
    if (input->given && input->given->device.type != TJ_META) {
        return checked_example(tj_to(input->given, options, false));
    }
    Layout layout = {.rank = input->rank};
    for (int d = 0; d < input->rank; d++) {
        layout.sizes[d] = example_size(input, d);
    }
    abandon_on_error(layout_check(input->name, &layout));
    /* All its elements are one word, which is only read if it is a size. */
    tj_tensor *word = checked_example(scope_adopt(tensor_allocate(TJ_I64, HOST_DEVICE, 0, NULL)));
    memcpy(word->data, &(int64_t){input->value ? input->value->example : 0}, sizeof(int64_t));
    return checked_example(
        scope_adopt(tensor_new(input->dtype, HOST_DEVICE, &layout, word->storage, word->data)));
}

static void guard_declared(tj_size size, tj_size declared) {
    abandon_on_error(current_trace()->first_error.status);
    current_trace()->op = "the model";
    assume(trace_size_of(size), RELATION_EQ, trace_size_of(declared));
}

static void bind_size(FreeSize *free, tj_size size) {
    if (free->is_bound) {
        guard_declared(size, free->size);
        return;
    }
    free->size = free->name ? tj_name_size(size, free->name) : size;
    free->is_bound = true;
}

tj_tensor *onnx_bind_input(const OnnxInput *input, tj_tensor *traced) {
    tj_name(traced, input->name);
    for (int d = 0; d < input->rank; d++) {
        if (input->free[d]) {
            bind_size(input->free[d], tj_dim(traced, d));
        } else {
            guard_declared(tj_dim(traced, d), tj_size_of(input->fixed[d]));
        }
    }
    if (!input->value) {
        return traced;
    }
    bind_size(input->value, tj_size_from(traced));
    return tj_full(tj_shape_of(traced), input->value->size, tj_options_of(traced));
}

void onnx_make_input_a_size(OnnxImport *import, int index) {
    FreeSize size = {.example = 3 + 2 * (import->free_sizes.count % 32)};
    import->inputs.items[index].value = new_free_size(import, size);
    import->starts_again = true;
}
