#include "check.h"

#include <inttypes.h>
#include <string.h>

#include "random_graphs/operations/operations.h"
#include "support/cleanup.h"
#include "support/folder.h"
#include "support/programs.h"

typedef struct {
    const Recipe *recipe;
    const Oracle *oracles;
    const Settings *settings;
    Report report;
    Findings *findings;
    Run *traced;
    tj_graph *graph;
    tj_compile_options *options;
    Run *replays[POINT_COUNT]; /* those that were not refused */
} Check;

static bool has_failed(const Check *c) {
    return c->findings->text[0] != '\0';
}

static bool failed_with_error(Check *c, const Run *run) {
    return mismatch(c->findings, run, "%s", tj_error_message());
}

static void note_refusal(const Check *c, const Run *run) {
    if (c->settings->is_verbose)
        printf("seed %" PRIu64 ", %s point: %s\n", c->recipe->seed, point_name(run->oracle->point),
               tj_error_message());
}

static void pin_a_fixed_size(const Check *c) {
    const extents *shapes = c->recipe->steps[1].leaf.shapes;
    for (int d = 0; is_input(&c->recipe->steps[1]) && d < shapes[0].rank; d++) {
        bool is_fixed = true;
        for (Point point = 0; point < POINT_STRAY; point++)
            is_fixed &= shapes[point].dims[d] == shapes[0].dims[d];
        if (is_fixed)
            tj_compile_options_pin_size(c->options, 0, d, shapes[0].dims[d]);
    }
}

static void choose_options(Check *c) {
    c->options = cleanup_later(tj_compile_options_new(), free_options);
    tj_compile_options_set_freeze(c->options, c->recipe->freezes);
    tj_compile_options_set_threads(c->options, c->recipe->threads);
    if (c->recipe->pins)
        pin_a_fixed_size(c);
    if (c->settings->only_compiles) {
        tj_compile_options_set_device(c->options, (tj_device){TJ_CUDA, 0});
        tj_compile_options_set_target(c->options, "sm_90");
    }
}

static tj_program *compile(Check *c, const tj_graph *graph, const Run *run) {
    tj_program *program = tj_compile(graph, c->options);
    if (!program)
        failed_with_error(c, run);
    return cleanup_later(program, free_program);
}

static tj_status replay_run(tj_program *program, Run *run) {
    size_t count = (size_t)run->oracle->recipe->result_count;
    tj_status status =
        run->outputs[0] ? tj_run_into(program, run->inputs, run->input_count, run->outputs, count)
                        : tj_run(program, run->inputs, run->input_count, run->outputs, count);
    return status == TJ_OK ? tj_synchronize(run->device) : status;
}

/* NULL after an error. */
static Run *run_eagerly_at(Check *c, Point point) {
    Run *run = run_new(&c->oracles[point], "eager", c->settings->device, NULL);
    recipe_model(run->inputs, run->outputs, run);
    c->report.eager_runs++;
    return run->outputs[0] && tj_synchronize(run->device) == TJ_OK ? run : NULL;
}

/* The oracle turns down more than the library must, so eager mode has the last word. A replay may
 * leave out a step that nothing reads, along with its bad index. */
static void check_invalid_replay(Check *c, const Run *run, tj_status status) {
    if (status == TJ_GUARD_FAILED) {
        c->report.invalid_replays++;
        wrote_nothing(c->findings, run);
    } else if (status == TJ_OK && !recipe_uses(c->recipe, &op_gradient) &&
               !run_eagerly_at(c, run->oracle->point) && tj_error_status() != TJ_OUT_OF_RANGE) {
        mismatch(c->findings, run, "it ran, though eagerly: %s", tj_error_message());
    }
}

