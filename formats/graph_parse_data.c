/* Numbers, and the data of captured tensors: inline, or in the file of weights. */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/graph_files.h"
#include "formats/graph_parser.h"
#include "ir/graph_names.h"
#include "ir/literal.h"
#include "runtime/device.h"

static int64_t parse_nan_fraction(Lexer *lexer, tj_dtype dtype) {
    const char *digits = take_kind(lexer, TOKEN_NUMBER, "the fraction of a NaN").text;
    char *end;
    uint64_t fraction = strtoull(digits, &end, 0);
    int64_t word;
    if (*end != '\0' || !nan_with_fraction(fraction, dtype, &word)) {
        abandon(TJ_BAD_FILE, "%.80s is not the fraction of a %s NaN", digits, tj_dtype_name(dtype));
    }
    expect(lexer, ")");
    return word;
}

static int64_t parse_magnitude(Lexer *lexer, tj_dtype dtype) {
    bool is_nan = is_at(lexer, "nan");
    bool is_number = lexer->token.kind == TOKEN_NUMBER || is_nan || is_at(lexer, "inf");
    int64_t word;
    if (!is_number || !float_parse(lexer->token.text, dtype, &word)) {
        refuse_token(lexer,
                     arena_format(lexer->arena, "a number that fits %s", tj_dtype_name(dtype)));
    }
    take(lexer);
    return is_nan && take_if(lexer, "(") ? parse_nan_fraction(lexer, dtype) : word;
}

int64_t parse_number(Lexer *lexer, tj_dtype dtype) {
    dtype = dtype_of_parts(dtype);
    if (dtype_is_float(dtype)) {
        int64_t sign = take_if(lexer, "-") ? INT64_MIN : 0;
        return sign | parse_magnitude(lexer, dtype);
    }
    if (dtype == TJ_U64) {
        return (int64_t)take_unsigned(lexer);
    }
    if (dtype != TJ_BOOL) {
        return take_integer(lexer, dtype_lowest(dtype), dtype_highest(dtype));
    }
    if (!is_at(lexer, "true") && !is_at(lexer, "false")) {
        refuse_token(lexer, "true or false");
    }
    return strcmp(take(lexer).text, "true") == 0;
}

static void close_weights(void *file) {
    tj_safetensors_close(file);
}

void parse_weights(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    if (parser->weights) {
        abandon(TJ_BAD_FILE, "a graph has one file of weights");
    }
    const char *name = take_kind(lexer, TOKEN_STRING, "a file's name in quotes").text;
    const char *path = path_inside_folder(parser->arena, parser->path, name);
    if (take_key(lexer, "checksum")) {
        const char *expected = take_kind(lexer, TOKEN_STRING, "a checksum in quotes").text;
        const char *found = file_checksum(parser->arena, path);
        if (strcmp(expected, found) != 0) {
            abandon(TJ_BAD_FILE,
                    "these are not the weights that the graph was saved with: %s has checksum %s",
                    path, found);
        }
    }
    parser->weights = tj_safetensors_open(path);
    abandon_on_error(parser->weights ? TJ_OK : tj_error_status());
    arena_own(parser->arena, close_weights, parser->weights);
}

static Layout fixed_layout(const Shape *shape) {
    int64_t sizes[TJ_MAX_RANK] = {0};
    for (int d = 0; d < shape->rank; d++) {
        if (shape->dims[d]->kind != SIZE_CONSTANT) {
            abandon(TJ_BAD_FILE, "the sizes of a capture must be numbers");
        }
        sizes[d] = shape->dims[d]->constant;
    }
    Layout layout = layout_row_major(shape->rank, sizes);
    abandon_on_error(layout_check("capture", &layout));
    return layout;
}

