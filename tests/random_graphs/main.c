/* Checks a range of seeds in worker processes, so that a crash costs one seed and names it. This
 * process never uses the library, since CUDA does not survive a fork. See docs/testing.md. */
#include <getopt.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "generator/generate.h"
#include "shrink.h"
#include "support/cleanup.h"
#include "support/programs.h"

static const char USAGE[] =
    "usage: %s [cpu | cuda | cuda-compile] FIRST_SEED COUNT\n"
    "  --jobs N      worker processes (1)\n"
    "  --aot N       compile every Nth graph to a library too (200; 0 for none)\n"
    "  --sample N    run only every Nth graph eagerly and from text (1)\n"
    "  --shrink N    shrink at most this many failures (3)\n"
    "  --folder DIR  where shrunk graphs go (failed-graphs)\n"
    "  --verbose     name each refusal\n";

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77,
    MAX_JOBS = 256,
    GRAPHS_FOR_A_WORKER = 1000, /* since a process keeps every eager program */
    GRAPHS_FOR_A_RATE = 200,
    SECONDS_BETWEEN_REPORTS = 5
};

typedef _Atomic uint64_t Count;

/* In memory that all the processes share. */
typedef struct {
    time_t start;
    Count next_report; /* in seconds from then */
    Count next_seed;
    Count current_seeds[MAX_JOBS];
    Count graphs, refused_graphs, steps, kernels;
    Count replays, refused_replays, invalid_replays, eager_runs, text_runs, library_runs;
    Count elements, unknown_elements;
    Count failures;
    Count failed_seeds[100];
} Progress;

typedef struct {
    Settings settings;
    uint64_t end_seed;
    int jobs;
    uint64_t most_shrunk;
    const char *folder;
    Progress *progress;
} Campaign;

static void print_totals(const Progress *p) {
    printf("%" PRIu64 " graphs: %" PRIu64 " failed, %" PRIu64 " refused; %" PRIu64
           " steps, %" PRIu64 " kernels\n",
           p->graphs, p->failures, p->refused_graphs, p->steps, p->kernels);
    printf("  %" PRIu64 " valid replays, of which a guard refused %" PRIu64 "; %" PRIu64
           " invalid ones refused\n",
           p->replays, p->refused_replays, p->invalid_replays);
    printf("  runs: %" PRIu64 " eager, %" PRIu64 " from text, %" PRIu64 " of libraries\n",
           p->eager_runs, p->text_runs, p->library_runs);
    printf("  %" PRIu64 " elements compared, of which the oracle could not bound %" PRIu64 "\n",
           p->elements, p->unknown_elements);
}

/* A refusal is never wrong, but a library that baked in every size must not pass. */
static bool refuses_too_much(const Progress *p) {
    bool is_too_much = p->graphs >= GRAPHS_FOR_A_RATE && (p->refused_replays > p->replays / 10 ||
                                                          p->refused_graphs > p->graphs / 100);
    if (is_too_much)
        printf("FAILED: over 10%% of the valid replays, or 1%% of the graphs, were refused\n");
    return is_too_much;
}

static void add_failure(Progress *p, uint64_t seed, const char *cause) {
    printf("seed %" PRIu64 " FAILED: %s\n", seed, cause);
    uint64_t earlier = p->failures++;
    if (earlier < COUNT_OF(p->failed_seeds))
        p->failed_seeds[earlier] = seed;
}

static void add_report(Progress *p, const Recipe *recipe, const Report *report) {
    if (report->findings.text[0])
        add_failure(p, recipe->seed, report->findings.text);
    p->refused_graphs += report->is_refused;
    p->steps += (uint64_t)recipe->last_step;
    p->kernels += report->kernels;
    p->replays += report->replays;
    p->refused_replays += report->refused_replays;
    p->invalid_replays += report->invalid_replays;
    p->eager_runs += report->eager_runs;
    p->text_runs += report->text_runs;
    p->library_runs += report->library_runs;
    p->elements += report->findings.elements;
    p->unknown_elements += report->findings.unknown_elements;
    p->graphs++;
}

/* Less and less often, so that a long run's log stays short. */
static void report_progress(Progress *p) {
    uint64_t seconds = (uint64_t)(time(NULL) - p->start);
    uint64_t due = p->next_report;
    uint64_t next = seconds + SECONDS_BETWEEN_REPORTS + seconds / 8;
    if (seconds >= due && atomic_compare_exchange_strong(&p->next_report, &due, next))
        printf("%" PRIu64 " graphs after %" PRIu64 " s\n", p->graphs, seconds);
}

static bool lacks_nvrtc(const Settings *settings, const Report *report) {
    return settings->only_compiles && strstr(report->findings.text, "cannot load NVRTC");
}

