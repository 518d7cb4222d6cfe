/* Fusion makes its groups in an order that computes each value before it is read. Overwriting asks
 * for more: the old value's readers run first, and every value guard and decomposition is passed
 * before the caller's memory changes. This moves groups later until that holds, and blames an
 * overwrite where it cannot.
 *
 * A group that takes no memory can only free some, so it runs as soon as it can. An optimiser's
 * update thus follows its layer's backward pass, while that is still in the cache. */
#include "passes/fusion/fusion.h"

/* A few scalars, such as a learning rate. */
enum {
    NEGLIGIBLE_ELEMENTS = 16
};

typedef struct {
    int from;
    NodeId blamed; /* NO_NODE where the first order has it already */
} Wait;

typedef struct {
    LIST(Wait) waits;
    LIST(int) waiters;
    int unmet;
    bool is_test; /* may end the run */
    bool takes_memory;
    bool is_placed;
} Place;

typedef struct {
    Fusion *fusion;
    Arena *arena;
    Place *places; /* by group id, which counts down in the first order */
    int last_test;
    LIST(Group *) order;
} Ordering;

static void add_wait(Ordering *ordering, int from, int to, NodeId blamed) {
    if (from != to) {
        PUSH(ordering->arena, ordering->places[to].waits, (Wait){from, blamed});
        PUSH(ordering->arena, ordering->places[from].waiters, to);
        ordering->places[to].unmet++;
    }
}

/* A node's writers are listed last first. */
static int first_writer(const NodeState *state) {
    return state->writers.items[state->writers.count - 1];
}

static void wait_for_values(Ordering *ordering, const NodeState *state) {
    if (state->writers.count == 0) {
        return;
    }
    for (int i = 1; i < state->writers.count; i++) {
        add_wait(ordering, state->writers.items[i], state->writers.items[i - 1], NO_NODE);
    }
    for (int i = 0; i < state->requests.count; i++) {
        add_wait(ordering, state->writers.items[0], state->requests.items[i]->group->id, NO_NODE);
    }
    for (int i = 0; i < state->direct_readers.count; i++) {
        add_wait(ordering, state->writers.items[0], state->direct_readers.items[i], NO_NODE);
    }
}

/* A kernel may replace an element that it reads, if no later pass or other thread reads it too. */
static bool reads_only_what_it_replaces(const Fusion *fusion, const Request *load, NodeId id) {
    const Group *group = load->group;
    Placement placement = memory_placement(fusion, load->node);
    const Size *address = placement_address(&placement, &load->index);
    bool is_replaced = false;
    bool has_store_in_range = false;
    for (int i = 0; i < group->stores.count; i++) {
        const Store *store = &group->stores.items[i];
        is_replaced |= store->memory == id && store->address == address && !store->position;
        has_store_in_range |= (store->axes & group->range) != 0;
    }
    return is_replaced && (has_store_in_range ? group->stores.count == 1 : !load->in_range);
}

static void wait_for_old_readers(Ordering *ordering, NodeId id) {
    Fusion *fusion = ordering->fusion;
    const NodeState *state = &fusion->nodes[id];
    const NodeState *old = &fusion->nodes[state->overwrites];
    int writer = first_writer(state);
    if (old->writers.count > 0) {
        add_wait(ordering, old->writers.items[0], writer, NO_NODE);
    }
    for (int i = 0; i < old->requests.count; i++) {
        const Request *load = old->requests.items[i];
        add_wait(ordering, load->group->id, writer, state->blamed);
        if (load->group->id == writer && !reads_only_what_it_replaces(fusion, load, id)) {
            demand_caution(fusion, state->blamed);
        }
    }
    for (int i = 0; i < old->direct_readers.count; i++) {
        add_wait(ordering, old->direct_readers.items[i], writer, state->blamed);
        if (old->direct_readers.items[i] == writer) {
            demand_caution(fusion, state->blamed);
        }
    }
    if (old->write != NO_NODE && ordering->last_test >= 0) {
        add_wait(ordering, ordering->last_test, writer, old->write);
        if (ordering->last_test == writer) {
            demand_caution(fusion, old->write);
        }
    }
}

