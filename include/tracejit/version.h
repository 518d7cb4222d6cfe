/* The release of these headers, and of the library. */
#pragma once

#include <tracejit/base.h>

#define TJ_VERSION_MAJOR 0
#define TJ_VERSION_MINOR 1
#define TJ_VERSION_PATCH 0

TJ_BEGIN_API

/* Of the library that is loaded, such as "0.1.0". */
const char *tj_version(void);

TJ_END_API
