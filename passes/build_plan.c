/* Flattens a scheduled procedure into the runtime's plan. */
#include "passes/schedule/schedule.h"

typedef struct {
    const Procedure *procedure;
    const Graph *graph;
    Arena *lasting;
    LIST(Slot) slots;
    Table slots_by_size;
    Table slots_by_content;
    Table kernels_by_signature;
    Blueprint blueprint;
} Builder;

static int32_t add_slot(Builder *builder, Slot slot) {
    Arena *arena = builder->graph->arena;
    int64_t key[] = {slot.op, slot.a, slot.b, slot.constant};
    TableValue *entry = table_at(arena, &builder->slots_by_content, key, LENGTH(key));
    if (!entry->is_set) {
        *entry = (TableValue){.is_set = true, .index = PUSH(arena, builder->slots, slot)};
    }
    return entry->index;
}

static int32_t constant_slot(Builder *builder, int64_t value) {
    return add_slot(builder, (Slot){.op = SLOT_CONSTANT, .constant = value});
}

/* Joins two slots, of which the first may be missing. */
static int32_t chain(Builder *builder, SlotOp op, int32_t so_far, int32_t next) {
    return so_far < 0 ? next : add_slot(builder, (Slot){.op = op, .a = so_far, .b = next});
}

static int32_t slot_of(Builder *builder, const Size *size);

static int32_t compute_slot(Builder *builder, const Size *size) {
    static const SlotOp READS[] = {
        [SYMBOL_DIM] = SLOT_DIM,         [SYMBOL_ELEMENT] = SLOT_ELEMENT,
        [SYMBOL_CAPTURE] = SLOT_CAPTURE, [SYMBOL_MEASURED] = SLOT_MEASURED,
        [SYMBOL_STRIDE] = SLOT_STRIDE,   [SYMBOL_ADDRESS] = SLOT_ADDRESS};
    static const SlotOp ATOMS[] = {[SIZE_DIV] = SLOT_DIV,
                                   [SIZE_MOD] = SLOT_MOD,
                                   [SIZE_MINIMUM] = SLOT_MIN,
                                   [SIZE_MAXIMUM] = SLOT_MAX,
                                   [SIZE_LESS] = SLOT_LESS};
    if (size->kind == SIZE_SYMBOL) {
        Symbol symbol = size->symbol;
        return add_slot(builder,
                        (Slot){.op = READS[symbol.kind], .a = symbol.index, .b = symbol.dim});
    }
    if (size->left) {
        int32_t left = slot_of(builder, size->left);
        return chain(builder, ATOMS[size->kind], left, slot_of(builder, size->right));
    }
    int32_t slot = -1;
    if (size->kind == SIZE_PRODUCT) {
        for (int i = 0; i < size->factor_count; i++) {
            slot = chain(builder, SLOT_MUL, slot, slot_of(builder, size->factors[i]));
        }
        return slot;
    }
    for (int i = 0; i < size->term_count; i++) {
        int64_t coefficient = size->terms[i].coefficient;
        int32_t scale = coefficient == 1 ? -1 : constant_slot(builder, coefficient);
        int32_t term = chain(builder, SLOT_MUL, scale, slot_of(builder, size->terms[i].monomial));
        slot = chain(builder, SLOT_ADD, slot, term);
    }
    bool has_constant = size->constant != 0 || slot < 0;
    return has_constant ? chain(builder, SLOT_ADD, slot, constant_slot(builder, size->constant))
                        : slot;
}

static int32_t slot_of(Builder *builder, const Size *size) {
    TableValue *entry = table_at_pointer(builder->graph->arena, &builder->slots_by_size, size);
    if (!entry->is_set) {
        *entry = (TableValue){.is_set = true, .index = compute_slot(builder, size)};
    }
    return entry->index;
}

static const char *input_name(Builder *builder, int index) {
    const char *name = graph_node(builder->graph, builder->graph->inputs.items[index])->name;
    return name ? name : arena_format(builder->graph->arena, "%d", index);
}

