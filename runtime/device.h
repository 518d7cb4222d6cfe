/* Naming and checking devices. */
#pragma once

#include <tracejit/device.h>

#include "runtime/common.h"

#define HOST_DEVICE ((tj_device){TJ_CPU, 0})

enum {
    MAX_CUDA_DEVICES = 32
};

bool device_equal(tj_device a, tj_device b);
Label device_label(tj_device device);
/* Checks that the device is well formed, not that this machine has it. */
tj_status device_check(const char *function, tj_device device);
