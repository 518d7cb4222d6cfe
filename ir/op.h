/* The primitives. An op is one only if composing it would lose accuracy or speed, its gradient's
 * included; the rest are plain functions in tracer/ops. Operands of an elementwise primitive agree
 * in dtype and shape, except that a 0-d operand stands for every element. */
#pragma once

#include "runtime/dtype.h"

typedef enum {
    CLASS_SOURCE,    /* data that already lies in memory */
    CLASS_GENERATOR, /* computed from nothing but its index */
    CLASS_VIEW,      /* another index into its operand */
    CLASS_ELEMENTWISE,
    CLASS_REDUCTION, /* keeps the reduced dimensions, at size 1 */
    CLASS_OTHER,
    CLASS_KERNEL /* only in kernels */
} OpClass;

/* The dtypes that an op's operands may have. */
enum {
    ON_BOOL = 1,
    ON_INTEGER = 2,
    ON_FLOAT = 4, /* float32 and float64 */
    ON_NARROW = 8,
    ON_COMPLEX = 16, /* only moved and taken apart: arithmetic is done on the parts */
    ON_BITS = ON_BOOL | ON_INTEGER,
    ON_NUMBER = ON_INTEGER | ON_FLOAT,
    ON_WIDE = ON_BOOL | ON_NUMBER,
    ON_ANY = ON_WIDE | ON_NARROW | ON_COMPLEX
};

enum {
    VARIADIC = -1
};

/* Id, name, class, operands, dtypes, and rough instructions for each element. A function of C's
 * math library has that function's name. */
