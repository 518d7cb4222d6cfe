#include "formats/onnx/file.h"

#include <stdalign.h>
#include <stdlib.h>

#include "formats/graph_files.h"
#include "ir/graph_names.h"

enum {
    MAX_NESTING = 128,
    /* FunctionProto.attribute_proto, which older schemas lack. */
    FUNCTION_DEFAULTS_FIELD = 11
};

/* The part of an encoded message that is still to be read. */
typedef struct {
    const uint8_t *next;
    const uint8_t *end;
} Wire;

static _Noreturn void refuse_encoding(void) {
    abandon(TJ_BAD_FILE, "not an ONNX model, or one that is cut short or damaged");
}

static uint64_t read_varint(Wire *wire) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && wire->next < wire->end; shift += 7) {
        uint8_t byte = *wire->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    refuse_encoding();
}

static Wire read_bytes(Wire *wire, uint64_t count) {
    if (count > (uint64_t)(wire->end - wire->next)) {
        refuse_encoding();
    }
    wire->next += count;
    return (Wire){wire->next - count, wire->next};
}

/* Passes one field. Gives its number if it could hold a message, and otherwise 0. */
static unsigned read_field(Wire *wire, Wire *contents) {
    uint64_t tag = read_varint(wire);
    if (tag > UINT32_MAX) {
        refuse_encoding();
    }
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        read_varint(wire);
        return 0;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        read_bytes(wire, 4);
        return 0;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        read_bytes(wire, 8);
        return 0;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        *contents = read_bytes(wire, read_varint(wire));
        return (unsigned)(tag >> 3);
    default:
        refuse_encoding();
    }
}

/* protobuf-c recurses with no limit, and spends over a hundred bytes on each node. */
static void check_limits(Wire message, const ProtobufCMessageDescriptor *type) {
    int node_count = 0;
    Wire open[MAX_NESTING] = {message};
    const ProtobufCMessageDescriptor *types[MAX_NESTING] = {type};
    for (int depth = 0; depth >= 0;) {
        if (open[depth].next == open[depth].end) {
            depth--;
            continue;
        }
        Wire contents = {0};
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(
            types[depth], read_field(&open[depth], &contents));
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            if (++depth == MAX_NESTING) {
                abandon(TJ_BAD_FILE, "its messages nest more than %d deep", MAX_NESTING);
            }
            if (field->descriptor == &onnx__node_proto__descriptor && ++node_count > MAX_NODES) {
                abandon(TJ_UNSUPPORTED, "it has more than %d nodes", MAX_NODES);
            }
            open[depth] = contents;
            types[depth] = field->descriptor;
        }
    }
}

/* A large block is likely to become a weight's storage, so it starts a cache line. */
static void *allocate_block(void *has_failed, size_t bytes) {
    void *block = NULL;
    if (posix_memalign(&block, bytes >= 256 ? 64 : alignof(max_align_t), bytes) != 0) {
        *(bool *)has_failed = true;
    }
    return block;
}

static void free_block(void *unused, void *block) {
    (void)unused;
    free(block);
}

static void free_message(void *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}

static void *unpack(Arena *arena, Wire wire, const ProtobufCMessageDescriptor *type) {
    check_limits(wire, type);
    bool lacks_memory = false;
    ProtobufCAllocator allocator = {allocate_block, free_block, &lacks_memory};
    void *message =
        protobuf_c_message_unpack(type, &allocator, (size_t)(wire.end - wire.next), wire.next);
    if (!message && lacks_memory) {
        abandon(TJ_NO_MEMORY, "out of memory");
    }
    if (!message) {
        refuse_encoding();
    }
    arena_own(arena, free_message, message);
    return message;
}

/* Encoding the function again shows the field, whether or not the schema knows it. */
static void read_defaults(Arena *arena, OnnxFunction *function) {
    uint8_t *bytes = NEW(arena, uint8_t, onnx__function_proto__get_packed_size(function->proto));
    Wire wire = {bytes, bytes + onnx__function_proto__pack(function->proto, bytes)};
    while (wire.next < wire.end) {
        Wire contents = {0};
        if (read_field(&wire, &contents) == FUNCTION_DEFAULTS_FIELD) {
            PUSH(arena, function->defaults,
                 unpack(arena, contents, &onnx__attribute_proto__descriptor));
        }
    }
}

static TableValue *function_entry(OnnxFile *file, const char *domain, const char *name) {
    const char *key = arena_format(file->arena, "%s\n%s", or_empty(domain), or_empty(name));
    return table_at_string(file->arena, &file->functions, key);
}

static void list_functions(OnnxFile *file) {
    for (size_t i = 0; i < file->model->n_functions; i++) {
        const Onnx__FunctionProto *proto = file->model->functions[i];
        TableValue *entry = function_entry(file, proto->domain, proto->name);
        if (entry->is_set) {
            abandon(TJ_UNSUPPORTED, "overloads of the function %s are not supported",
                    or_empty(proto->name));
        }
        OnnxFunction *function = NEW(file->arena, OnnxFunction, 1);
        function->proto = proto;
        read_defaults(file->arena, function);
        *entry = (TableValue){.is_set = true, .pointer = function};
    }
}

OnnxFunction *onnx_function_of(OnnxFile *file, const Onnx__NodeProto *node) {
    if (file->model->n_functions == 0) {
        return NULL;
    }
    return (OnnxFunction *)function_entry(file, node->domain, node->op_type)->pointer;
}

OnnxFile *onnx_file_read(Arena *arena, const char *path) {
    OnnxFile *file = NEW(arena, OnnxFile, 1);
    *file = (OnnxFile){.arena = arena, .path = path};
    FileContents contents = file_map(arena, path);
    if (contents.size > INT32_MAX) {
        abandon(TJ_BAD_FILE, "an ONNX file is below 2 GiB, with larger weights as external data");
    }
    file->bytes = contents.size;
    const uint8_t *bytes = (const uint8_t *)contents.bytes;
    file->model =
        unpack(arena, (Wire){bytes, bytes + contents.size}, &onnx__model_proto__descriptor);
    if (!file->model->graph || file->model->n_opset_import == 0) {
        refuse_encoding();
    }
    list_functions(file);
    return file;
}

bool onnx_is_standard_domain(const char *domain) {
    return !or_empty(domain)[0] || strcmp(domain, "ai.onnx") == 0;
}

int64_t onnx_opset_in(Onnx__OperatorSetIdProto *const *list, size_t count, int64_t otherwise) {
    for (size_t i = 0; i < count; i++) {
        if (onnx_is_standard_domain(list[i]->domain)) {
            return list[i]->version;
        }
    }
    return otherwise;
}
