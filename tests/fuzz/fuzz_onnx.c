/* Changes one field at any depth, and keeps the lengths of the messages around it true. */
#include <onnx.pb-c.h>

#include "words.h"

const char INPUT_PATH[] = "input.onnx";

enum {
    MAX_FIELDS = 2048,
    MAX_VARINT_BYTES = 10,
    NO_PARENT = -1
};

typedef struct {
    const ProtobufCFieldDescriptor *type; /* NULL if the schema lacks it */
    int parent;
    Span whole;
    size_t tag_end;
    size_t value_begin; /* after the length, if it has one */
} Field;

typedef struct {
    Field items[MAX_FIELDS];
    int count;
} Fields;

static uint64_t read_varint(const Input *input, size_t *at) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && *at < input->size; shift += 7) {
        uint8_t byte = input->data[(*at)++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            break;
        }
    }
    return value;
}

static void replace_with_varint(Input *input, Span span, uint64_t value) {
    uint8_t bytes[MAX_VARINT_BYTES];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7) {
        bytes[count++] = (uint8_t)(value | 0x80);
    }
    bytes[count++] = (uint8_t)value;
    replace_span(input, span, bytes, count);
}

static uint64_t read_value_length(const Input *input, uint64_t tag, size_t *at) {
    size_t end = *at;
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        read_varint(input, &end);
        return end - *at;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return read_varint(input, at);
    default:
        return (tag & 7) == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    }
}

static void list_message(const Input *input, Span span, int parent, Fields *fields) {
    const ProtobufCMessageDescriptor *type = parent == NO_PARENT
                                                 ? &onnx__model_proto__descriptor
                                                 : fields->items[parent].type->descriptor;
    for (size_t at = span.begin; at < span.end && fields->count < MAX_FIELDS;) {
        Field field = {.parent = parent, .whole.begin = at};
        uint64_t tag = read_varint(input, &at);
        field.type = protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        field.tag_end = at;
        uint64_t length = read_value_length(input, tag, &at);
        if (at > span.end || length > span.end - at) {
            return;
        }
        field.value_begin = at;
        field.whole.end = at += length;
        fields->items[fields->count++] = field;
    }
}

static Span value_of(Field field) {
    return (Span){field.value_begin, field.whole.end};
}

static bool has_length(Field field) {
    return field.value_begin > field.tag_end;
}

static bool is_message(Field field) {
    return field.type && field.type->type == PROTOBUF_C_TYPE_MESSAGE && has_length(field);
}

static void list_fields(const Input *input, Fields *fields) {
    fields->count = 0;
    list_message(input, (Span){0, input->size}, NO_PARENT, fields);
    for (int i = 0; i < fields->count; i++) {
        if (is_message(fields->items[i])) {
            list_message(input, value_of(fields->items[i]), i, fields);
        }
    }
}

/* From the innermost message outwards, so that no length is moved before it is set. */
static void mend_lengths(Input *input, const Fields *fields, int innermost, size_t old_size) {
    for (int i = innermost; i != NO_PARENT; i = fields->items[i].parent) {
        Field field = fields->items[i];
        size_t length = field.whole.end - field.value_begin + input->size - old_size;
        replace_with_varint(input, (Span){field.tag_end, field.value_begin}, length);
    }
}

/* The donor's field of the same type, or else one that may stand beside it. */
static const Field *random_relative(const Fields *donors, const Field *field, bool is_same_type) {
    size_t first = random_below((size_t)donors->count);
    for (int i = 0; i < donors->count; i++) {
        const Field *other = &donors->items[(first + (size_t)i) % (size_t)donors->count];
        bool is_child = other->parent != NO_PARENT && field->type &&
                        donors->items[other->parent].type == field->type;
        if (is_same_type ? other->type == field->type : is_child) {
            return other;
        }
    }
    return NULL;
}

static void insert_field(Input *input, Span place, const Input *donor, const Field *field) {
    if (field) {
        Span span = field->whole;
        replace_span(input, place, donor->data + span.begin, span.end - span.begin);
    }
}

/* Raw data is often a list of sizes, and long text the guards. */
static void mutate_bytes(Input *input, Field field) {
    Span span = value_of(field);
    size_t size = span.end - span.begin;
    Input old = {memcpy(malloc(size + 1), input->data + span.begin, size), size, size};
    Input bytes = {memcpy(malloc(size + 64), old.data, size), size, size + 64};
    if (size > 0 && size % sizeof(int64_t) == 0 && random_below(4) > 0) {
        size_t index = random_below(size / sizeof(int64_t));
        memcpy(bytes.data + index * sizeof(int64_t), &(int64_t){random_integer()}, sizeof(int64_t));
    } else if (memchr(old.data, '\n', size)) {
        mutate_word(&bytes, &old);
    } else {
        bytes.size = LLVMFuzzerMutate(bytes.data, size, has_length(field) ? bytes.capacity : size);
    }
    if (has_length(field) || bytes.size == size) {
        replace_span(input, span, bytes.data, bytes.size);
    }
    free(bytes.data);
    free(old.data);
}

static void mutate_value(Input *input, Field field, const Input *donor, const Fields *donors) {
    if (is_message(field)) {
        Span end = {field.whole.end, field.whole.end};
        insert_field(input, end, donor, random_relative(donors, &field, false));
    } else if ((input->data[field.whole.begin] & 7) == PROTOBUF_C_WIRE_TYPE_VARINT) {
        replace_with_varint(input, value_of(field), (uint64_t)random_integer());
    } else if (has_length(field) || field.value_begin < field.whole.end) {
        mutate_bytes(input, field);
    }
}

void mutate_structure(Input *input, const Input *donor) {
    static Fields fields;
    static Fields donors;
    list_fields(input, &fields);
    list_fields(donor, &donors);
    if (fields.count == 0) {
        return;
    }
    int index = (int)random_below((size_t)fields.count);
    Field field = fields.items[index];
    size_t old_size = input->size;
    size_t choice = random_below(8);
    if (choice == 0) {
        replace_span(input, field.whole, "", 0);
    } else if (choice <= 3) {
        Span place = {choice == 1 ? field.whole.end : field.whole.begin, field.whole.end};
        insert_field(input, place, donor, random_relative(&donors, &field, true));
    } else {
        mutate_value(input, field, donor, &donors);
    }
    mend_lengths(input, &fields, choice > 3 && has_length(field) ? index : field.parent, old_size);
}
