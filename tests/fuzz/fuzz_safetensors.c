/* Changes the header, and keeps the length before it true. */
#include "words.h"

const char INPUT_PATH[] = "input.safetensors";

static Input header_of(const Input *file) {
    uint64_t length = 0;
    if (file->size < sizeof length) {
        return (Input){file->data, 0, 0};
    }
    memcpy(&length, file->data, sizeof length);
    size_t held = file->size - sizeof length;
    return (Input){file->data + sizeof length, length < held ? length : held, 0};
}

void mutate_structure(Input *input, const Input *donor) {
    Input old = header_of(input);
    Input other = header_of(donor);
    if (old.size == 0) {
        return;
    }
    Input header = {memcpy(malloc(input->capacity), old.data, old.size), old.size, input->capacity};
    size_t choice = random_below(3);
    if (choice == 0) {
        header.size = LLVMFuzzerMutate(header.data, header.size, header.capacity);
    } else if (choice == 1) {
        mutate_part(&header, &other, ',');
    } else {
        mutate_word(&header, &other);
    }
    uint64_t length = header.size;
    Span place = {sizeof length, sizeof length + old.size};
    if (replace_span(input, place, header.data, header.size)) {
        memcpy(input->data, &length, sizeof length);
    }
    free(header.data);
}
