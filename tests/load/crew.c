#include "crew.h"

#include "support/stream.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    pthread_t thread;
    int number;
    crew_work *work;
    void *shared;
} member;

static pthread_barrier_t start;
static void *streams[LARGEST_CREW];
static atomic_int failures;
static char first_failure[1024];

bool note_outcome(bool holds, const char *what, const char *file, int line) {
    if (!holds && failures++ == 0)
        snprintf(first_failure, sizeof first_failure, "%s:%d: %s; the thread's error is \"%s\"",
                 file, line, what, tj_error_message());
    return holds;
}

static void *serve(void *argument) {
    const member *self = argument;
    tj_device device = current_back_end()->device;
    if (streams[self->number])
        expect(tj_set_stream(device, streams[self->number]) == TJ_OK);
    pthread_barrier_wait(&start);
    self->work(self->number, self->shared);
    expect(tj_synchronize(device) == TJ_OK);
    return NULL;
}

static void run_members(int size, const pthread_attr_t *attributes, crew_work *work, void *shared) {
    for (int i = 1; runs_on_cuda() && i < size; i += 2)
        streams[i] = streams[i] ? streams[i] : new_stream();
    assert_ok(tj_synchronize(current_back_end()->device));

    member members[LARGEST_CREW];
    failures = 0;
    pthread_barrier_init(&start, NULL, size);
    for (int i = 0; i < size; i++) {
        members[i] = (member){.number = i, .work = work, .shared = shared};
        assert_int_equal(pthread_create(&members[i].thread, attributes, serve, &members[i]), 0);
    }
    for (int i = 0; i < size; i++)
        pthread_join(members[i].thread, NULL);
    pthread_barrier_destroy(&start);
    if (failures > 0)
        fail_msg("%d failures, first at %s", failures, first_failure);
}

void run_crew(int size, crew_work *work, void *shared) {
    run_members(size, NULL, work, shared);
}

void run_on_stack_of(size_t bytes, crew_work *work, void *shared) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, bytes), 0);
    run_members(1, &attributes, work, shared);
    pthread_attr_destroy(&attributes);
}

bool holds_values(const tj_tensor *t, const array *expected) {
    size_t bytes = (size_t)expected->count * sizeof(float);
    float *found = malloc(bytes + 1);
    bool is_equal = found && tj_read(t, found, bytes) == TJ_OK;
    for (int64_t i = 0; is_equal && i < expected->count; i++)
        is_equal = found[i] == expected->real[i];
    free(found);
    return is_equal;
}

bool holds_number(const tj_tensor *t, double expected) {
    double found = 0;
    return tj_item(t, &found) == TJ_OK && found == expected;
}

tj_tensor *result_of(tj_program *program, tensor_list inputs) {
    tj_tensor *output = NULL;
    return tj_run(program, inputs.items, inputs.count, &output, 1) == TJ_OK ? output : NULL;
}
