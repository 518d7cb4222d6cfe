#include "tracer/kept_programs.h"

#include <stdlib.h>

void traced_release(Traced *traced) {
    if (traced && atomic_fetch_sub(&traced->references, 1) == 1) {
        tj_program_free(traced->program);
        free(traced);
    }
}

void programs_release(const Programs *programs) {
    for (int i = 0; i < programs->count; i++) {
        traced_release(programs->items[i]);
    }
}

Programs kept_borrow(KeptPrograms *kept) {
    pthread_mutex_lock(&kept->lock);
    Programs programs = kept->list;
    for (int i = 0; i < programs.count; i++) {
        atomic_fetch_add(&programs.items[i]->references, 1);
    }
    pthread_mutex_unlock(&kept->lock);
    return programs;
}

/* Overwrites the item at `end`. */
static void put_first(Programs *programs, Traced *traced, int end) {
    memmove(programs->items + 1, programs->items, (size_t)end * sizeof *programs->items);
    programs->items[0] = traced;
}

void kept_mark_used(KeptPrograms *kept, Traced *traced) {
    pthread_mutex_lock(&kept->lock);
    for (int i = 1; i < kept->list.count; i++) {
        if (kept->list.items[i] == traced) {
            put_first(&kept->list, traced, i);
        }
    }
    pthread_mutex_unlock(&kept->lock);
}

void kept_add(KeptPrograms *kept, Traced *traced) {
    atomic_fetch_add(&traced->references, 1);
    pthread_mutex_lock(&kept->lock);
    Programs *list = &kept->list;
    Traced *evicted = list->count == MAX_KEPT ? list->items[--list->count] : NULL;
    put_first(list, traced, list->count++);
    list->additions++;
    pthread_mutex_unlock(&kept->lock);
    traced_release(evicted);
}