static void check_replay(Check *c, tj_program *program, Point point) {
    const Oracle *oracle = &c->oracles[point];
    Run *run = run_new(oracle, "fused", c->settings->device, c->traced);
    if (oracle->is_valid && c->recipe->seed % POINT_COUNT == point)
        run_provide_outputs(run);
    tj_status status = replay_run(program, run);
    if (!oracle->is_valid) {
        check_invalid_replay(c, run, status);
        return;
    }
    c->report.replays++;
    if (status == TJ_GUARD_FAILED && point != POINT_TRACED) {
        c->report.refused_replays++;
        note_refusal(c, run);
        wrote_nothing(c->findings, run);
    } else if (status != TJ_OK) {
        failed_with_error(c, run);
    } else if (matches_oracle(c->findings, run)) {
        c->replays[point] = run;
    }
}

static void check_like_fused(Check *c, Run *run) {
    const Run *fused = c->replays[run->oracle->point];
    if (matches_oracle(c->findings, run) && fused)
        matches_run(c->findings, run, fused);
}

/* At one point only, since each pattern of strides makes every op compile again. */
static void check_eager(Check *c) {
    Point point = c->recipe->seed % 4 == 0 ? POINT_EDGE : POINT_WIDE;
    if (recipe_uses(c->recipe, &op_gradient) || c->recipe->skips[point])
        return;
    Run *run = run_eagerly_at(c, point);
    if (run)
        check_like_fused(c, run);
    else
        failed_with_error(c, &(Run){&c->oracles[point], .mode = "eager"});
}

static bool writes_a_capture(const Oracle *oracle) {
    for (int id = 1; id <= oracle->recipe->last_step; id++) {
        if (is_capture(&oracle->recipe->steps[id]) && oracle->values[id]->store->is_written)
            return true;
    }
    return false;
}

typedef struct {
    const tj_graph *graph;
    const Run *run;
} CalledGraph;

MODEL(call_graph) {
    const CalledGraph *called = user;
    tj_graph_call(called->graph, in, called->run->input_count, out,
                  tj_graph_output_count(called->graph));
}

/* At times by way of a trace that calls the loaded graph. */
static tj_program *reloaded_program(Check *c) {
    Run *run = run_new(c->oracles, "text", c->settings->device, c->traced);
    const char *path = formatted("%s/graph.tj", scratch_folder());
    tj_graph *loaded = tj_graph_save(c->graph, path) == TJ_OK ? tj_graph_load(path) : NULL;
    if (!loaded) {
        failed_with_error(c, run);
        return NULL;
    }
    owned_graph(loaded);
    if (c->recipe->seed % 3 != 0)
        return compile(c, loaded, run);
    CalledGraph called = {loaded, run};
    tj_graph *caller = tj_trace(call_graph, &called, run->inputs, run->input_count,
                                (size_t)c->recipe->result_count);
    if (!caller) {
        failed_with_error(c, run);
        return NULL;
    }
    return compile(c, owned_graph(caller), run);
}

/* It must refuse what the first program refused. Its captures cannot be set back after a write. */
static void check_text(Check *c) {
    tj_program *program = reloaded_program(c);
    for (Point point = POINT_COUNT - 1; point > POINT_TRACED && !has_failed(c); point--) {
        if (c->recipe->skips[point] || !c->oracles[point].is_valid)
            continue;
        Run *run = run_new(&c->oracles[point], "text", c->settings->device, c->traced);
        run->has_own_captures = true;
        if (replay_run(program, run) != TJ_OK) {
            if (c->replays[point] || tj_error_status() != TJ_GUARD_FAILED)
                failed_with_error(c, run);
            continue;
        }
        c->report.text_runs++;
        check_like_fused(c, run);
        if (writes_a_capture(run->oracle))
            break;
    }
}

/* A library takes row-major tensors, and this caller knows no size that data decides. */
static bool suits_a_library(const Recipe *recipe) {
    int leaf_count = 0;
    for (int id = 1; id <= recipe->last_step; id++) {
        leaf_count += is_leaf(&recipe->steps[id]);
        for (Point point = 0; point < POINT_COUNT; point++) {
            if (recipe->steps[id].leaf.layouts[point] != LAYOUT_CONTIGUOUS)
                return false;
        }
    }
    return leaf_count <= 8 && !recipe_uses(recipe, &op_masked_select) &&
           !recipe_uses(recipe, &op_half_at);
}

