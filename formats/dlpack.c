/* Tensors to and from DLPack's structs. */
#include "formats/dlpack.h"

#include <inttypes.h>

#include <tracejit/dlpack.h>

#include "runtime/device.h"
#include "tracer/dispatch.h"

typedef struct DLManagedTensorVersioned Versioned;

static DLDataType describe_dtype(tj_dtype dtype) {
    static const uint8_t CODES[] = {[KIND_BOOL] = DLPACK_BOOL_CODE,
                                    [KIND_INTEGER] = kDLInt,
                                    [KIND_FLOAT] = kDLFloat,
                                    [KIND_COMPLEX] = kDLComplex};
    DLDataType type = {CODES[dtype_kind(dtype)], (uint8_t)(8 * tj_dtype_size(dtype)), 1};
    if (dtype == TJ_BF16) {
        type.code = kDLBfloat;
    } else if (type.code == kDLInt && !dtype_is_signed(dtype)) {
        type.code = kDLUInt;
    }
    return type;
}

static tj_status read_dtype(DLDataType type, tj_dtype *dtype) {
    for (*dtype = TJ_F32; tj_dtype_size(*dtype) > 0; ++*dtype) {
        DLDataType known = describe_dtype(*dtype);
        if (known.code == type.code && known.bits == type.bits && known.lanes == type.lanes) {
            return dtype_check("from_dlpack", *dtype);
        }
    }
    return fail(TJ_UNSUPPORTED, "from_dlpack: no dtype has code %d, %d bits and %d lanes",
                type.code, type.bits, type.lanes);
}

static tj_status read_device(DLDevice described, tj_device *device) {
    switch (described.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
        *device = HOST_DEVICE;
        return TJ_OK;
    case kDLCUDA:
    case kDLCUDAManaged:
        *device = (tj_device){TJ_CUDA, described.device_id};
        return device_check("from_dlpack", *device);
    default:
        return fail(TJ_UNSUPPORTED, "from_dlpack: device type %d is neither the CPU nor CUDA",
                    (int)described.device_type);
    }
}

static tj_status read_layout(const DLTensor *tensor, Layout *layout) {
    if (tensor->ndim > TJ_MAX_RANK) {
        return fail(TJ_UNSUPPORTED, "from_dlpack: the rank is %d, and the most is %d", tensor->ndim,
                    TJ_MAX_RANK);
    }
    if (tensor->ndim < 0 || (tensor->ndim > 0 && !tensor->shape)) {
        return fail(TJ_INVALID, "from_dlpack: the shape is malformed");
    }
    *layout = layout_row_major(tensor->ndim, tensor->shape);
    if (layout_check("from_dlpack", layout) != TJ_OK) {
        return tj_error_status();
    }
    /* A stride that no element is reached through may be anything. */
    for (int d = 0; tensor->strides && layout_numel(layout) > 0 && d < layout->rank; d++) {
        layout->strides[d] = layout->sizes[d] > 1 ? tensor->strides[d] : layout->strides[d];
        if (layout->strides[d] < 0) {
            return fail(TJ_UNSUPPORTED,
                        "from_dlpack: dimension %d has the negative stride %" PRId64
                        ": pass a copy",
                        d, layout->strides[d]);
        }
    }
    return layout_check("from_dlpack", layout);
}

static tj_tensor *import_tensor(const DLTensor *tensor, void (*deleter)(void *), void *managed) {
    tj_options options = {0};
    Layout layout = {0};
    if (read_dtype(tensor->dtype, &options.dtype) != TJ_OK ||
        read_device(tensor->device, &options.device) != TJ_OK ||
        read_layout(tensor, &layout) != TJ_OK) {
        return NULL;
    }
    char *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    return wrap_memory("from_dlpack", data, &layout, options, deleter, managed);
}

static void give_back(void *managed) {
    ((DLManagedTensor *)managed)->deleter(managed);
}

static void give_back_versioned(void *managed) {
    ((Versioned *)managed)->deleter(managed);
}

