#include "runtime/allocator.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/error.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#endif

/* Eight classes between powers of two waste at most an eighth of a block. */
enum {
    STEPS = 8,
    SMALLEST_LOG2 = 6,
    LARGEST_LOG2 = 56,
    CLASSES = LARGEST_LOG2 * STEPS
};
enum {
    HUGE_PAGE_BYTES = 2 << 20,
    CUDA_GRANULE_BYTES = 512
};

_Static_assert(sizeof(Block) <= HOST_ALIGNMENT, "a host block's header sits in front of its data");

typedef struct {
    Block *idle[CLASSES];
    size_t idle_bytes;
} Cache;

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static Cache host_cache;
static Cache cuda_caches[MAX_CUDA_DEVICES];

static void lock_caches(void) {
    pthread_mutex_lock(&cache_lock);
}

static void unlock_caches(void) {
    pthread_mutex_unlock(&cache_lock);
}

__attribute__((constructor)) static void keep_caches_whole_across_fork(void) {
    pthread_atfork(lock_caches, unlock_caches, unlock_caches);
}

static Cache *cache_of(tj_device device) {
    return device.type == TJ_CUDA ? &cuda_caches[device.index] : &host_cache;
}

static size_t class_bytes(int size_class) {
    size_t step = ((size_t)1 << (size_class / STEPS + SMALLEST_LOG2)) / STEPS;
    return step * (size_t)(STEPS + size_class % STEPS);
}

static int class_of(size_t bytes) {
    if (bytes <= class_bytes(0)) {
        return 0;
    }
    int log2 = 63 - __builtin_clzll(bytes - 1);
    size_t step = ((size_t)1 << log2) / STEPS;
    return (log2 - SMALLEST_LOG2) * STEPS + (int)((bytes - 1) / step) - STEPS + 1;
}

static Block *take_idle(Cache *cache, int size_class, const void *stream) {
    lock_caches();
    Block **link = &cache->idle[size_class];
    while (*link && (*link)->stream != stream) {
        link = &(*link)->next;
    }
    Block *block = *link;
    if (block) {
        *link = block->next;
        cache->idle_bytes -= class_bytes(size_class);
    }
    unlock_caches();
    return block;
}

/* Frees every idle block, if they add up to more than `allowed_bytes`. */
static void trim(Cache *cache, size_t allowed_bytes) {
    lock_caches();
    if (cache->idle_bytes <= allowed_bytes) {
        unlock_caches();
        return;
    }
    Cache emptied = *cache;
    *cache = (Cache){0};
    unlock_caches();

    for (int size_class = 0; size_class < CLASSES; size_class++) {
        for (Block *block = emptied.idle[size_class], *next; block; block = next) {
            next = block->next;
            if (block->device.type == TJ_CUDA) {
                cuda_free(block->device.index, block->data);
            }
            free(block);
        }
    }
}

static Block *new_host_block(size_t bytes) {
    /* The host rarely refuses memory before it swaps, so idle blocks get a limit of their own. */
    static _Atomic size_t idle_limit;
    if (idle_limit == 0) {
        idle_limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 4;
    }
    trim(&host_cache, idle_limit);

    bool is_huge = bytes >= HUGE_PAGE_BYTES;
    void *memory;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : HOST_ALIGNMENT,
                       HOST_ALIGNMENT + bytes) != 0) {
        return NULL;
    }
    if (is_huge) {
        madvise(memory, HOST_ALIGNMENT + bytes, MADV_HUGEPAGE);
    }
    Block *block = memory;
    block->data = (char *)memory + HOST_ALIGNMENT;
    return block;
}

static Block *new_cuda_block(int index, size_t bytes) {
    Block *block = malloc(sizeof *block);
    void *data = block ? cuda_allocate(index, bytes) : NULL;
    if (!data) {
        free(block);
        return NULL;
    }
    block->data = data;
    return block;
}

static Block *new_block(tj_device device, int size_class, void *stream) {
    size_t bytes = class_bytes(size_class);
    Block *block =
        device.type == TJ_CUDA ? new_cuda_block(device.index, bytes) : new_host_block(bytes);
    if (block) {
        block->device = device;
        block->size_class = size_class;
        block->stream = stream;
    }
    return block;
}

static Block *find_or_make(tj_device device, int size_class, void *stream) {
    Block *block = take_idle(cache_of(device), size_class, stream);
    if (!block) {
        block = new_block(device, size_class, stream);
    }
    if (!block) {
        trim(cache_of(device), 0);
        block = new_block(device, size_class, stream);
    }
    return block;
}

Block *block_acquire(tj_device device, size_t bytes) {
    void *stream = NULL;
    if (device.type == TJ_CUDA) {
        if (cuda_start(device.index) != TJ_OK) {
            return NULL;
        }
        stream = cuda_current_stream(device.index);
        bytes = bytes < CUDA_GRANULE_BYTES ? CUDA_GRANULE_BYTES : bytes;
    }
    Block *block = bytes >> LARGEST_LOG2 ? NULL : find_or_make(device, class_of(bytes), stream);
    if (!block) {
        fail(TJ_NO_MEMORY, "out of memory: %zu bytes on %s", bytes, device_label(device).text);
    } else if (device.type == TJ_CPU) {
        ASAN_POISON_MEMORY_REGION(block->data, class_bytes(block->size_class));
        ASAN_UNPOISON_MEMORY_REGION(block->data, bytes);
    }
    return block;
}

void block_release(Block *block) {
    if (!block) {
        return;
    }
    if (block->device.type == TJ_CPU) {
        ASAN_POISON_MEMORY_REGION(block->data, class_bytes(block->size_class));
    }
    Cache *cache = cache_of(block->device);
    lock_caches();
    block->next = cache->idle[block->size_class];
    cache->idle[block->size_class] = block;
    cache->idle_bytes += class_bytes(block->size_class);
    unlock_caches();
}

void *host_acquire(size_t bytes) {
    Block *block = block_acquire(HOST_DEVICE, bytes);
    return block ? block->data : NULL;
}

void host_release(void *data) {
    if (data) {
        block_release((Block *)((char *)data - HOST_ALIGNMENT));
    }
}

void tj_empty_cache(void) {
    trim(&host_cache, 0);
    for (int index = 0; index < MAX_CUDA_DEVICES; index++) {
        trim(&cuda_caches[index], 0);
    }
}