static void check_library(Check *c) {
    Run *example = run_new(c->oracles, "library", c->settings->device, c->traced);
    Library *library = library_build(c->graph, c->options, c->settings->device);
    if (!library)
        failed_with_error(c, example);
    for (Point point = 0; point < POINT_COUNT && !has_failed(c); point++) {
        if (!c->replays[point])
            continue;
        Run *run = run_new(&c->oracles[point], "library", c->settings->device, c->traced);
        run_provide_outputs(run);
        const char *error = library_call(library, run);
        c->report.library_runs++;
        if (error)
            mismatch(c->findings, run, "%s", error);
        else
            check_like_fused(c, run);
    }
}

static void check_program(Check *c, tj_program *program) {
    c->report.kernels = tj_program_kernel_count(program);
    for (Point point = 0; point < POINT_COUNT && !has_failed(c); point++) {
        if (!c->recipe->skips[point])
            check_replay(c, program, point);
    }
    bool is_sampled = c->recipe->seed % c->settings->sample_period == 0;
    if (!has_failed(c) && is_sampled)
        check_eager(c);
    if (!has_failed(c) && is_sampled)
        check_text(c);
    uint64_t period = c->settings->aot_period;
    if (!has_failed(c) && period && c->recipe->seed % period == 0 && suits_a_library(c->recipe))
        check_library(c);
}

/* Before anything runs, since the failure may be a crash. */
static void keep_files(const Check *c) {
    Point point = POINT_COUNT - 1;
    while (point > POINT_TRACED && c->recipe->skips[point])
        point--;
    const Run *run = run_new(&c->oracles[point], "kept", c->settings->device, c->traced);
    const char *names[MAX_STEPS];
    for (size_t i = 0; i < run->input_count; i++)
        names[i] = tj_graph_input_name(c->graph, i);
    const char *inputs = formatted("%s-inputs.safetensors", c->settings->keep_as);
    if (tj_graph_save(c->graph, formatted("%s.tj", c->settings->keep_as)) != TJ_OK ||
        tj_safetensors_save(inputs, names, run->inputs, run->input_count) != TJ_OK)
        fprintf(stderr, "%s\n", tj_error_message());
}

static void trace_and_check(Check *c) {
    Run *traced = c->traced = run_new(c->oracles, "tracing", c->settings->device, NULL);
    c->graph = tj_trace(recipe_model, traced, traced->inputs, traced->input_count,
                        (size_t)c->recipe->result_count);
    if (!c->graph) {
        c->report.is_refused = tj_error_status() == TJ_UNSUPPORTED;
        if (c->report.is_refused)
            note_refusal(c, traced);
        else
            failed_with_error(c, traced);
        return;
    }
    owned_graph(c->graph);
    if (c->settings->keep_as)
        keep_files(c);
    choose_options(c);
    tj_program *program = compile(c, c->graph, traced);
    if (program && wrote_nothing(c->findings, traced) && !c->settings->only_compiles)
        check_program(c, program);
}

Report check_recipe(const Oracle *oracles, const Settings *settings) {
    Check c = {oracles->recipe, oracles, .settings = settings};
    c.findings = &c.report.findings;
    tj_set_num_threads(c.recipe->threads);
    tj_error_clear();
    size_t mark = cleanup_mark();
    tj_scope scope = tj_scope_open();
    trace_and_check(&c);
    tj_scope_close(scope);
    cleanup_since(mark);
    if (take_damaged_block_count() > 0)
        mismatch(c.findings, &(Run){oracles, .mode = "any mode"},
                 "the guard bytes of a workspace or a result were written to");
    return c.report;
}
