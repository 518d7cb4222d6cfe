#include "formats/onnx/importers/importers.h"
#include "tracer/guards.h"
#include "tracer/trace.h"

enum {
    MAX_COMPUTED_ELEMENTS = 1 << 28
};

static Known knowledge_of(OnnxImport *import, tj_tensor *t) {
    NodeId id = trace_node_of(checked(t));
    return known_of(&import->known, current_trace()->graph, id);
}

/* Guards that follow are the node's, not those of the last op that it called. */
static void speak_for(const OnnxNode *node) {
    current_trace()->op = node->importer->op;
}

static void require_examples(const OnnxNode *node, const char *what) {
    if (!node->scope->import->has_examples) {
        abandon(TJ_UNSUPPORTED,
                "it needs to know %s, which the model's inputs decide; load the model with "
                "example inputs",
                what);
    }
}

int64_t fixed_size(const OnnxNode *node, tj_size size) {
    if (size_has_failed(size)) {
        checked(NULL);
    }
    const Size *expression = trace_size_of(size);
    if (expression->kind != SIZE_CONSTANT) {
        require_examples(node, arena_format(&current_trace()->arena, "the size %.100s",
                                            size_string(&current_trace()->arena, expression)));
        speak_for(node);
        assume_constant(expression, expression->example);
    }
    return expression->example;
}

/* A file can claim any size for an input or a constant, but the caller's examples are real. */
tj_tensor *affordable(const OnnxNode *node, tj_tensor *t) {
    Known known = knowledge_of(node->scope->import, t);
    if (known.largest > MAX_COMPUTED_ELEMENTS &&
        !(known.varies && node->scope->import->has_examples)) {
        abandon(TJ_UNSUPPORTED,
                "loading would have to compute on a tensor of %.0f elements, and the most is %d%s",
                known.largest, MAX_COMPUTED_ELEMENTS,
                known.varies ? " without example inputs" : "");
    }
    return t;
}

static Known known_of_data(const char *data, tj_dtype dtype, int count) {
    KnownElement *elements = ROOM_FOR(KnownElement, count);
    for (int i = 0; i < count; i++) {
        elements[i].word = dtype_load_word(dtype, data + (size_t)i * tj_dtype_size(dtype));
    }
    return (Known){.elements = elements, .count = count};
}

static Known read_values(const OnnxNode *node, tj_tensor *t) {
    int64_t count = fixed_size(node, tj_numel(t));
    if (count > MAX_GRAPH_PORTS) {
        abandon(TJ_UNSUPPORTED, "a list of %" PRId64 " numbers is too long", count);
    }
    if (!t->trace) {
        return known_of_data(t->data, t->dtype, (int)count);
    }
    size_t bytes = (size_t)count * tj_dtype_size(t->dtype);
    char *data = trace_room(bytes);
    abandon_on_error(tj_read(affordable(node, t), data, bytes));
    return known_of_data(data, t->dtype, (int)count);
}

static Known elements_in(const OnnxNode *node, tj_tensor *t) {
    Known known = knowledge_of(node->scope->import, t);
    if (known.elements) {
        return known;
    }
    if (known.varies) {
        require_examples(node, "the values of a tensor");
    }
    return read_values(node, t);
}

/* With no example to take it from, a scalar input can still become a size. */
static void prefer_sizes(const OnnxNode *node, tj_tensor *t) {
    OnnxImport *import = node->scope->import;
    Known known = knowledge_of(import, t);
    if (!known.elements && known.scalar_input >= 0 && !import->has_examples &&
        !import->inputs.items[known.scalar_input].value) {
        onnx_make_input_a_size(import, known.scalar_input);
        abandon(TJ_UNSUPPORTED, "too many inputs are sizes");
    }
}

OnnxSizes sizes_in(const OnnxNode *node, tj_tensor *t) {
    if (t == TJ_NONE) {
        return (OnnxSizes){0};
    }
    REQUIRE(!dtype_is_float(type_of(t)), "it needs integers, but has %s",
            tj_dtype_name(type_of(t)));
    prefer_sizes(node, t);
    Known known = elements_in(node, t);
    tj_size *items = ROOM_FOR(tj_size, known.count);
    for (int i = 0; i < known.count; i++) {
        KnownElement element = known.elements[i];
        items[i] =
            element.size ? trace_public_size(size_resolve(element.size)) : tj_size_of(element.word);
    }
    return (OnnxSizes){items, known.count, true};
}

OnnxInts ints_in(const OnnxNode *node, tj_tensor *t) {
    if (t != TJ_NONE && !holds_sizes(node, t) && knowledge_of(node->scope->import, t).varies) {
        require_examples(node, "the values of a tensor");
    }
    OnnxSizes sizes = sizes_in(node, t);
    int64_t *items = ROOM_FOR(int64_t, sizes.count);
    for (int i = 0; i < sizes.count; i++) {
        items[i] = fixed_size(node, sizes.items[i]);
    }
    return (OnnxInts){items, sizes.count, sizes.is_given};
}

