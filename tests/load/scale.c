#include "scale.h"

#include "support/folder.h"

#include <math.h>
#include <stdlib.h>

int short_or_full(int short_count, int full_count) {
    const char *share = getenv("TEST_FULL_SIZE");
    return share ? (int)fmax(short_count, ceil(strtod(share, NULL) * full_count)) : short_count;
}

void use_empty_disk_cache(void) {
    setenv("TRACEJIT_CACHE_DIR", scratch_folder(), 1);
}
