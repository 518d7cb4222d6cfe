/* CMocka, after the headers that it needs but does not include, and the library under test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <tracejit/tracejit.h>

#define COUNT_OF(items) (sizeof(items) / sizeof((items)[0]))
