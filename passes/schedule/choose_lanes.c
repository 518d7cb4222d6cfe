/* How wide the vectors of a CPU kernel are. */
#include "passes/schedule/schedule_cpu.h"

Profile profile_of(const Kernel *kernel, int vector_axis) {
    Profile profile = {.cost = 1, .widest = 4};
    uint32_t all_axes = kernel_outer_axes(kernel) | kernel_inner_axes(kernel);
    bool has_narrower = false;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        int width = (int)tj_dtype_size(value->dtype);
        if (!(value->axes & BIT(vector_axis)) || value->op == OP_SIZE) {
            continue;
        }
        profile.cost += value_is_access(value) ? ACCESS_COST : op_info(value->op)->cost;
        profile.bytes += value_is_access(value) && value->axes == all_axes ? width : 0;
        profile.heavy_count += op_info(value->op)->cost > ACCESS_COST;
        profile.gathers |= value->op == OP_LOAD && value->args[1] != NO_VALUE &&
                           (kernel_value(kernel, value->args[1])->axes & BIT(vector_axis));
        profile.widest_bundle =
            (int)max_i64(profile.widest_bundle, value->bundle ? value->lane_step : 0);
        has_narrower |= value_is_access(value) && tj_dtype_size(dtype_of_parts(value->dtype)) < 8 &&
                        value->dtype != TJ_BOOL;
    }
    profile.widest = has_narrower ? 4 : 8;
    return profile;
}

/* The most heavy ops that wait for each other within a pass. */
static int longest_heavy_chain(const Kernel *kernel) {
    int *lengths = NEW(kernel->arena, int, kernel->values.count);
    int longest = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        for (int i = 0; i < VALUE_ARGS && value->args[i] != NO_VALUE && !value_is_reduction(value);
             i++) {
            lengths[id] = (int)max_i64(lengths[id], lengths[value->args[i]]);
        }
        lengths[id] += op_info(value->op)->cost > ACCESS_COST;
        longest = (int)max_i64(longest, lengths[id]);
    }
    return longest;
}

/* Several registers side by side hide the latency of long chains and of accumulating. A short axis
 * would leave them mostly masked. */
int choose_lanes(const Kernel *kernel, const Profile *profile, const Target *target) {
    enum {
        CACHE_LINE_BYTES = 64,
        LONG_CHAIN_BYTES = 128,
        MOST_WIDENED_FUNCTIONS = 8,
        BEYOND_LOOKAHEAD = 4 /* functions in a chain, past which no two turns of a loop overlap */
    };
    const Schedule *schedule = &kernel->schedule;
    int lanes = target->vector_bytes / profile->widest;
    int bytes = target->vector_bytes;
    int least_vectors = 4;
    if (schedule->kind == SCHEDULE_TILES) {
        bytes = has_transposed_load(kernel) ? bytes : CACHE_LINE_BYTES;
    } else if (profile->heavy_count > MOST_WIDENED_FUNCTIONS || profile->widest_bundle > 2 ||
               profile->gathers) {
        /* Many functions would take LLVM seconds, a bundle's members are chains enough, and most
         * processors spell a gather out by lanes. */
        return lanes;
    } else if (profile->heavy_count > 0) {
        bytes = (int)min_i64(LONG_CHAIN_BYTES, 4 * (int64_t)bytes);
        bytes = longest_heavy_chain(kernel) >= BEYOND_LOOKAHEAD ? 4 * target->vector_bytes : bytes;
    } else if (schedule->kind == SCHEDULE_COLUMNS) {
        bytes *= 4;
        least_vectors = 1;
    } else if (schedule->kind == SCHEDULE_ROWS) {
        bytes *= 2;
    }
    int64_t length = longest_extent(kernel, schedule->vector_axis)->example;
    while (lanes * profile->widest < bytes && length >= (int64_t)2 * lanes * least_vectors) {
        lanes *= 2;
    }
    return lanes;
}

/* A masked copy of a wide loop would double LLVM's work, so the tail goes one register at a time,
 * unless the body is so short that another loop costs more than the copy. Down columns each
 * register walks the whole range, which only a short tail can afford. */
int choose_tail_lanes(const Kernel *kernel, const Profile *profile, const Target *target) {
    enum {
        NEGLIGIBLE_SHARE = 32,
        COST_OF_A_LOOP = 32
    };
    const Schedule *schedule = &kernel->schedule;
    int narrow = target->vector_bytes / profile->widest;
    int64_t length = longest_extent(kernel, schedule->vector_axis)->example;
    bool is_costly = schedule->kind == SCHEDULE_COLUMNS &&
                     length % schedule->lanes > narrow + length / NEGLIGIBLE_SHARE;
    int64_t saved = (int64_t)profile->cost * (schedule->lanes / narrow - 1);
    int loops = (int)max_i64(kernel_pass_count(kernel), 1);
    return saved > (int64_t)COST_OF_A_LOOP * loops && !is_costly ? narrow : 0;
}
