/* The ops that take complex tensors. A formula that was written for real numbers can be wrong for
 * complex ones without failing, so any op that is not listed refuses them. */
#include "tracer/ops/complex.h"

/* Beside those in complex_functions.c. A name stands for its in-place form too. */
static const char TAKERS[] =
    " complex polar real imag view_as_real view_as_complex"
    " add sub mul div true_divide pow eq ne logical_and logical_or logical_xor logical_not where"
    " square reciprocal rsqrt isnan isclose lerp"
    " sum mean prod var std any all count_nonzero vector_norm cumsum cumprod"
    " matmul mm bmm addmm baddbmm linear einsum fft ifft irfft"
    " full zeros ones empty full_like zeros_like ones_like empty_like eye"
    " new_full new_zeros new_ones new_empty empty_strided"
    " clone contiguous cast to copy fill zero detach view"
    " reshape flatten permute transpose movedim expand broadcast_tensors squeeze unsqueeze"
    " slice narrow select chunk split split_with_sizes unbind cat stack"
    " flip roll repeat tile repeat_interleave tril triu pad"
    " gather index index_select embedding masked_fill masked_select nonzero scatter scatter_add"
    " index_put index_copy index_add index_fill"
    " sparse_coo_tensor to_sparse to_dense coalesce ";

/* These would cast a complex number to the dtype of a real first operand. */
static const char CONVERTERS[] = " copy scatter index_fill index_put lerp ";

static bool is_listed(const char *list, const char *name) {
    int length = (int)strlen(name);
    length -= name[length - 1] == '_';
    return strstr(list, arena_format(&current_trace()->arena, " %.*s ", length, name)) != NULL;
}

static void refuse_lossy_number(const Call *call) {
    for (size_t i = 1; i < call->tensor_count; i++) {
        const tj_tensor *number = call->tensors[i];
        if (number != TJ_NONE && number->is_number && dtype_is_complex(number->dtype)) {
            abandon(TJ_INVALID, "a complex number does not fit %s",
                    tj_dtype_name(call->tensors[0]->dtype));
        }
    }
}

void refuse_unless_complex_is_taken(const Call *call) {
    tj_dtype dtype = call->is.dtype;
    for (size_t i = 0; i < call->tensor_count && !dtype_is_complex(dtype); i++) {
        dtype = call->tensors[i] == TJ_NONE ? dtype : call->tensors[i]->dtype;
    }
    if (!dtype_is_complex(dtype)) {
        return;
    }
    if (!is_listed(TAKERS, call->name) && !has_complex_function(call->name)) {
        abandon(TJ_INVALID, "does not take %s", tj_dtype_name(dtype));
    }
    if (is_listed(CONVERTERS, call->name) && !dtype_is_complex(call->tensors[0]->dtype)) {
        refuse_lossy_number(call);
    }
}
