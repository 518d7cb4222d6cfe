/* Kernels with a range. A team of `range_threads` threads shares each row, or each vector of
 * columns, and joins its partial results in a fixed order: by shuffles within a warp, then through
 * shared memory. */
#include "codegen/cuda/source.h"

enum {
    WARP = 32,
    MAX_LANES = 8
};

typedef struct {
    ValueId id;
    const Value *value;
    const char *lanes[MAX_LANES]; /* along a row, all lanes go into the first */
} Accumulator;

typedef struct {
    Writer *writer;
    Item outer;
    const char *length; /* of the range, in vectors if it has the vector axis */
    int pass;
    LIST(Accumulator) accumulators;
} Team;

static bool by_rows(const Writer *writer) {
    return writer->schedule->kind == SCHEDULE_ROWS;
}

static int result_lanes(const Writer *writer) {
    return by_rows(writer) ? 1 : writer->schedule->lanes;
}

static void write_combine(Writer *writer, const Value *reduction, const char *into,
                          const char *next) {
    const char *args[] = {next, into};
    write_line(writer, "%s = %s;", into,
               operation(writer->text->arena, op_combiner(reduction->op), reduction->dtype, args));
}

static void start_pass(Team *team) {
    Writer *writer = team->writer;
    const Kernel *kernel = writer->kernel;
    Arena *arena = writer->text->arena;
    team->accumulators.count = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value_is_reduction(value) && kernel_runs_in_pass(kernel, value, team->pass)) {
            Accumulator accumulator = {.id = id, .value = value};
            const char *identity =
                literal(arena, value->dtype, op_identity(value->op, value->dtype));
            for (int lane = 0; lane < result_lanes(writer); lane++) {
                accumulator.lanes[lane] = declare(writer, type_name(value->dtype), identity);
            }
            PUSH(arena, team->accumulators, accumulator);
        }
    }
}

static void accumulate_item(Writer *writer, const Accumulator *accumulator, int item) {
    const char *operands[MAX_LANES] = {NULL};
    for (int lane = 0; lane < writer->schedule->lanes; lane++) {
        operands[lane] = write_value(writer, accumulator->value->args[0], item, lane);
    }
    write_line(writer, "if (%s) {", writer->items[item].is_valid);
    for (int lane = 0; lane < writer->schedule->lanes; lane++) {
        const char *into = accumulator->lanes[by_rows(writer) ? 0 : lane];
        write_combine(writer, accumulator->value, into, operands[lane]);
    }
    write_line(writer, "}");
}

/* The loads come first, so that they are all in flight together. */
static void write_loads(const Team *team, uint32_t unbound_axes) {
    Writer *writer = team->writer;
    const Kernel *kernel = writer->kernel;
    const bool *needed = kernel_needed_in_pass(writer->text->arena, kernel, team->pass);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        bool is_due = unbound_axes ? !(value->axes & unbound_axes) : value->op == OP_LOAD;
        if (!needed[id] || !is_due || value_is_effect(value) || value_is_reduction(value)) {
            continue;
        }
        for (int i = 0; i < writer->item_count * writer->schedule->lanes; i++) {
            write_value(writer, id, i / writer->schedule->lanes, i % writer->schedule->lanes);
        }
    }
}

static void write_trip(const Team *team) {
    Writer *writer = team->writer;
    write_loads(team, 0);
    for (int i = 0; i < team->accumulators.count; i++) {
        for (int item = 0; item < writer->item_count; item++) {
            accumulate_item(writer, &team->accumulators.items[i], item);
        }
    }
    write_effects(writer, team->pass);
}

static void place_item(const Team *team, int index, const char *position, const char *is_valid) {
    Item *item = &team->writer->items[index];
    *item = team->outer;
    item->is_valid = is_valid;
    write_coordinates(team->writer, item, position, kernel_inner_axes(team->writer->kernel));
}

static void place_single_trip(const Team *team) {
    Writer *writer = team->writer;
    writer->item_count = writer->schedule->items;
    for (int i = 0; i < writer->item_count; i++) {
        const char *wanted = format(writer, "member + %d", i * writer->schedule->range_threads);
        const char *is_inside =
            declare(writer, "bool", format(writer, "%s < (i32)%s", wanted, team->length));
        const char *position =
            declare(writer, "unsigned", format(writer, "%s ? %s : 0", is_inside, wanted));
        place_item(team, i, position, format(writer, "%s && %s", team->outer.is_valid, is_inside));
    }
}

static void write_loop(const Team *team, const char *step, int items) {
    Writer *writer = team->writer;
    int threads = writer->schedule->range_threads;
    const char **names_outside = COPY(writer->text->arena, writer->names, name_count(writer));
    write_line(writer, "#pragma unroll 1");
    write_line(writer, "for (; %s + %d < %s; %s += %d) {", step, (items - 1) * threads,
               team->length, step, items * threads);
    writer->item_count = items;
    for (int i = 0; i < items; i++) {
        place_item(team, i, format(writer, "(%s + %d)", step, i * threads), "true");
    }
    write_trip(team);
    write_line(writer, "}");
    writer->names = names_outside;
}

static void write_loops(const Team *team) {
    Writer *writer = team->writer;
    writer->items[0] = team->outer;
    writer->item_count = 1;
    write_loads(team, kernel_inner_axes(writer->kernel));
    const char *step = declare(
        writer, "i64", format(writer, "%s ? member : %s", team->outer.is_valid, team->length));
    write_loop(team, step, writer->schedule->items);
    write_loop(team, step, 1);
}

