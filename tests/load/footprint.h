/* What the process holds, to show that a long run does not grow. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t resident_bytes; /* with the blocks that the library keeps for reuse */
    int64_t heap_bytes;     /* in use, once it has given those back */
    int64_t mapped_code_bytes;
    int64_t open_files;
    int64_t gpu_bytes; /* of every process, so only a full-size run checks it */
} footprint;

footprint measure_footprint(void);
/* Measures again, and prints both. The heap and the code may each have grown by `spare_bytes`:
 * malloc counts what its threads keep for reuse as in use. */
void assert_flat_since(footprint before, int64_t spare_bytes);