static void add_inputs(Builder *builder, Plan *plan) {
    const Graph *graph = builder->graph;
    PlanInput *inputs = NEW(builder->lasting, PlanInput, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Node *node = graph_node(graph, graph->inputs.items[i]);
        inputs[i] = (PlanInput){arena_string(builder->lasting, input_name(builder, i)), node->dtype,
                                node->device, node->shape->rank};
    }
    plan->inputs = inputs;
    plan->input_count = graph->inputs.count;
    plan->captures = COPY(builder->lasting, graph->captures.items, graph->captures.count);
    plan->capture_count = graph->captures.count;
}

static void add_writes(Builder *builder, Plan *plan) {
    const Graph *graph = builder->graph;
    PlanWrite *writes = NEW(builder->lasting, PlanWrite, graph->writes.count);
    for (int i = 0; i < graph->writes.count; i++) {
        const Node *target = graph_arg(graph, graph_node(graph, graph->writes.items[i]), 0);
        int index = (int)target->index;
        writes[i] = (PlanWrite){BUFFER_CAPTURE, index, "a captured tensor"};
        if (target->op == OP_INPUT) {
            writes[i].kind = BUFFER_INPUT;
            writes[i].name = arena_format(builder->lasting, "input %s", input_name(builder, index));
        } else if (target->name) {
            writes[i].name = arena_format(builder->lasting, "captured tensor %s", target->name);
        }
    }
    plan->writes = writes;
    plan->write_count = graph->writes.count;
    abandon_on_error(plan_check_written_captures(plan));
}

typedef LIST(Mention) Mentions;

static const char *describe_symbol(Builder *builder, const Size *size) {
    Arena *arena = builder->graph->arena;
    const char *name = size_string(arena, size);
    if (size->symbol.kind == SYMBOL_MEASURED) {
        return arena_format(builder->lasting, "%s (a size that data decides)", name);
    }
    if (size->symbol.kind == SYMBOL_STRIDE && size->symbol.dim == STORAGE_OFFSET) {
        return arena_format(builder->lasting, "%s (the storage offset of input %s)", name,
                            input_name(builder, size->symbol.index));
    }
    const char *noun = size->symbol.kind == SYMBOL_DIM ? "dimension" : "stride";
    const char *part = size->symbol.kind == SYMBOL_ELEMENT
                           ? "the value"
                           : arena_format(arena, "%s %d", noun, size->symbol.dim);
    return arena_format(builder->lasting, "%s (%s of input %s)", name, part,
                        input_name(builder, size->symbol.index));
}

static void mention_symbols(Builder *builder, const Size *size, Mentions *mentions, Table *seen) {
    TableValue *visit = table_at_pointer(builder->graph->arena, seen, size);
    if (visit->is_set) {
        return;
    }
    visit->is_set = true;
    if (size->kind == SIZE_SYMBOL) {
        Mention mention = {describe_symbol(builder, size), slot_of(builder, size)};
        PUSH(builder->lasting, *mentions, mention);
    } else if (size->left) {
        mention_symbols(builder, size->left, mentions, seen);
        mention_symbols(builder, size->right, mentions, seen);
    }
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        for (int j = 0; j < monomial->factor_count; j++) {
            mention_symbols(builder, monomial->factors[j], mentions, seen);
        }
    }
}

static void add_guards(Builder *builder, Plan *plan) {
    const Graph *graph = builder->graph;
    PlanGuard *guards = NEW(builder->lasting, PlanGuard, graph->guards.count);
    for (int i = 0; i < graph->guards.count; i++) {
        const Guard *guard = &graph->guards.items[i];
        Text condition = {.arena = graph->arena};
        text_add(&condition, "%s needs ", guard->source);
        guard_print(&condition, guard);
        Mentions mentions = {0};
        Table seen = {0};
        mention_symbols(builder, guard->left, &mentions, &seen);
        mention_symbols(builder, guard->right, &mentions, &seen);
        guards[i] = (PlanGuard){slot_of(builder, guard_holds(guard)),
                                arena_string(builder->lasting, text_string(&condition)),
                                mentions.items, mentions.count, guard_stage(guard)};
    }
    plan->guards = guards;
    plan->guard_count = graph->guards.count;
}

