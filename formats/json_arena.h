#pragma once

#include "ir/arena.h"

/* As attempt(), but what Jansson allocates on this thread meanwhile comes from an arena, and goes
 * with it at the end. Jansson's parser may crash if an allocation fails, and an arena's never
 * returns then. */
tj_status attempt_with_json(void (*work)(void *context), void *context);
