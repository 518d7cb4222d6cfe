/* The programs that eager ops keep, by a key of words. Finding one takes no lock. Past a limit the
 * least recently used goes, and is freed once no thread can still be running it. */
#pragma once

#include "codegen/program.h"

typedef struct {
    int64_t *words;
    size_t length;
    uint64_t size_class;
} EagerKey;

typedef struct EagerProgram {
    _Atomic(struct EagerProgram *) next;
    struct EagerProgram *next_evicted;
    tj_program *program;
    _Atomic uint64_t last_use;
    bool is_tuned; /* to its example's sizes, so that other classes of size deserve their own */
    uint64_t size_class;
    size_t key_length;
    int64_t key[];
} EagerProgram;

/* What a thread finds or adds between these two stays valid until the second. */
int eager_programs_enter(void);
void eager_programs_leave(int ticket);

/* The next with this key, the newest first. `previous` is NULL to start with. */
const EagerProgram *eager_programs_find(const EagerKey *key, const EagerProgram *previous);
/* Takes over the program, unless memory runs out. */
bool eager_programs_add(const EagerKey *key, tj_program *program, bool is_tuned);