OnnxReals reals_in(const OnnxNode *node, tj_tensor *t) {
    if (t == TJ_NONE) {
        return (OnnxReals){0};
    }
    Known known = elements_in(node, t);
    double *items = ROOM_FOR(double, known.count);
    for (int i = 0; i < known.count; i++) {
        KnownElement element = known.elements[i];
        if (element.size) {
            double whole = (double)fixed_size(node, trace_public_size(element.size));
            element.word = dtype_convert_word(bits_of_double(whole / (double)element.divisor),
                                              TJ_F64, t->dtype);
        }
        items[i] = double_of_bits(dtype_convert_word(element.word, t->dtype, TJ_F64));
    }
    return (OnnxReals){items, known.count, true};
}

static void require_one(int count) {
    REQUIRE(count == 1, "it needs one number, but has %d", count);
}

tj_size size_in(const OnnxNode *node, tj_tensor *t) {
    OnnxSizes sizes = sizes_in(node, t);
    require_one(sizes.count);
    return sizes.items[0];
}

int64_t int_in(const OnnxNode *node, tj_tensor *t) {
    OnnxInts ints = ints_in(node, t);
    require_one(ints.count);
    return ints.items[0];
}

double real_in(const OnnxNode *node, tj_tensor *t) {
    OnnxReals reals = reals_in(node, t);
    require_one(reals.count);
    return reals.items[0];
}

tj_shape shape_of_sizes(OnnxSizes sizes) {
    tj_shape shape = {0};
    for (int i = 0; i < sizes.count; i++) {
        append_size(&shape, sizes.items[i]);
    }
    return shape;
}

tj_shape shape_in(const OnnxNode *node, tj_tensor *t) {
    return shape_of_sizes(sizes_in(node, t));
}

bool truth_in(const OnnxNode *node, tj_tensor *t) {
    return decide_sizes(node, size_in(node, t), RELATION_NE, tj_size_of(0));
}

OnnxSizes sizes_argument(const OnnxNode *node, int index, const char *attribute) {
    OnnxInts ints = ints_attribute(node, attribute);
    if (!ints.is_given) {
        return sizes_in(node, optional_input(node, index));
    }
    REQUIRE(!has_input_at(node, index), "%s is both an attribute and an input", attribute);
    tj_size *items = ROOM_FOR(tj_size, ints.count);
    for (int i = 0; i < ints.count; i++) {
        items[i] = tj_size_of(ints.items[i]);
    }
    return (OnnxSizes){items, ints.count, true};
}

OnnxInts ints_argument(const OnnxNode *node, int index, const char *attribute) {
    OnnxInts ints = ints_attribute(node, attribute);
    REQUIRE(!ints.is_given || !has_input_at(node, index), "%s is both an attribute and an input",
            attribute);
    return ints.is_given ? ints : ints_in(node, optional_input(node, index));
}

bool holds_sizes(const OnnxNode *node, tj_tensor *t) {
    return knowledge_of(node->scope->import, t).elements != NULL;
}

bool holds_constants(const OnnxNode *node, tj_tensor *t) {
    Known known = knowledge_of(node->scope->import, t);
    for (int i = 0; known.elements && i < known.count; i++) {
        if (known.elements[i].size) {
            return false;
        }
    }
    return known.elements != NULL;
}

tj_tensor *simplest_form(OnnxImport *import, tj_tensor *t) {
    Known known = knowledge_of(import, t);
    if (!known.elements || known.count != 1) {
        return t;
    }
    KnownElement element = known.elements[0];
    bool is_float = dtype_is_float(t->dtype);
    if (element.size && is_float) {
        return t;
    }
    tj_tensor *number = element.size ? tj_number_size(trace_public_size(element.size))
                        : is_float   ? tj_number_float(double_of_bits(element.word))
                                     : tj_number_int(element.word);
    return checked(tj_full(tj_shape_of(t), number, typed(t->dtype)));
}

void require_sizes(const OnnxNode *node, tj_size left, Relation relation, tj_size right,
                   const char *problem) {
    Trace *trace = current_trace();
    abandon_on_error(trace->first_error.status);
    trace->unmet.count = 0;
    speak_for(node);
    REQUIRE(assume(trace_size_of(left), relation, trace_size_of(right)),
            "%s: %" PRId64 " against %" PRId64, problem, left.value, right.value);
}

bool decide_sizes(const OnnxNode *node, tj_size left, Relation relation, tj_size right) {
    abandon_on_error(current_trace()->first_error.status);
    speak_for(node);
    return decide(trace_size_of(left), relation, trace_size_of(right));
}

bool sizes_are_same(tj_size a, tj_size b) {
    abandon_on_error(current_trace()->first_error.status);
    return trace_size_of(a) == trace_size_of(b);
}

bool size_is_number(tj_size size, int64_t number) {
    return sizes_are_same(size, tj_size_of(number));
}
