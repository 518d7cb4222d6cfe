/* A file's weights. They stay in the memory that they were decoded to, and external data stays in
 * its mapping. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include <tracejit/tracejit.h>

#include "formats/graph_files.h"
#include "formats/onnx/dtypes.h"
#include "formats/onnx/file.h"
#include "ir/graph_names.h"
#include "tracer/trace.h"

typedef struct {
    OnnxFile *file;
    Onnx__TensorProto *proto;
    const char *name;
    tj_options options;
    tj_shape shape;
    size_t bytes;
    tj_tensor *result;
} Weight;

static Weight describe_weight(OnnxFile *file, Onnx__TensorProto *proto) {
    Weight weight = {.file = file, .proto = proto, .name = or_empty(proto->name)};
    if (!onnx_dtype_of_code(proto->data_type, &weight.options.dtype)) {
        abandon(TJ_UNSUPPORTED, "dtype %s is not supported",
                onnx_code_label(proto->data_type).text);
    }
    if (proto->n_dims > TJ_MAX_RANK || proto->segment) {
        abandon(TJ_UNSUPPORTED, "tensor \"%s\" has segments, or a rank above %d", weight.name,
                TJ_MAX_RANK);
    }
    weight.shape.rank = (int)proto->n_dims;
    weight.bytes = tj_dtype_size(weight.options.dtype);
    for (int d = 0; d < weight.shape.rank; d++) {
        int64_t size = proto->dims[d];
        if (size < 0 || __builtin_mul_overflow(weight.bytes, size, &weight.bytes)) {
            abandon(TJ_BAD_FILE, "tensor \"%s\" claims the impossible size %" PRId64, weight.name,
                    size);
        }
        weight.shape.dims[d] = tj_size_of(size);
    }
    return weight;
}

static void require_bytes(const Weight *weight, size_t held) {
    if (held != weight->bytes) {
        abandon(TJ_BAD_FILE, "tensor \"%s\" claims %zu bytes, but holds %zu", weight->name,
                weight->bytes, held);
    }
}

static tj_tensor *keep(OnnxFile *file, tj_tensor *tensor) {
    return arena_adopt(file->arena, tj_retain(tensor));
}

static tj_tensor *wrap(const Weight *weight, void *data, void (*deleter)(void *user), void *user) {
    tj_tensor *tensor = tj_from_blob(data, weight->shape, NULL, weight->options, deleter, user);
    if (!tensor) {
        deleter(user);
    }
    return keep(weight->file, tensor);
}

static tj_tensor *take_raw_data(const Weight *weight) {
    ProtobufCBinaryData raw = weight->proto->raw_data;
    require_bytes(weight, raw.len);
    weight->proto->raw_data = (ProtobufCBinaryData){0};
    return wrap(weight, raw.data, free, raw.data);
}

/* Takes an array out of the message. Its items may be wider than the dtype. */
#define TAKE_FIELD(weight, field)                                                                  \
    take_items(weight, (void **)&(weight)->proto->field, &(weight)->proto->n_##field,              \
               sizeof *(weight)->proto->field)

static tj_tensor *take_items(const Weight *weight, void **field, size_t *count, size_t stored) {
    size_t width = tj_dtype_size(weight->options.dtype);
    require_bytes(weight, *count * width);
    char *items = *field;
    for (size_t i = 0; i < *count && width < stored; i++) {
        memmove(items + i * width, items + i * stored, width);
    }
    *field = NULL;
    *count = 0;
    return wrap(weight, items, free, items);
}

static tj_tensor *take_typed_data(const Weight *weight) {
    switch (weight->options.dtype) {
    case TJ_F32:
        return TAKE_FIELD(weight, float_data);
    case TJ_F64:
        return TAKE_FIELD(weight, double_data);
    case TJ_I64:
        return TAKE_FIELD(weight, int64_data);
    case TJ_U32:
    case TJ_U64:
        return TAKE_FIELD(weight, uint64_data);
    default:
        return TAKE_FIELD(weight, int32_data);
    }
}

/* A file of external data, mapped for as long as a weight in it lives. */
typedef struct {
    atomic_long references;
    Arena arena;
    FileContents contents;
} DataFile;

static void release_data_file(void *user) {
    DataFile *data = user;
    if (atomic_fetch_sub(&data->references, 1) == 1) {
        arena_free(&data->arena);
        free(data);
    }
}

static DataFile *open_data_file(OnnxFile *file, const char *location) {
    TableValue *entry = table_at_string(file->arena, &file->data_files, location);
    if (!entry->is_set) {
        DataFile *data = calloc(1, sizeof *data);
        if (!data) {
            abandon(TJ_NO_MEMORY, "out of memory");
        }
        atomic_init(&data->references, 1);
        arena_own(file->arena, release_data_file, data);
        const char *path = path_inside_folder(file->arena, file->path, location);
        data->contents = file_map(&data->arena, path);
        *entry = (TableValue){.is_set = true, .pointer = data};
    }
    return (DataFile *)entry->pointer;
}

static const char *external_entry(const Weight *weight, const char *key) {
    for (size_t i = 0; i < weight->proto->n_external_data; i++) {
        const Onnx__StringStringEntryProto *entry = weight->proto->external_data[i];
        if (strcmp(or_empty(entry->key), key) == 0) {
            return entry->value;
        }
    }
    return NULL;
}

static size_t external_number(const Weight *weight, const char *key, size_t otherwise) {
    const char *text = external_entry(weight, key);
    if (!text) {
        return otherwise;
    }
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end || number < 0) {
        abandon(TJ_BAD_FILE, "tensor \"%s\" has the bad %s \"%.40s\"", weight->name, key, text);
    }
    return (size_t)number;
}

static tj_tensor *map_external_data(const Weight *weight) {
    const char *location = or_empty(external_entry(weight, "location"));
    size_t offset = external_number(weight, "offset", 0);
    require_bytes(weight, external_number(weight, "length", weight->bytes));
    DataFile *data = open_data_file(weight->file, location);
    if (offset > data->contents.size || weight->bytes > data->contents.size - offset) {
        abandon(TJ_BAD_FILE, "tensor \"%s\" claims %zu bytes from byte %zu of %s, which has %zu",
                weight->name, weight->bytes, offset, location, data->contents.size);
    }
    atomic_fetch_add(&data->references, 1);
    return wrap(weight, (char *)data->contents.bytes + offset, release_data_file, data);
}

static void load_weight(void *context) {
    Weight *weight = context;
    if (weight->proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
        weight->result = map_external_data(weight);
    } else {
        weight->result =
            weight->proto->has_raw_data ? take_raw_data(weight) : take_typed_data(weight);
    }
}

tj_tensor *onnx_file_tensor(OnnxFile *file, Onnx__TensorProto *proto) {
    TableValue *entry = table_at_pointer(file->arena, &file->tensors, proto);
    if (!entry->is_set) {
        Weight weight = describe_weight(file, proto);
        outside_trace(load_weight, &weight); /* where wrapping memory draws no warning */
        weight.result->is_loaded = true;
        *entry = (TableValue){.is_set = true, .pointer = weight.result};
    }
    return (tj_tensor *)entry->pointer;
}
