/* Which parameters a library's calls take, and their names. */
#include "codegen/aot/aot.h"
#include "ir/graph_names.h"

typedef struct {
    Package *package;
    const Graph *prepared;
    Table parameters; /* by symbol: its place among the sizes */
    Table visited;
} Chooser;

static const Node *input_node(const Graph *graph, int index) {
    return graph_node(graph, graph->inputs.items[index]);
}

static TableValue *parameter_entry(Chooser *chooser, Symbol symbol) {
    int64_t key[] = {symbol.kind, symbol.index, symbol.dim};
    return table_at(chooser->package->arena, &chooser->parameters, key, LENGTH(key));
}

static void add_size(Chooser *chooser, Symbol symbol, const char *name) {
    Package *package = chooser->package;
    TableValue *entry = parameter_entry(chooser, symbol);
    if (!entry->is_set) {
        int index = PUSH(package->arena, package->signature.sizes, (SizeParameter){symbol, name});
        *entry = (TableValue){.is_set = true, .index = index};
    }
}

static void add_sizes_in(Chooser *chooser, const Size *size) {
    TableValue *visit = table_at_pointer(chooser->package->arena, &chooser->visited, size);
    if (visit->is_set) {
        return;
    }
    visit->is_set = true;
    if (size->kind == SIZE_SYMBOL) {
        add_size(chooser, size->symbol, size->name);
    } else if (size->left) {
        add_sizes_in(chooser, size->left);
        add_sizes_in(chooser, size->right);
    }
    for (int i = 0; i < size->term_count; i++) {
        add_sizes_in(chooser, size->terms[i].monomial);
    }
    for (int i = 0; i < size->factor_count; i++) {
        add_sizes_in(chooser, size->factors[i]);
    }
}

/* The inputs' shapes have every equality applied, so only free symbols are left in them. */
static void find_sizes(Chooser *chooser, const bool *is_size) {
    const Graph *graph = chooser->prepared;
    for (int i = 0; i < graph->inputs.count; i++) {
        const Node *input = input_node(graph, i);
        for (int d = 0; d < input->shape->rank; d++) {
            add_sizes_in(chooser, input->shape->dims[d]);
        }
        if (is_size[i]) {
            add_size(chooser, (Symbol){SYMBOL_ELEMENT, i, 0}, NULL);
        }
    }
}

/* What a symbol that is no parameter stands for. */
static const Size *tied_size(const Chooser *chooser, Symbol symbol) {
    const Shape *shape = input_node(chooser->prepared, symbol.index)->shape;
    if (symbol.kind == SYMBOL_STRIDE && symbol.dim == STORAGE_OFFSET) {
        return size_constant(chooser->prepared->sizes, 0);
    }
    if (symbol.kind == SYMBOL_STRIDE) {
        return placement_row_major(chooser->prepared->sizes, shape).strides.dims[symbol.dim];
    }
    return shape->dims[symbol.dim];
}

/* The user may have named any of the dimensions that are tied to a parameter. */
static void inherit_names(Chooser *chooser) {
    const SizePool *pool = chooser->prepared->sizes;
    for (int i = 0; i < pool->all.count; i++) {
        const Size *size = pool->all.items[i];
        if (size->kind != SIZE_SYMBOL || !size->name || size->stage > 0) {
            continue;
        }
        bool is_free = parameter_entry(chooser, size->symbol)->is_set;
        const Size *kept = is_free ? size : tied_size(chooser, size->symbol);
        if (kept->kind == SIZE_SYMBOL) {
            int index = parameter_entry(chooser, kept->symbol)->index;
            SizeParameter *parameter = &chooser->package->signature.sizes.items[index];
            parameter->name = parameter->name ? parameter->name : size->name;
        }
    }
}

static void want_names(Arena *arena, WantedName *wanted, const char *const *names, int count,
                       const char *role) {
    for (int i = 0; i < count; i++) {
        wanted[i].given = c_identifier(arena, names[i], role);
    }
}

static WantedName name_for_size(Arena *arena, const SizeParameter *size, const char *input) {
    if (size->symbol.kind == SYMBOL_DIM && size->name) {
        return (WantedName){.given = c_identifier(arena, size->name, "size")};
    }
    return (WantedName){.fallback = arena_format(arena, "%s_dim%d", input, size->symbol.dim)};
}

