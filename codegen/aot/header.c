/* NAME.h: the library's calls, with all that a caller must know of them in comments. */
#include "codegen/aot/aot.h"

enum {
    LINE_WIDTH = 100
};

static bool is_for_cuda(const Package *package) {
    return package->device.type == TJ_CUDA;
}

static bool calls_library(const Plan *plan, int32_t library) {
    for (int i = 0; i < plan->launch_count; i++) {
        if (plan->launches[i].kernel == library) {
            return true;
        }
    }
    return false;
}

static void print_solver(Text *text, const Package *package) {
    bool has_lapack = false;
    for (int i = 0; i < package->model.kernel_count; i++) {
        has_lapack |= package->kernels[i]->routine.kind == ROUTINE_DECOMPOSITION;
    }
    if (has_lapack || calls_library(&package->model.plan, LAUNCH_DECOMPOSITION)) {
        text_add(text, " * Loads:   %s\n",
                 has_lapack ? "LAPACKE (liblapacke.so.3)" : "cuSOLVER (libcusolver.so)");
    }
}

static void print_needs(Text *text, const Package *package) {
    text_add(text, "/* %s: a model compiled by TraceJIT, weights included. Do not edit.\n *\n",
             package->name);
    if (is_for_cuda(package)) {
        const Plan *plan = &package->model.plan;
        text_add(text, " * GPU:     %s, or a later one through PTX\n", package->architecture);
        text_add(text, " * Loads:   the CUDA driver (libcuda.so.1)%s%s%s\n",
                 calls_library(plan, LAUNCH_GEMM) ? " and cuBLASLt (libcublasLt.so)" : "",
                 calls_library(plan, LAUNCH_CONVOLUTION) ? " and cuDNN (libcudnn.so.9)" : "",
                 calls_library(plan, LAUNCH_FFT) ? " and cuFFT (libcufft.so)" : "");
    } else {
        text_add(text, " * CPU:     %s\n",
                 cpu_is_x86(&package->cpu) ? package->cpu.name : package->cpu.triple);
        text_add(text, package->threads ? " * Threads: %d\n" : " * Threads: one for each core\n",
                 package->threads);
    }
    print_solver(text, package);
    text_add(text, " * Link:    -l%s -lm -lpthread%s\n */\n", package->name,
             is_for_cuda(package) ? " -ldl" : "");
}

static int first_state(const Package *package) {
    return package->graph->inputs.count - package->first_states.count;
}

static const char *role_of(const Package *package, int tensor) {
    if (tensor >= package->graph->inputs.count) {
        return "output";
    }
    return tensor >= first_state(package) ? "state" : "input";
}

static void print_shape(Text *text, const Tensor *tensor) {
    const Shape *shape = tensor->node->shape;
    int counts = 0;
    text_add(text, "[");
    for (int d = 0; d < shape->rank; d++) {
        text_add(text, "%s", d ? ", " : "");
        if (tensor->measured_dims & BIT(d)) {
            text_add(text, "%s[%d]", tensor->count_name, counts++);
        } else {
            size_print(text, shape->dims[d]);
        }
    }
    text_add(text, "]");
    if (counts > 0) {
        text_add(text, ", with room for a %s of %s", counts > 1 ? "product of counts" : "count",
                 tensor->capacity_name);
    }
}

static void print_tensors(Text *text, const Package *package) {
    for (int i = 0; i < package->signature.tensors.count; i++) {
        const Tensor *tensor = &package->signature.tensors.items[i];
        if (!tensor->is_size) {
            text_add(text, " *   %-6s %s: %s", role_of(package, i), tensor->name,
                     tj_dtype_name(tensor->node->dtype));
            print_shape(text, tensor);
            text_add(text, "%s",
                     tensor->is_written && i < first_state(package) ? ", written in place" : "");
            text_add(text, "%s\n",
                     is_for_cuda(package) && tensor->is_on_host ? ", on the host" : "");
        }
    }
}

static void print_guards(Text *text, const Package *package) {
    const Plan *plan = &package->model.plan;
    if (plan->guard_count > 0) {
        text_add(text,
                 " *\n * The sizes must pass these guards, or the run gives the code shown:\n");
    }
    for (int i = 0; i < plan->guard_count; i++) {
        text_add(text, " *   %d: %s\n", CODE_FIRST_GUARD + i,
                 c_comment_text(text->arena, plan->guards[i].condition));
    }
}

static void print_run_comment(Text *text, const Package *package) {
    if (is_for_cuda(package)) {
        text_add(
            text,
            "/* Queues a run on `stream`, a CUstream or cudaStream_t, and returns 0 or an error"
            " code.\n * The workspace and the tensors are device memory; outputs are aligned to"
            " %d bytes.\n",
            VECTOR_ACCESS_BYTES);
    } else {
        text_add(text, "/* Runs the model, and returns 0 or an error code.\n");
    }
    text_add(
        text,
        " * Tensors are row-major, and those that are written overlap nothing. Runs that happen"
        " at once\n * each need a workspace of their own.\n *\n");
    print_tensors(text, package);
    print_guards(text, package);
    text_add(text, " */\n");
}

