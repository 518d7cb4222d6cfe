/* The disk cache, as one process leaves it for the next. The library reads its environment once, so
 * each compile happens in a child: this program again, as `test_cache --compile TARGET`. */
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/child.h"
#include "support/folder.h"
#include "support/support.h"

enum {
    KERNELS = 2, /* of the model below */
    EXIT_NO_NVRTC = 77,
    SHARDS = 256,
    PAGE_BYTES = 4096
};

static const char *const ENTRIES = "cache/[0-9a-f][0-9a-f]/*";
static const char *own_path;

/* ---- The child. It prints how many kernels it compiled, and how many it found in the cache. */

MODEL(two_kernels) {
    out[0] = tj_mul(in[0], 3);
    out[1] = tj_sub(in[1], 1);
}

static bool gives_right_results(tj_program *program, tj_tensor *const *inputs) {
    tj_tensor *outputs[2];
    double tripled = 0;
    double lowered = 0;
    return tj_run(program, inputs, 2, outputs, 2) == TJ_OK &&
           tj_item(outputs[0], &tripled) == TJ_OK && tj_item(outputs[1], &lowered) == TJ_OK &&
           tripled == 15 && lowered == 6;
}

/* Root could otherwise write to a read-only folder. */
static bool drop_capabilities(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capset, &header, none) == 0;
}

static int compile_as_child(const char *target) {
    umask(0); /* so that only the library keeps its files private */
    bool is_cuda = strncmp(target, "sm_", 3) == 0;
    tj_tensor *inputs[] = {
        tj_from_data(&(float){5}, TJ_SHAPE(1), (tj_options){.dtype = TJ_F32}),
        tj_from_data(&(int32_t){7}, TJ_SHAPE(1), (tj_options){.dtype = TJ_I32}),
    };
    tj_graph *graph = tj_trace(two_kernels, NULL, inputs, 2, 2);
    tj_compile_options *options = tj_compile_options_new();
    tj_compile_options_set_device(options, (tj_device){is_cuda ? TJ_CUDA : TJ_CPU, 0});
    tj_compile_options_set_target(options, target);
    tj_program *program = drop_capabilities() ? tj_compile(graph, options) : NULL;
    bool works = program && (is_cuda || gives_right_results(program, inputs));
    tj_program_free(program);
    tj_compile_options_free(options);
    tj_graph_free(graph);

    tj_counters counters = tj_get_counters();
    printf("%d %d", (int)counters.kernels_compiled, (int)counters.kernels_from_cache);
    fputs(tj_error_message(), stderr);
    if (strstr(tj_error_message(), "cannot load NVRTC"))
        return EXIT_NO_NVRTC;
    return works && tj_error_status() == TJ_OK ? 0 : 1;
}

/* ---- The tests. */

static const char *const ALL_COMPILED = "2 0";
static const char *const ALL_CACHED = "0 2";
static const char *const ONE_OF_EACH = "1 1";
static const char *const IN_SCRATCH = "TRACEJIT_CACHE_DIR=cache";

static child start_compile(const char *setting, const char *target) {
    return start_child(WORDS("env", IN_SCRATCH, setting, own_path, "--compile", target));
}

static const char *compile_with(const char *setting, const char *target) {
    outcome result = finish_child(start_compile(setting, target));
    if (result.status == EXIT_NO_NVRTC)
        skip();
    const char *counts = output_of(result);
    assert_string_equal(result.err, "");
    return counts;
}

static const char *compile(void) {
    return compile_with(IN_SCRATCH, "native");
}

static path_list fill_cache(void) {
    enter_scratch_folder();
    assert_string_equal(compile(), ALL_COMPILED);
    path_list entries = paths_matching(ENTRIES);
    assert_int_equal(entries.count, KERNELS);
    return entries;
}

static struct stat status_of(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status;
}

static void change_modes(const char *pattern, mode_t mode) {
    path_list matches = paths_matching(pattern);
    for (size_t i = 0; i < matches.count; i++)
        assert_int_equal(chmod(matches.paths[i], mode), 0);
}

static void check_nothing_is_kept(const char *setting) {
    assert_string_equal(compile_with(setting, "native"), ALL_COMPILED);
    assert_string_equal(compile_with(setting, "native"), ALL_COMPILED);
    assert_int_equal(paths_matching(ENTRIES).count, 0);
}