/* These are slots only: as sizes, each would repeat all the terms of those below it. */
static int32_t *starts_of_bins(Builder *builder, const WorkspaceLayout *layout) {
    int32_t *starts = NEW(builder->graph->arena, int32_t, layout->bins.count);
    int32_t *ends = NEW(builder->graph->arena, int32_t, layout->bins.count);
    starts[0] = ends[0] = constant_slot(builder, 0);
    for (int i = 1; i < layout->bins.count; i++) {
        const Bin *bin = &layout->bins.items[i];
        starts[i] = ends[bin->below.items[0]];
        for (int j = 1; j < bin->below.count; j++) {
            starts[i] = chain(builder, SLOT_MAX, starts[i], ends[bin->below.items[j]]);
        }
        ends[i] = chain(builder, SLOT_ADD, starts[i], slot_of(builder, bin->bytes));
    }
    return starts;
}

static void add_buffers(Builder *builder, Plan *plan) {
    const Procedure *procedure = builder->procedure;
    int count = procedure->buffers.count;
    WorkspaceLayout layout = plan_memory(procedure);
    const int32_t *starts = starts_of_bins(builder, &layout);
    plan->workspace_bytes_slot = starts[layout.bins.count - 1];
    PlanBuffer *buffers = NEW(builder->lasting, PlanBuffer, count);
    for (int i = 0; i < count; i++) {
        const Buffer *buffer = &procedure->buffers.items[i];
        buffers[i] = (PlanBuffer){.kind = buffer->kind, .index = buffer->index};
        buffers[i].offset_slot = starts[layout.bin_of_buffer[i]];
        buffers[i].bytes_slot = buffer->bytes ? slot_of(builder, buffer->bytes) : 0;
        buffers[i].stage = buffer->bytes ? buffer->bytes->stage : 0;
    }
    plan->buffers = buffers;
    plan->buffer_count = count;
}

static bool fills_buffer(const Procedure *procedure, const Result *result) {
    const Buffer *buffer = &procedure->buffers.items[result->buffer];
    SizePool *sizes = procedure->graph->sizes;
    const Shape *shape = result->node->shape;
    Placement row_major = placement_row_major(sizes, shape);
    int64_t width = (int64_t)tj_dtype_size(result->node->dtype);
    return buffer->kind == BUFFER_RESULT && size_is(result->placement.offset, 0) &&
           buffer->bytes == size_times(shape_numel(sizes, shape), width) &&
           shape_equal(&row_major.strides, &result->placement.strides);
}

static void add_outputs(Builder *builder, Plan *plan) {
    const Procedure *procedure = builder->procedure;
    int *users = NEW(builder->graph->arena, int, procedure->buffers.count);
    for (int i = 0; i < procedure->results.count; i++) {
        users[procedure->results.items[i].buffer]++;
    }
    PlanOutput *outputs = NEW(builder->lasting, PlanOutput, procedure->results.count);
    for (int i = 0; i < procedure->results.count; i++) {
        const Result *result = &procedure->results.items[i];
        const Shape *shape = result->node->shape;
        PlanOutput *output = &outputs[i];
        *output = (PlanOutput){result->buffer,
                               result->node->dtype,
                               shape->rank,
                               {0},
                               {0},
                               slot_of(builder, result->placement.offset),
                               users[result->buffer] == 1 && fills_buffer(procedure, result)};
        for (int d = 0; d < shape->rank; d++) {
            output->size_slots[d] = slot_of(builder, shape->dims[d]);
            output->stride_slots[d] = slot_of(builder, result->placement.strides.dims[d]);
        }
    }
    plan->outputs = outputs;
    plan->output_count = procedure->results.count;
}

static int32_t kernel_index(Builder *builder, const Kernel *bound) {
    Arena *arena = builder->graph->arena;
    int length;
    const int64_t *signature = kernel_signature(bound, &length);
    TableValue *entry = table_at(arena, &builder->kernels_by_signature, signature, length);
    if (!entry->is_set) {
        *entry =
            (TableValue){.is_set = true, .index = PUSH(arena, builder->blueprint.kernels, bound)};
    }
    return entry->index;
}

