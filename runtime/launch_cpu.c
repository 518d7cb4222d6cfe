#include "runtime/launch.h"
#include "runtime/thread_pool.h"

typedef struct {
    CpuKernel *kernel;
    const int64_t *arguments;
    char *scratch;
    int64_t scratch_bytes;
} CpuJob;

static void run_tasks(void *context, int64_t begin, int64_t end, int worker) {
    const CpuJob *job = context;
    char *scratch = job->scratch ? job->scratch + worker * job->scratch_bytes : NULL;
    job->kernel(job->arguments, begin, end, scratch);
}

void launch_on_cpu(const Plan *plan, const Launch *launch, const int64_t *values,
                   const int64_t *words, char *workspace, int threads) {
    CpuJob job = {.kernel = (CpuKernel *)plan->kernels[launch->kernel],
                  .arguments = words,
                  .scratch = workspace ? workspace + values[plan->workspace_bytes_slot] : NULL,
                  .scratch_bytes = values[plan->scratch_bytes_slot]};
    parallel_for(values[launch->tasks_slot], threads, run_tasks, &job);
}
