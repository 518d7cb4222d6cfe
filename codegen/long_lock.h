/* A lock for long work that may call the user's code, such as a trace or a compile. A fork cannot
 * wait for that, so the child finds the lock free instead. What it guards must therefore be whole
 * at all times. Zeroed memory is a free lock. */
#pragma once

typedef struct {
    unsigned held_in; /* which generation of processes took it; 0 if none has */
} LongLock;

void long_lock_take(LongLock *lock);
void long_lock_release(LongLock *lock);