static Expectation expectation_of(Builder *builder, const Step *step) {
    const Node *node = step->read;
    Text condition = {.arena = builder->lasting};
    text_add(&condition, "%s needs %s to be ", node->source ? node->source : "expect",
             node->name ? node->name : "the value that it read");
    word_print(&condition, node->dtype, node->word);
    return (Expectation){text_string(&condition), step->read_buffer, node->dtype, node->word};
}

static Launch launch_of(Builder *builder, const Step *step) {
    Launch launch = {.kernel = step->library, .argument_count = step->arguments.count};
    const Binding *bindings = step->arguments.items;
    if (step->kernel) {
        bool is_routine = step->kernel->routine.kind != ROUTINE_NONE;
        const Kernel *bound = is_routine ? step->kernel : bind_kernel(step->kernel);
        launch.kernel = kernel_index(builder, bound);
        launch.block_threads = bound->schedule.threads;
        launch.starts_early = builder->procedure->target.architecture >= HOPPER;
        launch.argument_count = bound->bindings.count;
        bindings = bound->bindings.items;
    }
    if (launch.argument_count > MAX_LAUNCH_ARGUMENTS) {
        abandon(TJ_UNSUPPORTED, "%s: a kernel needs %d arguments", step->label,
                launch.argument_count);
    }
    Argument *arguments = NEW(builder->lasting, Argument, launch.argument_count);
    for (int i = 0; i < launch.argument_count; i++) {
        arguments[i] = (Argument){bindings[i].buffer, slot_of(builder, bindings[i].size)};
    }
    launch.arguments = arguments;
    launch.tasks_slot = slot_of(builder, step->tasks);
    launch.cluster_slot =
        step->cluster_blocks ? slot_of(builder, step->cluster_blocks) : constant_slot(builder, 1);
    launch.label = arena_string(builder->lasting, step->label);
    launch.overwrites = step->overwrites;
    if (step->read && step->read->op == OP_MEASURE) {
        const Size *symbol = measured_symbol(builder->graph->sizes, step->read->index, 0);
        launch.measure = (Measure){symbol->stage, step->read_buffer, slot_of(builder, symbol)};
    } else if (step->read) {
        launch.expectation = expectation_of(builder, step);
    }
    return launch;
}

static void add_launches(Builder *builder, Plan *plan) {
    const Procedure *procedure = builder->procedure;
    Launch *launches = NEW(builder->lasting, Launch, procedure->steps.count);
    int32_t scratch = constant_slot(builder, 0);
    Table counted = {0};
    for (int i = 0; i < procedure->steps.count; i++) {
        const Step *step = &procedure->steps.items[i];
        launches[i] = launch_of(builder, step);
        TableValue *entry = table_at_pointer(builder->graph->arena, &counted, step->scratch_bytes);
        if (step->scratch_bytes && !entry->is_set) {
            const Size *bytes = size_round_up(step->scratch_bytes, HOST_ALIGNMENT);
            scratch = chain(builder, SLOT_MAX, scratch, slot_of(builder, bytes));
            entry->is_set = true;
        }
    }
    plan->launches = launches;
    plan->launch_count = procedure->steps.count;
    plan->scratch_bytes_slot = scratch;
}

Blueprint build_plan(const Procedure *procedure, Arena *arena) {
    Builder builder = {.procedure = procedure, .graph = procedure->graph, .lasting = arena};
    Plan *plan = &builder.blueprint.plan;
    plan->device = procedure->target.device;
    plan->measure_count = graph_measure_count(procedure->graph);
    add_inputs(&builder, plan);
    add_writes(&builder, plan);
    add_guards(&builder, plan);
    add_buffers(&builder, plan);
    add_outputs(&builder, plan);
    add_launches(&builder, plan);
    plan->slots = COPY(arena, builder.slots.items, builder.slots.count);
    plan->slot_count = builder.slots.count;
    return builder.blueprint;
}