static void write_shuffles(Writer *writer, const Value *reduction, const char *name, int width) {
    for (int distance = width / 2; distance > 0; distance /= 2) {
        const char *other = format(writer, "__shfl_xor_sync(~0u, %s, %d)", name, distance);
        write_combine(writer, reduction, name, declare(writer, type_name(reduction->dtype), other));
    }
}

static const char *shared_as(const Writer *writer, const Value *reduction) {
    return format(writer, "((%s *)shared)", type_name(reduction->dtype));
}

static void join_row(Writer *writer, const Accumulator *accumulator) {
    const char *name = accumulator->lanes[0];
    int warps = writer->schedule->range_threads / WARP;
    write_shuffles(writer, accumulator->value, name,
                   (int)min_i64(writer->schedule->range_threads, WARP));
    if (warps > 1) {
        const char *shared = shared_as(writer, accumulator->value);
        write_line(writer, "__syncthreads();");
        write_line(writer, "if (threadIdx.x %% 32 == 0) %s[threadIdx.x / 32] = %s;", shared, name);
        write_line(writer, "__syncthreads();");
        write_line(writer, "%s = %s[team * %d + member %% %d];", name, shared, warps, warps);
        write_shuffles(writer, accumulator->value, name, warps);
    }
}

static void join_columns(Writer *writer, const Accumulator *accumulator) {
    const Schedule *schedule = writer->schedule;
    const char *shared = shared_as(writer, accumulator->value);
    int teams = schedule->threads / schedule->range_threads;
    write_line(writer, "__syncthreads();");
    for (int lane = 0; lane < schedule->lanes; lane++) {
        write_line(writer, "%s[threadIdx.x + %d] = %s;", shared, lane * schedule->threads,
                   accumulator->lanes[lane]);
    }
    write_line(writer, "__syncthreads();");
    /* After the only pass, just the member that stores needs the result. */
    write_line(writer, "if (%s) {", kernel_pass_count(writer->kernel) > 1 ? "true" : "member == 0");
    for (int lane = 0; lane < schedule->lanes; lane++) {
        const char *name = accumulator->lanes[lane];
        const char *own = format(writer, "(%s + team + %d)", shared, lane * schedule->threads);
        write_line(writer, "%s = %s[0];", name, own);
        write_line(writer, "for (int other = 1; other < %d; other++) {", schedule->range_threads);
        write_combine(writer, accumulator->value, name,
                      format(writer, "%s[other * %d]", own, teams));
        write_line(writer, "}");
    }
    write_line(writer, "}");
}

static void finish_pass(const Team *team) {
    Writer *writer = team->writer;
    for (int i = 0; i < team->accumulators.count; i++) {
        const Accumulator *accumulator = &team->accumulators.items[i];
        if (writer->schedule->range_threads > 1) {
            (by_rows(writer) ? join_row : join_columns)(writer, accumulator);
        }
        for (int lane = 0; lane < result_lanes(writer); lane++) {
            *name_slot(writer, accumulator->id, 0, lane) = accumulator->lanes[lane];
        }
    }
}

/* Neighbouring threads take neighbouring elements: members along a row, or teams across columns. */
static void place_team(Team *team) {
    Writer *writer = team->writer;
    const Schedule *schedule = writer->schedule;
    int teams = schedule->threads / schedule->range_threads;
    int fastest = by_rows(writer) ? schedule->range_threads : teams;
    write_line(writer, "__shared__ u64 shared[%d];",
               by_rows(writer) ? WARP : schedule->threads * schedule->lanes);
    write_line(writer, "const i32 %s = threadIdx.x %% %d;", by_rows(writer) ? "member" : "team",
               fastest);
    write_line(writer, "const i32 %s = threadIdx.x / %d;", by_rows(writer) ? "team" : "member",
               fastest);

    uint32_t outer_axes = kernel_outer_axes(writer->kernel);
    const char *count = write_volume(writer, outer_axes);
    const char *wanted =
        declare(writer, "i64", format(writer, "(i64)blockIdx.x * %d + team", teams));
    team->outer.is_valid =
        teams == 1 ? "true" : declare(writer, "bool", format(writer, "%s < %s", wanted, count));
    const char *position =
        declare(writer, "i64", format(writer, "%s ? %s : 0", team->outer.is_valid, wanted));
    write_coordinates(writer, &team->outer, position, outer_axes);
    writer->items[0] = team->outer;
    writer->item_axes = kernel_inner_axes(writer->kernel);
    team->length = write_volume(writer, writer->item_axes);
}

void write_reducing_body(Writer *writer) {
    Team team = {.writer = writer};
    place_team(&team);
    if (writer->schedule->single_trip) {
        place_single_trip(&team);
    }
    for (; team.pass < kernel_pass_count(writer->kernel); team.pass++) {
        start_pass(&team);
        (writer->schedule->single_trip ? write_trip : write_loops)(&team);
        finish_pass(&team);
    }
    writer->items[0] = team.outer;
    writer->items[0].is_valid = format(writer, "%s && member == 0", team.outer.is_valid);
    writer->item_count = 1;
    write_effects(writer, AFTER_PASSES);
}
