#include <inttypes.h>
#include <math.h>

#include "run.h"
#include "support/folder.h"

enum {
    FIRST_OUTPUT = MAX_STEPS + 1
};

bool mismatch(Findings *findings, const Run *run, const char *format, ...) {
    if (findings->text[0])
        return false;
    findings->point = run->oracle->point;
    int length = snprintf(findings->text, sizeof findings->text, "%s, at the %s point: ", run->mode,
                          point_name(findings->point));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(findings->text + length, sizeof findings->text - (size_t)length, format, arguments);
    va_end(arguments);
    return false;
}

/* The step whose value is in that entry of `seen`. */
static int step_seen(const Run *run, int entry) {
    return entry < FIRST_OUTPUT ? entry : run->oracle->recipe->results[entry - FIRST_OUTPUT];
}

static const Value *value_seen(const Run *run, int entry) {
    return run->oracle->values[step_seen(run, entry)];
}

static const char *element_text(const array *values, int64_t i) {
    return values->integer ? formatted("%" PRId64, values->integer[i])
                           : formatted("%.17g", values->real[i]);
}

static bool has_expected_values(Findings *findings, Run *run, int entry, const tj_tensor *tensor) {
    const Value *expected = value_seen(run, entry);
    const array *got = run->seen[entry] = array_from_tensor(tensor);
    int id = step_seen(run, entry);
    if (got->dtype != expected->dtype || !same_extents(got->shape, expected->shape))
        return mismatch(findings, run, "x%d has another dtype or shape", id);
    for (int64_t i = 0; i < got->count; i++) {
        Element element = value_at(expected, i);
        findings->elements++;
        findings->unknown_elements += element.is_unknown;
        if (!element_admits(element, got, i))
            return mismatch(findings, run, "element %" PRId64 " of x%d is %s, not %.17g to %.17g",
                            i, id, element_text(got, i), element.low, element.high);
    }
    return true;
}

static bool leaves_match(Findings *findings, Run *run) {
    const Recipe *recipe = run->oracle->recipe;
    for (int id = 1; id <= recipe->last_step; id++) {
        const Buffer *leaf = &run->leaves[id];
        if (!leaf->tensor || (run->has_own_captures && is_capture(&recipe->steps[id])))
            continue;
        if (!run->oracle->values[id]->store->is_written) {
            if (!buffer_is_unchanged(leaf))
                return mismatch(findings, run, "x%d was written to", id);
        } else if (!buffer_has_its_guards(leaf)) {
            return mismatch(findings, run, "the guard bytes of x%d were written to", id);
        } else if (!has_expected_values(findings, run, id, leaf->tensor)) {
            return false;
        }
    }
    return true;
}

static bool shares_rightly_with_leaves(Findings *findings, const Run *run, int output) {
    const Recipe *recipe = run->oracle->recipe;
    const Value *value = value_seen(run, FIRST_OUTPUT + output);
    for (int id = 1; id <= recipe->last_step; id++) {
        if (!run->leaves[id].tensor || (run->has_own_captures && is_capture(&recipe->steps[id])))
            continue;
        bool shares = buffer_holds_address(&run->leaves[id], tj_data_ptr(run->outputs[output]));
        bool should_share = value->store == run->oracle->values[id]->store;
        if (shares != should_share && (shares || !value->may_share_otherwise))
            return mismatch(findings, run, "output %d %s x%d", output,
                            shares ? "wrongly shares memory with" : "is no view of", id);
    }
    return true;
}

static const char *end_of(const tj_tensor *tensor) {
    int64_t strides[TJ_MAX_RANK];
    tj_strides(tensor, strides);
    int64_t span = 1;
    for (int d = 0; d < tj_rank(tensor); d++)
        span += (tj_size_value(tj_dim(tensor, d)) - 1) * strides[d];
    return (char *)tj_data_ptr(tensor) + span * (int64_t)tj_dtype_size(tj_options_of(tensor).dtype);
}

static bool outputs_share_rightly(Findings *findings, const Run *run, int i, int j) {
    const Value *a = value_seen(run, FIRST_OUTPUT + i);
    const Value *b = value_seen(run, FIRST_OUTPUT + j);
    const char *a_start = tj_data_ptr(run->outputs[i]);
    const char *b_start = tj_data_ptr(run->outputs[j]);
    if (b->count == 0)
        return true;
    if (a->store != b->store) {
        bool overlap = a_start < end_of(run->outputs[j]) && b_start < end_of(run->outputs[i]);
        return !overlap || (a->may_share_otherwise && b->may_share_otherwise) ||
               mismatch(findings, run, "outputs %d and %d wrongly share memory", j, i);
    }
    int64_t distance = a->places->integer[0] - b->places->integer[0];
    return a->may_share_otherwise || b->may_share_otherwise ||
           a_start - b_start == distance * (int64_t)bytes_per_element(a->dtype) ||
           mismatch(findings, run, "outputs %d and %d are no views of one tensor", j, i);
}

static bool output_matches(Findings *findings, Run *run, int i) {
    if (!has_expected_values(findings, run, FIRST_OUTPUT + i, run->outputs[i]))
        return false;
    if (run->given_outputs[i].tensor)
        return buffer_has_its_guards(&run->given_outputs[i]) ||
               mismatch(findings, run, "the guard bytes of output %d were written to", i);
    if (value_seen(run, FIRST_OUTPUT + i)->count == 0)
        return true;
    bool is_right = shares_rightly_with_leaves(findings, run, i);
    for (int j = 0; j < i; j++)
        is_right = is_right && outputs_share_rightly(findings, run, i, j);
    return is_right;
}

bool matches_oracle(Findings *findings, Run *run) {
    for (int i = 0; i < run->oracle->recipe->result_count; i++) {
        if (!output_matches(findings, run, i))
            return false;
    }
    return leaves_match(findings, run);
}

static bool same_bits(const array *a, const array *b, int64_t i) {
    if (a->integer)
        return a->integer[i] == b->integer[i];
    return isnan(a->real[i])
               ? isnan(b->real[i])
               : a->real[i] == b->real[i] && !signbit(a->real[i]) == !signbit(b->real[i]);
}

bool matches_run(Findings *findings, const Run *run, const Run *other) {
    for (int entry = 0; entry < (int)COUNT_OF(run->seen); entry++) {
        const array *a = run->seen[entry];
        const array *b = other->seen[entry];
        for (int64_t i = 0; a && b && i < a->count; i++) {
            if (!value_at(value_seen(run, entry), i).is_reordered && !same_bits(a, b, i))
                return mismatch(findings, run, "element %" PRId64 " of x%d is %s, but %s %s", i,
                                step_seen(run, entry), element_text(a, i), element_text(b, i),
                                other->mode);
        }
    }
    return true;
}

bool wrote_nothing(Findings *findings, const Run *run) {
    for (int id = 1; id <= run->oracle->recipe->last_step; id++) {
        if (run->leaves[id].tensor && !buffer_is_unchanged(&run->leaves[id]))
            return mismatch(findings, run, "x%d was written to before a refusal", id);
    }
    return true;
}
