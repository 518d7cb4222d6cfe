/* What the host calls in the plugin, which links TraceJIT. */
#pragma once

#include <stdbool.h>

bool plugin_has_device(const char *device);
/* Compiles x * factor + 1, and checks it eagerly, replayed and reloaded from text. */
bool plugin_computes_right(const char *device, int factor);
