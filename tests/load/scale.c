#include "scale.h"

#include "support/folder.h"

#include <stdlib.h>

int short_or_full(int short_count, int full_count) {
    return getenv("TEST_FULL_SIZE") ? full_count : short_count;
}

void use_empty_disk_cache(void) {
    setenv("TRACEJIT_CACHE_DIR", scratch_folder(), 1);
}
