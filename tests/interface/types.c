/* The values and layouts that programs have compiled into them. Add a line for a new one; never
 * change or remove a line that has been released. A new field takes the place of a reserved one. */
#include <tracejit/tracejit.h>

#define VALUE(name, value) _Static_assert(name == value, #name)
#define TYPE(name, size, alignment)                                                                \
    _Static_assert(sizeof(name) == size && _Alignof(name) == alignment, #name)
#define HAS_TYPE(expression, type) _Generic((expression), type: true, default: false)
#define FIELD(name, field, type, offset)                                                           \
    _Static_assert(offsetof(name, field) == offset && HAS_TYPE((name){0}.field, type),             \
                   #name "." #field)

_Static_assert(HAS_TYPE((tj_model *)0, void (*)(tj_tensor *const *, tj_tensor **, void *)),
               "tj_model");

VALUE(TJ_MAX_RANK, 8);
VALUE(TJ_END, 9223372036854775807);
VALUE(TJ_PADDING_SAME, -2147483648);

VALUE(TJ_OK, 0);
VALUE(TJ_INVALID, 1);
VALUE(TJ_GUARD_FAILED, 2);
VALUE(TJ_OUT_OF_RANGE, 3);
VALUE(TJ_NO_MEMORY, 4);
VALUE(TJ_BAD_FILE, 5);
VALUE(TJ_UNSUPPORTED, 6);
VALUE(TJ_DEVICE_ERROR, 7);
TYPE(tj_status, 4, 4);

VALUE(TJ_CPU, 0);
VALUE(TJ_CUDA, 1);
VALUE(TJ_META, 2);
TYPE(tj_device_type, 4, 4);

VALUE(TJ_F32, 0);
VALUE(TJ_F64, 1);
VALUE(TJ_F16, 2);
VALUE(TJ_BF16, 3);
VALUE(TJ_I8, 4);
VALUE(TJ_I16, 5);
VALUE(TJ_I32, 6);
VALUE(TJ_I64, 7);
VALUE(TJ_U8, 8);
VALUE(TJ_BOOL, 9);
VALUE(TJ_C64, 10);
VALUE(TJ_C128, 11);
VALUE(TJ_U16, 12);
VALUE(TJ_U32, 13);
VALUE(TJ_U64, 14);
TYPE(tj_dtype, 4, 4);

VALUE(TJ_STAGE_OPTIMIZED, 0);
VALUE(TJ_STAGE_KERNELS, 1);
VALUE(TJ_STAGE_PLAN, 2);
VALUE(TJ_STAGE_LLVM, 3);
VALUE(TJ_STAGE_CUDA, 4);
TYPE(tj_stage, 4, 4);

VALUE(TJ_BAG_SUM, 0);
VALUE(TJ_BAG_MEAN, 1);
VALUE(TJ_BAG_MAX, 2);
TYPE(tj_bag_mode, 4, 4);

VALUE(TJ_REDUCTION_NONE, 0);
VALUE(TJ_REDUCTION_MEAN, 1);
VALUE(TJ_REDUCTION_SUM, 2);
TYPE(tj_reduction, 4, 4);

VALUE(TJ_SCATTER_SUM, 0);
VALUE(TJ_SCATTER_PROD, 1);
VALUE(TJ_SCATTER_MEAN, 2);
VALUE(TJ_SCATTER_AMAX, 3);
VALUE(TJ_SCATTER_AMIN, 4);
TYPE(tj_scatter_reduction, 4, 4);

VALUE(TJ_FFT_BACKWARD, 0);
VALUE(TJ_FFT_FORWARD, 1);
VALUE(TJ_FFT_ORTHO, 2);
TYPE(tj_fft_norm, 4, 4);

VALUE(TJ_PAD_CONSTANT, 0);
VALUE(TJ_PAD_REFLECT, 1);
VALUE(TJ_PAD_REPLICATE, 2);
VALUE(TJ_PAD_CIRCULAR, 3);
TYPE(tj_pad_mode, 4, 4);

VALUE(TJ_INTERPOLATE_NEAREST, 0);
VALUE(TJ_INTERPOLATE_NEAREST_EXACT, 1);
VALUE(TJ_INTERPOLATE_LINEAR, 2);
VALUE(TJ_INTERPOLATE_CUBIC, 3);
VALUE(TJ_INTERPOLATE_AREA, 4);
TYPE(tj_interpolate_mode, 4, 4);

VALUE(TJ_CONTIGUOUS_FORMAT, 0);
VALUE(TJ_CHANNELS_LAST, 1);
VALUE(TJ_CHANNELS_LAST_3D, 2);
VALUE(TJ_PRESERVE_FORMAT, 3);
TYPE(tj_memory_format, 4, 4);

TYPE(tj_size, 16, 8);
FIELD(tj_size, expression, const void *, 0);
FIELD(tj_size, value, int64_t, 8);

TYPE(tj_shape, 136, 8);
FIELD(tj_shape, rank, int, 0);
FIELD(tj_shape, dims[0], tj_size, 8);

TYPE(tj_dims, 36, 4);
FIELD(tj_dims, count, int, 0);
FIELD(tj_dims, dims[0], int, 4);

TYPE(tj_device, 8, 4);
FIELD(tj_device, type, tj_device_type, 0);
FIELD(tj_device, index, int, 4);

TYPE(tj_options, 32, 4);
FIELD(tj_options, device, tj_device, 0);
FIELD(tj_options, dtype, tj_dtype, 8);
FIELD(tj_options, pinned, bool, 12);

TYPE(tj_scope, 8, 8);
FIELD(tj_scope, depth, size_t, 0);

TYPE(tj_float_info, 64, 8);
FIELD(tj_float_info, bits, int, 0);
FIELD(tj_float_info, eps, double, 8);
FIELD(tj_float_info, min, double, 16);
FIELD(tj_float_info, max, double, 24);
FIELD(tj_float_info, smallest_normal, double, 32);

TYPE(tj_integer_info, 48, 8);
FIELD(tj_integer_info, bits, int, 0);
FIELD(tj_integer_info, min, int64_t, 8);
FIELD(tj_integer_info, max, uint64_t, 16);

TYPE(tj_counters, 64, 8);
FIELD(tj_counters, kernels_compiled, uint64_t, 0);
FIELD(tj_counters, kernels_from_cache, uint64_t, 8);

TYPE(tj_jit_result, 64, 8);
FIELD(tj_jit_result, outputs, tj_tensor **, 0);
FIELD(tj_jit_result, n_outputs, size_t, 8);
FIELD(tj_jit_result, trace_number, size_t, 16);

TYPE(tj_launch_profile, 64, 8);
FIELD(tj_launch_profile, ops, const char *, 0);
FIELD(tj_launch_profile, seconds, double, 8);
FIELD(tj_launch_profile, bytes, uint64_t, 16);

/* The library allocates this one, so it may grow. */
FIELD(tj_profile, launch_count, size_t, 0);
FIELD(tj_profile, launches, const tj_launch_profile *, 8);

TYPE(tj_memory_need, 64, 8);
FIELD(tj_memory_need, workspace, uint64_t, 0);
FIELD(tj_memory_need, results, uint64_t, 8);
FIELD(tj_memory_need, captures, uint64_t, 16);
FIELD(tj_memory_need, peak_live, uint64_t, 24);
