typedef float Real;
typedef int Pick; /* of a lane, and as wide */
#define FOR_EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)

#include "runtime/library/fft_lines.h"

void fft_float32_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    (void)scratch;
    run_tasks(arguments, begin, end);
}