// clang-format off
#define FOR_EACH_OP(X) \
    X(INPUT,    "input",    SOURCE,      0, ANY,    0) \
    X(CAPTURE,  "capture",  SOURCE,      0, ANY,    0) \
    X(CONSTANT, "constant", GENERATOR,   0, ANY,    0) \
    X(SIZE,     "size",     GENERATOR,   0, ANY,    0) \
    X(IOTA,     "iota",     GENERATOR,   0, ANY,    1) \
    X(RESHAPE,  "reshape",  VIEW,        1, ANY,    0) \
    X(PERMUTE,  "permute",  VIEW,        1, ANY,    0) \
    X(EXPAND,   "expand",   VIEW,        1, ANY,    0) \
    X(SLICE,    "slice",    VIEW,        1, ANY,    0) \
    X(WINDOWS,  "windows",  VIEW,        1, ANY,    0)   /* this, pad and conv: see spatial.h */ \
    X(AS_STRIDED, "as_strided", VIEW,    1, ANY,    0)   /* of a vector */ \
    X(DETACH,   "detach",   VIEW,        1, ANY,    0) \
    X(CLONE,    "clone",    ELEMENTWISE, 1, ANY,    0) \
    X(TO,       "to",       ELEMENTWISE, 1, ANY,    0)   /* a copy on another device */ \
    X(CAST,     "cast",     ELEMENTWISE, 1, ANY,    1) \
    X(REAL,     "real",     ELEMENTWISE, 1, COMPLEX, 1) \
    X(IMAG,     "imag",     ELEMENTWISE, 1, COMPLEX, 1) \
    X(COMPLEX,  "complex",  ELEMENTWISE, 2, FLOAT,  1) \
    X(NEG,      "neg",      ELEMENTWISE, 1, NUMBER, 1) \
    X(ABS,      "abs",      ELEMENTWISE, 1, NUMBER, 1) \
    X(NOT,      "not",      ELEMENTWISE, 1, BITS,   1) \
    X(ASSERT,   "assert",   ELEMENTWISE, 1, BOOL,   1)   /* its operand; a false one fails the run */ \
    X(FLOOR,    "floor",    ELEMENTWISE, 1, FLOAT,  1) \
    X(CEIL,     "ceil",     ELEMENTWISE, 1, FLOAT,  1) \
    X(RINT,     "rint",     ELEMENTWISE, 1, FLOAT,  1) \
    X(TRUNC,    "trunc",    ELEMENTWISE, 1, FLOAT,  1) \
    X(SQRT,     "sqrt",     ELEMENTWISE, 1, FLOAT,  8) \
    X(EXP,      "exp",      ELEMENTWISE, 1, FLOAT,  16) \
    X(LOG,      "log",      ELEMENTWISE, 1, FLOAT,  24) \
    X(TANH,     "tanh",     ELEMENTWISE, 1, FLOAT,  24) \
    X(ERF,      "erf",      ELEMENTWISE, 1, FLOAT,  24) \
    X(EXP2,     "exp2",     ELEMENTWISE, 1, FLOAT,  100) \
    X(EXPM1,    "expm1",    ELEMENTWISE, 1, FLOAT,  24) \
    X(LOG2,     "log2",     ELEMENTWISE, 1, FLOAT,  100) \
    X(LOG10,    "log10",    ELEMENTWISE, 1, FLOAT,  100) \
    X(LOG1P,    "log1p",    ELEMENTWISE, 1, FLOAT,  40) \
    X(SIN,      "sin",      ELEMENTWISE, 1, FLOAT,  100) \
    X(COS,      "cos",      ELEMENTWISE, 1, FLOAT,  100) \
    X(TAN,      "tan",      ELEMENTWISE, 1, FLOAT,  100) \
    X(ASIN,     "asin",     ELEMENTWISE, 1, FLOAT,  100) \
    X(ACOS,     "acos",     ELEMENTWISE, 1, FLOAT,  100) \
    X(ATAN,     "atan",     ELEMENTWISE, 1, FLOAT,  100) \
    X(SINH,     "sinh",     ELEMENTWISE, 1, FLOAT,  100) \
    X(COSH,     "cosh",     ELEMENTWISE, 1, FLOAT,  100) \
    X(ERFC,     "erfc",     ELEMENTWISE, 1, FLOAT,  100) \
    X(RELU,     "relu",     ELEMENTWISE, 1, NUMBER, 2)   /* these three have their own gradients, */ \
    X(SIGMOID,  "sigmoid",  ELEMENTWISE, 1, FLOAT,  26)  /* and lowering composes them */ \
    X(SOFTPLUS, "softplus", ELEMENTWISE, 1, FLOAT,  56) \
    X(POW,      "pow",      ELEMENTWISE, 2, FLOAT,  100) \
    X(ATAN2,    "atan2",    ELEMENTWISE, 2, FLOAT,  100) \
    X(ADD,      "add",      ELEMENTWISE, 2, NUMBER, 1) \
    X(SUB,      "sub",      ELEMENTWISE, 2, NUMBER, 1) \
    X(MUL,      "mul",      ELEMENTWISE, 2, NUMBER, 1) \
    X(DIV,      "div",      ELEMENTWISE, 2, NUMBER, 8)   /* integers truncate */ \
    X(FMOD,     "fmod",     ELEMENTWISE, 2, NUMBER, 100) \
    X(MAX,      "max",      ELEMENTWISE, 2, WIDE,   2)   /* NaN wins */ \
    X(MIN,      "min",      ELEMENTWISE, 2, WIDE,   2) \
    X(AND,      "and",      ELEMENTWISE, 2, BITS,   1) \
    X(OR,       "or",       ELEMENTWISE, 2, BITS,   1) \
    X(XOR,      "xor",      ELEMENTWISE, 2, BITS,   1) \
    X(SHL,      "shl",      ELEMENTWISE, 2, INTEGER, 3)  /* a count out of range shifts all out */ \
    X(SHR,      "shr",      ELEMENTWISE, 2, INTEGER, 2) \
    X(EQ,       "eq",       ELEMENTWISE, 2, WIDE,   1) \
    X(NE,       "ne",       ELEMENTWISE, 2, WIDE,   1) \
    X(LT,       "lt",       ELEMENTWISE, 2, WIDE,   1) \
    X(LE,       "le",       ELEMENTWISE, 2, WIDE,   1) \
    X(FMA,      "fma",      ELEMENTWISE, 3, FLOAT,  1)   /* a * b + c, inside one user op */ \
    X(WHERE,    "where",    ELEMENTWISE, 3, ANY,    1)   /* the first operand is bool */ \
    X(PHILOX,   "philox",   ELEMENTWISE, 3, INTEGER, 32) /* key, stream, position: int32 bits */ \
    X(SUM,      "sum",      REDUCTION,   1, NUMBER, 1) \
    X(PROD,     "prod",     REDUCTION,   1, NUMBER, 1) \
    X(AMAX,     "amax",     REDUCTION,   1, WIDE,   2) \
    X(AMIN,     "amin",     REDUCTION,   1, WIDE,   2) \
    X(MATMUL,   "matmul",   OTHER,       2, ANY,    1) \
    X(CONV,     "conv",     OTHER,       2, ANY,    1) \
    X(CONV_TRANSPOSE, "conv_transpose", OTHER, 2, ANY, 1) \
    X(CONV_WEIGHT, "conv_weight", OTHER, 2, ANY,    1) \
    X(PACKED_MATMUL, "packed_matmul", OTHER, 2, ANY, 1)  /* see passes/products/pack_matmuls.c */ \
    X(PACKED_CONV, "packed_conv", OTHER, 2, FLOAT,  1)   /* see passes/products/packed_convolution.h */ \
    X(WINOGRAD, "winograd", OTHER,       1, FLOAT,  1)   /* see winograd.h */ \
    X(EIGH,     "eigh",     OTHER,       1, FLOAT,  100) /* these three: all parts in one vector */ \
    X(EIGVALSH, "eigvalsh", OTHER,       1, FLOAT,  100) \
    X(SVD,      "svd",      OTHER,       1, FLOAT,  100) \
    X(PDIST,    "pdist",    OTHER,       1, FLOAT,  1)   /* these three: see distance.h */ \
    X(CDIST,    "cdist",    OTHER,       2, FLOAT,  1) \
    X(CDIST_GRAD, "cdist_grad", OTHER,   4, FLOAT,  1) \
    X(ATTENTION, "attention", OTHER,     VARIADIC, ANY, 1) /* only in passes: see attention.h */ \
    X(PAD,      "pad",      OTHER,       2, ANY,    2)   /* a tensor, and its fill */ \
    X(GATHER,   "gather",   OTHER,       2, ANY,    4) \
    X(CAT,      "cat",      OTHER,       VARIADIC, ANY, 0) \
    X(VIEW_AS_REAL, "view_as_real", OTHER, 1, COMPLEX, 1) /* the parts along a last dimension */ \
    X(VIEW_AS_COMPLEX, "view_as_complex", OTHER, 1, FLOAT, 1) \
    X(CUMSUM,   "cumsum",   OTHER,       1, NUMBER, 4) \
    X(CUMPROD,  "cumprod",  OTHER,       1, NUMBER, 4) \
    X(ARGSORT,  "argsort",  OTHER,       1, NUMBER, 32)  /* stable; as many places as its shape has */ \
    X(LEXSORT,  "lexsort",  OTHER,       1, NUMBER, 32)  /* the stable order of a matrix's rows */ \
    X(FFT,      "fft",      OTHER,       1, COMPLEX, 32) /* these four: unscaled, along the last dimension */ \
    X(IFFT,     "ifft",     OTHER,       1, COMPLEX, 32) \
    X(RFFT,     "rfft",     OTHER,       1, FLOAT,  32) \
    X(IRFFT,    "irfft",    OTHER,       1, COMPLEX, 32) \
    X(SCATTER,  "scatter",  OTHER,       3, ANY,    8)   /* base, index, source */ \
    X(ASSIGN,   "assign",   OTHER,       3, ANY,    0)   /* base, region, value */ \
    X(SURROGATE, "surrogate", OTHER,     2, ANY,    0)   /* a value, and what gets its gradient */ \
    X(WRITE,    "write",    OTHER,       2, ANY,    0)   /* a source, and its value after the run */ \
    X(EXPECT,   "expect",   OTHER,       1, ANY,    0)   /* a guard on one element */ \
    X(MEASURE,  "measure",  OTHER,       1, INTEGER, 0)  /* makes one element a size */ \
    X(AXIS,     "axis",     KERNEL,      0, ANY,    0) \
    X(ARGUMENT, "argument", KERNEL,      0, ANY,    0) \
    X(BITCAST,  "bitcast",  KERNEL,      1, ANY,    0) \
    X(LOAD,     "load",     KERNEL,      3, ANY,    1) \
    X(STORE,    "store",    KERNEL,      2, ANY,    1) \
    X(PUT,      "put",      KERNEL,      3, ANY,    8) \
    X(CHECK,    "check",    KERNEL,      2, ANY,    1) \
    X(DOT,      "dot",      KERNEL,      2, ANY,    1)
