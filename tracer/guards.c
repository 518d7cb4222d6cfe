#include "tracer/guards.h"

#include "tracer/trace.h"

static bool example_satisfies(int64_t left, Relation relation, int64_t right) {
    return relation == RELATION_LE ? left <= right : (left == right) == (relation == RELATION_EQ);
}

bool assume(const Size *left, Relation relation, const Size *right) {
    Trace *trace = current_trace();
    if (!example_satisfies(left->example, relation, right->example)) {
        if (trace->first_error.status == TJ_OK) {
            PUSH(&trace->arena, trace->unmet, (Guard){relation, left, right, .source = trace->op});
        }
        return false;
    }
    left = size_resolve(left);
    right = size_resolve(right);
    graph_add_guard(trace->graph, (Guard){relation, left, right, .source = trace->op});
    if (relation == RELATION_EQ && left != right) {
        size_assume_equal(left, right);
    }
    return true;
}

bool assume_constant(const Size *size, int64_t value) {
    return assume(size, RELATION_EQ, size_constant(size->pool, value));
}

bool assume_at_least(const Size *size, int64_t value) {
    return assume(size_constant(size->pool, value), RELATION_LE, size);
}

bool decide(const Size *left, Relation relation, const Size *right) {
    if (assume(left, relation, right)) {
        return true;
    }
    if (relation == RELATION_LE) {
        assume(size_plus(right, 1), RELATION_LE, left);
    } else {
        assume(left, relation == RELATION_EQ ? RELATION_NE : RELATION_EQ, right);
    }
    return false;
}
