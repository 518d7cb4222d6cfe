/* Tensors and their lifetimes.
 *
 * Arguments are borrowed. A result belongs to this thread's innermost scope; the outermost one
 * closes when the thread ends. Any thread may retain, release or read a tensor. A traced value used
 * outside its trace is an error. */
#pragma once

#include <tracejit/device.h>
#include <tracejit/size.h>

TJ_BEGIN_API

/* A complex element is its real part, then its imaginary part: two floats or two doubles. */
typedef enum TJ_GROWING {
    TJ_F32 = 0,
    TJ_F64 = 1,
    TJ_F16 = 2,
    TJ_BF16 = 3,
    TJ_I8 = 4,
    TJ_I16 = 5,
    TJ_I32 = 6,
    TJ_I64 = 7,
    TJ_U8 = 8,
    TJ_BOOL = 9,
    TJ_C64 = 10,
    TJ_C128 = 11,
    TJ_U16 = 12,
    TJ_U32 = 13,
    TJ_U64 = 14
} tj_dtype;

/* Zeroed options mean float32 on the CPU: start from {0} in C, or from {} in C++. Whatever
 * takes them makes a dense tensor; sparse.h has its own factories. */
typedef struct {
    tj_device device;
    tj_dtype dtype;
    bool pinned; /* host memory that a GPU copies without waiting; tj_options_of gives false */
    int32_t reserved[4]; /* must be zero */
} tj_options;

/* This thread's defaults, which start as float32 and the CPU, and which no other thread sees. They
 * reach a factory only through tj_default_options. The dtype, a float one, is also what an op gives
 * where it turns integers into floats, as tj_div does. A trace keeps those that it was made with.
 */
tj_options tj_default_options(void);
tj_status tj_set_default_dtype(tj_dtype dtype);
tj_dtype tj_get_default_dtype(void);
tj_status tj_set_default_device(tj_device device);
tj_device tj_get_default_device(void);

/* Stands for an optional tensor that is left out. NULL means a failure, never an absence. */
extern tj_tensor tj_none_object;
#define TJ_NONE (&tj_none_object)
/* TJ_NONE, for languages that cannot take the address of a C variable. */
tj_tensor *tj_none(void);

typedef struct {
    size_t depth; /* private */
} tj_scope;

tj_scope tj_scope_open(void);
/* Releases the results that this thread has made since the scope opened, inner scopes' too. */
void tj_scope_close(tj_scope scope);
/* Closes the scope; `result` moves to the one around it. */
tj_tensor *tj_scope_return(tj_scope scope, tj_tensor *result);
/* Keeps a tensor beyond its scope, until a tj_release. It returns `t`, which may be NULL. */
tj_tensor *tj_retain(tj_tensor *t);
/* Undoes one tj_retain. Never release a result that you have not retained: its scope does that. */
void tj_release(tj_tensor *t);

const char *tj_dtype_name(tj_dtype dtype); /* PyTorch's: "float32" */
size_t tj_dtype_size(tj_dtype dtype);      /* in bytes */

typedef struct {
    int bits;
    double eps; /* from 1 to the next number */
    double min;
    double max;
    double smallest_normal;
    uint64_t reserved[3];
} tj_float_info;

typedef struct {
    int bits;
    int64_t min;
    uint64_t max;
    uint64_t reserved[3];
} tj_integer_info;

/* The range of a float dtype, or of a complex one's parts. */
tj_status tj_finfo(tj_dtype dtype, tj_float_info *info);
/* The range of an integer dtype. */
tj_status tj_iinfo(tj_dtype dtype, tj_integer_info *info);

int tj_rank(const tj_tensor *t);              /* -1 for NULL */
tj_options tj_options_of(const tj_tensor *t); /* zeroed for NULL */
/* Writes tj_rank(t) strides, counted in elements. An error in a trace. */
tj_status tj_strides(const tj_tensor *t, int64_t *strides);

/* Copies row-major host data. */
tj_tensor *tj_from_data(const void *host, tj_shape shape, tj_options options);
/* Wraps the caller's memory without a copy. `strides` counts elements and may be NULL, for
 * row-major. `deleter` may be NULL; it runs when the last view is gone, and not if this fails. */
tj_tensor *tj_from_blob(void *data, tj_shape shape, const int64_t *strides, tj_options options,
                        void (*deleter)(void *user), void *user);

/* The first element's address, on the tensor's device; it may be NULL for an empty or meta tensor.
 * An error in a trace, where a replay could not repeat what is done with it. */
void *tj_data_ptr(const tj_tensor *t);
/* Copies the tensor out, row-major; waits for the device. `bytes` must be its exact size. In a
 * trace this and tj_item compute the values from the examples, warn once, and guard them. */
tj_status tj_read(const tj_tensor *t, void *host, size_t bytes);
tj_status tj_item(const tj_tensor *t, double *value);

/* The tensor as PyTorch prints it, with a large one cut to its edges; waits for the device. In a
 * trace it shows no values, and guards nothing. The caller frees it with free(). */
char *tj_tensor_text(const tj_tensor *t);

/* Tells the allocator that another stream uses this GPU tensor: its memory is not reused until that
 * stream has done all that it holds when the last view goes. The stream must exist until then. */
tj_status tj_record_stream(const tj_tensor *t, void *cuda_stream);

TJ_END_API
