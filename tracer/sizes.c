/* The public sizes. A traced one holds its trace's serial and an id, not a pointer, so that using
 * it after the trace is an error instead of a crash. */
#include <inttypes.h>

#include <tracejit/ops.h>

#include "runtime/copy.h"
#include "tracer/guards.h"
#include "tracer/trace.h"

static const uintptr_t FAILED = 1;

tj_size failed_size(void) {
    return (tj_size){(const void *)FAILED, -1};
}

bool size_has_failed(tj_size size) {
    return (uintptr_t)size.expression == FAILED;
}

static tj_size fail_size(tj_status status) {
    (void)status;
    return failed_size();
}

tj_size tj_size_of(int64_t n) {
    return (tj_size){NULL, n};
}

const Size *trace_size_of(tj_size size) {
    const Trace *trace = current_trace();
    uintptr_t handle = (uintptr_t)size.expression;
    if (!handle) {
        return size_constant(trace->graph->sizes, size.value);
    }
    if (handle >> 32 != trace->serial) {
        abandon(TJ_INVALID, "a traced size is used outside its trace");
    }
    return size_resolve(trace->graph->sizes->all.items[(uint32_t)handle]);
}

tj_size trace_public_size(const Size *size) {
    if (size->kind == SIZE_CONSTANT) {
        return tj_size_of(size->constant);
    }
    uintptr_t handle = (uintptr_t)current_trace()->serial << 32 | (uint32_t)size->id;
    return (tj_size){(const void *)handle, size->example};
}

tj_status check_shape(const char *function, const tj_shape *shape) {
    if (shape->rank == -1) {
        return fail_on_null(function);
    }
    if (shape->rank < 0 || shape->rank > TJ_MAX_RANK) {
        return fail(TJ_INVALID, "%s: a shape has rank %d; the most is %d", function, shape->rank,
                    TJ_MAX_RANK);
    }
    for (int d = 0; d < shape->rank; d++) {
        if (size_has_failed(shape->dims[d])) {
            return fail_on_null(function);
        }
    }
    return TJ_OK;
}

/* What a function on traced sizes is given, and what it gives. */
typedef struct {
    tj_size a;
    tj_size b;
    int choice;
    const char *name;
    const tj_tensor *tensor;
    tj_size result;
} Work;

static tj_size run_traced(const char *function, void (*body)(void *work), Work work) {
    if (size_has_failed(work.a) || size_has_failed(work.b)) {
        return fail_size(fail_on_null(function));
    }
    if (!current_trace()) {
        return fail_size(
            fail(TJ_INVALID, "%s: a traced value is used outside its trace", function));
    }
    return trace_attempt(function, body, &work) == TJ_OK ? work.result : failed_size();
}

static void read_dim(void *context) {
    Work *work = context;
    NodeId id = trace_alias_of((tj_tensor *)work->tensor)->first_node;
    const Shape *shape = graph_node(current_trace()->graph, id)->shape;
    work->result = trace_public_size(shape->dims[work->choice]);
}

tj_size tj_dim(const tj_tensor *t, int dim) {
    if (!t || t == TJ_NONE) {
        return fail_size(t ? fail(TJ_INVALID, "dim: the tensor is TJ_NONE") : fail_on_null("dim"));
    }
    int rank = t->layout.rank;
    if (dim < -rank || dim >= rank) {
        return fail_size(fail(TJ_OUT_OF_RANGE, "dim: there is no dimension %d in shape %s", dim,
                              layout_label(&t->layout).text));
    }
    dim += dim < 0 ? rank : 0;
    if (t->sparse) {
        int sparse_dim = t->sparse->extent->layout.rank - 1;
        return dim < sparse_dim ? tj_dim(t->sparse->extent, dim)
                                : tj_dim(t->sparse->values, dim - sparse_dim + 1);
    }
    return t->trace ? run_traced("dim", read_dim, (Work){.tensor = t, .choice = dim})
                    : tj_size_of(t->layout.sizes[dim]);
}

tj_shape tj_shape_of(const tj_tensor *t) {
    tj_shape shape = {.rank = tj_rank(t)};
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = tj_dim(t, d);
    }
    return shape;
}

