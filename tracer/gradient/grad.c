/* tj_grad: finds the nodes between the targets and the scalar, and applies their rules backwards.
 */
#include "tracer/gradient/gradient.h"

typedef struct {
    tj_tensor *scalar;
    tj_tensor *const *wrt;
    size_t count;
    tj_tensor **grads;
    Arena scratch;
} Request;

typedef LIST(NodeId) NodeList;

typedef struct {
    NodeId node;
    int next_operand;
} Frame;

/* The nodes that the scalar depends on, operands first. The order follows from the graph's
 * structure, not from its ids, so sums do not depend on how a C compiler orders arguments. */
static NodeList reach_from(Backward *pass, NodeId scalar) {
    const Graph *graph = current_trace()->graph;
    NodeList order = {0};
    LIST(Frame) stack = {0};
    PUSH(pass->scratch, stack, (Frame){scalar, 0});
    pass->adjoints[scalar].is_reached = true;
    while (stack.count > 0) {
        Frame *top = &stack.items[stack.count - 1];
        const Node *node = graph_node(graph, top->node);
        if (top->next_operand == node->arg_count) {
            PUSH(pass->scratch, order, top->node);
            stack.count--;
            continue;
        }
        int operand = top->next_operand++;
        Adjoint *adjoint = &pass->adjoints[node->args[operand]];
        if (!adjoint->is_reached && gradient_flows(graph, node, operand)) {
            adjoint->is_reached = true;
            PUSH(pass->scratch, stack, (Frame){node->args[operand], 0});
        }
    }
    return order;
}

static void mark_dependents(Backward *pass, NodeList order) {
    const Graph *graph = current_trace()->graph;
    for (int i = 0; i < order.count; i++) {
        const Node *node = graph_node(graph, order.items[i]);
        Adjoint *adjoint = &pass->adjoints[order.items[i]];
        for (int operand = 0; operand < node->arg_count; operand++) {
            adjoint->needs_rule |=
                wants_gradient(pass, node->args[operand]) && gradient_flows(graph, node, operand);
        }
    }
}

static void run_backwards(Backward *pass, NodeList order) {
    Trace *trace = current_trace();
    const char *own_name = trace->op;
    for (int i = order.count - 1; i >= 0; i--) {
        Step step = {pass, node_at(order.items[i]), order.items[i], NO_NODE};
        step.gradient = total_gradient(pass, step.result);
        trace->op = step.node.source ? step.node.source : own_name;
        if (step.gradient != NO_NODE && pass->adjoints[step.result].needs_rule) {
            apply_rule(&step);
        }
    }
    trace->op = own_name;
}

static NodeId checked_scalar(tj_tensor *scalar) {
    NodeId id = trace_node_of(scalar);
    bool has_one_element = true;
    for (int d = 0; d < rank_of(id); d++) {
        has_one_element &= assume_constant(size_at(id, d), 1);
    }
    if (!has_one_element || !dtype_is_float(dtype_of(id))) {
        abandon(TJ_INVALID, "needs a float scalar to differentiate, but got %s%s",
                tj_dtype_name(dtype_of(id)), describe(id));
    }
    return id;
}

/* The values that a tensor has had as it was written to, oldest first. */
typedef struct {
    const NodeId *items;
    int count;
} Versions;

static Versions checked_versions(tj_tensor *wrt, size_t position) {
    if (wrt->is_number) {
        abandon(TJ_INVALID, "wrt[%zu] is a number, not a tensor", position);
    }
    if (!dtype_is_inexact(wrt->dtype)) {
        abandon(TJ_INVALID, "wrt[%zu] is %s, and only floats have gradients", position,
                tj_dtype_name(wrt->dtype));
    }
    Versions versions;
    versions.items = trace_versions_of(wrt, &versions.count);
    return versions;
}

static NodeId newest_reached(const Backward *pass, Versions versions) {
    int i = versions.count - 1;
    while (i > 0 && !pass->adjoints[versions.items[i]].is_reached) {
        i--;
    }
    return versions.items[i];
}

static Backward new_pass(Arena *scratch) {
    int node_count = current_trace()->graph->nodes.count;
    Backward pass = {scratch, NEW(scratch, Adjoint, node_count)};
    for (NodeId id = 0; id < node_count; id++) {
        pass.adjoints[id].sum = NO_NODE;
    }
    return pass;
}

static tj_tensor *fresh_gradient(const Backward *pass, NodeId target) {
    NodeId sum = pass->adjoints[target].sum;
    sum = sum == NO_NODE ? filled_like(target, 0) : sum;
    NodeId copy = emit((Node){.op = OP_CLONE, .args = &sum, .arg_count = 1});
    copy = graph_add_twin(current_trace()->graph, copy); /* two targets may have one gradient */
    tj_tensor *gradient = trace_value(copy);
    abandon_on_error(gradient ? TJ_OK : tj_error_status());
    return gradient;
}

static void differentiate(void *context) {
    Request *request = context;
    NodeId scalar = checked_scalar(request->scalar);
    Versions *versions = NEW(&request->scratch, Versions, request->count);
    for (size_t i = 0; i < request->count; i++) {
        versions[i] = checked_versions(request->wrt[i], i);
    }

    Backward pass = new_pass(&request->scratch);
    NodeList order = reach_from(&pass, scalar);
    for (size_t i = 0; i < request->count; i++) {
        pass.adjoints[newest_reached(&pass, versions[i])].is_target = true;
    }
    mark_dependents(&pass, order);
    give_to_node(&pass, scalar, filled_like(scalar, 1));
    run_backwards(&pass, order);

    for (size_t i = 0; i < request->count; i++) {
        request->grads[i] = fresh_gradient(&pass, newest_reached(&pass, versions[i]));
    }
}

static tj_status check_request(const Request *request) {
    if (!request->scalar || (request->count > 0 && (!request->wrt || !request->grads))) {
        return fail_on_null("grad");
    }
    for (size_t i = 0; i < request->count; i++) {
        if (!request->wrt[i]) {
            return fail_on_null("grad");
        }
        if (request->wrt[i] == TJ_NONE) {
            return fail(TJ_INVALID, "grad: wrt[%zu] is TJ_NONE", i);
        }
    }
    if (request->scalar == TJ_NONE) {
        return fail(TJ_INVALID, "grad: the scalar is TJ_NONE");
    }
    if (!current_trace()) {
        return fail(TJ_UNSUPPORTED, "grad: only in a trace, since eager ops keep no history");
    }
    return TJ_OK;
}

tj_status tj_grad(tj_tensor *scalar, tj_tensor *const *wrt, size_t count, tj_tensor **grads) {
    Request request = {scalar, wrt, count, grads, .scratch = {0}};
    tj_status status = check_request(&request);
    if (status == TJ_OK) {
        status = trace_attempt("grad", differentiate, &request);
    }
    arena_free(&request.scratch);
    for (size_t i = 0; status != TJ_OK && grads && i < count; i++) {
        grads[i] = NULL;
    }
    return status;
}
