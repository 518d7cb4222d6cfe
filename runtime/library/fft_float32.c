typedef float Real;

#include "runtime/library/fft_lines.h"

void fft_float32_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    run_tasks(arguments, begin, end);
}
