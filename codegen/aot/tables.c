/* Turns the JIT's plan into a library's, which has plain pointers and sizes where that has tensors.
 */
#include "codegen/aot/aot.h"
#include "runtime/dtype.h"
#include "runtime/fault.h"

/* Makes a copy of each output that the plan leaves as a view or shares. Tells whether it made any.
 */
static bool copy_views(Graph *graph, const Plan *plan) {
    bool copied = false;
    for (int i = 0; i < plan->output_count; i++) {
        if (!plan->outputs[i].fills_buffer) {
            NodeId *output = &graph->outputs.items[i];
            Node clone = {.op = OP_CLONE, .args = output, .arg_count = 1, .source = "clone"};
            clone.index = MAX_GRAPH_PORTS + graph->nodes.count; /* unlike any other clone's */
            *output = graph_add(graph, clone);
            copied = true;
        }
    }
    return copied;
}

/* Adds a last buffer for each input and output, so that the plan works out their bytes: all of
 * them, or those for each unit of capacity. */
static void add_port_buffers(const Package *package, Procedure *procedure) {
    const Graph *graph = procedure->graph;
    for (int i = 0; i < graph->inputs.count + graph->outputs.count; i++) {
        int output = i - graph->inputs.count;
        const Node *node =
            graph_node(graph, output < 0 ? graph->inputs.items[i] : graph->outputs.items[output]);
        Shape known = shape_without(node->shape, package->signature.tensors.items[i].measured_dims);
        const Size *count = shape_numel(graph->sizes, &known);
        Buffer buffer = {BUFFER_INPUT, i, size_times(count, (int64_t)tj_dtype_size(node->dtype))};
        PUSH(graph->arena, procedure->buffers, buffer);
    }
}

/* Plans until kernels write every output, row-major, straight into memory of its own. */
static Procedure *plan_direct_outputs(const Package *package, const tj_program *prepared,
                                      Blueprint *blueprint) {
    Graph *graph = graph_import(package->arena, package->graph);
    tj_program program = {.graph = graph, .device = prepared->device, .target = prepared->target};
    program.is_frozen = prepared->is_frozen;
    for (int round = 0; round <= graph->outputs.count; round++) {
        Procedure *procedure = program_procedure(&program, package->arena);
        add_port_buffers(package, procedure);
        *blueprint = build_plan(procedure, package->arena);
        if (!copy_views(graph, &blueprint->plan)) {
            return procedure;
        }
    }
    abandon(TJ_UNSUPPORTED, "compile_library: an output cannot be written row-major");
}

static void add_ports(Package *package) {
    Plan *plan = &package->model.plan;
    int count = package->signature.tensors.count;
    Port *ports = NEW(package->arena, Port, count);
    plan->buffer_count -= count;
    for (int i = 0; i < count; i++) {
        tj_dtype dtype = package->signature.tensors.items[i].node->dtype;
        bool takes_vectors = package->device.type == TJ_CUDA && i >= plan->input_count;
        ports[i] =
            (Port){.dtype = dtype,
                   .bytes_slot = plan->buffers[plan->buffer_count + i].bytes_slot,
                   .alignment = takes_vectors ? VECTOR_ACCESS_BYTES : (int)tj_dtype_size(dtype),
                   .is_written = package->signature.tensors.items[i].is_written};
    }
    for (int i = 0; i < plan->output_count; i++) {
        Port *port = &ports[plan->input_count + i];
        uint32_t dims = package->signature.tensors.items[plan->input_count + i].measured_dims;
        port->buffer = plan->outputs[i].buffer;
        for (; dims; dims &= dims - 1) {
            port->count_slots[port->count_rank++] =
                plan->outputs[i].size_slots[__builtin_ctz(dims)];
        }
    }
    package->model.ports = ports;

    PlanBuffer *buffers = COPY(package->arena, plan->buffers, plan->buffer_count);
    for (int i = 0; i < plan->output_count; i++) {
        buffers[plan->outputs[i].buffer].index = plan->input_count + i;
    }
    plan->buffers = buffers;
}

static void read_sizes_from_call(Package *package) {
    Plan *plan = &package->model.plan;
    int *places = NEW(package->arena, int, plan->input_count *TJ_MAX_RANK);
    for (int i = 0; i < package->signature.sizes.count; i++) {
        Symbol symbol = package->signature.sizes.items[i].symbol;
        if (symbol.kind == SYMBOL_DIM) {
            places[symbol.index * TJ_MAX_RANK + symbol.dim] = package->model.size_count++;
        }
    }
    Slot *slots = COPY(package->arena, plan->slots, plan->slot_count);
    for (Slot *slot = slots; slot < slots + plan->slot_count; slot++) {
        if (slot->op == SLOT_DIM) {
            *slot = (Slot){.op = SLOT_DIM, .a = places[slot->a * TJ_MAX_RANK + slot->b]};
        } else if (slot->op == SLOT_CAPTURE) {
            const tj_tensor *scalar = plan->captures[slot->a];
            *slot = (Slot){.constant = dtype_load_part(scalar->dtype, scalar->data, slot->b)};
        }
    }
    plan->slots = slots;
}

static void add_faults(Package *package, const Procedure *procedure) {
    LIST(ModelFault) faults = {0};
    Table seen = {0};
    for (int i = 0; i < procedure->steps.count; i++) {
        for (const int32_t *code = procedure->steps.items[i].fault_codes; code && *code; code++) {
            PUSH(package->arena, faults, (ModelFault){*code, fault_message(*code)});
        }
        const Kernel *kernel = procedure->steps.items[i].kernel;
        for (ValueId id = 0; kernel && id < kernel->values.count; id++) {
            if (kernel_value(kernel, id)->op != OP_CHECK) {
                continue;
            }
            const Value *argument = kernel_value(kernel, kernel_value(kernel, id)->args[1]);
            int64_t word = kernel->bindings.items[argument->word].size->constant;
            TableValue *entry = table_at(package->arena, &seen, &word, 1);
            if (!entry->is_set) {
                entry->is_set = true;
                PUSH(package->arena, faults, (ModelFault){word, fault_message((int32_t)word)});
            }
        }
    }
    const Plan *plan = &package->model.plan;
    for (int i = 0; i < plan->launch_count; i++) {
        const char *condition = plan->launches[i].expectation.condition;
        if (condition) {
            const char *message = arena_format(package->arena, "guard failed: %s", condition);
            PUSH(package->arena, faults, (ModelFault){word_of_expectation(i), message});
        }
    }
    package->model.faults = faults.items;
    package->model.fault_count = faults.count;
}

static void refuse_empty_captures(const Graph *graph) {
    for (int i = 0; i < graph->captures.count; i++) {
        if (graph->captures.items[i]->device.type == TJ_META) {
            abandon(TJ_INVALID, "compile_library: a captured tensor is on meta, and has no values");
        }
    }
}

Blueprint plan_model(Package *package, const tj_program *program) {
    refuse_empty_captures(package->graph);
    Blueprint blueprint;
    const Procedure *procedure = plan_direct_outputs(package, program, &blueprint);
    if (blueprint.plan.slot_count > MAX_MODEL_SLOTS) {
        abandon(TJ_UNSUPPORTED,
                "compile_library: the model has %d sizes to work out; the most is %d",
                blueprint.plan.slot_count, MAX_MODEL_SLOTS);
    }
    package->model.plan = blueprint.plan;
    package->kernels = blueprint.kernels.items;
    package->model.kernel_count = blueprint.kernels.count;
    add_ports(package);
    read_sizes_from_call(package);
    add_faults(package, procedure);
    return blueprint;
}