TEST(a_second_process_compiles_nothing) {
    fill_cache();
    assert_string_equal(compile(), ALL_CACHED);
}

MODEL(one_kernel) {
    out[0] = tj_add(tj_mul(in[0], 11), 7);
}

MODEL(that_kernel_among_others) {
    out[0] = tj_neg(in[1]);
    out[1] = tj_add(tj_mul(in[0], 11), 7);
    out[2] = tj_sqrt(in[2]);
}

TEST(a_kernel_is_found_from_another_place_in_another_plan) {
    if (!tj_cache_directory())
        skip();
    tj_tensor *x = sample_tensor("i32[5]");
    build(one_kernel, INPUTS(x));
    tensor_list inputs = INPUTS(x, sample_tensor("i64[5]"), sample_tensor("f32[5]"));
    uint64_t before = tj_get_counters().kernels_from_cache;
    build_program(that_kernel_among_others, NULL, inputs, 3);
    assert_true(tj_get_counters().kernels_from_cache > before);
}

/* How many variants a GPU gets is the scheduler's business, so this goes by the zero. */
static bool is_cached_for(const char *architecture) {
    const char *counts = compile_with(IN_SCRATCH, architecture);
    assert_string_not_equal(counts, "0 0");
    return counts[0] == '0';
}

TEST(cuda_code_is_kept_for_each_architecture) {
    enter_scratch_folder();
    assert_false(is_cached_for("sm_90"));
    assert_true(is_cached_for("sm_90"));
    assert_int_equal(truncate(paths_matching(ENTRIES).paths[0], 100), 0);
    assert_false(is_cached_for("sm_90"));
    assert_true(is_cached_for("sm_90"));
    assert_false(is_cached_for("sm_80"));
}

TEST(eight_processes_fill_one_cache_with_cuda_code) {
    enter_scratch_folder();
    child children[8];
    int statuses[COUNT_OF(children)];
    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = start_compile(IN_SCRATCH, "sm_90");
    for (size_t i = 0; i < COUNT_OF(children); i++)
        statuses[i] = finish_child(children[i]).status;
    assert_true(is_cached_for("sm_90"));
    for (size_t i = 0; i < COUNT_OF(children); i++)
        assert_int_equal(statuses[i], 0);
}

TEST(another_cpu_target_misses) {
#ifndef __x86_64__
    skip();
#endif
    fill_cache();
    assert_string_equal(compile_with(IN_SCRATCH, "x86-64"), ALL_COMPILED);
    assert_string_equal(compile_with(IN_SCRATCH, "x86-64"), ALL_CACHED);
    assert_string_equal(compile(), ALL_CACHED);
}

TEST(eight_processes_fill_one_cache) {
    enter_scratch_folder();
    child children[8];
    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = start_compile(IN_SCRATCH, "native");
    for (size_t i = 0; i < COUNT_OF(children); i++)
        assert_int_equal(finish_child(children[i]).status, 0);
    assert_int_equal(paths_matching(ENTRIES).count, KERNELS);
    assert_string_equal(compile(), ALL_CACHED);
}

static void check_rebuilt(const char *counts) {
    assert_string_equal(compile(), counts);
    assert_string_equal(compile(), ALL_CACHED);
}

TEST(a_short_entry_is_rebuilt) {
    const char *entry = fill_cache().paths[0];
    const off_t lengths[] = {status_of(entry).st_size - 1, 8, 0};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        assert_int_equal(truncate(entry, lengths[i]), 0);
        check_rebuilt(ONE_OF_EACH);
    }
}

static void flip_bit(const char *path, off_t offset) {
    int file = open(path, O_RDWR);
    char byte = 0;
    assert_int_equal(pread(file, &byte, 1, offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(file, &byte, 1, offset), 1);
    close(file);
}

TEST(an_entry_with_a_flipped_bit_is_rebuilt) {
    const char *entry = fill_cache().paths[0];
    off_t bytes = status_of(entry).st_size;
    const off_t offsets[] = {0, bytes / 2, bytes - 1};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        flip_bit(entry, offsets[i]);
        check_rebuilt(ONE_OF_EACH);
    }
}

TEST(swapped_entries_are_rebuilt) {
    path_list entries = fill_cache();
    assert_int_equal(rename(entries.paths[0], "aside"), 0);
    assert_int_equal(rename(entries.paths[1], entries.paths[0]), 0);
    assert_int_equal(rename("aside", entries.paths[1]), 0);
    check_rebuilt(ALL_COMPILED);
}