/* Gives the process's exit status. It stops at a failure, which may have left damage behind. */
static int work(const Campaign *campaign, int job) {
    Progress *progress = campaign->progress;
    if (campaign->settings.device.type == TJ_CUDA && tj_cuda_device_count() == 0)
        return EXIT_SKIPPED;
    bool has_failed = false;
    for (int i = 0; i < GRAPHS_FOR_A_WORKER && !has_failed; i++) {
        uint64_t seed = progress->next_seed++;
        if (seed >= campaign->end_seed)
            break;
        progress->current_seeds[job] = seed;
        alarm(SECONDS_FOR_A_GRAPH);
        Recipe recipe;
        Oracle oracles[POINT_COUNT];
        generate(seed, &recipe, oracles);
        Report report = check_recipe(oracles, &campaign->settings);
        cleanup_since(0);
        if (lacks_nvrtc(&campaign->settings, &report))
            return EXIT_SKIPPED;
        add_report(progress, &recipe, &report);
        report_progress(progress);
        has_failed = report.findings.text[0] != '\0';
    }
    return EXIT_SUCCESS;
}

static pid_t start_worker(const Campaign *campaign, int job) {
    pid_t worker = fork();
    if (worker == 0)
        exit(work(campaign, job));
    if (worker < 0) {
        perror("fork");
        exit(EXIT_FAILURE);
    }
    return worker;
}

/* Gives false if this machine lacks the back end. */
static bool run_workers(const Campaign *campaign) {
    Progress *progress = campaign->progress;
    pid_t workers[MAX_JOBS] = {0};
    for (int job = 0; job < campaign->jobs; job++)
        workers[job] = start_worker(campaign, job);
    bool is_available = true;
    int status;
    for (pid_t ended = wait(&status); ended > 0; ended = wait(&status)) {
        int job = 0;
        while (job < MAX_JOBS - 1 && workers[job] != ended)
            job++;
        is_available &= !WIFEXITED(status) || WEXITSTATUS(status) != EXIT_SKIPPED;
        if (is_available && status != 0) {
            progress->graphs++;
            add_failure(progress, progress->current_seeds[job],
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the worker gave up");
        }
        if (is_available && progress->next_seed < campaign->end_seed)
            workers[job] = start_worker(campaign, job);
    }
    return is_available;
}

static bool read_option(Campaign *campaign, int option) {
    uint64_t number = optarg ? strtoull(optarg, NULL, 10) : 0;
    switch (option) {
    case 'j':
        campaign->jobs = (int)number;
        return number > 0 && number <= MAX_JOBS;
    case 'a':
        campaign->settings.aot_period = number;
        return true;
    case 'e':
        campaign->settings.sample_period = number;
        return number > 0;
    case 's':
        campaign->most_shrunk = number;
        return true;
    case 'f':
        campaign->folder = optarg;
        return true;
    case 'v':
        campaign->settings.is_verbose = true;
        return true;
    default:
        return false;
    }
}

static bool read_arguments(Campaign *campaign, int argc, char **argv) {
    static const struct option options[] = {{"jobs", required_argument, NULL, 'j'},
                                            {"aot", required_argument, NULL, 'a'},
                                            {"shrink", required_argument, NULL, 's'},
                                            {"folder", required_argument, NULL, 'f'},
                                            {"sample", required_argument, NULL, 'e'},
                                            {"verbose", no_argument, NULL, 'v'},
                                            {NULL, 0, NULL, 0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (!read_option(campaign, option))
            return false;
    }
    if (argc - optind != 3)
        return false;
    const char *back_end = argv[optind];
    campaign->settings.device.type = strcmp(back_end, "cuda") == 0 ? TJ_CUDA : TJ_CPU;
    campaign->settings.only_compiles = strcmp(back_end, "cuda-compile") == 0;
    campaign->progress->next_seed = strtoull(argv[optind + 1], NULL, 10);
    campaign->end_seed = campaign->progress->next_seed + strtoull(argv[optind + 2], NULL, 10);
    return campaign->settings.device.type == TJ_CUDA || campaign->settings.only_compiles ||
           strcmp(back_end, "cpu") == 0;
}

int main(int argc, char **argv) {
    Progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Campaign campaign = {.settings = {.aot_period = 200, .sample_period = 1},
                         .jobs = 1,
                         .most_shrunk = 3,
                         .folder = "failed-graphs",
                         .progress = progress};
    if (progress == MAP_FAILED || !read_arguments(&campaign, argc, argv)) {
        fprintf(stderr, USAGE, argv[0]);
        return EXIT_USAGE;
    }
    progress->start = time(NULL);
    progress->next_report = SECONDS_BETWEEN_REPORTS;
    setlinebuf(stdout);
    ignore_warnings(); /* of each value that a trace reads */
    if (!run_workers(&campaign)) {
        printf("this machine lacks that back end\n");
        return EXIT_SKIPPED;
    }
    print_totals(progress);
    for (uint64_t i = 0; i < progress->failures && i < COUNT_OF(progress->failed_seeds); i++) {
        if (i < campaign.most_shrunk)
            shrink_seed(progress->failed_seeds[i], &campaign.settings, campaign.folder);
    }
    return progress->failures > 0 || refuses_too_much(progress) ? EXIT_FAILURE : EXIT_SUCCESS;
}
