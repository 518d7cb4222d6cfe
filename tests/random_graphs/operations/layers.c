/* Ops of several stages. The oracle follows their definitions, and lets each stage miss by a few
 * units in the last place, since the library may arrange them otherwise. */
#include <math.h>

#include "operations.h"

typedef struct {
    const Arithmetic *arithmetic;
    tj_dtype dtype;
    Formula add, sub, mul, div, exp, log, sqrt;
} Stages;

static Formula roughly(const char *name, Behaviour behaviour) {
    return formula_of((Accuracy){name, behaviour, .ulps = 4});
}

static Stages stages_of(const Operands *in) {
    return (Stages){
        &in->oracle->arithmetic,   working_dtype(in->x->dtype), roughly("add", MONOTONIC),
        roughly("sub", MONOTONIC), roughly("mul", MONOTONIC),   roughly("div", DIVIDES),
        roughly("exp", MONOTONIC), roughly("log", MONOTONIC),   roughly("sqrt", MONOTONIC)};
}

static Element stage(const Stages *s, const Formula *formula, Element a, Element b) {
    return apply_formula(s->arithmetic, formula, a, b, s->dtype);
}

/* Gives a new value in the stages' dtype, after `finish` has worked in place on each line. */
static Value *along_lines(const Operands *in, Value *x, int dim,
                          void (*finish)(const Operands *in, Value *line, int64_t start)) {
    Value *y = value_copy(oracle_cast(in->oracle, x, working_dtype(x->dtype)));
    Value *lines = value_by_lines(y, dim);
    for (int64_t start = 0; start < y->count; start += y->shape.dims[dim])
        finish(in, lines, start);
    return y;
}

/* ints[0] asks for the logarithm. */
static void softmax_line(const Operands *in, Value *line, int64_t start) {
    Stages s = stages_of(in);
    int64_t end = start + array_size(line->places, -1);
    Element peak = exact_real(-INFINITY);
    for (int64_t i = start; i < end; i++)
        peak = exact_real(fmax(peak.low, value_at(line, i).high));

    bool is_log = in->step->operation == &op_softmax && in->step->ints[0];
    Total total = {s.arithmetic, .dtype = s.dtype};
    for (int64_t i = start; i < end; i++) {
        Element shifted = stage(&s, &s.sub, value_at(line, i), peak);
        Element power = stage(&s, &s.exp, shifted, shifted);
        add_term(&total, power);
        value_set(line, i, is_log ? shifted : power);
    }
    Element sum = total_so_far(&total);
    sum = is_log ? stage(&s, &s.log, sum, sum) : sum;
    for (int64_t i = start; i < end; i++)
        value_set(line, i, stage(&s, is_log ? &s.sub : &s.div, value_at(line, i), sum));
}

static Value *expect_softmax(const Operands *in) {
    if (!is_floating(in->x->dtype))
        return NULL;
    Value *y = along_lines(in, in->x, in->step->dim, softmax_line);
    return oracle_cast(in->oracle, y, in->x->dtype);
}

static tj_tensor *run_softmax(const Tensors *in) {
    return (in->step->ints[0] ? tj_log_softmax : tj_softmax)(in->x, in->step->dim);
}

OPERATION(softmax, 1, .has_dim = true);

static const double NORM_EPSILON = 0.125;

static void normalize_line(const Operands *in, Value *line, int64_t start) {
    Stages s = stages_of(in);
    int64_t length = array_size(line->places, -1);
    Total sum = {s.arithmetic, .dtype = s.dtype};
    Total squares = sum;
    for (int64_t i = start; i < start + length; i++)
        add_term(&sum, value_at(line, i));
    Element mean = stage(&s, &s.div, total_so_far(&sum), exact_real((double)length));
    for (int64_t i = start; i < start + length; i++) {
        value_set(line, i, stage(&s, &s.sub, value_at(line, i), mean));
        add_product(&squares, value_at(line, i), value_at(line, i));
    }
    Element variance = stage(&s, &s.div, total_so_far(&squares), exact_real((double)length));
    variance = stage(&s, &s.add, variance, exact_real(NORM_EPSILON));
    Element deviation = stage(&s, &s.sqrt, variance, variance);
    for (int64_t i = start; i < start + length; i++)
        value_set(line, i, stage(&s, &s.div, value_at(line, i), deviation));
}

static Value *expect_layer_norm(const Operands *in) {
    if (!is_floating(in->x->dtype) || in->x->shape.rank == 0)
        return NULL;
    Value *y = along_lines(in, in->x, in->x->shape.rank - 1, normalize_line);
    return oracle_cast(in->oracle, y, in->x->dtype);
}

static tj_tensor *run_layer_norm(const Tensors *in) {
    return tj_layer_norm(in->x, TJ_SHAPE(tj_dim(in->x, -1)), TJ_NONE, TJ_NONE, NORM_EPSILON);
}

OPERATION(layer_norm, 1);

static const double ATTENTION_SCALE = 0.3;

/* The fourth operand is a mask to add, and ints[0] makes it causal. */
static Value *scaled_and_masked(const Operands *in, Value *scores) {
    Stages s = stages_of(in);
    Value *mask = in->values[3];
    if (mask && (mask->dtype != in->x->dtype || !broadcasts_to(mask->shape, scores->shape)))
        return NULL;
    mask = mask ? value_expanded(mask, scores->shape) : NULL;
    for (int64_t i = 0; i < scores->count; i++) {
        coordinates place = array_coordinates(scores->places, i);
        int64_t ahead = place.at[scores->shape.rank - 1] - place.at[scores->shape.rank - 2];
        Element score = stage(&s, &s.mul, value_at(scores, i), exact_real(ATTENTION_SCALE));
        score = mask ? stage(&s, &s.add, score, value_at(mask, i)) : score;
        value_set(scores, i, in->step->ints[0] && ahead > 0 ? exact_real(-INFINITY) : score);
    }
    return scores;
}

static Value *expect_attention(const Operands *in) {
    const Oracle *oracle = in->oracle;
    Value *keys = in->values[1];
    Value *values = in->values[2];
    if (!is_floating(in->x->dtype) || keys->shape.rank < 2 || values->dtype != in->x->dtype)
        return NULL;
    Value *scores = expect_product(oracle, in->x, value_by_lines(keys, keys->shape.rank - 2), NULL);
    scores = scores ? scaled_and_masked(in, scores) : NULL;
    if (!scores)
        return NULL;
    Value *weights = along_lines(in, scores, scores->shape.rank - 1, softmax_line);
    return expect_product(oracle, oracle_cast(oracle, weights, values->dtype), values, NULL);
}

static tj_tensor *run_attention(const Tensors *in) {
    return tj_scaled_dot_product_attention(in->x, in->tensors[1], in->tensors[2], in->tensors[3],
                                           in->step->ints[0], ATTENTION_SCALE);
}

OPERATION(attention, 3);
