/* A limit is of use only if what passes it is refused before memory runs out. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>

/* AddressSanitizer reserves terabytes, so there it does nothing. */
static inline bool cap_memory_at_4_gb(void) {
#ifdef __SANITIZE_ADDRESS__
    return true;
#else
    const rlim_t bytes = 4000000000;
    return setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0;
#endif
}
