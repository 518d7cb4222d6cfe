#include "tracer/staged_run.h"

#include "runtime/copy.h"
#include "runtime/device.h"
#include "tracer/sure_copy.h"

static tj_tensor *original_of(const StagedRun *run, int source) {
    const StagedSource *staged = &run->staging->sources.items[source];
    return staged->input == NO_INPUT ? staged->capture : run->inputs[staged->input];
}

tj_status staged_begin(StagedRun *run, const tj_program *program, tj_tensor *const *inputs) {
    const Graph *graph = program->graph;
    *run = (StagedRun){program->staging, program->device, .output_count = graph->outputs.count};
    size_t download_bytes = (size_t)run->output_count * sizeof *run->downloads;
    run->inputs = host_acquire((size_t)graph->inputs.count * sizeof *run->inputs + download_bytes);
    if (!run->inputs) {
        return TJ_NO_MEMORY;
    }
    run->downloads = memset(run->inputs + graph->inputs.count, 0, download_bytes);
    int given = program_input_count(program);
    run->copies = run->inputs + given;
    for (int i = 0; i < given; i++) {
        run->inputs[i] = inputs[i];
    }
    for (int i = 0; i < run->staging->sources.count; i++) {
        run->copies[i] = tj_retain(original_of(run, i));
    }
    return TJ_OK;
}

void staged_end(const StagedRun *run) {
    for (int i = 0; run->inputs && i < run->staging->sources.count; i++) {
        tj_release(run->copies[i]);
    }
    for (int i = 0; run->inputs && i < run->output_count; i++) {
        tj_release(run->downloads[i].from);
        tj_release(run->downloads[i].to);
    }
    host_release(run->inputs);
}

static int count_overlaps(const tj_tensor *t, tj_tensor *const *others, ptrdiff_t count) {
    int overlaps = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        overlaps += tensors_may_overlap(t, others[i]);
    }
    return overlaps;
}

/* The plan sees only the copies, which never overlap and are never read-only. */
static tj_status check_written(const StagedRun *run, int source) {
    const Staging *staging = run->staging;
    const char *description = staging->sources.items[source].description;
    const tj_tensor *t = original_of(run, source);
    if (tensor_is_read_only(t) || t->is_number) {
        return fail(TJ_INVALID, "run: the program writes to %s, which is %s", description,
                    t->is_number ? "a number" : "read-only");
    }
    int overlaps = count_overlaps(t, run->inputs, run->copies - run->inputs) +
                   count_overlaps(t, staging->captures.items, staging->captures.count);
    if (overlaps > 1) { /* one is the tensor itself */
        return fail(
            TJ_INVALID,
            "run: the program writes to %s, which overlaps another input or captured tensor",
            description);
    }
    return TJ_OK;
}

tj_status staged_copy_in(StagedRun *run) {
    for (int i = 0; i < run->staging->sources.count; i++) {
        const StagedSource *source = &run->staging->sources.items[i];
        if (source->is_written && check_written(run, i) != TJ_OK) {
            return tj_error_status();
        }
        tj_options options = {.device = run->device};
        bool non_blocking = source->non_blocking && run->device.type == TJ_CUDA;
        tj_tensor *copy = copy_span_to(run->copies[i], options, non_blocking);
        if (!copy) {
            return tj_error_status();
        }
        tj_release(run->copies[i]);
        run->copies[i] = copy;
    }
    return TJ_OK;
}

static tj_status write_back(const StagedRun *run) {
    for (int i = 0; i < run->staging->sources.count; i++) {
        /* After a bad index, nothing is written back. */
        if (run->staging->sources.items[i].is_written &&
            (tj_synchronize(run->device) != TJ_OK ||
             copy_surely(original_of(run, i), run->copies[i]) != TJ_OK)) {
            return tj_error_status();
        }
    }
    return TJ_OK;
}

/* Replaces a view of `from` by the same view of `to`, which holds the same bytes. */
static tj_status move_view(tj_tensor **view, const tj_tensor *from, const tj_tensor *to) {
    const tj_tensor *old = *view;
    char *data = layout_numel(&old->layout) > 0 ? to->data + (old->data - from->data) : to->data;
    tj_tensor *moved = tensor_new(old->dtype, to->device, &old->layout, to->storage, data);
    if (!moved) {
        return tj_error_status();
    }
    tj_release(*view);
    *view = moved;
    return TJ_OK;
}

static bool awaits_download(const StagedRun *run, tj_tensor *const *outputs, int index) {
    return run->staging->outputs[index].is_on_host && outputs[index]->device.type == TJ_CUDA;
}

/* The bytes that outputs from `first` on reach in that one's storage. */
static tj_tensor shared_bytes(const StagedRun *run, tj_tensor *const *outputs, int first) {
    tj_tensor bytes = {.dtype = TJ_U8,
                       .device = run->device,
                       .storage = outputs[first]->storage,
                       .data = outputs[first]->data};
    char *end = bytes.data;
    for (int i = first; i < run->output_count; i++) {
        const tj_tensor *t = outputs[i];
        if (t->storage == bytes.storage) {
            char *own_end = t->data + tensor_span_bytes(t);
            bytes.data = t->data < bytes.data ? t->data : bytes.data;
            end = own_end > end ? own_end : end;
        }
    }
    bytes.layout = layout_row_major(1, &(int64_t){end - bytes.data});
    return bytes;
}

/* Outputs that share storage on the GPU do so on the host too. */
static tj_status add_download(const StagedRun *run, tj_tensor **outputs, int first) {
    tj_tensor bytes = shared_bytes(run, outputs, first);
    Download *download = &run->downloads[first];
    download->from = tensor_view(&bytes, &bytes.layout, 0);
    download->to = allocate_span_like(&bytes, (tj_options){.device = HOST_DEVICE},
                                      run->staging->outputs[first].non_blocking);
    if (!download->from || !download->to) {
        return tj_error_status();
    }
    tj_status status = TJ_OK;
    for (int i = first; i < run->output_count && status == TJ_OK; i++) {
        if (outputs[i]->storage == bytes.storage && awaits_download(run, outputs, i)) {
            status = move_view(&outputs[i], &bytes, download->to);
        }
    }
    return status;
}

static tj_status bring_to_host(const StagedRun *run, tj_tensor **outputs, int index) {
    for (int i = 0; i < run->staging->sources.count; i++) {
        if (outputs[index]->storage == run->copies[i]->storage) {
            return move_view(&outputs[index], run->copies[i], original_of(run, i));
        }
    }
    return add_download(run, outputs, index);
}

tj_status staged_make_room(const StagedRun *run, tj_tensor **outputs) {
    tj_status status = TJ_OK;
    for (int i = 0; i < run->output_count && status == TJ_OK; i++) {
        status = awaits_download(run, outputs, i) ? bring_to_host(run, outputs, i) : TJ_OK;
    }
    return status;
}

tj_status staged_copy_out(const StagedRun *run) {
    tj_status status = write_back(run);
    for (int i = 0; i < run->output_count && status == TJ_OK; i++) {
        const Download *download = &run->downloads[i];
        if (download->to) {
            status = copy_span(download->to, download->from, run->staging->outputs[i].non_blocking);
        }
    }
    return status;
}
