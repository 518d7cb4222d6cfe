/* Eager mode is the same compiler on the graph of one op. Numbers, sizes and shapes are inputs of
 * that graph, so a new value compiles nothing. */
#include <tracejit/ops.h>

#include "ir/spatial.h"
#include "runtime/device.h"
#include "tracer/dispatch.h"
#include "tracer/eager_programs.h"

enum {
    FEW_TENSORS = 8,
    EXTRA_INPUTS = 4,
    FIXED_KEY_WORDS = 18 + MAX_ATTRIBUTE_WORDS
};

typedef struct {
    const Call *call;
    tj_tensor **inputs; /* the destination, the other tensors, the sizes, then the shape */
    size_t input_count;
    tj_tensor size_inputs[2];
    tj_tensor shape_input;
    EagerKey key;
    bool is_meta;

    Arena arena;
    const Graph *graph;
    tj_tensor *meta_view;
} Eager;

static void add_key(Eager *eager, int64_t word) {
    eager->key.words[eager->key.length++] = word;
}

static int64_t device_word(tj_device device) {
    return device.type | device.index << 8;
}

static void describe_attributes(Eager *eager) {
    const Call *call = eager->call;
    add_key(eager, key_of(call->name));
    add_key(eager, (int64_t)(uintptr_t)call->body);
    add_key(eager, key_of(call->is.description));
    add_key(eager,
            call->is.dtype | tj_get_default_dtype() << 8 | device_word(call->is.device) << 16);
    for (int i = 0; i < LENGTH(call->is.ints); i++) {
        add_key(eager, call->is.ints[i]);
    }
    for (int i = 0; i < LENGTH(call->is.reals); i++) {
        add_key(eager, bits_of_double(call->is.reals[i]));
    }
    for (int i = 0; i < call->is.word_count; i++) {
        add_key(eager, call->is.words[i]);
    }
    add_key(eager, call->is.dims.count);
    for (int i = 0; i < call->is.dims.count; i += 2) {
        uint64_t second = i + 1 < call->is.dims.count ? (uint32_t)call->is.dims.dims[i + 1] : 0;
        add_key(eager, (int64_t)(second << 32 | (uint32_t)call->is.dims.dims[i]));
    }
    eager->is_meta = call->is.device.type == TJ_META;
}

static uint64_t class_of_size(int64_t size) {
    return (size > 128) + (size > 8192);
}

static tj_status describe_tensor(Eager *eager, tj_tensor *t) {
    if (t == TJ_NONE) {
        add_key(eager, -1);
        return TJ_OK;
    }
    if (t->trace) {
        return fail(TJ_INVALID, "%s: a traced value is used outside its trace", eager->call->name);
    }
    add_key(eager,
            t->dtype | t->layout.rank << 8 | t->is_number << 16 | device_word(t->device) << 24);
    for (int d = 0; d < t->layout.rank; d++) {
        eager->key.size_class = eager->key.size_class * 3 + class_of_size(t->layout.sizes[d]);
    }
    eager->is_meta |= t->device.type == TJ_META;
    eager->inputs[eager->input_count++] = t;
    return TJ_OK;
}

static bool is_destination(const Call *call, size_t tensor) {
    return call->writes && call->tensors[tensor] == call->destination;
}

static tj_status describe_tensors(Eager *eager) {
    const Call *call = eager->call;
    add_key(eager, call->writes | call->size_count << 1);
    tj_status status = call->writes ? describe_tensor(eager, call->destination) : TJ_OK;
    for (size_t i = 0; i < call->tensor_count && status == TJ_OK; i++) {
        if (is_destination(call, i)) {
            add_key(eager, -2);
        } else {
            status = describe_tensor(eager, call->tensors[i]);
        }
    }
    return status;
}

static tj_status refuse_traced_size(const Call *call, tj_size size) {
    return size.expression
               ? fail(TJ_INVALID, "%s: a traced size is used outside its trace", call->name)
               : TJ_OK;
}

/* A shape comes in as the sizes of a tensor without data. Its negative entries are part of the key.
 */
static tj_status describe_shape(Eager *eager) {
    tj_tensor *stand_in = &eager->shape_input;
    const tj_shape *shape = eager->call->shape;
    int64_t sizes[TJ_MAX_RANK] = {0};
    int64_t word = shape->rank;
    for (int d = 0; d < shape->rank; d++) {
        if (refuse_traced_size(eager->call, shape->dims[d]) != TJ_OK) {
            return TJ_INVALID;
        }
        sizes[d] = max_i64(shape->dims[d].value, 0);
        word = word << 2 | -max_i64(min_i64(shape->dims[d].value, 0), -2);
    }
    *stand_in = (tj_tensor){.device = {TJ_META, 0}, .layout = layout_row_major(shape->rank, sizes)};
    eager->inputs[eager->input_count++] = stand_in;
    add_key(eager, word);
    return layout_check(eager->call->name, &stand_in->layout);
}

