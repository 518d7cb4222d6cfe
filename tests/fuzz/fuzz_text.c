#include "words.h"

const char INPUT_PATH[] = "input.tj";

void mutate_structure(Input *input, const Input *donor) {
    size_t choice = random_below(8);
    if (choice == 0) {
        input->size = LLVMFuzzerMutate(input->data, input->size, input->capacity);
    } else if (choice <= 2) {
        mutate_part(input, donor, choice == 1 ? '\n' : ',');
    } else {
        mutate_word(input, donor);
    }
}
