#include "codegen/batch.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <tracejit/device.h>

#include "codegen/progress.h"
#include "runtime/thread_pool.h"

typedef struct {
    const CodeRequest *request;
    CodeMaker *make;
    Arena scratch;
    Arena lasting;
    Error error;
} Job;

typedef struct {
    LIST(Job) jobs;
    atomic_int started;
    int kernel_count;
    atomic_int finished_kernels;
} Batch;

static void make_code(void *context) {
    Job *job = context;
    Code made = job->make(job->request->subject, &job->scratch);
    *job->request->code = (Code){arena_copy(&job->lasting, made.data, made.bytes), made.bytes};
    cache_write(job->request->key, made);
    count_compiled(job->request->kernel_count);
}

/* Jobs differ so much in length that each thread takes them one by one, whatever its range. */
static void run_jobs(void *context, int64_t begin, int64_t end, int worker) {
    (void)begin, (void)end;
    Batch *batch = context;
    for (int next = batch->started++; next < batch->jobs.count; next = batch->started++) {
        Job *job = &batch->jobs.items[next];
        if (attempt(make_code, job) != TJ_OK) {
            job->error = error_save();
        }
        arena_free(&job->scratch);
        int finished = batch->finished_kernels += job->request->kernel_count;
        if (worker == 0 && finished < batch->kernel_count) {
            report_progress(finished, batch->kernel_count);
        }
    }
}

static int compare_heaviest_first(const void *left, const void *right) {
    size_t a = ((const Job *)left)->request->weight;
    size_t b = ((const Job *)right)->request->weight;
    return (a < b) - (a > b);
}

static void run_batch(Batch *batch) {
    int count = batch->jobs.count;
    qsort(batch->jobs.items, (size_t)count, sizeof(Job), compare_heaviest_first);
    report_progress(0, batch->kernel_count);
    parallel_for(count, tj_get_num_threads(), run_jobs, batch);
    report_progress(batch->kernel_count, batch->kernel_count);
    for (int i = 0; i < count; i++) {
        const Error *error = &batch->jobs.items[i].error;
        if (error->status != TJ_OK) {
            abandon(error->status, "%s", error->message);
        }
    }
}

static void free_code(void *context) {
    const Batch *batch = context;
    for (int i = 0; i < batch->jobs.count; i++) {
        arena_free(&batch->jobs.items[i].lasting);
    }
}

void compile_batch(const CodeRequest *requests, int count, CodeMaker *make, Arena *arena) {
    Batch *batch = NEW(arena, Batch, 1);
    arena_own(arena, free_code, batch);
    for (int i = 0; i < count; i++) {
        if (cache_read(requests[i].key, arena, requests[i].code)) {
            count_cached(requests[i].kernel_count);
        } else {
            PUSH(arena, batch->jobs, (Job){.request = &requests[i], .make = make});
            batch->kernel_count += requests[i].kernel_count;
        }
    }
    if (batch->jobs.count > 0) {
        run_batch(batch);
    }
}

const char *kernel_symbol(const Kernel *kernel) {
    int length;
    const int64_t *signature = kernel_signature(kernel, &length);
    CacheKey key = cache_key("symbol", signature, (size_t)length * sizeof *signature);
    return arena_format(kernel->arena, "kernel_%016" PRIx64, key.low);
}