static Words size_parameters(const Package *package) {
    const Signature *signature = &package->signature;
    Words parameters = {0};
    for (int i = 0; i < signature->sizes.count; i++) {
        const SizeParameter *size = &signature->sizes.items[i];
        const Node *input = signature->tensors.items[size->symbol.index].node;
        tj_dtype dtype = size->symbol.kind == SYMBOL_DIM ? TJ_I64 : input->dtype;
        const char *declaration =
            arena_format(package->arena, "%s %s", c_type_name(dtype), size->name);
        PUSH(package->arena, parameters, declaration);
    }
    return parameters;
}

static const char *tensor_parameter(const Package *package, const Tensor *tensor) {
    return arena_format(package->arena, "%s%s *%s", tensor->is_written ? "" : "const ",
                        c_type_name(tensor->node->dtype), tensor->name);
}

static Words run_parameters(const Package *package) {
    Words parameters = size_parameters(package);
    for (int i = 0; i < package->signature.tensors.count; i++) {
        const Tensor *tensor = &package->signature.tensors.items[i];
        if (!tensor->is_size) {
            PUSH(package->arena, parameters, tensor_parameter(package, tensor));
        }
        if (tensor->measured_dims) {
            const char *capacity =
                arena_format(package->arena, "int64_t %s", tensor->capacity_name);
            const char *count = arena_format(package->arena, "int64_t *%s", tensor->count_name);
            PUSH(package->arena, parameters, capacity);
            PUSH(package->arena, parameters, count);
        }
    }
    PUSH(package->arena, parameters, "void *workspace");
    PUSH(package->arena, parameters, "size_t workspace_bytes");
    if (is_for_cuda(package)) {
        PUSH(package->arena, parameters, "void *stream");
    }
    return parameters;
}

static void print_prototype(Text *text, const char *opening, Words parameters) {
    size_t line_start = text->length;
    text_add(text, "%s(%s", opening, parameters.count ? parameters.items[0] : "void");
    for (int i = 1; i < parameters.count; i++) {
        size_t width = text->length - line_start + strlen(parameters.items[i]) + strlen(", );");
        text_add(text, width > LINE_WIDTH ? ",\n" : ", ");
        if (width > LINE_WIDTH) {
            line_start = text->length;
            text_add(text, "%*s", (int)strlen(opening) + 1, "");
        }
        text_add(text, "%s", parameters.items[i]);
    }
    text_add(text, ")");
}

void print_workspace_prototype(Text *text, const Package *package) {
    print_prototype(text, arena_format(text->arena, "size_t %s_workspace", package->name),
                    size_parameters(package));
}

void print_init_prototype(Text *text, const Package *package) {
    Words parameters = {0};
    for (int i = first_state(package); i < package->graph->inputs.count; i++) {
        PUSH(package->arena, parameters,
             tensor_parameter(package, &package->signature.tensors.items[i]));
    }
    if (is_for_cuda(package)) {
        PUSH(package->arena, parameters, "void *stream");
    }
    print_prototype(text, arena_format(text->arena, "int %s_init", package->name), parameters);
}

void print_run_prototype(Text *text, const Package *package) {
    print_prototype(text, arena_format(text->arena, "int %s_run", package->name),
                    run_parameters(package));
}

static void print_cuda_calls(Text *text, const char *name) {
    text_add(text,
             "/* Puts the kernels and the weights on one GPU, in its primary context, or takes them"
             " off.\n * Neither call may overlap another call of this library. */\n"
             "int %s_load(int device);\nvoid %s_unload(void);\n\n",
             name, name);
    text_add(text,
             "/* Waits for the stream. Returns 0, or the code of an error that its runs have met"
             " since the\n * last wait, such as a bad index. */\nint %s_finish(void *stream);\n\n",
             name);
}

void print_header(Text *text, const Package *package) {
    const char *name = package->name;
    print_needs(text, package);
    text_add(text, "#ifndef TRACEJIT_MODEL_%s_H\n#define TRACEJIT_MODEL_%s_H\n\n", name, name);
    text_add(text, "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n");
    text_add(text, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");

    text_add(text,
             "/* The bytes of workspace for a run of these sizes or of any smaller ones, at any"
             " alignment. */\n");
    print_workspace_prototype(text, package);
    text_add(text, ";\n\n");
    if (package->first_states.count > 0) {
        text_add(text,
                 "/* Gives the state the values that it had when the model was compiled. */\n");
        print_init_prototype(text, package);
        text_add(text, ";\n\n");
    }
    print_run_comment(text, package);
    print_run_prototype(text, package);
    text_add(text, ";\n\n");
    if (is_for_cuda(package)) {
        print_cuda_calls(text, name);
    }
    text_add(text, "/* What a code means. Never NULL. */\nconst char *%s_error(int code);\n\n",
             name);
    text_add(text, "#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
