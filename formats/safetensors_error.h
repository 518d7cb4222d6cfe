/* Messages of the form `FILE: tensor "NAME": CAUSE`, built from the inside out. */
#pragma once

#include <tracejit/error.h>

/* Each puts its subject in front of this thread's message, and returns the status. */
tj_status safetensors_blame_tensor(const char *name);
tj_status safetensors_blame_file(const char *path);

/* Raises errno as the reason why `action` could not be done. */
tj_status safetensors_fail_with_errno(const char *action);
