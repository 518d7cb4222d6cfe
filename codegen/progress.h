/* What the back ends tell the user of their work. */
#pragma once

void count_compiled(int kernels);
void count_cached(int kernels);
void report_progress(int done, int total);
