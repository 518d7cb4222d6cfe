#include "tracer/eager_programs.h"

#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

#include "runtime/fork.h"

enum {
    BUCKETS = 4096,
    /* One with a kernel takes about 130 KB, and a few of the process's 65,530 mappings. */
    MOST_PROGRAMS = 2048
};

typedef _Atomic(EagerProgram *) Link;

static Link buckets[BUCKETS];
static _Atomic uint64_t additions; /* the clock of last_use */

/* A thread that enters joins the count that `phase` names, so the other count drains. A program is
 * freed once each has been seen at 0 since its eviction. */
static atomic_int visitors[2];
static atomic_int phase;
static _Thread_local int own_visits[2]; /* a handler that an op calls may fork */

static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;
static EagerProgram *just_evicted;
static EagerProgram *evicted_before;

static void lock_changes(void) {
    pthread_mutex_lock(&change_lock);
}

static void unlock_changes(void) {
    pthread_mutex_unlock(&change_lock);
}

static void forget_other_threads(void) {
    visitors[0] = own_visits[0];
    visitors[1] = own_visits[1];
    unlock_changes();
}

EARLY_CONSTRUCTOR static void keep_whole_across_fork(void) {
    pthread_atfork(lock_changes, unlock_changes, forget_other_threads);
}

int eager_programs_enter(void) {
    int ticket = phase;
    visitors[ticket]++;
    own_visits[ticket]++;
    return ticket;
}

void eager_programs_leave(int ticket) {
    own_visits[ticket]--;
    visitors[ticket]--;
}

static Link *bucket_of(const EagerKey *key) {
    return &buckets[XXH3_64bits(key->words, key->length * sizeof *key->words) % BUCKETS];
}

static bool matches(const EagerProgram *kept, const EagerKey *key) {
    return kept->key_length == key->length &&
           memcmp(kept->key, key->words, key->length * sizeof *key->words) == 0 &&
           (!kept->is_tuned || kept->size_class == key->size_class);
}

const EagerProgram *eager_programs_find(const EagerKey *key, const EagerProgram *previous) {
    EagerProgram *kept = previous ? previous->next : *bucket_of(key);
    while (kept && !matches(kept, key)) {
        kept = kept->next;
    }
    if (kept && kept->last_use != additions) {
        kept->last_use = additions;
    }
    return kept;
}

/* It keeps its link, for a thread that has come as far as it. */
static void evict_least_recently_used(void) {
    Link *oldest = NULL;
    for (Link *bucket = buckets; bucket < buckets + BUCKETS; bucket++) {
        for (Link *link = bucket; *link; link = &(*link)->next) {
            oldest = !oldest || (*link)->last_use < (*oldest)->last_use ? link : oldest;
        }
    }
    EagerProgram *evicted = *oldest;
    *oldest = evicted->next;
    evicted->next_evicted = just_evicted;
    just_evicted = evicted;
}

static EagerProgram *take_unreachable(void) {
    if (visitors[!phase] != 0) {
        return NULL;
    }
    EagerProgram *unreachable = evicted_before;
    evicted_before = just_evicted;
    just_evicted = NULL;
    phase = !phase;
    return unreachable;
}

static void free_evicted(EagerProgram *list) {
    for (EagerProgram *next; list; list = next) {
        next = list->next_evicted;
        tj_program_free(list->program);
        free(list);
    }
}

bool eager_programs_add(const EagerKey *key, tj_program *program, bool is_tuned) {
    size_t key_bytes = key->length * sizeof *key->words;
    EagerProgram *added = malloc(sizeof *added + key_bytes);
    if (!added) {
        return false;
    }
    *added = (EagerProgram){.program = program,
                            .is_tuned = is_tuned,
                            .size_class = key->size_class,
                            .key_length = key->length};
    memcpy(added->key, key->words, key_bytes);

    lock_changes();
    if (additions >= MOST_PROGRAMS) {
        evict_least_recently_used();
    }
    Link *bucket = bucket_of(key);
    added->last_use = ++additions;
    added->next = *bucket;
    *bucket = added;
    EagerProgram *unreachable = take_unreachable();
    unlock_changes();
    free_evicted(unreachable);
    return true;
}
