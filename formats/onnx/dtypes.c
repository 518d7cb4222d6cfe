#include "formats/onnx/dtypes.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LACKING = -1
};

/* By code. The later ones are newer than the schema that the library is built with. */
static const struct {
    const char *name;
    int dtype;
} TYPES[] = {
    {"UNDEFINED", LACKING},
    {"FLOAT", TJ_F32},
    {"UINT8", TJ_U8},
    {"INT8", TJ_I8},
    {"UINT16", TJ_U16},
    {"INT16", TJ_I16},
    {"INT32", TJ_I32},
    {"INT64", TJ_I64},
    {"STRING", LACKING},
    {"BOOL", TJ_BOOL},
    {"FLOAT16", TJ_F16},
    {"DOUBLE", TJ_F64},
    {"UINT32", TJ_U32},
    {"UINT64", TJ_U64},
    {"COMPLEX64", LACKING},
    {"COMPLEX128", LACKING},
    {"BFLOAT16", TJ_BF16},
    {"FLOAT8E4M3FN", LACKING},
    {"FLOAT8E4M3FNUZ", LACKING},
    {"FLOAT8E5M2", LACKING},
    {"FLOAT8E5M2FNUZ", LACKING},
    {"UINT4", LACKING},
    {"INT4", LACKING},
    {"FLOAT4E2M1", LACKING},
    {"FLOAT8E8M0", LACKING},
    {"UINT2", LACKING},
    {"INT2", LACKING},
};

static bool is_listed(int64_t code) {
    return code >= 0 && code < LENGTH(TYPES);
}

bool onnx_dtype_of_code(int64_t code, tj_dtype *dtype) {
    if (!is_listed(code) || TYPES[code].dtype == LACKING) {
        return false;
    }
    *dtype = (tj_dtype)TYPES[code].dtype;
    return true;
}

int32_t onnx_code_of_dtype(tj_dtype dtype) {
    int32_t code = LENGTH(TYPES) - 1;
    while (code > 0 && TYPES[code].dtype != (int)dtype) {
        code--;
    }
    return code;
}

Label onnx_code_label(int64_t code) {
    Label label;
    if (is_listed(code)) {
        snprintf(label.text, sizeof label.text, "%s", TYPES[code].name);
    } else {
        snprintf(label.text, sizeof label.text, "%" PRId64, code);
    }
    return label;
}