TEST(a_read_only_folder_is_a_miss) {
    enter_scratch_folder();
    assert_int_equal(mkdir("cache", 0500), 0);
    check_nothing_is_kept(IN_SCRATCH);
}

TEST(a_file_in_place_of_the_folder_is_a_miss) {
    enter_scratch_folder();
    put_file("cache", "mine");
    check_nothing_is_kept(IN_SCRATCH);
    check_nothing_is_kept("TRACEJIT_CACHE_DIR=cache/below");
    assert_string_equal(file_text("cache"), "mine");
}

TEST(what_others_can_write_is_not_trusted) {
    fill_cache();
    change_modes("cache", 0777);
    assert_string_equal(compile(), ALL_COMPILED);
    change_modes("cache", 0700);
    change_modes("cache/*", 0770);
    assert_string_equal(compile(), ALL_COMPILED);
    change_modes("cache/*", 0700);
    change_modes(ENTRIES, 0666);
    check_rebuilt(ALL_COMPILED);
}

TEST(a_linked_shard_is_not_followed) {
    enter_scratch_folder();
    assert_int_equal(mkdir("cache", 0700), 0);
    assert_int_equal(mkdir("elsewhere", 0700), 0);
    for (int shard = 0; shard < SHARDS; shard++)
        assert_int_equal(symlink("../elsewhere", formatted("cache/%02x", shard)), 0);
    check_nothing_is_kept(IN_SCRATCH);
}

TEST(everything_is_private) {
    path_list entries = fill_cache();
    path_list shards = paths_matching("cache/*");
    assert_int_equal(status_of("cache").st_mode & ACCESSPERMS, 0700);
    for (size_t i = 0; i < shards.count; i++)
        assert_int_equal(status_of(shards.paths[i]).st_mode & ACCESSPERMS, 0700);
    for (size_t i = 0; i < entries.count; i++)
        assert_int_equal(status_of(entries.paths[i]).st_mode & ACCESSPERMS, 0600);
}

/* A page of zeros that was last used `age` seconds into 1970. */
static void plant(const char *path, time_t age) {
    put_file(path, "");
    assert_int_equal(truncate(path, PAGE_BYTES), 0);
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{age, 0}, {age, 0}}, 0), 0);
}

static void fill_to_the_limit(int pages_per_shard) {
    assert_int_equal(mkdir("cache", 0700), 0);
    for (int shard = 0; shard < SHARDS; shard++) {
        assert_int_equal(mkdir(formatted("cache/%02x", shard), 0700), 0);
        plant(formatted("cache/%02x/%032x.txt", shard, 0), 0);
        for (int page = 1; page <= pages_per_shard; page++)
            plant(formatted("cache/%02x/%032x", shard, page), page);
    }
}

TEST(the_bound_evicts_the_oldest_entries_and_no_other_files) {
    enter_scratch_folder();
    const int pages = 8;
    const off_t limit = SHARDS * pages * PAGE_BYTES;
    const char *setting = formatted("TRACEJIT_CACHE_BYTES=%ld", (long)limit);
    fill_to_the_limit(pages);
    assert_string_equal(compile_with(setting, "native"), ALL_COMPILED);
    assert_string_equal(compile_with(setting, "native"), ALL_CACHED);

    path_list entries = paths_matching("cache/[0-9a-f]?/*[0-9a-f]");
    off_t bytes = 0;
    for (size_t i = 0; i < entries.count; i++)
        bytes += status_of(entries.paths[i]).st_size;
    assert_in_range(bytes, limit - 2 * pages * PAGE_BYTES, limit);
    assert_true(paths_matching(formatted("cache/*/%032x", 1)).count < SHARDS);
    assert_int_equal(paths_matching(formatted("cache/*/%032x", pages)).count, SHARDS);
    assert_int_equal(paths_matching("cache/*/*.txt").count, SHARDS);
}

/* The planted entries are holes, which take no room on the disk. */
static size_t evictions_with_shards_of(off_t bytes) {
    enter_scratch_folder();
    fill_to_the_limit(1);
    for (int shard = 0; shard < SHARDS; shard++)
        assert_int_equal(truncate(formatted("cache/%02x/%032x", shard, 1), bytes), 0);
    assert_string_equal(compile(), ALL_COMPILED);
    return SHARDS - paths_matching(formatted("cache/*/%032x", 1)).count;
}