static tj_status describe_call(Eager *eager) {
    const Call *call = eager->call;
    describe_attributes(eager);
    tj_status status = describe_tensors(eager);
    for (int i = 0; i < call->size_count && status == TJ_OK; i++) {
        tj_tensor *number = &eager->size_inputs[i];
        *number = (tj_tensor){
            .dtype = TJ_I64, .number = call->sizes[i].value, .data = (char *)&number->number};
        eager->inputs[eager->input_count++] = number;
        status = refuse_traced_size(call, call->sizes[i]);
    }
    return status == TJ_OK && call->shape ? describe_shape(eager) : status;
}

static void add_result(Graph *graph, const Call *call, NodeId result) {
    if (!call->writes) {
        PUSH(graph->arena, graph->outputs, result);
        return;
    }
    NodeId args[] = {graph->inputs.items[0], fit_to_destination(result, graph->inputs.items[0])};
    Node write = {.op = OP_WRITE, .args = args, .arg_count = 2, .source = call->name};
    NodeId written = graph_add(graph, write);
    PUSH(graph->arena, graph->writes, written);
}

/* Gives NULL for a reshape that has to copy. */
static tj_tensor *view_without_running(const Call *call, NodeId operand, NodeId result) {
    Alias *alias = alias_new(result, trace_alias_of_source(operand), call->sharing);
    Location location = alias_locate(alias, LOCATE_EXAMPLE);
    if (location.owner == alias) {
        return NULL;
    }
    const tj_tensor *base = call->tensors[0];
    Shape shape = *graph_node(current_trace()->graph, result)->shape;
    Layout layout = example_layout(&shape, &location.placement.strides);
    int64_t offset = location.placement.offset->example - tensor_stride(base, STORAGE_OFFSET);
    abandon_on_error(layout_check("the result", &layout));
    tj_tensor *view = scope_adopt(tensor_view(base, &layout, offset));
    abandon_on_error(view ? TJ_OK : tj_error_status());
    return view;
}

static void trace_body(void *context) {
    Eager *eager = context;
    const Call *call = eager->call;
    Trace *trace = current_trace();
    Graph *graph = trace->graph;
    Operand *operands = NEW(graph->arena, Operand, call->tensor_count + 1);
    int input = call->writes;
    for (size_t i = 0; i < call->tensor_count; i++) {
        bool is_given = call->tensors[i] != TJ_NONE;
        operands[i].node =
            is_given ? graph->inputs.items[is_destination(call, i) ? 0 : input++] : NO_NODE;
        operands[i].is_number = is_given && call->tensors[i]->is_number;
    }
    Arguments arguments = {.call = call, .operands = operands, .x = operands[0].node};
    for (int i = 0; i < call->size_count; i++) {
        Symbol symbol = {SYMBOL_ELEMENT, input++, 0};
        arguments.sizes[i] = size_symbol(graph->sizes, symbol, call->sizes[i].value);
    }
    if (call->shape) {
        arguments.shape = *graph_node(graph, graph->inputs.items[input])->shape;
        for (int d = 0; d < call->shape->rank; d++) {
            int64_t value = call->shape->dims[d].value;
            arguments.shape.dims[d] =
                value < 0 ? size_constant(graph->sizes, value) : arguments.shape.dims[d];
        }
    }
    NodeId result = build_call(&arguments);
    add_result(graph, call, result);
    /* A tensor that needs no copy to be contiguous never gets here. */
    bool is_view = call->sharing != SHARES_NOTHING && call->sharing != SHARES_IF_ROW_MAJOR;
    if (is_view && eager->is_meta) {
        eager->meta_view = view_without_running(call, arguments.x, result);
    }
    eager->graph = trace_finish(trace, &eager->arena, &(int){is_view ? -1 : 0});
}

static tj_status trace_call(Eager *eager) {
    Trace trace;
    tj_status status = trace_begin(&trace, eager->inputs, eager->input_count);
    trace.is_eager = true;
    if (status == TJ_OK) {
        status = trace_attempt(eager->call->name, trace_body, eager);
    }
    trace_end(&trace);
    return status;
}

static tj_tensor *meta_result(const char *name, const Graph *graph) {
    const Node *node = graph_node(graph, graph->outputs.items[0]);
    int64_t sizes[TJ_MAX_RANK] = {0};
    for (int d = 0; d < node->shape->rank; d++) {
        sizes[d] = node->shape->dims[d]->example;
    }
    Layout layout = layout_row_major(node->shape->rank, sizes);
    if (layout_check(name, &layout) != TJ_OK) {
        return NULL;
    }
    return scope_adopt(tensor_allocate(node->dtype, (tj_device){TJ_META, 0}, layout.rank, sizes));
}

