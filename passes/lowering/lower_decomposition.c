/* eigh, eigvalsh and svd as calls into LAPACKE or cuSOLVER. */
#include "passes/lowering/routine_job.h"
#include "runtime/fault.h"
#include "runtime/library/decomposition.h"

_Static_assert(sizeof(Decomposition) <= MAX_WORDS * sizeof(int64_t), "room for the words");

static const char *label_of(const Job *job) {
    return job->node->source ? job->node->source : op_info(job->node->op)->name;
}

static Binding after(Binding start, const Size *bytes) {
    return (Binding){start.buffer, size_add(start.size, bytes)};
}

static void place_results(Job *job, Binding result, const Shape *x) {
    const Size *values =
        size_times(size_mul(x->dims[0], x->dims[1]), (int64_t)tj_dtype_size(job->dtype));
    const Size *matrices = size_mul(values, x->dims[2]);
    Op op = job->node->op;
    Binding vectors = after(result, values);
    WORD(job, Decomposition, values) = result;
    WORD(job, Decomposition, copy) = op == OP_EIGH ? vectors : new_workspace(job, matrices);
    if (op == OP_SVD) {
        WORD(job, Decomposition, left) = vectors;
        WORD(job, Decomposition, right) = after(vectors, size_mul(values, x->dims[1]));
    }
    DecompositionKind eigen = op == OP_EIGH ? DECOMPOSE_EIGENVECTORS : DECOMPOSE_EIGENVALUES;
    WORD(job, Decomposition, kind) = number(fixed(job, op == OP_SVD ? DECOMPOSE_SINGULAR : eigen));
}

static void call_lapack(Job *job) {
    Procedure *procedure = job->lowering->procedure;
    Arena *arena = procedure->graph->arena;
    int32_t *codes = NEW(arena, int32_t, FAILURE_KINDS); /* ends with a 0 */
    for (Failure failure = FAILURE_NONE + 1; failure < FAILURE_KINDS; failure++) {
        const char *message = arena_format(arena, "%s: %s", label_of(job), failure_text(failure));
        int32_t code = codes[failure - 1] = fault_code_of(failure_status(failure), message);
        if (code == 0) {
            abandon(TJ_NO_MEMORY, "out of memory in the compiler");
        }
        (&WORD(job, Decomposition, fault_codes))[failure] = number(fixed(job, code));
    }
    WORD(job, Decomposition, status) = (Binding){job->lowering->status_buffer, fixed(job, 0)};
    add_launch(job, ROUTINE_DECOMPOSITION, fixed(job, 1), NULL);
    procedure->steps.items[procedure->steps.count - 1].fault_codes = codes;
}

static void call_cusolver(const Job *job) {
    Procedure *procedure = job->lowering->procedure;
    Step step = {.library = LAUNCH_DECOMPOSITION,
                 .tasks = size_at_most(job->node->shape->dims[0], 1),
                 .label = label_of(job)};
    for (int i = 0; i < job->word_count; i++) {
        PUSH(procedure->graph->arena, step.arguments, job->words[i]);
    }
    PUSH(procedure->graph->arena, procedure->steps, step);
}

void lower_decomposition(Job *job, Binding x, Binding result) {
    const Shape *shape = graph_arg(job->lowering->fusion->graph, job->node, 0)->shape;
    job->word_count = sizeof(Decomposition) / sizeof(int64_t);
    WORD(job, Decomposition, x) = x;
    WORD(job, Decomposition, batch) = number(shape->dims[0]);
    WORD(job, Decomposition, rows) = number(shape->dims[1]);
    WORD(job, Decomposition, columns) = number(shape->dims[2]);
    WORD(job, Decomposition, dtype) = number(fixed(job, job->dtype));
    place_results(job, result, shape);
    if (job->on_cuda) {
        call_cusolver(job);
    } else {
        call_lapack(job);
    }
}