tj_size tj_numel(const tj_tensor *t) {
    if (tj_rank(t) < 0) {
        return fail_size(fail_on_null("numel"));
    }
    tj_size count = tj_size_of(1);
    for (int d = 0; d < tj_rank(t); d++) {
        count = tj_size_mul(count, tj_dim(t, d));
    }
    return count;
}

static void read_integer(void *context) {
    Work *work = context;
    const Trace *trace = current_trace();
    NodeId id = trace_node_of((tj_tensor *)work->tensor);
    const Node *node = graph_node(trace->graph, id);
    for (int d = 0; d < node->shape->rank; d++) {
        assume_constant(node->shape->dims[d], 1);
    }
    if (node->op == OP_SIZE) {
        work->result = trace_public_size(node->size);
    } else if (node->op == OP_INPUT && node->device.type == TJ_CPU) {
        int64_t example = dtype_load_word(node->dtype, trace->examples[node->index]->data);
        Symbol symbol = {SYMBOL_ELEMENT, (int)node->index, 0};
        work->result = trace_public_size(size_symbol(trace->graph->sizes, symbol, example));
    } else {
        work->result = trace_public_size(trace_measure(id, NULL));
    }
}

static tj_size read_eagerly(const char *function, const tj_tensor *t) {
    int64_t element = 0;
    if (t->device.type == TJ_META) {
        return fail_size(
            fail(TJ_INVALID, "%s: a size depends on data, and meta has none", function));
    }
    return copy_to_host(t, &element) == TJ_OK ? tj_size_of(dtype_load_word(t->dtype, &element))
                                              : failed_size();
}

tj_size tj_size_from(const tj_tensor *integer) {
    const tj_tensor *t = integer;
    if (tj_rank(t) < 0) {
        return fail_size(fail_on_null("size_from"));
    }
    if (refuse_sparse("size_from", t) != TJ_OK) {
        return failed_size();
    }
    if (t->dtype == TJ_U64) {
        return fail_size(fail(TJ_INVALID, "size_from: a uint64 may not fit a size: pass an int64"));
    }
    if (!dtype_fits_size(t->dtype) || layout_numel(&t->layout) != 1) {
        return fail_size(fail(TJ_INVALID, "size_from: needs one integer, but got %s%s",
                              tj_dtype_name(t->dtype), layout_label(&t->layout).text));
    }
    if (t->trace || (current_trace() && !t->is_number)) {
        return run_traced("size_from", read_integer, (Work){.tensor = t});
    }
    return read_eagerly("size_from", t);
}

/* The bounds let slices of that length go unguarded, and a library work out its workspace. */
static void read_count(void *context) {
    Work *work = context;
    const Size *limit = trace_size_of(work->a);
    const Size *count = trace_measure(trace_node_of((tj_tensor *)work->tensor), limit);
    work->result = trace_public_size(size_min(size_at_least(count, 0), limit));
}

tj_size size_from_count(const char *op, const tj_tensor *count, tj_size limit) {
    if (!count) {
        return fail_size(fail_on_null(op));
    }
    return current_trace() ? run_traced(op, read_count, (Work){.a = limit, .tensor = count})
                           : read_eagerly(op, count);
}

static void combine_traced(void *context) {
    Work *work = context;
    const Size *a = trace_size_of(work->a);
    const Size *b = trace_size_of(work->b);
    bool divides = work->choice == SIZE_DIV || work->choice == SIZE_MOD;
    if (divides && !assume(b, RELATION_NE, size_constant(b->pool, 0))) {
        abandon(TJ_OUT_OF_RANGE, "division by zero");
    }
    work->result = trace_public_size(size_combine((SizeKind)work->choice, a, b));
}

