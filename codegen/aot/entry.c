/* The source of a library's calls, which gather their parameters for runtime/aot/. */
#include "codegen/aot/aot.h"

/* The same signature under names that can clash with nothing in the runtime's headers. */
static Package with_numbered_parameters(const Package *package) {
    Package copy = *package;
    Signature *signature = &copy.signature;
    signature->sizes.items = COPY(copy.arena, signature->sizes.items, signature->sizes.count);
    signature->tensors.items = COPY(copy.arena, signature->tensors.items, signature->tensors.count);
    for (int i = 0; i < signature->tensors.count; i++) {
        signature->tensors.items[i].name = arena_format(copy.arena, "tensor%d", i);
        signature->tensors.items[i].capacity_name = arena_format(copy.arena, "capacity%d", i);
        signature->tensors.items[i].count_name = arena_format(copy.arena, "count%d", i);
    }
    for (int i = 0; i < signature->sizes.count; i++) {
        SizeParameter *size = &signature->sizes.items[i];
        size->name = size->symbol.kind == SYMBOL_DIM
                         ? arena_format(copy.arena, "size%d", i)
                         : signature->tensors.items[size->symbol.index].name;
    }
    return copy;
}

/* Each array ends with a spare item, since C has no empty ones. */
static void print_call(Text *text, const Signature *signature, bool has_tensors) {
    text_add(text, " {\n    const int64_t sizes[] = {");
    for (int i = 0; i < signature->sizes.count; i++) {
        if (signature->sizes.items[i].symbol.kind == SYMBOL_DIM) {
            text_add(text, "%s, ", signature->sizes.items[i].name);
        }
    }
    text_add(text, "0};\n    const void *ports[] = {");
    for (int i = 0; i < signature->tensors.count; i++) {
        const Tensor *tensor = &signature->tensors.items[i];
        text_add(text, "%s%s, ", tensor->is_size ? "&" : "",
                 tensor->is_size || has_tensors ? tensor->name : "NULL");
    }
    text_add(text, "NULL};\n    Call call = {.sizes = sizes, .ports = ports};\n");
}

static void print_rooms(Text *text, const Signature *signature) {
    text_add(text, "    const Room rooms[] = {");
    for (int i = 0; i < signature->tensors.count; i++) {
        const Tensor *tensor = &signature->tensors.items[i];
        if (tensor->measured_dims) {
            text_add(text, "[%d] = {%s, %s}, ", i, tensor->capacity_name, tensor->count_name);
        }
    }
    text_add(text, "[%d] = {0, NULL}};\n    call.rooms = rooms;\n", signature->tensors.count);
}

static void print_cuda_calls(Text *text, const char *name) {
    text_add(text, "int %s_load(int device) { return load_model(&MODEL, device); }\n", name);
    text_add(text, "void %s_unload(void) { unload_model(); }\n", name);
    text_add(text, "int %s_finish(void *stream) { return await_stream(&MODEL, stream); }\n", name);
}

static void print_init(Text *text, const Package *package) {
    int end = package->graph->inputs.count;
    print_init_prototype(text, package);
    text_add(text, " {\n    void *const states[] = {");
    for (int i = end - package->first_states.count; i < end; i++) {
        text_add(text, "%s, ", package->signature.tensors.items[i].name);
    }
    text_add(text, "};\n    return reset_state(&MODEL, states, %s);\n}\n",
             package->device.type == TJ_CUDA ? "stream" : "NULL");
}

void print_entry(Text *text, const Package *package) {
    Package numbered = with_numbered_parameters(package);
    bool is_for_cuda = package->device.type == TJ_CUDA;
    text_add(text, "#include \"%s.h\"\n#include <runtime/aot/model.h>\n", package->name);
    print_tables(text, package);

    print_workspace_prototype(text, &numbered);
    print_call(text, &numbered.signature, false);
    text_add(text, "    return workspace_bound(&MODEL, &call);\n}\n");

    if (package->first_states.count > 0) {
        print_init(text, &numbered);
    }
    print_run_prototype(text, &numbered);
    print_call(text, &numbered.signature, true);
    if (package->model.plan.measure_count > 0) {
        print_rooms(text, &numbered.signature);
    }
    text_add(text,
             "    call.workspace = workspace;\n    call.workspace_bytes = workspace_bytes;\n");
    text_add(text, "%s", is_for_cuda ? "    call.stream = stream;\n" : "");
    text_add(text, "    return run_model(&MODEL, &call);\n}\n");

    text_add(text, "const char *%s_error(int code) { return explain_code(&MODEL, code); }\n",
             package->name);
    if (is_for_cuda) {
        print_cuda_calls(text, package->name);
    }
}
