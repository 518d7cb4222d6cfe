/* DLPack's Python capsules. This is C because a capsule may be destroyed while an exception is
 * being raised, when no Python code may run. */
#include <stdbool.h>
#include <stddef.h>

#include "formats/dlpack.h"

/* From Python's stable ABI, declared here so that building needs no Python. */
typedef struct PyObject PyObject;
PyObject *PyCapsule_New(void *pointer, const char *name, void (*destructor)(PyObject *capsule));
int PyCapsule_IsValid(PyObject *capsule, const char *name);
void *PyCapsule_GetPointer(PyObject *capsule, const char *name);
int PyCapsule_SetName(PyObject *capsule, const char *name);

PyObject *capsule_new(void *managed, bool is_versioned, bool is_copy);
void *capsule_content(PyObject *capsule, bool is_versioned);
void capsule_mark_used(PyObject *capsule, bool is_versioned);

static const char *fresh_name(bool is_versioned) {
    return is_versioned ? "dltensor_versioned" : "dltensor";
}

/* NULL for a capsule of the other kind, or one that is used. */
void *capsule_content(PyObject *capsule, bool is_versioned) {
    const char *name = fresh_name(is_versioned);
    return PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
}

void capsule_mark_used(PyObject *capsule, bool is_versioned) {
    PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
}

static void delete_unless_used(PyObject *capsule) {
    struct DLManagedTensor *plain = capsule_content(capsule, false);
    struct DLManagedTensorVersioned *versioned = capsule_content(capsule, true);
    if (plain) {
        plain->deleter(plain);
    } else if (versioned) {
        versioned->deleter(versioned);
    }
}

PyObject *capsule_new(void *managed, bool is_versioned, bool is_copy) {
    if (is_versioned && is_copy) {
        ((struct DLManagedTensorVersioned *)managed)->flags |= DLPACK_COPIED_FLAG;
    }
    return PyCapsule_New(managed, fresh_name(is_versioned), delete_unless_used);
}