static tj_size combine_numbers(const char *function, SizeKind kind, int64_t a, int64_t b) {
    int64_t result = 0;
    bool overflows = false;
    if (kind == SIZE_SUM) {
        overflows = __builtin_add_overflow(a, b, &result);
    } else if (kind == SIZE_PRODUCT) {
        overflows = __builtin_mul_overflow(a, b, &result);
    } else if (kind == SIZE_MINIMUM || kind == SIZE_MAXIMUM) {
        result = kind == SIZE_MINIMUM ? min_i64(a, b) : max_i64(a, b);
    } else if (b == 0) {
        return fail_size(fail(TJ_OUT_OF_RANGE, "%s: division by zero", function));
    } else {
        overflows = kind == SIZE_DIV && a == INT64_MIN && b == -1;
        result = kind == SIZE_DIV ? floor_div_i64(a, b) : floor_mod_i64(a, b);
    }
    if (overflows) {
        return fail_size(fail(TJ_OUT_OF_RANGE, "%s: %" PRId64 " and %" PRId64 " overflow 64 bits",
                              function, a, b));
    }
    return tj_size_of(result);
}

static tj_size combine(const char *function, SizeKind kind, tj_size a, tj_size b) {
    if (!a.expression && !b.expression) {
        return combine_numbers(function, kind, a.value, b.value);
    }
    return run_traced(function, combine_traced, (Work){.a = a, .b = b, .choice = (int)kind});
}

tj_size tj_size_add(tj_size a, tj_size b) {
    return combine("size_add", SIZE_SUM, a, b);
}

tj_size tj_size_sub(tj_size a, tj_size b) {
    return combine("size_sub", SIZE_SUM, a, combine("size_sub", SIZE_PRODUCT, b, tj_size_of(-1)));
}

tj_size tj_size_mul(tj_size a, tj_size b) {
    return combine("size_mul", SIZE_PRODUCT, a, b);
}

tj_size tj_size_div(tj_size a, tj_size b) {
    return combine("size_div", SIZE_DIV, a, b);
}

tj_size tj_size_mod(tj_size a, tj_size b) {
    return combine("size_mod", SIZE_MOD, a, b);
}

tj_size tj_size_min(tj_size a, tj_size b) {
    return combine("size_min", SIZE_MINIMUM, a, b);
}

tj_size tj_size_max(tj_size a, tj_size b) {
    return combine("size_max", SIZE_MAXIMUM, a, b);
}

static void guard_comparison(void *context) {
    const Work *work = context;
    const Size *a = trace_size_of(work->a);
    decide(a, (Relation)work->choice, trace_size_of(work->b));
}

/* Guards how the two compare in the example. Gives false on failure. */
static bool guard(const char *function, tj_size a, Relation relation, tj_size b) {
    Work work = {.a = a, .b = b, .choice = (int)relation};
    return (!a.expression && !b.expression) ||
           !size_has_failed(run_traced(function, guard_comparison, work));
}

bool tj_size_lt(tj_size a, tj_size b) {
    return guard("size_lt", b, RELATION_LE, a) && a.value < b.value;
}

bool tj_size_le(tj_size a, tj_size b) {
    return guard("size_le", a, RELATION_LE, b) && a.value <= b.value;
}

bool tj_size_eq(tj_size a, tj_size b) {
    return guard("size_eq", a, RELATION_EQ, b) && a.value == b.value;
}

int64_t tj_size_value(tj_size s) {
    return guard("size_value", s, RELATION_EQ, tj_size_of(s.value)) ? s.value : -1;
}

static void name_symbol(void *context) {
    Work *work = context;
    trace_size_of(work->a);
    Trace *trace = current_trace();
    Size *size = trace->graph->sizes->all.items[(uint32_t)(uintptr_t)work->a.expression];
    if (size->kind == SIZE_SYMBOL) {
        size->name = arena_string(&trace->arena, work->name);
    }
    work->result = work->a;
}

tj_size tj_name_size(tj_size s, const char *name) {
    return s.expression ? run_traced("name_size", name_symbol, (Work){.a = s, .name = name}) : s;
}

static void add_size_node(void *context) {
    Work *work = context;
    Node node = {.op = OP_SIZE, .dtype = TJ_I64, .size = trace_size_of(work->a)};
    work->result = tj_size_of(graph_add(current_trace()->graph, node));
}

tj_tensor *tj_number_size(tj_size value) {
    if (!value.expression) {
        return tj_number_int(value.value);
    }
    tj_size node = run_traced("number_size", add_size_node, (Work){.a = value});
    tj_tensor *number = size_has_failed(node) ? NULL : trace_value((NodeId)node.value);
    if (number) {
        number->is_number = true;
        number->as_size = value;
    }
    return number;
}
