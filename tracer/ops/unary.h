/* Defining a function of one tensor in its three forms: plain, `_` and `_out`. A narrow float is
 * widened once and rounded once. */
#pragma once

#include "tracer/ops/build.h"

typedef NodeId Formula(NodeId x, const double *parameters);

typedef enum {
    TAKES_ANY,
    MAKES_FLOAT,    /* integers and bools become float32 */
    NEEDS_FLOAT,    /* they are refused */
    KEEPS_INTEGERS, /* they are their own result */
} Domain;

/* Either a primitive or a formula. */
typedef struct {
    const char *name;
    Domain domain;
    Op op;
    Formula *formula;
} UnaryOp;

tj_tensor *apply_unary(const UnaryOp *op, tj_tensor *x, double first, double second);
tj_tensor *apply_unary_into(tj_tensor *out, const UnaryOp *op, tj_tensor *x, double first,
                            double second);

#define THREE_FORMS(function, ...)                                                                 \
    static const UnaryOp function##_op = {#function, __VA_ARGS__};                                 \
    tj_tensor *tj_##function(tj_tensor *x) {                                                       \
        return apply_unary(&function##_op, x, 0, 0);                                               \
    }                                                                                              \
    tj_tensor *tj_##function##_out(tj_tensor *out, tj_tensor *x) {                                 \
        return apply_unary_into(out, &function##_op, x, 0, 0);                                     \
    }                                                                                              \
    tj_tensor *tj_##function##_(tj_tensor *x) {                                                    \
        return tj_##function##_out(x, x);                                                          \
    }

#define PRIMITIVE(function, domain, op) THREE_FORMS(function, domain, op, NULL)

/* The braces after it are the formula, in terms of x. */
#define FORMULA(function, domain)                                                                  \
    static NodeId function##_of(NodeId x);                                                         \
    static NodeId function##_formula(NodeId x, const double *unused) {                             \
        (void)unused;                                                                              \
        return function##_of(x);                                                                   \
    }                                                                                              \
    THREE_FORMS(function, domain, .formula = function##_formula)                                   \
    static NodeId function##_of(NodeId x)

/* For a formula with parameters, which is defined already as NAME_formula. */
#define WITH_PARAMETERS(function, domain, first, second, ...)                                      \
    static const UnaryOp function##_op = {#function, domain, .formula = function##_formula};       \
    tj_tensor *tj_##function(tj_tensor *x, __VA_ARGS__) {                                          \
        return apply_unary(&function##_op, x, first, second);                                      \
    }                                                                                              \
    tj_tensor *tj_##function##_out(tj_tensor *out, tj_tensor *x, __VA_ARGS__) {                    \
        return apply_unary_into(out, &function##_op, x, first, second);                            \
    }                                                                                              \
    tj_tensor *tj_##function##_(tj_tensor *x, __VA_ARGS__) {                                       \
        return apply_unary_into(x, &function##_op, x, first, second);                              \
    }

#define ONE_PARAMETER(function, domain, name)                                                      \
    WITH_PARAMETERS(function, domain, name, 0, double name)
#define TWO_PARAMETERS(function, domain, first, second)                                            \
    WITH_PARAMETERS(function, domain, first, second, double first, double second)
