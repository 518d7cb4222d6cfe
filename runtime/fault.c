#include "runtime/fault.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"

typedef struct Fault {
    const struct Fault *previous;
    int32_t code;
    tj_status status;
    char message[];
} Fault;

static _Atomic(const Fault *) newest;

int32_t fault_code(const char *message) {
    return fault_code_of(TJ_OUT_OF_RANGE, message);
}

int32_t fault_code_of(tj_status status, const char *message) {
    const Fault *head = atomic_load(&newest);
    for (const Fault *known = head; known; known = known->previous) {
        if (strcmp(known->message, message) == 0) {
            return known->code;
        }
    }
    size_t bytes = strlen(message) + 1;
    Fault *fault = malloc(sizeof *fault + bytes);
    if (!fault) {
        return 0;
    }
    memcpy(fault->message, message, bytes);
    fault->status = status;
    do {
        fault->previous = head;
        fault->code = head ? head->code + 1 : 1;
    } while (!atomic_compare_exchange_weak(&newest, &head, fault));
    return fault->code;
}

static const Fault *find_fault(int32_t code) {
    for (const Fault *known = atomic_load(&newest); code && known; known = known->previous) {
        if (known->code == code) {
            return known;
        }
    }
    return NULL;
}

const char *fault_message(int32_t code) {
    const Fault *fault = find_fault(code);
    return fault ? fault->message : NULL;
}

tj_status fault_raise(int32_t code) {
    const Fault *fault = find_fault(code);
    return fault ? fail(fault->status, "%s", fault->message) : TJ_OK;
}
