#include "runtime/allocator.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/fork.h"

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
static Cache pinned_cache;
static Cache cuda_caches[MAX_CUDA_DEVICES];

static void lock_caches(void) {
    pthread_mutex_lock(&cache_lock);
}

static void unlock_caches(void) {
    pthread_mutex_unlock(&cache_lock);
}

EARLY_CONSTRUCTOR static void keep_caches_whole_across_fork(void) {
    pthread_atfork(lock_caches, unlock_caches, unlock_caches);
}

static Cache *cache_of(const Block *block) {
    if (block->is_pinned) {
        return &pinned_cache;
    }
    return block->device.type == TJ_CUDA ? &cuda_caches[block->device.index] : &host_cache;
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

static bool is_reusable(Block *block, const void *stream) {
    return block->stream == stream && (!block->uses || stream_uses_are_over(&block->uses));
}

static Block *take_idle(const Block *wanted) {
    Cache *cache = cache_of(wanted);
    int size_class = wanted->size_class;
    lock_caches();
    Block **link = &cache->idle[size_class];
    while (*link && !is_reusable(*link, wanted->stream)) {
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

static void free_block(Block *block) {
    stream_uses_wait(&block->uses);
    if (block->is_pinned) {
        cuda_free_pinned(block->device.index, block->data);
    } else if (block->device.type == TJ_CUDA) {
        cuda_free(block->device.index, block->data);
    }
    free(block);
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
            free_block(block);
        }
    }
}

static size_t host_memory_bytes(void) {
    static _Atomic size_t bytes;
    if (bytes == 0) {
        bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    }
    return bytes;
}

static Block *new_host_block(const Block *wanted, size_t bytes) {
    /* The host rarely refuses memory before it swaps, so idle blocks get a limit of their own. */
    trim(&host_cache, host_memory_bytes() / 4);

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
    *block = *wanted;
    block->data = (char *)memory + HOST_ALIGNMENT;
    return block;
}

static Block *new_cuda_block(const Block *wanted, size_t bytes) {
    if (wanted->is_pinned) {
        trim(&pinned_cache, host_memory_bytes() / 8);
    }
    Block *block = malloc(sizeof *block);
    if (!block) {
        return NULL;
    }
    *block = *wanted;
    int index = wanted->device.index;
    block->data =
        wanted->is_pinned ? cuda_allocate_pinned(index, bytes) : cuda_allocate(index, bytes);
    if (!block->data) {
        free(block);
        return NULL;
    }
    return block;
}

static Block *new_block(const Block *wanted) {
    size_t bytes = class_bytes(wanted->size_class);
    return wanted->device.type == TJ_CUDA ? new_cuda_block(wanted, bytes)
                                          : new_host_block(wanted, bytes);
}

/* A block like `wanted`, which has no data and no size class yet. */
static Block *find_or_make(Block *wanted, size_t bytes) {
    if (bytes >> LARGEST_LOG2) {
        return NULL;
    }
    bool is_granule = wanted->device.type == TJ_CUDA && bytes < CUDA_GRANULE_BYTES;
    wanted->size_class = class_of(is_granule ? CUDA_GRANULE_BYTES : bytes);
    Block *block = take_idle(wanted);
    if (!block) {
        block = new_block(wanted);
    }
    if (!block) {
        trim(cache_of(wanted), 0);
        block = new_block(wanted);
    }
    return block;
}

/* A GPU refuses all memory once a kernel has crashed, even another library's. Raises that. */
static bool has_crashed(tj_device device) {
    return device.type == TJ_CUDA && cuda_wait_for_device(device.index) != TJ_OK;
}

Block *block_acquire(tj_device device, size_t bytes) {
    Block wanted = {.device = device};
    if (device.type == TJ_CUDA) {
        if (cuda_start(device.index) != TJ_OK) {
            return NULL;
        }
        wanted.stream = cuda_stream_identity(device.index);
    }
    Block *block = find_or_make(&wanted, bytes);
    if (!block && !has_crashed(device)) {
        fail(TJ_NO_MEMORY, "out of memory: %zu bytes on %s", bytes, device_label(device).text);
    } else if (block && device.type == TJ_CPU) {
        ASAN_POISON_MEMORY_REGION(block->data, class_bytes(block->size_class));
        ASAN_UNPOISON_MEMORY_REGION(block->data, bytes);
    }
    return block;
}

Block *block_acquire_pinned(size_t bytes) {
    Block wanted = {.device = {TJ_CUDA, cuda_usual_device()}, .is_pinned = true};
    if (cuda_start(wanted.device.index) != TJ_OK) {
        fail(tj_error_status(), "pinned memory needs a GPU: %s", tj_error_message());
        return NULL;
    }
    Block *block = find_or_make(&wanted, bytes);
    if (!block && !has_crashed(wanted.device)) {
        fail(TJ_NO_MEMORY, "out of memory: %zu bytes of pinned memory", bytes);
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
    if (block->uses) {
        stream_uses_close(&block->uses);
    }
    Cache *cache = cache_of(block);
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
    trim(&pinned_cache, 0);
    for (int index = 0; index < MAX_CUDA_DEVICES; index++) {
        trim(&cuda_caches[index], 0);
    }
}
