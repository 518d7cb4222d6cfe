#include "codegen/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#include <tracejit/compiler.h>

/* Keys spread evenly over shards, so a write need only look through its own to keep the whole in
 * bounds. */
enum {
    SHARDS = 256,
    NAME_DIGITS = 32,
    BLOCK_BYTES = 512
};
static const uint64_t DEFAULT_LIMIT = UINT64_C(4) << 30;

static char directory[PATH_MAX];
static uint64_t shard_limit;
static uint64_t build_hash;

/* The linker's build id changes with any change to the code that generates kernels. */
static int hash_own_notes(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    uint64_t hash = 0;
    bool is_this_library = false;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE) {
            hash = XXH3_64bits_withSeed((const void *)start, segment->p_memsz, hash);
        }
        is_this_library |=
            segment->p_type == PT_LOAD && (uintptr_t)&build_hash - start < segment->p_memsz;
    }
    build_hash = hash;
    return is_this_library;
}

static void read_environment(void) {
    const char *chosen = secure_getenv("TRACEJIT_CACHE_DIR");
    const char *caches = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    const char *limit = secure_getenv("TRACEJIT_CACHE_BYTES");
    int length = 0;
    if (chosen) {
        length = snprintf(directory, sizeof directory, "%s", chosen);
    } else if (caches && caches[0] == '/') {
        length = snprintf(directory, sizeof directory, "%s/tracejit", caches);
    } else if (home && home[0] == '/') {
        length = snprintf(directory, sizeof directory, "%s/.cache/tracejit", home);
    }
    directory[length < PATH_MAX ? length : 0] = '\0';
    uint64_t bytes = limit ? strtoull(limit, NULL, 10) : 0;
    shard_limit = (bytes ? bytes : DEFAULT_LIMIT) / SHARDS;
    dl_iterate_phdr(hash_own_notes, NULL);
}

const char *tj_cache_directory(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return directory[0] ? directory : NULL;
}

CacheKey cache_key(const char *setting, const void *kernel, size_t bytes) {
    tj_cache_directory();
    XXH128_hash_t parts[] = {XXH3_128bits_withSeed(setting, strlen(setting), build_hash),
                             XXH3_128bits(kernel, bytes)};
    XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    return (CacheKey){hash.high64, hash.low64};
}

/* Passes on a descriptor of something that only this user can change, and closes any other. */
static int keep_if_private(int descriptor, struct stat *status) {
    if (descriptor >= 0 && (fstat(descriptor, status) != 0 || status->st_uid != geteuid() ||
                            (status->st_mode & (S_IWGRP | S_IWOTH)))) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static void make_directories(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static int open_shard(CacheKey key, bool creates) {
    char path[PATH_MAX + 8];
    if (!tj_cache_directory()) {
        return -1;
    }
    snprintf(path, sizeof path, "%s/%02x/", directory, (unsigned)(key.high % SHARDS));
    if (creates) {
        make_directories(path);
    }
    return keep_if_private(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), &(struct stat){0});
}

static Label name_of(CacheKey key) {
    Label name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64, key.high, key.low);
    return name;
}

/* Seeded with the key, so that an entry under another's name is damaged too. */
static uint64_t checksum_of(CacheKey key, Code code) {
    return XXH3_64bits_withSeed(code.data, code.bytes, key.low);
}

static int open_entry(CacheKey key, struct stat *status) {
    int shard = open_shard(key, false);
    if (shard < 0) {
        return -1;
    }
    int file = openat(shard, name_of(key).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(shard);
    return keep_if_private(file, status);
}

bool cache_read(CacheKey key, Arena *arena, Code *code) {
    struct stat status;
    int file = open_entry(key, &status);
    if (file < 0) {
        return false;
    }
    uint64_t checksum = 0;
    size_t bytes = (size_t)status.st_size;
    char *data = bytes > sizeof checksum && bytes <= shard_limit ? malloc(bytes) : NULL;
    bool is_read = data && read(file, data, bytes) == (ssize_t)bytes;
    futimens(file, NULL); /* eviction goes by this */
    close(file);
    arena_own(arena, free, data);
    if (!is_read) {
        return false;
    }
    *code = (Code){data, bytes - sizeof checksum};
    memcpy(&checksum, data + code->bytes, sizeof checksum);
    return checksum == checksum_of(key, *code);
}

typedef struct {
    uint64_t bytes;
    struct timespec oldest_time;
    char oldest[NAME_MAX + 1];
} Survey;

static bool is_earlier(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

/* Counts entries, and what killed writers left, but none of the user's own files. */
static Survey survey_shard(DIR *shard) {
    Survey survey = {0};
    rewinddir(shard);
    for (const struct dirent *file = readdir(shard); file; file = readdir(shard)) {
        struct stat status;
        if (strspn(file->d_name, "0123456789abcdef") != NAME_DIGITS ||
            fstatat(dirfd(shard), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            continue;
        }
        survey.bytes += (uint64_t)max_i64(status.st_size, status.st_blocks * BLOCK_BYTES);
        if (!survey.oldest[0] || is_earlier(status.st_mtim, survey.oldest_time)) {
            survey.oldest_time = status.st_mtim;
            snprintf(survey.oldest, sizeof survey.oldest, "%s", file->d_name);
        }
    }
    return survey;
}

static void evict_least_recently_used(DIR *shard) {
    Survey survey = survey_shard(shard);
    while (survey.bytes > shard_limit && unlinkat(dirfd(shard), survey.oldest, 0) == 0) {
        survey = survey_shard(shard);
    }
}

/* There is no fsync: after a crash the checksum tells. */
static void write_entry(int shard, CacheKey key, Code code) {
    char temporary[NAME_DIGITS + 32];
    snprintf(temporary, sizeof temporary, "%.32s.%d", name_of(key).text, (int)gettid());
    int file =
        openat(shard, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        return;
    }
    uint64_t checksum = checksum_of(key, code);
    struct iovec parts[] = {{(void *)code.data, code.bytes}, {&checksum, sizeof checksum}};
    bool is_whole = writev(file, parts, LENGTH(parts)) == (ssize_t)(code.bytes + sizeof checksum);
    if (close(file) != 0 || !is_whole ||
        renameat(shard, temporary, shard, name_of(key).text) != 0) {
        unlinkat(shard, temporary, 0);
    }
}

void cache_write(CacheKey key, Code code) {
    int descriptor = code.bytes < shard_limit ? open_shard(key, true) : -1;
    if (descriptor < 0) {
        return;
    }
    DIR *shard = fdopendir(descriptor);
    if (!shard) {
        close(descriptor);
        return;
    }
    write_entry(descriptor, key, code);
    evict_least_recently_used(shard);
    closedir(shard);
}
