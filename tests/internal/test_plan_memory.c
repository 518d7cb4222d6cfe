/* The workspace's layout for random lives and sizes, checked pair by pair. */
#include "internal.h"

#include "passes/passes.h"

enum {
    SYMBOLS = 3,
    STEPS = 60
};

typedef struct {
    int first_step;
    int last_step;
    int symbol;
    int64_t factor;
} Use;

static int64_t below(uint64_t *random, int64_t limit) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*random >> 33) % limit;
}

static void name_in_step(Procedure *procedure, int step, int buffer) {
    Binding binding = {buffer, size_constant(procedure->graph->sizes, 0)};
    PUSH(procedure->graph->arena, procedure->steps.items[step].arguments, binding);
}

/* Each buffer's bytes are a multiple of one dimension of an input, whose example may be 0. */
static Procedure procedure_with(Graph *graph, const Use *uses, int count) {
    static const int64_t EXAMPLES[SYMBOLS] = {0, 3, 50};
    Procedure procedure = {.graph = graph};
    for (int step = 0; step < STEPS; step++) {
        PUSH(graph->arena, procedure.steps, (Step){.library = LAUNCH_GEMM});
    }
    for (int i = 0; i < count; i++) {
        const Size *dim = free_size(graph->sizes, uses[i].symbol, EXAMPLES[uses[i].symbol]);
        int buffer = procedure_add_workspace(&procedure, size_times(dim, uses[i].factor));
        name_in_step(&procedure, uses[i].first_step, buffer);
        name_in_step(&procedure, uses[i].last_step, buffer);
    }
    return procedure;
}

static int64_t *starts_of_bins(Arena *arena, const WorkspaceLayout *layout, const int64_t *bytes) {
    int64_t *starts = NEW(arena, int64_t, layout->bins.count);
    for (int i = 0; i < layout->bins.count; i++) {
        const Bin *bin = &layout->bins.items[i];
        for (int j = 0; j < bin->below.count; j++) {
            int lower = bin->below.items[j];
            assert_true(lower < i);
            starts[i] = max_i64(starts[i], starts[lower] + bytes[lower]);
        }
    }
    return starts;
}

static void check_layout(Arena *arena, const WorkspaceLayout *layout, const Use *uses, int count,
                         const int64_t *dims) {
    const int *bins = layout->bin_of_buffer;
    int64_t *bytes = NEW(arena, int64_t, layout->bins.count);
    for (int i = 0; i < count; i++) {
        bytes[bins[i]] = max_i64(bytes[bins[i]], dims[uses[i].symbol] * uses[i].factor);
    }
    const int64_t *starts = starts_of_bins(arena, layout, bytes);
    for (int i = 0; i < count; i++) {
        int64_t end = starts[bins[i]] + bytes[bins[i]];
        assert_true(end <= starts[layout->bins.count - 1]);
        for (int j = 0; j < i; j++) {
            bool lives_meet =
                uses[i].first_step <= uses[j].last_step && uses[j].first_step <= uses[i].last_step;
            bool bytes_meet =
                starts[bins[j]] < end && starts[bins[i]] < starts[bins[j]] + bytes[bins[j]];
            assert_false(lives_meet && bytes_meet);
        }
    }
}

static void check_random_uses(SizePool *sizes, uint64_t random, int count) {
    Graph *graph = graph_new(sizes);
    Use *uses = NEW(graph->arena, Use, count);
    for (int i = 0; i < count; i++) {
        int first = (int)below(&random, STEPS);
        int longest = below(&random, 4) == 0 ? STEPS : 3;
        int last = (int)min_i64(first + below(&random, longest), STEPS - 1);
        uses[i] = (Use){first, last, (int)below(&random, SYMBOLS), 256 << below(&random, 5)};
    }
    Procedure procedure = procedure_with(graph, uses, count);
    WorkspaceLayout layout = plan_memory(&procedure);
    for (int round = 0; round < 4; round++) {
        int64_t dims[SYMBOLS] = {below(&random, 100), below(&random, 100), below(&random, 3)};
        check_layout(graph->arena, &layout, uses, count, dims);
    }
}

POOL_TEST(buffers_that_live_together_never_overlap) {
    for (int seed = 0; seed < 200; seed++) {
        check_random_uses(sizes, (uint64_t)seed, seed % 80);
    }
}

POOL_TEST(nor_do_they_when_hundreds_are_alive_at_once) {
    check_random_uses(sizes, 1, 2000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_that_live_together_never_overlap),
        cmocka_unit_test(nor_do_they_when_hundreds_are_alive_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
