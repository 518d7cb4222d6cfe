#include "codegen/long_lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t some_release = PTHREAD_COND_INITIALIZER;
static unsigned generation = 1;

static void free_every_lock(void) {
    generation++;
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&some_release, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, free_every_lock);
}

void long_lock_take(LongLock *lock) {
    pthread_mutex_lock(&mutex);
    while (lock->held_in == generation) {
        pthread_cond_wait(&some_release, &mutex);
    }
    lock->held_in = generation;
    pthread_mutex_unlock(&mutex);
}

void long_lock_release(LongLock *lock) {
    pthread_mutex_lock(&mutex);
    lock->held_in = 0;
    pthread_cond_broadcast(&some_release);
    pthread_mutex_unlock(&mutex);
}
