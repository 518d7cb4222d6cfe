#include "tracer/kept_programs.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/fork.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void kept_lock(void) {
    pthread_mutex_lock(&lock);
}

void kept_unlock(void) {
    pthread_mutex_unlock(&lock);
}

EARLY_CONSTRUCTOR static void keep_lists_whole_across_fork(void) {
    pthread_atfork(kept_lock, kept_unlock, kept_unlock);
}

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

Programs kept_borrow(const Programs *kept) {
    kept_lock();
    Programs programs = *kept;
    for (int i = 0; i < programs.count; i++) {
        atomic_fetch_add(&programs.items[i]->references, 1);
    }
    kept_unlock();
    return programs;
}

/* Overwrites the item at `end`. */
static void put_first(Programs *programs, Traced *traced, int end) {
    memmove(programs->items + 1, programs->items, (size_t)end * sizeof *programs->items);
    programs->items[0] = traced;
}

void kept_mark_used(Programs *kept, Traced *traced) {
    kept_lock();
    for (int i = 1; i < kept->count; i++) {
        if (kept->items[i] == traced) {
            put_first(kept, traced, i);
        }
    }
    kept_unlock();
}

void kept_add(Programs *kept, Traced *traced) {
    atomic_fetch_add(&traced->references, 1);
    kept_lock();
    Traced *evicted = kept->count == MAX_KEPT ? kept->items[--kept->count] : NULL;
    put_first(kept, traced, kept->count++);
    kept->additions++;
    kept_unlock();
    traced_release(evicted);
}
