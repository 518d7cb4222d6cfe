/* The defaults belong to a thread, since other users of the library may share the process. */
#include <tracejit/tensor.h>

#include "runtime/device.h"
#include "runtime/dtype.h"
#include "runtime/error.h"

static _Thread_local tj_options defaults;

tj_options tj_default_options(void) {
    return defaults;
}

tj_status tj_set_default_dtype(tj_dtype dtype) {
    if (dtype_check("set_default_dtype", dtype) != TJ_OK) {
        return tj_error_status();
    }
    if (!dtype_is_float(dtype)) {
        return fail(TJ_INVALID, "set_default_dtype: needs a float dtype, but got %s",
                    tj_dtype_name(dtype));
    }
    defaults.dtype = dtype;
    return TJ_OK;
}

tj_dtype tj_get_default_dtype(void) {
    return defaults.dtype;
}

tj_status tj_set_default_device(tj_device device) {
    tj_status status = device_check("set_default_device", device);
    if (status == TJ_OK) {
        defaults.device = device;
    }
    return status;
}

tj_device tj_get_default_device(void) {
    return defaults.device;
}