TEST(the_usual_bound_is_4_gib) {
    const off_t share = ((off_t)4 << 30) / SHARDS;
    assert_int_equal(evictions_with_shards_of(share - (off_t)16 * PAGE_BYTES), 0);
    assert_in_range(evictions_with_shards_of(share), 1, KERNELS);
}

TEST(a_hit_counts_as_a_use) {
    const char *entry = fill_cache().paths[0];
    assert_int_equal(utimensat(AT_FDCWD, entry, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    assert_string_equal(compile(), ALL_CACHED);
    assert_true(status_of(entry).st_mtime > 1);
}

TEST(a_tiny_bound_keeps_nothing) {
    enter_scratch_folder();
    check_nothing_is_kept("TRACEJIT_CACHE_BYTES=1000");
}

TEST(a_limit_on_file_sizes_is_a_miss) {
    enter_scratch_folder();
    outcome result = RUN("sh", "-c", "ulimit -f 1; exec \"$@\"", "sh", "env", IN_SCRATCH, own_path,
                         "--compile", "native");
    assert_string_equal(output_of(result), ALL_COMPILED);
    assert_int_equal(paths_matching("*").count, 0);
}

TEST(a_bound_that_is_no_number_draws_a_warning) {
    fill_cache();
    outcome result = finish_child(start_compile("TRACEJIT_CACHE_BYTES=1G", "native"));
    assert_string_equal(output_of(result), ALL_CACHED);
    assert_contains(result.err, "\"1G\" is not a number of bytes");
}

static void compile_without_a_chosen_folder(const char *caches, const char *setting) {
    const char *here = listing(realpath(".", NULL));
    output_of(RUN("env", "--unset=TRACEJIT_CACHE_DIR", formatted("HOME=%s/home", here),
                  formatted("XDG_CACHE_HOME=%s%s", caches[0] ? here : "", caches), setting,
                  own_path, "--compile", "native"));
}

TEST(it_lives_under_the_users_caches_unless_it_is_turned_off) {
    enter_scratch_folder();
    compile_without_a_chosen_folder("/caches", "TRACEJIT_CACHE_DIR=");
    assert_int_equal(paths_matching("*").count, 0);
    compile_without_a_chosen_folder("/caches", "TRACEJIT_CACHE_BYTES=");
    assert_int_equal(paths_matching("caches/tracejit/[0-9a-f]?/*").count, KERNELS);
    compile_without_a_chosen_folder("", "TRACEJIT_CACHE_BYTES=");
    assert_int_equal(paths_matching("home/.cache/tracejit/[0-9a-f]?/*").count, KERNELS);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--compile") == 0)
        return compile_as_child(argv[2]);
    own_path = listing(realpath("/proc/self/exe", NULL));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_process_compiles_nothing),
        cmocka_unit_test(a_kernel_is_found_from_another_place_in_another_plan),
        cmocka_unit_test(cuda_code_is_kept_for_each_architecture),
        cmocka_unit_test(eight_processes_fill_one_cache_with_cuda_code),
        cmocka_unit_test(another_cpu_target_misses),
        cmocka_unit_test(eight_processes_fill_one_cache),
        cmocka_unit_test(a_short_entry_is_rebuilt),
        cmocka_unit_test(an_entry_with_a_flipped_bit_is_rebuilt),
        cmocka_unit_test(swapped_entries_are_rebuilt),
        cmocka_unit_test(a_read_only_folder_is_a_miss),
        cmocka_unit_test(a_file_in_place_of_the_folder_is_a_miss),
        cmocka_unit_test(what_others_can_write_is_not_trusted),
        cmocka_unit_test(a_linked_shard_is_not_followed),
        cmocka_unit_test(everything_is_private),
        cmocka_unit_test(the_bound_evicts_the_oldest_entries_and_no_other_files),
        cmocka_unit_test(the_usual_bound_is_4_gib),
        cmocka_unit_test(a_hit_counts_as_a_use),
        cmocka_unit_test(a_tiny_bound_keeps_nothing),
        cmocka_unit_test(a_limit_on_file_sizes_is_a_miss),
        cmocka_unit_test(a_bound_that_is_no_number_draws_a_warning),
        cmocka_unit_test(it_lives_under_the_users_caches_unless_it_is_turned_off),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