static void name_parameters(Package *package, const Graph *traced) {
    Arena *arena = package->arena;
    Signature *signature = &package->signature;
    int input_count = traced->inputs.count;
    int tensor_count = input_count + traced->outputs.count;
    WantedName *wanted = NEW(arena, WantedName, tensor_count + signature->sizes.count);
    want_names(arena, wanted, graph_input_names(arena, traced), input_count, "input");
    want_names(arena, wanted + input_count, graph_output_names(arena, traced),
               traced->outputs.count, "output");
    for (int i = 0; i < signature->sizes.count; i++) {
        const SizeParameter *size = &signature->sizes.items[i];
        wanted[tensor_count + i] = name_for_size(arena, size, wanted[size->symbol.index].given);
    }

    const char **names = names_make_unique(arena, wanted, tensor_count + signature->sizes.count);
    for (int i = 0; i < tensor_count; i++) {
        PUSH(arena, signature->tensors, (Tensor){.name = names[i]});
    }
    for (int i = 0; i < signature->sizes.count; i++) {
        SizeParameter *size = &signature->sizes.items[i];
        bool is_input = size->symbol.kind == SYMBOL_ELEMENT;
        size->name = names[is_input ? size->symbol.index : tensor_count + i];
        signature->tensors.items[size->symbol.index].is_size |= is_input;
    }
}

static const Size *swap_for_parameters(SizeRewriter *rewriter, const Size *symbol) {
    Chooser *chooser = (Chooser *)rewriter->context;
    if (symbol->stage > 0) {
        return symbol_import(rewriter, symbol);
    }
    const TableValue *entry = parameter_entry(chooser, symbol->symbol);
    if (!entry->is_set) {
        return size_rewrite(rewriter, tied_size(chooser, symbol->symbol));
    }
    Size renamed = *symbol;
    renamed.name = chooser->package->signature.sizes.items[entry->index].name;
    return symbol_import(rewriter, &renamed);
}

static void add_counts(Package *package) {
    Arena *arena = package->arena;
    Signature *signature = &package->signature;
    Table taken = {0};
    for (int i = 0; i < signature->tensors.count; i++) {
        name_claim(arena, &taken, signature->tensors.items[i].name);
    }
    for (int i = 0; i < signature->sizes.count; i++) {
        name_claim(arena, &taken, signature->sizes.items[i].name);
    }
    for (int i = 0; i < signature->tensors.count; i++) {
        Tensor *tensor = &signature->tensors.items[i];
        for (int d = 0; d < tensor->node->shape->rank; d++) {
            tensor->measured_dims |= tensor->node->shape->dims[d]->stage > 0 ? BIT(d) : 0;
        }
        if (tensor->measured_dims) {
            tensor->capacity_name =
                name_claim(arena, &taken, arena_format(arena, "%s_capacity", tensor->name));
            tensor->count_name =
                name_claim(arena, &taken, arena_format(arena, "%s_count", tensor->name));
        }
    }
}

void choose_signature(Package *package, const Graph *prepared, const Graph *traced) {
    Chooser chooser = {.package = package, .prepared = prepared};
    find_sizes(&chooser, graph_size_inputs(prepared->arena, prepared));
    inherit_names(&chooser);
    name_parameters(package, traced);

    /* The guards that tied or pinned a dimension now hold by construction, and drop out. */
    SizeRewriter sizes = {
        .pool = size_pool_new(package->arena), .swap = swap_for_parameters, .context = &chooser};
    const Graph *graph = graph_rebuild((Rebuild){.from = prepared, .sizes = &sizes});
    package->graph = graph;
    for (int i = 0; i < package->signature.tensors.count; i++) {
        int output = i - graph->inputs.count;
        Tensor *tensor = &package->signature.tensors.items[i];
        tensor->node =
            output < 0 ? input_node(graph, i) : graph_node(graph, graph->outputs.items[output]);
        tensor->is_on_host = output < 0 && tensor->node->device.type == TJ_CPU;
        tensor->is_written = output >= 0;
    }
    for (int i = 0; i < graph->writes.count; i++) {
        const Node *target = graph_arg(graph, graph_node(graph, graph->writes.items[i]), 0);
        Tensor *tensor = &package->signature.tensors.items[target->index];
        tensor->is_written = true;
        if (tensor->is_size) {
            abandon(TJ_UNSUPPORTED,
                    "compile_library: input %s is a size, and so is passed by value, but the model "
                    "writes to it",
                    tensor->name);
        }
    }
    add_counts(package);
}