// clang-format on

#define OP_ENUMERATOR(id, ...) OP_##id,
typedef enum {
    FOR_EACH_OP(OP_ENUMERATOR)
} Op;
#undef OP_ENUMERATOR

typedef struct {
    const char *name;
    OpClass class;
    int arity;
    int dtypes;
    int cost;
} OpInfo;

const OpInfo *op_info(Op op);
bool op_accepts(Op op, tj_dtype dtype);
bool op_is_comparison(Op op);
bool op_is_commutative(Op op);
/* Whether its operands have a matmul's shapes. */
bool op_is_matmul(Op op);
/* Whether the result is the operand's memory, seen as real instead of complex or the reverse. */
bool op_reinterprets(Op op);
/* Of an elementwise op other than a cast, given the dtype of its last operand. */
tj_dtype op_result_dtype(Op op, tj_dtype operand);

/* How a scatter joins a new element with the one that is there. */
typedef enum {
    COMBINE_REPLACE,
    COMBINE_ADD,
    COMBINE_MUL,
    COMBINE_MAX,
    COMBINE_MIN,
    COMBINE_KINDS
} Combine;

/* What a scatter may assume of the indices along its dimension, to work in parallel. */
typedef enum {
    INDICES_ANY,
    INDICES_GROUPED,   /* equal ones are adjacent */
    INDICES_UNORDERED, /* their order does not matter: it replaces, and equal ones bring one value
                        */
    INDICES_KINDS
} Indices;

const char *indices_name(Indices indices);
const char *combine_name(Combine combine);
/* For any but COMBINE_REPLACE. */
Op combine_op(Combine combine, tj_dtype dtype);

/* How a reduction, or a kernel's dot, joins two partial results, and what it starts from. */
Op op_combiner(Op reduction);
int64_t op_identity(Op reduction, tj_dtype dtype);