/* A library may refuse a decomposition, or lack the memory for it. */
static void find_tests(Ordering *ordering) {
    const Fusion *fusion = ordering->fusion;
    for (int id = 0; id < fusion->groups.count; id++) {
        ordering->places[id].is_test = fusion->groups.items[id]->read != NO_NODE;
    }
    for (NodeId id = 0; id < fusion->graph->nodes.count; id++) {
        Op op = graph_node(fusion->graph, id)->op;
        const NodeState *state = &fusion->nodes[id];
        if ((op == OP_EIGH || op == OP_EIGVALSH || op == OP_SVD) && state->writers.count > 0) {
            ordering->places[state->writers.items[0]].is_test = true;
        }
    }
}

/* What follows a value guard may be valid only if it holds, and what follows a measure may need it.
 */
static void wait_for_tests(Ordering *ordering) {
    const Fusion *fusion = ordering->fusion;
    ordering->last_test = -1;
    for (int id = fusion->groups.count - 1; id >= 0; id--) {
        if (ordering->last_test >= 0) {
            add_wait(ordering, ordering->last_test, id, NO_NODE);
        }
        if (ordering->places[id].is_test) {
            ordering->last_test = id;
        }
    }
}

/* Outputs are allocated before the run starts. */
static void note_memory(Ordering *ordering, NodeId id) {
    const Graph *graph = ordering->fusion->graph;
    const NodeState *state = &ordering->fusion->nodes[id];
    if (state->writers.count > 0 && !state->is_output && state->overwrites == NO_NODE &&
        shape_numel(graph->sizes, graph_node(graph, id)->shape)->high > NEGLIGIBLE_ELEMENTS) {
        ordering->places[first_writer(state)].takes_memory = true;
    }
}

static bool is_due(const Ordering *ordering, int id, int cursor) {
    const Place *group = &ordering->places[id];
    bool hurries = !group->takes_memory && id >= ordering->fusion->final_copy_count;
    return group->unmet == 0 && !group->is_placed && (id >= cursor || hurries);
}

/* Places the group, then those that had to wait for it and are due. */
static void place(Ordering *ordering, int id, int cursor) {
    int next = PUSH(ordering->arena, ordering->order, ordering->fusion->groups.items[id]);
    ordering->places[id].is_placed = true;
    for (; next < ordering->order.count; next++) {
        const Place *placed = &ordering->places[ordering->order.items[next]->id];
        for (int i = 0; i < placed->waiters.count; i++) {
            int waiter = placed->waiters.items[i];
            Place *waiting = &ordering->places[waiter];
            waiting->unmet--;
            if (is_due(ordering, waiter, cursor)) {
                waiting->is_placed = true;
                PUSH(ordering->arena, ordering->order, ordering->fusion->groups.items[waiter]);
            }
        }
    }
}

/* The earliest group that is left can be waiting for nothing but an overwrite's sake. */
static void blame_circles(Ordering *ordering, int last) {
    for (int id = ordering->fusion->groups.count - 1; id >= last; id--) {
        const Place *stuck = &ordering->places[id];
        if (stuck->is_placed) {
            continue;
        }
        for (int i = 0; i < stuck->waits.count; i++) {
            Wait wait = stuck->waits.items[i];
            if (!ordering->places[wait.from].is_placed) {
                demand_caution(ordering->fusion, wait.blamed);
            }
        }
        place(ordering, id, last);
    }
}

void order_groups(Fusion *fusion) {
    const Graph *graph = fusion->graph;
    int count = fusion->groups.count;
    Ordering ordering = {fusion, graph->arena, NEW(graph->arena, Place, count), .last_test = -1};
    find_tests(&ordering);
    wait_for_tests(&ordering);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const NodeState *state = &fusion->nodes[id];
        wait_for_values(&ordering, state);
        note_memory(&ordering, id);
        if (state->overwrites != NO_NODE && state->writers.count > 0) {
            wait_for_old_readers(&ordering, id);
        }
    }
    for (int id = count - 1; id >= fusion->final_copy_count; id--) {
        if (is_due(&ordering, id, count)) {
            place(&ordering, id, count);
        }
    }
    for (int id = count - 1; id >= fusion->final_copy_count; id--) {
        if (is_due(&ordering, id, id)) {
            place(&ordering, id, id);
        }
    }
    blame_circles(&ordering, fusion->final_copy_count);
    for (int i = 0; i < ordering.order.count; i++) {
        fusion->groups.items[count - 1 - i] = ordering.order.items[i];
    }
}
