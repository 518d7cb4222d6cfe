#include "footprint.h"

#include "scale.h"
#include "support/folder.h"
#include "support/stream.h"
#include "support/support.h"

#include <dlfcn.h>
#include <err.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MEGABYTE = 1 << 20,
    /* For fragments, and for the blocks of runs that happen to overlap more than before. */
    SPARE_RESIDENT_BYTES = 64 * MEGABYTE,
    SPARE_GPU_BYTES = 8 * MEGABYTE
};

typedef size_t byte_counter(void);

/* NULL without a sanitizer. One replaces malloc, and holds on to freed memory. */
static byte_counter *sanitizers_counter(void) {
    return (byte_counter *)dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
}

static int64_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(sanitizers_counter() ? sanitizers_counter()() : heap.uordblks + heap.hblkhd);
}

static FILE *open_report(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(1, "%s", path);
    return file;
}

static int64_t resident_bytes(void) {
    char line[256] = "";
    FILE *file = open_report("/proc/self/statm");
    assert_non_null(fgets(line, sizeof line, file));
    fclose(file);
    return strtoll(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static int64_t mapped_code_bytes(void) {
    int64_t bytes = 0;
    char line[4096];
    FILE *file = open_report("/proc/self/maps");
    while (fgets(line, sizeof line, file)) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        bytes += strncmp(rest, " r-x", 4) == 0 ? (int64_t)(end - start) : 0;
    }
    fclose(file);
    return bytes;
}

static int64_t open_files(void) {
    size_t mark = cleanup_mark();
    size_t count = paths_matching("/proc/self/fd/[0-9]*").count;
    cleanup_since(mark);
    return (int64_t)count;
}

footprint measure_footprint(void) {
    footprint found = {.resident_bytes = resident_bytes()};
    tj_empty_cache();
    found.gpu_bytes = runs_on_cuda() ? gpu_bytes_in_use() : 0;
    found.mapped_code_bytes = mapped_code_bytes();
    found.open_files = open_files();
    found.heap_bytes = heap_bytes();
    return found;
}

static void show(const char *when, footprint found) {
    print_message("%-6s resident %.1f MB, heap %.3f MB, code %.3f MB, GPU %.1f MB, %d files\n",
                  when, (double)found.resident_bytes / MEGABYTE,
                  (double)found.heap_bytes / MEGABYTE, (double)found.mapped_code_bytes / MEGABYTE,
                  (double)found.gpu_bytes / MEGABYTE, (int)found.open_files);
}

void assert_flat_since(footprint before, int64_t spare_bytes) {
    footprint after = measure_footprint();
    show("before", before);
    show("after", after);
    assert_true(after.heap_bytes <= before.heap_bytes + spare_bytes);
    assert_true(after.mapped_code_bytes <= before.mapped_code_bytes + spare_bytes);
    assert_true(after.open_files <= before.open_files);
    if (!sanitizers_counter())
        assert_true(after.resident_bytes <= before.resident_bytes + SPARE_RESIDENT_BYTES);
    if (short_or_full(false, true))
        assert_true(after.gpu_bytes <= before.gpu_bytes + SPARE_GPU_BYTES);
}