tj_tensor *tj_from_dlpack(DLManagedTensor *managed) {
    if (!managed) {
        fail_on_null("from_dlpack");
        return NULL;
    }
    return import_tensor(&managed->dl_tensor, managed->deleter ? give_back : NULL, managed);
}

tj_tensor *tj_from_dlpack_versioned(Versioned *managed) {
    if (!managed) {
        fail_on_null("from_dlpack");
        return NULL;
    }
    if (managed->version.major != 1) {
        fail(TJ_UNSUPPORTED, "from_dlpack: the struct has version %" PRIu32 ", and only 1 is known",
             managed->version.major);
        return NULL;
    }
    tj_tensor *t =
        import_tensor(&managed->dl_tensor, managed->deleter ? give_back_versioned : NULL, managed);
    if (t) {
        t->storage->is_read_only = managed->flags & DLPACK_READ_ONLY_FLAG;
    }
    return t;
}

/* What the consumer holds. The sizes are copied, since nothing keeps it from writing them. */
typedef struct {
    union {
        DLManagedTensor plain;
        Versioned versioned;
    };
    tj_tensor *tensor;
    Layout layout;
} Loan;

static tj_status hand_over(const tj_tensor *t, void *cuda_stream) {
    void *own = tj_get_stream(t->device);
    tj_status status = stream_queue_wait(t->device.index, cuda_stream, own);
    return status == TJ_OK ? tj_record_stream(t, cuda_stream) : status;
}

static Loan *lend(tj_tensor *t, void *cuda_stream) {
    if (check_real("to_dlpack", t) != TJ_OK) {
        return NULL;
    }
    if (t->device.type == TJ_META) {
        fail(TJ_INVALID, "to_dlpack: a meta tensor has no data");
        return NULL;
    }
    if (t->device.type == TJ_CUDA && hand_over(t, cuda_stream) != TJ_OK) {
        return NULL;
    }
    Loan *loan = host_acquire(sizeof *loan);
    /* A view of its own keeps the storage, even if tj_set_ gives the tensor another. */
    tj_tensor *view = loan ? tensor_view(t, &t->layout, 0) : NULL;
    if (!view) {
        host_release(loan);
        return NULL;
    }
    *loan = (Loan){.tensor = view, .layout = t->layout};
    return loan;
}

static DLTensor describe_loan(Loan *loan) {
    const tj_tensor *t = loan->tensor;
    return (DLTensor){.data = layout_numel(&loan->layout) > 0 ? t->data : NULL,
                      .device = {t->device.type == TJ_CUDA ? kDLCUDA : kDLCPU, t->device.index},
                      .ndim = loan->layout.rank,
                      .dtype = describe_dtype(t->dtype),
                      .shape = loan->layout.sizes,
                      .strides = loan->layout.strides};
}

static void end_loan(Loan *loan) {
    tj_release(loan->tensor);
    host_release(loan);
}

static void delete_plain(DLManagedTensor *managed) {
    end_loan(managed->manager_ctx);
}

static void delete_versioned(Versioned *managed) {
    end_loan(managed->manager_ctx);
}

DLManagedTensor *tj_to_dlpack(tj_tensor *t, void *cuda_stream) {
    if (tj_rank(t) >= 0 && tensor_is_read_only(t)) {
        fail(TJ_UNSUPPORTED, "to_dlpack: only the versioned struct can mark a tensor read-only");
        return NULL;
    }
    Loan *loan = lend(t, cuda_stream);
    if (!loan) {
        return NULL;
    }
    loan->plain = (DLManagedTensor){describe_loan(loan), loan, delete_plain};
    return &loan->plain;
}

Versioned *tj_to_dlpack_versioned(tj_tensor *t, void *cuda_stream) {
    Loan *loan = lend(t, cuda_stream);
    if (!loan) {
        return NULL;
    }
    loan->versioned = (Versioned){.version = {1, 0},
                                  .manager_ctx = loan,
                                  .deleter = delete_versioned,
                                  .flags = tensor_is_read_only(t) ? DLPACK_READ_ONLY_FLAG : 0,
                                  .dl_tensor = describe_loan(loan)};
    return &loan->versioned;
}
