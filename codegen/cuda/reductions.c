/* Kernels with a range. A team of `range_threads` threads shares each row, or each vector of
 * columns, and joins its partial results in a fixed order: by shuffles within a warp, then through
 * shared memory. */
#include "codegen/cuda/source.h"

enum {
    MAX_LANES = 8
};

typedef struct {
    ValueId id;
    const Value *value;
    const char *lanes[MAX_LANES]; /* along a row, all lanes go into the first */

    /* Of a maximum m of x: the sum of exp(x - m), if that is worked out on the way. */
    ValueId exp_sum_id;
    const char *exp_sum;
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

static ValueId find_exp_sum(const Kernel *kernel, ValueId maximum) {
    for (ValueId id = maximum; id < kernel->values.count; id++) {
        const Value *sum = kernel_value(kernel, id);
        const Value *power = sum->op == OP_SUM ? kernel_value(kernel, sum->args[0]) : NULL;
        const Value *shifted =
            power && power->op == OP_EXP ? kernel_value(kernel, power->args[0]) : NULL;
        if (shifted && shifted->op == OP_SUB && shifted->args[1] == maximum &&
            shifted->args[0] == kernel_value(kernel, maximum)->args[0]) {
            return id;
        }
    }
    return NO_VALUE;
}

/* A row too long for registers would be read again from memory for softmax's sum. */
static void adopt_exp_sum(Writer *writer, Accumulator *accumulator) {
    if (accumulator->value->op == OP_AMAX && by_rows(writer) && !writer->schedule->single_trip) {
        accumulator->exp_sum_id = find_exp_sum(writer->kernel, accumulator->id);
        if (accumulator->exp_sum_id != NO_VALUE) {
            accumulator->exp_sum = declare(writer, type_name(accumulator->value->dtype), "0");
        }
    }
}

static const char *exp_of_difference(Writer *writer, tj_dtype dtype, const char *a, const char *b) {
    const char *difference = format(writer, "%s - %s", a, b);
    return operation(writer->text->arena, OP_EXP, dtype, &difference);
}

/* Rescales the sum from the maximum `before` this trip to the present one, and adds the trip's
 * terms. */
static void accumulate_exp_sum(Writer *writer, const Accumulator *maximum, const char *before) {
    tj_dtype dtype = maximum->value->dtype;
    const char *lowest = literal(writer->text->arena, dtype, op_identity(OP_AMAX, dtype));
    const char *top = maximum->lanes[0];
    const char *shift =
        declare(writer, type_name(dtype), format(writer, "%s == %s ? 0 : %s", top, lowest, top));
    write_line(writer, "%s *= %s;", maximum->exp_sum,
               exp_of_difference(writer, dtype, before, shift));
    for (int item = 0; item < writer->item_count; item++) {
        for (int lane = 0; lane < writer->schedule->lanes; lane++) {
            const char *x = write_value(writer, maximum->value->args[0], item, lane);
            write_line(writer, "%s += %s;", maximum->exp_sum,
                       exp_of_difference(writer, dtype, x, shift));
        }
    }
}

static void start_pass(Team *team) {
    Writer *writer = team->writer;
    const Kernel *kernel = writer->kernel;
    Arena *arena = writer->text->arena;
    team->accumulators.count = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value_is_reduction(value) && kernel_runs_in_pass(kernel, value, team->pass) &&
            !*name_slot(writer, id, 0, 0)) {
            Accumulator accumulator = {.id = id, .value = value};
            const char *identity =
                literal(arena, value->dtype, op_identity(value->op, value->dtype));
            for (int lane = 0; lane < result_lanes(writer); lane++) {
                accumulator.lanes[lane] = declare(writer, type_name(value->dtype), identity);
            }
            adopt_exp_sum(writer, &accumulator);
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

static void write_trip(const Team *team) {
    Writer *writer = team->writer;
    write_loads(writer, team->pass);
    for (int i = 0; i < team->accumulators.count; i++) {
        const Accumulator *accumulator = &team->accumulators.items[i];
        const char *before =
            declare(writer, type_name(accumulator->value->dtype), accumulator->lanes[0]);
        for (int item = 0; item < writer->item_count; item++) {
            accumulate_item(writer, accumulator, item);
        }
        if (accumulator->exp_sum) {
            accumulate_exp_sum(writer, accumulator, before);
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
    write_invariants(writer, team->pass);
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

static void publish(Writer *writer, const Accumulator *accumulator) {
    if (writer->schedule->range_threads > 1) {
        (by_rows(writer) ? join_row : join_columns)(writer, accumulator);
    }
    for (int lane = 0; lane < result_lanes(writer); lane++) {
        *name_slot(writer, accumulator->id, 0, lane) = accumulator->lanes[lane];
    }
}

static void finish_pass(const Team *team) {
    Writer *writer = team->writer;
    for (int i = 0; i < team->accumulators.count; i++) {
        const Accumulator *accumulator = &team->accumulators.items[i];
        tj_dtype dtype = accumulator->value->dtype;
        const char *own = declare(writer, type_name(dtype), accumulator->lanes[0]);
        publish(writer, accumulator);
        if (accumulator->exp_sum) {
            ValueId id = accumulator->exp_sum_id;
            write_line(writer, "if (%s > 0) %s *= %s;", team->length, accumulator->exp_sum,
                       exp_of_difference(writer, dtype, own, accumulator->lanes[0]));
            publish(writer, &(Accumulator){.id = id,
                                           .value = kernel_value(writer->kernel, id),
                                           .lanes = {accumulator->exp_sum}});
        }
    }
}

static bool has_work(const Team *team) {
    const Kernel *kernel = team->writer->kernel;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_has_effect_in(kernel, kernel_value(kernel, id), team->pass)) {
            return true;
        }
    }
    return team->accumulators.count > 0;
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
        if (has_work(&team)) {
            (writer->schedule->single_trip ? write_trip : write_loops)(&team);
        }
        finish_pass(&team);
    }
    writer->items[0] = team.outer;
    writer->items[0].is_valid = format(writer, "%s && member == 0", team.outer.is_valid);
    writer->item_count = 1;
    write_effects(writer, AFTER_PASSES);
}
