#include "formats/safetensors_error.h"

#include <errno.h>
#include <string.h>

#include "runtime/error.h"

/* The name is cut short so that it cannot push the cause out of the message. */
tj_status safetensors_blame_tensor(const char *name) {
    return fail(tj_error_status(), "tensor \"%.200s\": %s", name, tj_error_message());
}

tj_status safetensors_blame_file(const char *path) {
    return fail(tj_error_status(), "%s: %s", path, tj_error_message());
}

tj_status safetensors_fail_with_errno(const char *action) {
    tj_status status = errno == ENOMEM ? TJ_NO_MEMORY : TJ_BAD_FILE;
    return fail(status, "cannot %s: %s", action, strerror(errno));
}
