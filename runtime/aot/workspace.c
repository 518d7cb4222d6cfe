/* How much workspace to ask for. A plan may need more for a smaller size, as when it splits a
 * reduction that has too few rows to fill the machine. So the integer program is run on intervals,
 * with each size anywhere from 0 up to the caller's.
 *
 * The ends of an interval saturate. That loses nothing, since a run that overflows is refused. */
#include "runtime/aot/model.h"
#include "runtime/slot.h"

typedef struct {
    int64_t low;
    int64_t high;
} Interval;

static const Interval EMPTY = {INT64_MAX, INT64_MIN};
static const Interval ZERO = {0, 0};

static Interval including(Interval interval, int64_t value) {
    return (Interval){min_i64(interval.low, value), max_i64(interval.high, value)};
}

static int64_t combine_saturating(SlotOp op, int64_t a, int64_t b) {
    bool overflowed = false;
    int64_t result = slot_combine(op, a, b, &overflowed);
    bool is_negative = op == SLOT_ADD ? a < 0 : (a < 0) != (b < 0);
    return !overflowed ? result : is_negative ? -INT64_MAX : INT64_MAX;
}

/* Widens `result` to hold an op that is monotone in each operand, and so is extreme at a corner. */
static Interval including_corners(Interval result, SlotOp op, Interval a, Interval b) {
    if (b.low > b.high) {
        return result;
    }
    result = including(result, combine_saturating(op, a.low, b.low));
    result = including(result, combine_saturating(op, a.low, b.high));
    result = including(result, combine_saturating(op, a.high, b.low));
    return including(result, combine_saturating(op, a.high, b.high));
}

static bool holds_zero(Interval interval) {
    return interval.low <= 0 && interval.high >= 0;
}

/* Division is monotone only on either side of a zero divisor, which itself gives 0. */
static Interval quotients(Interval a, Interval b) {
    Interval result = holds_zero(b) ? ZERO : EMPTY;
    result = including_corners(result, SLOT_DIV, a, (Interval){b.low, min_i64(b.high, -1)});
    return including_corners(result, SLOT_DIV, a, (Interval){max_i64(b.low, 1), b.high});
}

/* A remainder lies between 0 and its divisor, but a zero divisor leaves the dividend. */
static Interval remainders(Interval a, Interval b) {
    Interval result = {b.low < 0 ? b.low + 1 : 0, b.high > 0 ? b.high - 1 : 0};
    if (a.low >= 0) {
        result.high = min_i64(result.high, a.high);
    }
    return holds_zero(b) ? including(including(result, a.low), a.high) : result;
}

static Interval bound_slot(const Model *model, const Call *call, const Slot *slot,
                           const Interval *bounds) {
    switch (slot->op) {
    case SLOT_CONSTANT:
        return including(EMPTY, slot->constant);
    case SLOT_DIM:
        return (Interval){0, max_i64(call->sizes[slot->a], 0)};
    case SLOT_ELEMENT:
        return including(ZERO, port_word(model, call, slot));
    case SLOT_MEASURED:
        return (Interval){-INT64_MAX, INT64_MAX};
    case SLOT_ADDRESS:
        return (Interval){0, INT64_MAX};
    case SLOT_DIV:
        return quotients(bounds[slot->a], bounds[slot->b]);
    case SLOT_MOD:
        return remainders(bounds[slot->a], bounds[slot->b]);
    default:
        return including_corners(EMPTY, slot->op, bounds[slot->a], bounds[slot->b]);
    }
}

size_t workspace_need(const Model *model, int64_t buffer_bytes, int64_t scratch_bytes) {
    bool overflowed = false;
    int64_t scratch = slot_combine(SLOT_MUL, scratch_bytes, count_workers(model), &overflowed);
    int64_t bytes = slot_combine(SLOT_ADD, buffer_bytes, scratch, &overflowed);
    if (overflowed) {
        return SIZE_MAX;
    }
    /* The spare bytes let a run align whatever address it is given. */
    return bytes > 0 ? (size_t)bytes + WORKSPACE_ALIGNMENT : 0;
}

size_t workspace_bound(const Model *model, const Call *call) {
    const Plan *plan = &model->plan;
    Interval bounds[plan->slot_count];
    memset(bounds, 0, sizeof bounds);
    for (int i = 0; i < plan->slot_count; i++) {
        bounds[i] = bound_slot(model, call, &plan->slots[i], bounds);
    }
    return workspace_need(model, bounds[plan->workspace_bytes_slot].high,
                          bounds[plan->scratch_bytes_slot].high);
}
