/* What reading and writing a header share: dtypes and sizes. */
#include "formats/safetensors_header.h"

#include <string.h>

static const char *const DTYPE_NAMES[] = {
    [TJ_F32] = "F32", [TJ_F64] = "F64", [TJ_F16] = "F16", [TJ_BF16] = "BF16", [TJ_I8] = "I8",
    [TJ_I16] = "I16", [TJ_I32] = "I32", [TJ_I64] = "I64", [TJ_U8] = "U8",     [TJ_BOOL] = "BOOL",
    [TJ_U16] = "U16", [TJ_U32] = "U32", [TJ_U64] = "U64", [TJ_C64] = "C64",
};

static const size_t DTYPE_COUNT = sizeof DTYPE_NAMES / sizeof DTYPE_NAMES[0];

bool safetensors_dtype_parse(const char *name, tj_dtype *dtype) {
    for (size_t i = 0; i < DTYPE_COUNT; i++) {
        if (DTYPE_NAMES[i] && strcmp(name, DTYPE_NAMES[i]) == 0) {
            *dtype = (tj_dtype)i;
            return true;
        }
    }
    return false;
}

const char *safetensors_dtype_name(tj_dtype dtype) {
    return (size_t)dtype < DTYPE_COUNT ? DTYPE_NAMES[dtype] : NULL;
}

/* A zero does not excuse the other sizes, since the strides are still their products. */
bool safetensors_entry_bytes(const SafetensorsEntry *entry, tj_dtype dtype, int64_t *bytes) {
    int64_t product = (int64_t)tj_dtype_size(dtype);
    bool is_empty = false;
    for (int dim = 0; dim < entry->rank; dim++) {
        if (entry->shape[dim] == 0) {
            is_empty = true;
        } else if (__builtin_mul_overflow(product, entry->shape[dim], &product)) {
            return false;
        }
    }
    *bytes = is_empty ? 0 : product;
    return true;
}
