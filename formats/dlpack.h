/* DLPack's header, and what version 1 of its binary interface added to older ones, as Debian 12's.
 */
#pragma once

#include <dlpack/dlpack.h>

enum {
    DLPACK_BOOL_CODE = 6,
    DLPACK_READ_ONLY_FLAG = 1,
    DLPACK_COPIED_FLAG = 2
};

#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
    struct {
        uint32_t major;
        uint32_t minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif
