/* The first and second gradients of every row of the op tables, against finite differences in
 * float64, replayed at each of the row's smaller sizes.
 *
 * The scalar is sum(w * f(x)) for a random w, and each operand is moved along a random direction v.
 * The first order is held to the naive evaluator, and the second to differences of the first. */
#include "cases/spatial.h"
#include "support/domain.h"
#include "support/folder.h"
#include "support/support.h"

#include <math.h>
#include <string.h>

static const double STEP = 1e-6;
static const double TOLERANCE = 2e-5;

enum {
    MOST_ELEMENTS = 3000,
    MOST_PORTS = 2 * MAX_OPERANDS + MAX_OUTPUTS
};

/* A row at one size point. Its variables and results are the operands and outputs in float64. */
typedef struct {
    const op_case *row;
    operand_list operands;
    size_t variables[MAX_OPERANDS];
    array *directions[MAX_OPERANDS];
    size_t variable_count;
    size_t results[MAX_OUTPUTS];
    array *weights[MAX_OUTPUTS];
    size_t result_count;
    bool is_finite;
    int64_t elements;
} trial;

static const char *replaced(const char *text, const char *old, const char *new) {
    for (const char *at = strstr(text, old); at; at = strstr(text, old))
        text = formatted("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    return text;
}

/* Special values and ties have no finite differences. */
static const char *smooth_operands(const op_case *row, const char *domain) {
    static const char *const ROUGH[] = {"mixed", "sprinkled", "masked", "ties"};
    const char *text = replaced(row->operands, "f32", "f64");
    for (size_t i = 0; i < COUNT_OF(ROUGH); i++)
        text = replaced(text, ROUGH[i], domain);
    return text;
}

static array *random_like(const array *like, size_t seed) {
    array *values = array_new(TJ_F64, like->shape);
    fill_from_domain(values, "nonzero", MAX_OPERANDS + seed, 0);
    return values;
}

static naive_call evaluate(const trial *t) {
    naive_call call = {t->row, .count = t->operands.count};
    for (size_t i = 0; i < call.count; i++)
        call.in[i] = t->operands.items[i].values;
    t->row->expect(&call);
    return call;
}

static void find_results(trial *t) {
    naive_call call = evaluate(t);
    for (size_t i = 0; i < MAX_OUTPUTS && call.out[i]; i++) {
        if (call.out[i]->dtype != TJ_F64)
            continue;
        for (int64_t e = 0; e < call.out[i]->count; e++)
            t->is_finite &= isfinite(call.out[i]->real[e]) != 0;
        t->weights[t->result_count] = random_like(call.out[i], MAX_OPERANDS + i);
        t->results[t->result_count++] = i;
    }
}

/* Leaves a trial that is too large without results. */
static trial prepare(const op_case *row, const char *operands, const size_point *point) {
    trial t = {row, make_operands(operands, point, LAYOUT_CONTIGUOUS), .is_finite = true};
    for (size_t i = 0; i < t.operands.count; i++) {
        const operand *item = &t.operands.items[i];
        if (item->kind == OPERAND_TENSOR && item->values->dtype == TJ_F64) {
            t.elements += item->values->count;
            t.directions[t.variable_count] = random_like(item->values, i);
            t.variables[t.variable_count++] = i;
        }
    }
    if (t.variable_count > 0 && t.elements <= MOST_ELEMENTS)
        find_results(&t);
    return t;
}

/* The first domain in which the op is defined. */
static trial first_trial(const op_case *row, const char **operands) {
    static const char *const DOMAINS[] = {"ordinary", "positive", "unit"};
    const char *sizes = row->sizes;
    size_point point;
    assert_true(next_size_point(&sizes, &point));
    trial t = {0};
    for (size_t i = 0; i < COUNT_OF(DOMAINS) && !t.is_finite; i++) {
        *operands = smooth_operands(row, DOMAINS[i]);
        t = prepare(row, *operands, &point);
    }
    return t;
}

static tj_tensor *inner_product(tj_tensor *const *a, tj_tensor *const *b, size_t count) {
    tj_tensor *sum = tj_sum_all(tj_mul(a[0], b[0]));
    for (size_t i = 1; i < count; i++)
        sum = tj_add(sum, tj_sum_all(tj_mul(a[i], b[i])));
    return sum;
}

/* Takes the operands, the directions and the weights. Gives the gradients, and then those of their
 * product with the directions: by the variables, and by the weights. */
MODEL(gradients) {
    const trial *t = user;
    library_call call = {t->row, .count = t->operands.count};
    for (size_t i = 0; i < call.count; i++) {
        const operand *item = &t->operands.items[i];
        call.in[i] = item->kind == OPERAND_TENSOR ? *in++ : non_tensor_operand(item, call.in[0]);
    }
    tj_tensor *const *weights = in + t->variable_count;
    tj_tensor *wrt[MAX_OPERANDS + MAX_OUTPUTS];
    for (size_t i = 0; i < t->variable_count; i++)
        wrt[i] = call.in[t->variables[i]];

    t->row->run(&call);
    tj_tensor *results[MAX_OUTPUTS] = {NULL};
    for (size_t i = 0; i < t->result_count; i++) {
        results[i] = call.out[t->results[i]];
        wrt[t->variable_count + i] = weights[i];
    }
    tj_grad(inner_product(results, weights, t->result_count), wrt, t->variable_count, out);
    tj_grad(inner_product(out, in, t->variable_count), wrt, t->variable_count + t->result_count,
            out + t->variable_count);
}

static size_t output_count(const trial *t) {
    return 2 * t->variable_count + t->result_count;
}

static tensor_list inputs_of(const trial *t) {
    tj_tensor **inputs = scratch_memory(MOST_PORTS * sizeof *inputs);
    size_t count = 0;
    for (size_t i = 0; i < t->operands.count; i++) {
        const operand *item = &t->operands.items[i];
        if (item->kind == OPERAND_TENSOR)
            inputs[count++] = tensor_from_array(item->values, LAYOUT_CONTIGUOUS);
    }
    for (size_t i = 0; i < t->variable_count; i++)
        inputs[count++] = tensor_from_array(t->directions[i], LAYOUT_CONTIGUOUS);
    for (size_t i = 0; i < t->result_count; i++)
        inputs[count++] = tensor_from_array(t->weights[i], LAYOUT_CONTIGUOUS);
    return (tensor_list){inputs, count};
}

static array **run(tj_program *program, const trial *t) {
    tensor_list inputs = inputs_of(t);
    tj_tensor *outputs[MOST_PORTS];
    assert_ok(tj_run(program, inputs.items, inputs.count, outputs, output_count(t)));
    array **values = scratch_memory(MOST_PORTS * sizeof *values);
    for (size_t i = 0; i < output_count(t); i++)
        values[i] = array_from_tensor(outputs[i]);
    return values;
}

/* The trial with some of its variables moved along their directions. */
static trial moved(trial t, size_t first, size_t end, double distance) {
    for (size_t i = first; i < end; i++) {
        array **values = &t.operands.items[t.variables[i]].values;
        *values = naive_add(*values, naive_mul(t.directions[i], naive_float(distance)));
    }
    return t;
}

static array *slope_between(array *behind, array *ahead) {
    return naive_div(naive_sub(ahead, behind), naive_float(2 * STEP));
}

static double dot(const array *a, const array *b, double *magnitude) {
    assert_int_equal(a->shape.rank, b->shape.rank);
    assert_memory_equal(a->shape.dims, b->shape.dims, (size_t)a->shape.rank * sizeof(int64_t));
    double sum = 0;
    for (int64_t i = 0; i < a->count; i++) {
        sum += a->real[i] * b->real[i];
        *magnitude += fabs(a->real[i] * b->real[i]);
    }
    return sum;
}

static void check_near(double got, double expected, double magnitude, const char *what) {
    if (!(fabs(got - expected) <= TOLERANCE * (1 + magnitude)))
        fail_msg("%s is %.10g, but finite differences give %.10g", what, got, expected);
}

static void check_first_order(const trial *t, array **outputs, const char *point) {
    for (size_t i = 0; i < t->variable_count; i++) {
        trial behind = moved(*t, i, i + 1, -STEP);
        trial ahead = moved(*t, i, i + 1, STEP);
        naive_call calls[] = {evaluate(&behind), evaluate(&ahead)};
        double magnitude = 0;
        double expected = 0;
        for (size_t r = 0; r < t->result_count; r++) {
            array *slope = slope_between(calls[0].out[t->results[r]], calls[1].out[t->results[r]]);
            expected += dot(slope, t->weights[r], &magnitude);
        }
        double got = dot(outputs[i], t->directions[i], &magnitude);
        check_near(got, expected, magnitude, formatted("gradient %zu at %s", i, point));
    }
}

static void check_elements(const array *got, const array *expected, const char *what) {
    assert_int_equal(got->count, expected->count);
    double largest = 0;
    for (int64_t i = 0; i < got->count; i++)
        largest = fmax(largest, fabs(expected->real[i]));
    for (int64_t i = 0; i < got->count; i++)
        check_near(got->real[i], expected->real[i], largest, what);
}

static void check_second_order(tj_program *program, const trial *t, array **outputs,
                               const char *point) {
    trial behind = moved(*t, 0, t->variable_count, -STEP);
    trial ahead = moved(*t, 0, t->variable_count, STEP);
    array **gradients_at[] = {run(program, &behind), run(program, &ahead)};
    for (size_t i = 0; i < t->variable_count; i++)
        check_elements(outputs[t->variable_count + i],
                       slope_between(gradients_at[0][i], gradients_at[1][i]),
                       formatted("second gradient %zu at %s", i, point));

    naive_call calls[] = {evaluate(&behind), evaluate(&ahead)};
    for (size_t r = 0; r < t->result_count; r++)
        check_elements(outputs[2 * t->variable_count + r],
                       slope_between(calls[0].out[t->results[r]], calls[1].out[t->results[r]]),
                       formatted("the gradient by weight %zu at %s", r, point));
}

static bool is_small(const size_point *point) {
    int64_t product = 1;
    for (size_t i = 0; i < COUNT_OF(point->sizes); i++)
        product *= point->sizes[i] > 0 ? point->sizes[i] : 1;
    return product <= MOST_ELEMENTS;
}

static void test_row(void **state) {
    const op_case *row = *state;
    const char *operands = NULL;
    trial first = first_trial(row, &operands);
    tj_program *program = build_program(gradients, &first, inputs_of(&first), output_count(&first));
    size_point point;
    const char *sizes = current_back_end()->only_compiles ? "" : row->sizes;
    while (next_size_point(&sizes, &point)) {
        size_t mark = cleanup_mark();
        trial t = is_small(&point) ? prepare(row, operands, &point) : (trial){0};
        array **outputs = t.result_count > 0 ? run(program, &t) : NULL;
        if (outputs && t.is_finite) {
            check_first_order(&t, outputs, point.text);
            check_second_order(program, &t, outputs, point.text);
        }
        cleanup_since(mark);
    }
}

/* Rows in narrow floats repeat others, and wide integers swallow a step. */
static bool is_differentiable(const op_case *row) {
    size_t mark = cleanup_mark();
    const char *operands = NULL;
    bool is_unsuited = strstr(row->operands, "f16") || strstr(row->operands, "wide");
    trial t = is_unsuited ? (trial){0} : first_trial(row, &operands);
    cleanup_since(mark);
    return t.is_finite && t.result_count > 0 && !row->has_no_true_gradient;
}

int main(int argc, char **argv) {
    const op_case *const tables[] = {
        distance_cases,  convolution_cases, pooling_cases, resizing_cases,    view_cases,
        indexing_cases,  unary_cases,       binary_cases,  reduction_cases,   layer_cases,
        workload_cases,  mixed_cases,       norm_cases,    elementwise_cases, product_cases,
        rearrange_cases, statistic_cases};
    static struct CMUnitTest tests[4096];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const op_case *row = tables[i]; row->name && count < COUNT_OF(tests); row++) {
            const char *name = formatted("%s(%s)", row->name, row->operands);
            if (is_differentiable(row))
                tests[count++] = (struct CMUnitTest){name, test_row, .initial_state = (void *)row};
        }
    }
    return run_suite(tests, count, argc, argv);
}
