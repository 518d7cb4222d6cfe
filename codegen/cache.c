#include "codegen/cache.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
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
static const char UNFINISHED[] = ".unfinished-";

static char directory[PATH_MAX];
static uint64_t limit;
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

static uint64_t read_limit(void) {
    const char *text = secure_getenv("TRACEJIT_CACHE_BYTES");
    if (!text || !text[0]) {
        return DEFAULT_LIMIT;
    }
    char *end;
    uint64_t bytes = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end) {
        warning("TRACEJIT_CACHE_BYTES is ignored: \"%s\" is not a number of bytes", text);
        return DEFAULT_LIMIT;
    }
    return bytes;
}

/* The path is made absolute, so that the cache does not move when the program changes directory. */
static void read_directory(void) {
    const char *chosen = secure_getenv("TRACEJIT_CACHE_DIR");
    const char *caches = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    char current[PATH_MAX];
    int length = 0;
    if (chosen && chosen[0] && chosen[0] != '/' && getcwd(current, sizeof current)) {
        length = snprintf(directory, sizeof directory, "%s/%s", current, chosen);
    } else if (chosen) {
        length = snprintf(directory, sizeof directory, "%s", chosen);
    } else if (caches && caches[0] == '/') {
        length = snprintf(directory, sizeof directory, "%s/tracejit", caches);
    } else if (home && home[0] == '/') {
        length = snprintf(directory, sizeof directory, "%s/.cache/tracejit", home);
    }
    directory[length < PATH_MAX ? length : 0] = '\0';
}

static void read_environment(void) {
    read_directory();
    limit = read_limit();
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

/* In a folder that is open to all, anyone could choose where a shard's name leads. */
static int open_root(bool creates) {
    if (!tj_cache_directory()) {
        return -1;
    }
    char path[PATH_MAX + 1];
    snprintf(path, sizeof path, "%s/", directory);
    if (creates) {
        make_directories(path);
    }
    struct stat status;
    if (stat(path, &status) != 0 || (status.st_mode & S_IWOTH)) {
        return -1;
    }
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_shard(uint64_t number, bool creates) {
    int root = open_root(creates);
    if (root < 0) {
        return -1;
    }
    char name[8];
    snprintf(name, sizeof name, "%02x", (unsigned)(number % SHARDS));
    if (creates) {
        mkdirat(root, name, S_IRWXU);
    }
    int shard = openat(root, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    close(root);
    return keep_if_private(shard, &(struct stat){0});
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
    int shard = open_shard(key.high, false);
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
    char *data = bytes > sizeof checksum && bytes <= limit / SHARDS ? malloc(bytes) : NULL;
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
    const char *name;
    uint64_t bytes;
    struct timespec last_use;
} Entry;

typedef struct {
    int shard;
    Arena arena;
    LIST(Entry) entries;
    uint64_t bytes;
} Survey;

/* True of entries and of what killed writers left, but not of the user's own files. */
static bool is_entry_name(const char *name) {
    if (strspn(name, "0123456789abcdef") != NAME_DIGITS) {
        return false;
    }
    const char *rest = name + NAME_DIGITS;
    return rest[0] == '\0' || strncmp(rest, UNFINISHED, strlen(UNFINISHED)) == 0;
}

static void close_folder(void *folder) {
    closedir(folder);
}

static void list_entries(void *context) {
    Survey *survey = context;
    DIR *folder = fdopendir(survey->shard);
    if (!folder) {
        close(survey->shard);
        return;
    }
    arena_own(&survey->arena, close_folder, folder);
    for (const struct dirent *file = readdir(folder); file; file = readdir(folder)) {
        struct stat status;
        if (is_entry_name(file->d_name) &&
            fstatat(survey->shard, file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            uint64_t bytes = (uint64_t)max_i64(status.st_size, status.st_blocks * BLOCK_BYTES);
            Entry entry = {arena_string(&survey->arena, file->d_name), bytes, status.st_mtim};
            PUSH(&survey->arena, survey->entries, entry);
            survey->bytes += bytes;
        }
    }
}

/* Takes over the descriptor, which closes with the survey's arena. Where memory runs out the list
 * is short, and the caller sees no error. */
static void survey_shard(Survey *survey) {
    Error before = error_save();
    Error *latch = error_latch(NULL);
    attempt(list_entries, survey);
    error_latch(latch);
    error_restore(&before);
}

static int compare_last_use(const void *left, const void *right) {
    struct timespec a = ((const Entry *)left)->last_use;
    struct timespec b = ((const Entry *)right)->last_use;
    if (a.tv_sec != b.tv_sec) {
        return a.tv_sec < b.tv_sec ? -1 : 1;
    }
    return (int)(a.tv_nsec - b.tv_nsec);
}

static void evict_least_recently_used(Survey *survey) {
    if (survey->bytes <= limit / SHARDS) {
        return;
    }
    qsort(survey->entries.items, (size_t)survey->entries.count, sizeof(Entry), compare_last_use);
    for (int i = 0; i < survey->entries.count && survey->bytes > limit / SHARDS; i++) {
        unlinkat(survey->shard, survey->entries.items[i].name, 0);
        survey->bytes -= survey->entries.items[i].bytes;
    }
}

/* There is no fsync: after a crash the checksum tells. */
static void write_entry(int shard, CacheKey key, Code code) {
    char temporary[NAME_DIGITS + 32];
    snprintf(temporary, sizeof temporary, "%.32s%s%d", name_of(key).text, UNFINISHED,
             (int)gettid());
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

/* A write past the process's limit on file sizes would kill it with SIGXFSZ. */
static bool is_small_enough(Code code) {
    struct rlimit largest_file;
    uint64_t bytes = code.bytes + sizeof(uint64_t);
    return bytes <= limit / SHARDS && getrlimit(RLIMIT_FSIZE, &largest_file) == 0 &&
           bytes <= largest_file.rlim_cur;
}

void cache_write(CacheKey key, Code code) {
    Survey survey = {.shard = is_small_enough(code) ? open_shard(key.high, true) : -1};
    if (survey.shard < 0) {
        return;
    }
    write_entry(survey.shard, key, code);
    survey_shard(&survey);
    evict_least_recently_used(&survey);
    arena_free(&survey.arena);
}

CacheUsage cache_usage(void) {
    CacheUsage usage = {0};
    for (uint64_t number = 0; number < SHARDS; number++) {
        Survey survey = {.shard = open_shard(number, false)};
        if (survey.shard >= 0) {
            survey_shard(&survey);
        }
        usage.entries += (uint64_t)survey.entries.count;
        usage.bytes += survey.bytes;
        arena_free(&survey.arena);
    }
    usage.limit = limit;
    return usage;
}
