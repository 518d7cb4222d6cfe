#include "profile.h"

#include "fail.h"

#include <stdio.h>
#include <string.h>

#define REPEATS 9

typedef struct {
    size_t count;
    tj_launch_profile sum;
} total;

static void print_header(const char *first_column) {
    printf("\n%8s %10s %10s %8s  ops\n", first_column, "us", "MB", "GB/s");
}

static void print_line(size_t number, tj_launch_profile launch) {
    double bytes = (double)launch.bytes;
    printf("%8zu %10.1f %10.3f %8.1f  %s\n", number, launch.seconds * 1e6, bytes * 1e-6,
           bytes / launch.seconds * 1e-9, launch.ops);
}

static void add_launch(total *into, tj_launch_profile launch) {
    into->count++;
    into->sum.seconds += launch.seconds;
    into->sum.bytes += launch.bytes;
}

static int slowest_first(const void *left, const void *right) {
    double a = ((const total *)left)->sum.seconds;
    double b = ((const total *)right)->sum.seconds;
    return (a < b) - (a > b);
}

static void print_totals(const tj_profile *profile) {
    total *totals = allocate(profile->launch_count + 1, sizeof *totals);
    total all = {.sum.ops = "(all)"};
    size_t count = 0;
    for (size_t i = 0; i < profile->launch_count; i++) {
        tj_launch_profile launch = profile->launches[i];
        size_t place = 0;
        while (place < count && strcmp(totals[place].sum.ops, launch.ops) != 0)
            place++;
        if (place == count)
            totals[count++].sum.ops = launch.ops;
        add_launch(&totals[place], launch);
        add_launch(&all, launch);
    }
    totals[count++] = all;
    qsort(totals, count, sizeof *totals, slowest_first);
    print_header("launches");
    for (size_t i = 0; i < count; i++)
        print_line(totals[i].count, totals[i].sum);
    free(totals);
}

void print_profile(const trial *t) {
    tj_profile *profile = tj_program_profile(t->program, t->inputs, t->input_count, REPEATS);
    require(profile != NULL, t->work->name);
    print_header("launch");
    for (size_t i = 0; i < profile->launch_count; i++)
        print_line(i + 1, profile->launches[i]);
    print_totals(profile);
    free(profile);
}
