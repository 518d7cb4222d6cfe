#include "runtime/device.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/cuda.h"
#include "runtime/error.h"
#include "runtime/stream_use.h"

static const char *const TYPE_NAMES[] = {[TJ_CPU] = "cpu", [TJ_CUDA] = "cuda", [TJ_META] = "meta"};

bool device_equal(tj_device a, tj_device b) {
    return a.type == b.type && a.index == b.index;
}

Label device_label(tj_device device) {
    Label label;
    if (device.type == TJ_CUDA) {
        snprintf(label.text, sizeof label.text, "cuda:%d", device.index);
    } else {
        snprintf(label.text, sizeof label.text, "%s", TYPE_NAMES[device.type]);
    }
    return label;
}

static int index_limit(tj_device_type type) {
    return type == TJ_CUDA ? MAX_CUDA_DEVICES : 1;
}

tj_status device_check(const char *function, tj_device device) {
    if ((int)device.type < 0 || (int)device.type >= LENGTH(TYPE_NAMES)) {
        return fail(TJ_INVALID, "%s: %d is not a device type", function, (int)device.type);
    }
    if (device.index < 0 || device.index >= index_limit(device.type)) {
        return fail(TJ_INVALID, "%s: there is no device %s:%d", function, TYPE_NAMES[device.type],
                    device.index);
    }
    return TJ_OK;
}

/* Reads "" or ":3". Gives -1 for anything else. */
static long parse_index(const char *suffix) {
    if (suffix[0] == '\0') {
        return 0;
    }
    if (suffix[0] != ':' || !isdigit((unsigned char)suffix[1])) {
        return -1;
    }
    char *end;
    long index = strtol(suffix + 1, &end, 10);
    return *end == '\0' ? index : -1;
}

tj_status tj_device_parse(const char *text, tj_device *device) {
    if (!text || !device) {
        return fail(TJ_INVALID, "device_parse: an argument is NULL");
    }
    for (int type = 0; type < LENGTH(TYPE_NAMES); type++) {
        size_t length = strlen(TYPE_NAMES[type]);
        long index = strncmp(text, TYPE_NAMES[type], length) == 0 ? parse_index(text + length) : -1;
        if (index >= 0 && index < index_limit((tj_device_type)type)) {
            *device = (tj_device){(tj_device_type)type, (int)index};
            return TJ_OK;
        }
    }
    return fail(TJ_INVALID, "device_parse: \"%s\" is not a device; try cpu, cuda, cuda:1 or meta",
                text);
}

static tj_status check_has_streams(const char *function, tj_device device) {
    tj_status status = device_check(function, device);
    if (status == TJ_OK && device.type != TJ_CUDA) {
        return fail(TJ_INVALID, "%s: %s has no streams", function, device_label(device).text);
    }
    return status;
}

tj_status tj_set_stream(tj_device device, void *cuda_stream) {
    tj_status status = check_has_streams("set_stream", device);
    if (status == TJ_OK) {
        cuda_set_current_stream(device.index, cuda_stream);
    }
    return status;
}

void *tj_get_stream(tj_device device) {
    bool is_gpu = device.type == TJ_CUDA && device.index >= 0 && device.index < MAX_CUDA_DEVICES;
    return is_gpu ? cuda_current_stream(device.index) : NULL;
}

tj_status tj_wait_stream(tj_device device, void *cuda_stream) {
    tj_status status = check_has_streams("wait_stream", device);
    return status == TJ_OK ? stream_queue_wait(device.index, tj_get_stream(device), cuda_stream)
                           : status;
}

tj_status tj_synchronize(tj_device device) {
    if (device_check("synchronize", device) != TJ_OK) {
        return tj_error_status();
    }
    return device.type == TJ_CUDA ? cuda_wait(device.index) : TJ_OK;
}