/* The numbers are read first, so that a shape cannot claim memory that the file does not fill. */
static tj_tensor *parse_inline(Parser *parser, tj_dtype dtype, const Layout *layout) {
    LIST(int64_t) words = {0};
    while (take_until_item(&parser->lexer, words.count)) {
        int64_t word = parse_number(&parser->lexer, dtype);
        PUSH(parser->arena, words, word);
    }
    tj_dtype part = dtype_of_parts(dtype);
    uint64_t count = (uint64_t)layout_numel(layout) * (part == dtype ? 1 : 2);
    if ((uint64_t)words.count != count) {
        abandon(TJ_BAD_FILE, "shape %s takes %" PRIu64 " numbers, but there are %d",
                layout_label(layout).text, count, words.count);
    }
    tj_tensor *tensor = arena_adopt(
        parser->arena, tensor_allocate(dtype, HOST_DEVICE, layout->rank, layout->sizes));
    for (int i = 0; i < words.count; i++) {
        word_to_element(part, words.items[i], tensor->data + (size_t)i * tj_dtype_size(part));
    }
    return tensor;
}

/* One tensor for each key, so that the views of it share storage. */
static const tj_tensor *stored_tensor(Parser *parser, const char *key) {
    if (!parser->weights) {
        abandon(TJ_BAD_FILE, "no 'weights' line above names the file that holds this tensor");
    }
    TableValue *entry = table_at_string(parser->arena, &parser->stored_tensors, key);
    if (!entry->pointer) {
        entry->pointer =
            arena_adopt(parser->arena, tj_retain(tj_safetensors_get(parser->weights, key)));
    }
    return entry->pointer;
}

static void parse_strides(Lexer *lexer, Layout *layout) {
    int count = 0;
    for (; take_until_item(lexer, count); count++) {
        int64_t stride = take_integer(lexer, 0, INT64_MAX);
        if (count < layout->rank) {
            layout->strides[count] = stride;
        }
    }
    if (count != layout->rank) {
        abandon(TJ_BAD_FILE, "%d dimensions need as many strides, not %d", layout->rank, count);
    }
    abandon_on_error(layout_check("capture", layout));
}

static bool has_sizes(const tj_tensor *tensor, const Layout *layout) {
    return tensor->layout.rank == layout->rank &&
           memcmp(tensor->layout.sizes, layout->sizes, sizeof layout->sizes) == 0;
}

static tj_tensor *parse_stored(Parser *parser, tj_dtype dtype, Layout *layout) {
    Lexer *lexer = &parser->lexer;
    Token key = take(lexer);
    const tj_tensor *stored = stored_tensor(parser, key.text);
    bool is_view = take_key(lexer, "offset");
    int64_t offset = is_view ? take_integer(lexer, 0, (int64_t)tensor_bytes(stored)) : 0;
    if (is_view && take_key(lexer, "strides")) {
        parse_strides(lexer, layout);
    }
    int64_t reach = layout_span(layout) * (int64_t)tj_dtype_size(dtype);
    bool fits =
        is_view ? reach <= (int64_t)tensor_bytes(stored) - offset : has_sizes(stored, layout);
    bool is_raw_bytes = is_view && stored->dtype == TJ_U8;
    if (!fits || (stored->dtype != dtype && !is_raw_bytes)) {
        lexer->blamed = key.start;
        abandon(TJ_BAD_FILE, "the stored tensor is %s%s, which does not hold this %s%s",
                tj_dtype_name(stored->dtype), layout_label(&stored->layout).text,
                tj_dtype_name(dtype), layout_label(layout).text);
    }
    return arena_adopt(parser->arena, tensor_new(dtype, HOST_DEVICE, layout, stored->storage,
                                                 stored->data + offset));
}

tj_tensor *parse_captured(Parser *parser, tj_dtype dtype, const Shape *shape) {
    Layout layout = fixed_layout(shape);
    if (parser->lexer.token.kind == TOKEN_STRING) {
        return parse_stored(parser, dtype, &layout);
    }
    if (!is_at(&parser->lexer, "[")) {
        refuse_token(&parser->lexer, "[numbers] or a stored tensor's name in quotes");
    }
    return parse_inline(parser, dtype, &layout);
}
