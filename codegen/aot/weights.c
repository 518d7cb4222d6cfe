/* Lays the captured tensors out in one file. Each is stored as it lies in memory, since kernels
 * have its strides built in, and memory that several share is stored once. */
#include <stdlib.h>

#include "codegen/aot/aot.h"
#include "runtime/cuda.h"

typedef struct {
    tj_device device;
    uintptr_t start;
    uintptr_t end;
    int capture;
} Span;

static int compare_spans(const void *left, const void *right) {
    const Span *a = left;
    const Span *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Gives each capture the block of memory that holds it and all that overlap it. */
static Span **find_blocks(Arena *arena, const Plan *plan) {
    Span *spans = NEW(arena, Span, plan->capture_count);
    for (int i = 0; i < plan->capture_count; i++) {
        const tj_tensor *t = plan->captures[i];
        size_t bytes = tensor_span_bytes(t);
        spans[i] = (Span){t->device, (uintptr_t)t->data, (uintptr_t)t->data + bytes, i};
    }
    qsort(spans, (size_t)plan->capture_count, sizeof *spans, compare_spans);

    Span **blocks = NEW(arena, Span *, plan->capture_count);
    Span *block = spans;
    for (Span *span = spans; span < spans + plan->capture_count; span++) {
        block = span->start < block->end ? block : span;
        block->end = span->end > block->end ? span->end : block->end;
        blocks[span->capture] = block;
    }
    return blocks;
}

static Code content_of(Arena *arena, const Span *block) {
    Code content = {(const char *)block->start, block->end - block->start};
    if (block->device.type != TJ_CUDA) {
        return content;
    }
    char *copy = arena_allocate(arena, content.bytes);
    abandon_on_error(cuda_copy_and_wait(block->device.index, copy, content.data, content.bytes));
    return (Code){copy, content.bytes};
}

/* Gives the block's offset in the file. */
static int64_t append_block(Model *model, Stage *stage, const Span *block) {
    if (block->start == block->end) {
        return 0;
    }
    size_t offset = model->weight_bytes + -model->weight_bytes % WORKSPACE_ALIGNMENT;
    /* The schedule chose vector widths by where the tensors lie within a vector. */
    offset += block->start % VECTOR_ACCESS_BYTES;
    Code content = content_of(stage->arena, block);
    stage_write(stage, WEIGHTS_FILE, (int64_t)offset, content);
    model->weight_bytes = offset + content.bytes;
    return (int64_t)offset;
}

void write_weights(Package *package, Stage *stage) {
    const Plan *plan = &package->model.plan;
    Span **blocks = find_blocks(package->arena, plan);
    int64_t *offsets = NEW(package->arena, int64_t, plan->capture_count);
    Table placed = {0}; /* by block: the first capture in it */
    stage_write(stage, WEIGHTS_FILE, 0, (Code){0});
    /* In the order of the captures, not of their addresses, so that the output is reproducible. */
    for (int i = 0; i < plan->capture_count; i++) {
        const char *data = plan->captures[i]->data;
        TableValue *first = table_at_pointer(package->arena, &placed, blocks[i]);
        if (first->is_set) {
            offsets[i] = offsets[first->index] + (data - plan->captures[first->index]->data);
        } else {
            *first = (TableValue){.is_set = true, .index = i};
            offsets[i] = append_block(&package->model, stage, blocks[i]) +
                         (int64_t)((uintptr_t)data - blocks[i]->start);
        }
    }
    package->model.capture_offsets = offsets;
}
