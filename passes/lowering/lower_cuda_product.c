/* A matmul or a convolution on a GPU, with its epilogue. A small one is one generated kernel.
 * A large one is a call into a library, whose result a second kernel reads. Each run picks. */
#include "passes/lowering/lowering.h"
#include "passes/schedule/schedule.h"

static Request *product_request(const Graph *graph, const Group *group) {
    Request *const *request = group->requests.items;
    while ((*request)->is_loaded || !node_is_product(graph_node(graph, (*request)->node))) {
        request++;
    }
    return *request;
}

/* What is left to do once the product lies in memory. */
static Group epilogue_of(Arena *arena, const Group *group, Request *product) {
    Group epilogue = *group;
    epilogue.axes &= ~group->range;
    epilogue.range = 0;
    memset(&epilogue.stores, 0, sizeof epilogue.stores);
    for (int i = 0; i < group->stores.count; i++) {
        if (group->stores.items[i].memory != product->node) {
            PUSH(arena, epilogue.stores, group->stores.items[i]);
        }
    }
    for (int i = 0; i < group->requests.count; i++) {
        group->requests.items[i]->value = NO_VALUE;
    }
    product->is_loaded = true;
    return epilogue;
}

static void add_library_variant(Lowering *lowering, const Group *group, Step step) {
    const Graph *graph = lowering->fusion->graph;
    Procedure *procedure = lowering->procedure;
    Request *product = product_request(graph, group);
    int buffer = lowering_buffer(lowering, product->node);
    if (!lowering->fusion->nodes[product->node].in_memory) {
        Buffer *temporary = &procedure->buffers.items[buffer];
        temporary->bytes = size_mul(temporary->bytes, step.tasks);
    }
    lower_library_product(lowering, product->node, step.tasks);

    Group epilogue = epilogue_of(graph->arena, group, product);
    if (epilogue.stores.count > 0) {
        step.kernel = lower_group(lowering, &epilogue);
        PUSH(graph->arena, procedure->steps, step);
    }
    product->is_loaded = false;
}

void lower_cuda_product(Lowering *lowering, const Group *group, Step step) {
    Procedure *procedure = lowering->procedure;
    const Size *is_small = cuda_contraction_pays(procedure, step.kernel);
    if (!size_is(is_small, 0)) {
        Step generated = step;
        generated.tasks = is_small;
        PUSH(procedure->graph->arena, procedure->steps, generated);
    }
    if (!size_is(is_small, 1)) {
        step.tasks = size_sub(step.tasks, is_small);
        add_library_variant(lowering, group, step);
    }
}
