#include "codegen/traffic.h"

#include "ir/attention.h"
#include "passes/schedule/schedule.h"
#include "runtime/library/convolution.h"
#include "runtime/library/decomposition.h"
#include "runtime/library/fft.h"
#include "runtime/library/gemm.h"

typedef struct {
    const Procedure *procedure;
    tj_tensor *const *inputs;
    SizeRewriter values;
} Meter;

static int64_t only_element(const tj_tensor *t) {
    return dtype_load_word(t->dtype, t->data);
}

static int64_t symbol_value(const Meter *meter, Symbol symbol) {
    switch (symbol.kind) {
    case SYMBOL_DIM:
        return meter->inputs[symbol.index]->layout.sizes[symbol.dim];
    case SYMBOL_STRIDE:
        return tensor_stride(meter->inputs[symbol.index], symbol.dim);
    case SYMBOL_ELEMENT:
        return only_element(meter->inputs[symbol.index]);
    case SYMBOL_CAPTURE:
        return only_element(meter->procedure->graph->captures.items[symbol.index]);
    default:
        return 0; /* no amount depends on an address or on a loop's index */
    }
}

static const Size *swap_for_value(SizeRewriter *rewriter, const Size *symbol) {
    if (symbol->stage > 0) {
        return size_constant(rewriter->pool, symbol->example); /* an estimate */
    }
    return size_constant(rewriter->pool, symbol_value(rewriter->context, symbol->symbol));
}

static int64_t evaluate(Meter *meter, const Size *size) {
    return size_rewrite(&meter->values, size)->constant;
}

static int64_t buffer_bytes(Meter *meter, int index) {
    const Buffer *buffer = &meter->procedure->buffers.items[index];
    switch (buffer->kind) {
    case BUFFER_INPUT:
        return (int64_t)tensor_span_bytes(meter->inputs[buffer->index]);
    case BUFFER_CAPTURE:
        return (int64_t)tensor_span_bytes(meter->procedure->graph->captures.items[buffer->index]);
    default:
        return buffer->bytes ? evaluate(meter, buffer->bytes) : 0;
    }
}

/* Accesses to one buffer may overlap, so together they count for no more than the buffer. */
static int64_t bytes_through(Meter *meter, const Kernel *kernel, int binding) {
    int64_t bytes = kernel->routine.kind == ROUTINE_NONE ? 0 : INT64_MAX;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value_is_access(value) && value->word == binding) {
            uint32_t axes =
                value->op == OP_LOAD ? value->axes : kernel_value(kernel, value->args[0])->axes;
            int64_t elements = evaluate(meter, kernel_volume(kernel, axes));
            bytes += elements * (int64_t)tj_dtype_size(value->dtype);
        }
    }
    return min_i64(bytes, buffer_bytes(meter, kernel->bindings.items[binding].buffer));
}

/* Its operands may be small parts of a cache, or all lie in one projection. */
static int64_t attention_traffic(Meter *meter, const Kernel *kernel) {
    int64_t words[sizeof(Attention) / sizeof(int64_t)];
    for (int i = 0; i < LENGTH(words); i++) {
        words[i] = evaluate(meter, kernel->bindings.items[i].size);
    }
    Attention job;
    memcpy(&job, words, sizeof job);
    RoutineKind kind = kernel->routine.kind;
    int64_t rows = kind == ROUTINE_SPREAD_NANS ? 1 : job.rows;
    bool reads_operands = kind != ROUTINE_SPREAD_NANS && kind != ROUTINE_JOIN_ATTENTION;
    int64_t elements =
        reads_operands ? (rows + job.keys) * (job.depth + job.width) : rows * job.width;
    return job.matrices * elements * (int64_t)tj_dtype_size(kernel->routine.dtype);
}

static int64_t kernel_traffic(Meter *meter, const Kernel *kernel) {
    if (kernel->routine.op == OP_ATTENTION) {
        return attention_traffic(meter, kernel);
    }
    int64_t bytes = 0;
    for (int i = 0; i < kernel->bindings.count; i++) {
        if (kernel->bindings.items[i].buffer != NO_BUFFER) {
            bytes += bytes_through(meter, kernel, i);
        }
    }
    return bytes;
}

static int64_t matmul_traffic(const int64_t *words) {
    Gemm gemm;
    memcpy(&gemm, words, sizeof gemm);
    int64_t left = (gemm.a.batch ? gemm.batch : 1) * gemm.m * gemm.k;
    int64_t right = (gemm.b.batch ? gemm.batch : 1) * gemm.k * gemm.n;
    int64_t result = gemm.batch * gemm.m * gemm.n;
    return (left + right) * (int64_t)tj_dtype_size((tj_dtype)gemm.operand_dtype) +
           result * (int64_t)tj_dtype_size((tj_dtype)gemm.result_dtype);
}

static int64_t convolution_traffic(const int64_t *words) {
    ConvolutionCall call;
    memcpy(&call, words, sizeof call);
    int64_t total = 0;
    for (int which = 0; which < CONVOLUTION_TENSORS; which++) {
        int64_t bytes = (int64_t)tj_dtype_size((tj_dtype)call.problem.dtype);
        for (int d = 0; d < call.problem.rank; d++) {
            bytes *= call.problem.sizes[which][d];
        }
        total += bytes;
    }
    return total;
}

static int64_t library_traffic(Meter *meter, const Step *step) {
    int64_t *words = NEW(meter->procedure->graph->arena, int64_t, step->arguments.count);
    for (int i = 0; i < step->arguments.count; i++) {
        words[i] = evaluate(meter, step->arguments.items[i].size);
    }
    if (step->library == LAUNCH_FFT) {
        Fft fft;
        memcpy(&fft, words, sizeof fft);
        return fft.lines * (fft_line_bytes(&fft, true) + fft_line_bytes(&fft, false));
    }
    if (step->library == LAUNCH_DECOMPOSITION) {
        Decomposition job;
        memcpy(&job, words, sizeof job);
        return job.batch * job.rows * job.columns * (int64_t)tj_dtype_size((tj_dtype)job.dtype);
    }
    return step->library == LAUNCH_GEMM ? matmul_traffic(words) : convolution_traffic(words);
}

const int64_t *traffic_of_steps(const Procedure *procedure, tj_tensor *const *inputs) {
    const Graph *graph = procedure->graph;
    Meter meter = {procedure, inputs, {.pool = graph->sizes, .swap = swap_for_value}};
    meter.values.context = &meter;
    int64_t *bytes = NEW(graph->arena, int64_t, procedure->steps.count);
    for (int i = 0; i < procedure->steps.count; i++) {
        const Step *step = &procedure->steps.items[i];
        bytes[i] =
            step->kernel ? kernel_traffic(&meter, step->kernel) : library_traffic(&meter, step);
    }
    return bytes;
}
