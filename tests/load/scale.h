/* Each load test has a short form for every change, and a full one for the slow suite. */
#pragma once

/* The second if TEST_FULL_SIZE is 1, or a share of it for a value such as 0.25. */
int short_or_full(int short_count, int full_count);

/* Gives this process a disk cache that starts empty, so that it really compiles. Call it first. */
void use_empty_disk_cache(void);
