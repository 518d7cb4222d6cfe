#include "runtime/footprints.h"

enum {
    FEW_WRITTEN = 16
};

struct Footprint {
    uintptr_t begin;
    uintptr_t end;
    bool is_written;
};

Footprints footprints_begin(int written_count, int total_count) {
    bool pays = written_count > FEW_WRITTEN;
    return (Footprints){pays ? host_acquire((size_t)total_count * sizeof(Footprint)) : NULL, 0};
}

int footprints_add(Footprints *list, tj_tensor *const *tensors, int count) {
    int first = list->count;
    for (int i = 0; list->items && i < count; i++) {
        const tj_tensor *t = tensors[i];
        uintptr_t begin = (uintptr_t)t->data;
        size_t bytes = begin ? tensor_span_bytes(t) : 0;
        list->items[list->count++] = (Footprint){begin, begin + bytes, false};
    }
    return first;
}

void footprints_mark_written(const Footprints *list, int place) {
    if (list->items) {
        list->items[place].is_written = true;
    }
}

/* Shell's sort, since qsort calls malloc and a warm replay must not. */
static void sort_by_address(Footprint *items, int count) {
    for (int gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (int i = gap; i < count; i++) {
            Footprint moved = items[i];
            int at = i;
            for (; at >= gap && items[at - gap].begin > moved.begin; at -= gap) {
                items[at] = items[at - gap];
            }
            items[at] = moved;
        }
    }
}

bool footprints_prove_apart(Footprints *list) {
    if (!list->items) {
        return false;
    }
    sort_by_address(list->items, list->count);
    uintptr_t reach = 0;
    uintptr_t written_reach = 0;
    bool meet = false;
    for (const Footprint *next = list->items; next < list->items + list->count; next++) {
        meet |= next->begin < next->end && next->begin < (next->is_written ? reach : written_reach);
        reach = next->end > reach ? next->end : reach;
        written_reach = next->is_written && next->end > written_reach ? next->end : written_reach;
    }
    host_release(list->items);
    *list = (Footprints){0};
    return !meet;
}
