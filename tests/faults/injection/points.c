/* Decides which points fail. */
#include "points.h"

#include <stdatomic.h>
#include <string.h>

enum {
    LINE_SLOTS = 1 << 14,
    SAMPLED_FILE_POINTS = 8
};

typedef struct {
    const void *caller;
    int count;
} line;

static bool is_injecting;
static injection current;
static long passed;
static strike struck;
static line arena_lines[LINE_SLOTS];
static line file_lines[LINE_SLOTS];
static atomic_long allocations;

static line *line_of(line *lines, const void *caller) {
    size_t slot = (uintptr_t)caller % LINE_SLOTS;
    while (lines[slot].caller && lines[slot].caller != caller)
        slot = (slot + 1) % LINE_SLOTS;
    lines[slot].caller = caller;
    return &lines[slot];
}

void start_injecting(injection wanted) {
    if (wanted.kind == FAULT_FULL_DISK || wanted.kind == FAULT_KILL)
        memset(file_lines, 0, sizeof file_lines);
    current = wanted;
    passed = 0;
    struck = (strike){.point = -1};
    is_injecting = true;
}

strike stop_injecting(void) {
    is_injecting = false;
    return struck;
}

void forget_line(const void *caller) {
    line_of(arena_lines, caller)->count = 0;
}

void forget_lines(void) {
    memset(arena_lines, 0, sizeof arena_lines);
}

static bool is_due(void) {
    return struck.point < 0 && passed >= current.first_point;
}

static bool pass_point(const void *caller, bool strikes) {
    if (strikes)
        struck = (strike){passed, caller};
    passed++;
    return strikes || (current.lasts && struck.point >= 0);
}

bool point_fails(fault_kind kind, const void *caller) {
    return is_injecting && current.kind == kind && pass_point(caller, is_due());
}

bool arena_point_fails(const void *caller) {
    if (!is_injecting || current.kind != FAULT_MEMORY)
        return false;
    bool strikes = is_due() && (line_of(arena_lines, caller)->count++ == 0 || !current.samples);
    return pass_point(caller, strikes);
}

bool file_point_fails(const void *caller) {
    if (!is_injecting || (current.kind != FAULT_FULL_DISK && current.kind != FAULT_KILL))
        return false;
    bool is_sampled = line_of(file_lines, caller)->count++ < SAMPLED_FILE_POINTS;
    return pass_point(caller, is_due() && (is_sampled || !current.samples));
}

bool fault_is_a_kill(void) {
    return is_injecting && current.kind == FAULT_KILL;
}

bool has_struck(void) {
    return is_injecting && struck.point >= 0;
}

void count_allocations(long change) {
    allocations += change;
}

long held_allocations(void) {
    return allocations;
}