static bool is_tuned(const Graph *graph) {
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (node_is(graph_node(graph, id), CLASS_REDUCTION) ||
            graph_node(graph, id)->op == OP_MATMUL ||
            (graph_node(graph, id)->op == OP_SCATTER &&
             graph_node(graph, id)->device.type == TJ_CUDA) ||
            op_is_convolution(graph_node(graph, id)->op)) {
            return true;
        }
    }
    return false;
}

static tj_program *compile_and_keep(const Eager *eager) {
    tj_program *program = program_new(eager->graph, NULL, eager->inputs);
    if (program && !eager_programs_add(&eager->key, program, is_tuned(eager->graph))) {
        tj_program_free(program);
        fail(TJ_NO_MEMORY, "%s: out of memory", eager->call->name);
        return NULL;
    }
    return program;
}

/* A failed guard is returned, not raised. */
static tj_status try_call(const Eager *eager, tj_program *program, tj_tensor **result) {
    tj_status status = try_program(program, eager->inputs, result);
    if (status == TJ_OK && eager->call->writes) {
        *result = eager->call->destination;
    }
    return status;
}

static tj_tensor *run_new(Eager *eager) {
    if (trace_call(eager) != TJ_OK) {
        return NULL;
    }
    if (eager->meta_view) {
        return eager->meta_view;
    }
    if (eager->is_meta) {
        return eager->call->writes ? eager->call->destination
                                   : meta_result(eager->call->name, eager->graph);
    }
    tj_program *program = compile_and_keep(eager);
    tj_tensor *result = NULL;
    if (program && try_call(eager, program, &result) == TJ_GUARD_FAILED) {
        fail(TJ_OUT_OF_RANGE, "%s: a size overflows 64 bits", eager->call->name);
    }
    return result;
}

static tj_tensor *run_kept_or_new(Eager *eager) {
    for (const EagerProgram *kept = NULL; (kept = eager_programs_find(&eager->key, kept));) {
        tj_tensor *result;
        if (try_call(eager, kept->program, &result) != TJ_GUARD_FAILED) {
            return result;
        }
    }
    tj_tensor *result = run_new(eager);
    arena_free(&eager->arena);
    return result;
}

static tj_tensor *run_described(Eager *eager) {
    int ticket = eager_programs_enter();
    tj_tensor *result = run_kept_or_new(eager);
    eager_programs_leave(ticket);
    return result;
}

/* As in a trace, all that an op reads is read before it writes. */
static tj_status copy_overlapping_operands(Eager *eager) {
    const tj_tensor *destination = eager->call->destination;
    if (tensor_is_read_only(destination)) {
        return fail(TJ_INVALID, "%s: cannot write to a read-only tensor", eager->call->name);
    }
    if (layout_overlaps_itself(&destination->layout)) {
        return fail(TJ_INVALID, "%s: cannot write to an expanded tensor, whose elements overlap",
                    eager->call->name);
    }
    for (size_t i = 1; i < eager->input_count; i++) {
        if (tensors_may_overlap(destination, eager->inputs[i])) {
            eager->inputs[i] = tj_clone(eager->inputs[i]);
        }
        if (!eager->inputs[i]) {
            return tj_error_status();
        }
    }
    return TJ_OK;
}

static tj_tensor *run_writing(Eager *eager) {
    tj_scope scope = tj_scope_open();
    tj_tensor *result = copy_overlapping_operands(eager) == TJ_OK ? run_described(eager) : NULL;
    tj_scope_close(scope);
    return result;
}

tj_tensor *run_eagerly(const Call *call) {
    if (call->tensor_count > MAX_GRAPH_PORTS) {
        fail(TJ_UNSUPPORTED, "%s: takes at most %d tensors", call->name, MAX_GRAPH_PORTS);
        return NULL;
    }
    tj_tensor *few_inputs[FEW_TENSORS + EXTRA_INPUTS];
    int64_t few_words[FEW_TENSORS + FIXED_KEY_WORDS];
    Eager eager = {.call = call, .inputs = few_inputs, .key.words = few_words};
    bool is_long = call->tensor_count > FEW_TENSORS;
    if (is_long) {
        eager.inputs = host_acquire((call->tensor_count + EXTRA_INPUTS) * sizeof *eager.inputs);
        eager.key.words = host_acquire((call->tensor_count + FIXED_KEY_WORDS) * sizeof(int64_t));
    }
    bool is_described = eager.inputs && eager.key.words && describe_call(&eager) == TJ_OK;
    tj_tensor *result = NULL;
    if (is_described) {
        result = call->writes ? run_writing(&eager) : run_described(&eager);
    }
    if (is_long) {
        host_release(eager.inputs);
        host_release(eager.key.words);
    }
    return result;
}
