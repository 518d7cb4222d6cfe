/* Elementwise primitives on constants and sizes. Whatever cannot be had exactly is not known. */
#include <math.h>

#include "formats/onnx/known.h"
#include "passes/fold.h"
#include "tracer/guards.h"
#include "tracer/trace.h"

/* Up to here a float32 holds every whole number. */
static const int64_t EXACT_IN_FLOAT = INT64_C(1) << 24;

static const Size *constant_size(int64_t value) {
    return size_constant(current_trace()->graph->sizes, value);
}

static const Size *size_of_element(KnownElement x) {
    return x.size ? size_resolve(x.size) : constant_size(x.word);
}

KnownElement known_size(const Size *size) {
    size = size_resolve(size);
    return size->kind == SIZE_CONSTANT ? (KnownElement){.word = size->constant}
                                       : (KnownElement){.size = size, .divisor = 1};
}

/* Far from the limits of the algebra, which would fail the import. */
static bool is_modest(const Size *size) {
    const int64_t limit = INT32_MAX;
    return size->example >= -limit && size->example <= limit && size->constant >= -limit &&
           size->constant <= limit && size->depth < MAX_SIZE_DEPTH / 2 && size->term_count <= 16 &&
           size->factor_count <= 16;
}

static const Size *negation(const Size *truth) {
    return size_sub(constant_size(1), truth);
}

static const Size *differs(const Size *a, const Size *b) {
    return size_add(size_less(a, b), size_less(b, a));
}

/* A size does not wrap, so one in an int32 is guarded to fit. */
static bool fit_integer(const Size *size, tj_dtype dtype, KnownElement *result) {
    *result = known_size(size);
    if (!result->size) {
        result->word = dtype_convert_word(result->word, TJ_I64, dtype);
        return true;
    }
    if (dtype == TJ_I32) {
        return assume_at_least(size, INT32_MIN) &&
               assume(size, RELATION_LE, constant_size(INT32_MAX));
    }
    return dtype == TJ_I64 || dtype == TJ_BOOL;
}

static const Size *truncated_quotient(const Size *a, const Size *b) {
    if (!assume_at_least(b, 1)) {
        return NULL;
    }
    const Size *is_negative = size_less(a, constant_size(0));
    return size_div(size_add(a, size_mul(size_plus(b, -1), is_negative)), b);
}

static const Size *truncated_rest(const Size *a, const Size *b) {
    const Size *quotient = truncated_quotient(a, b);
    if (!quotient) {
        return NULL;
    }
    return size_proves_nonnegative(a) ? size_mod(a, b) : size_sub(a, size_mul(quotient, b));
}

static const Size *apply_to_truths(Op op, const Size *a, const Size *b) {
    switch (op) {
    case OP_NOT:
        return negation(a);
    case OP_AND:
        return size_min(a, b);
    case OP_OR:
        return size_max(a, b);
    default:
        return op == OP_XOR ? differs(a, b) : NULL;
    }
}

static const Size *apply_to_modest(Op op, const Size *a, const Size *b) {
    switch (op) {
    case OP_NEG:
        return size_times(a, -1);
    case OP_ABS:
        return size_max(a, size_times(a, -1));
    case OP_ADD:
        return size_add(a, b);
    case OP_SUB:
        return size_sub(a, b);
    case OP_MUL:
        return size_mul(a, b);
    case OP_DIV:
        return truncated_quotient(a, b);
    case OP_FMOD:
        return truncated_rest(a, b);
    default:
        return NULL;
    }
}

static const Size *apply_to_sizes(Op op, tj_dtype dtype, const Size *a, const Size *b) {
    switch (op) {
    case OP_MIN:
        return size_min(a, b);
    case OP_MAX:
        return size_max(a, b);
    case OP_LT:
        return size_less(a, b);
    case OP_LE:
        return negation(size_less(b, a));
    case OP_EQ:
        return negation(differs(a, b));
    case OP_NE:
        return differs(a, b);
    default:
        if (dtype == TJ_BOOL) {
            return apply_to_truths(op, a, b);
        }
        return is_modest(a) && is_modest(b) ? apply_to_modest(op, a, b) : NULL;
    }
}

static bool choose(tj_dtype dtype, const KnownElement *operands, KnownElement *result) {
    if (!operands[0].size) {
        *result = operands[operands[0].word ? 1 : 2];
        return true;
    }
    if (dtype != TJ_I64 && dtype != TJ_BOOL) {
        return false;
    }
    const Size *a = size_of_element(operands[1]);
    const Size *b = size_of_element(operands[2]);
    if (!is_modest(a) || !is_modest(b)) {
        return false;
    }
    *result = known_size(size_add(b, size_mul(size_of_element(operands[0]), size_sub(a, b))));
    return true;
}

/* Rounding a quotient of whole floats gives what it would without floats, while they are exact. */
static const Size *round_fraction(Op op, KnownElement x) {
    if (!assume_at_least(x.size, 0) ||
        !assume(x.size, RELATION_LE, constant_size(EXACT_IN_FLOAT))) {
        return NULL;
    }
    return op == OP_CEIL ? size_chunks(x.size, x.divisor)
                         : size_div(x.size, constant_size(x.divisor));
}

static bool is_small_whole(double number) {
    return number >= 1 && number <= (double)EXACT_IN_FLOAT && number == trunc(number);
}

/* Only by a number that leaves the product exact, or the quotient's rounding harmless. */
static bool scale_size(Op op, const Size *size, double factor, KnownElement *result) {
    int64_t divisor = 1;
    while (op == OP_MUL && factor != trunc(factor) && divisor < 1024) {
        factor *= 2;
        divisor *= 2;
    }
    if (!is_small_whole(factor) || !is_modest(size)) {
        return false;
    }
    *result = op == OP_MUL ? (KnownElement){size_times(size, (int64_t)factor), divisor, 0}
                           : (KnownElement){size, (int64_t)factor, 0};
    return true;
}

static bool apply_to_floats(Op op, const KnownElement *operands, KnownElement *result) {
    KnownElement x = operands[0];
    KnownElement other = operands[1];
    if (op == OP_FLOOR || op == OP_CEIL || op == OP_TRUNC) {
        double (*rounding)(double) = op == OP_FLOOR ? floor : op == OP_CEIL ? ceil : trunc;
        *result = x.size ? (KnownElement){round_fraction(op, x), 1, 0}
                         : (KnownElement){.word = bits_of_double(rounding(double_of_bits(x.word)))};
        return !x.size || result->size;
    }
    if (op == OP_MUL && other.size) {
        x = operands[1];
        other = operands[0];
    }
    return (op == OP_MUL || op == OP_DIV) && x.size && x.divisor == 1 && !other.size &&
           scale_size(op, x.size, double_of_bits(other.word), result);
}

bool known_apply(Op op, tj_dtype dtype, const KnownElement *operands, KnownElement *result) {
    if (op == OP_WHERE) {
        return choose(dtype, operands, result);
    }
    *result = (KnownElement){0};
    int64_t words[] = {operands[0].word, operands[1].word};
    if (!operands[0].size && !operands[1].size && fold_words(op, dtype, words, &result->word)) {
        return true;
    }
    if (dtype_is_float(dtype)) {
        return apply_to_floats(op, operands, result);
    }
    if (dtype == TJ_U64) {
        return false;
    }
    const Size *size =
        apply_to_sizes(op, dtype, size_of_element(operands[0]), size_of_element(operands[1]));
    return size && fit_integer(size, op_is_comparison(op) ? TJ_BOOL : dtype, result);
}

bool known_cast(KnownElement x, tj_dtype from, tj_dtype to, KnownElement *result) {
    if (!x.size) {
        *result = (KnownElement){.word = dtype_convert_word(x.word, from, to)};
        return true;
    }
    if (dtype_is_float(to)) {
        *result = x;
        return !dtype_is_narrow_float(to);
    }
    const Size *size = size_resolve(x.size);
    if (to == TJ_BOOL) {
        size = differs(size, constant_size(0));
    } else if (dtype_is_float(from)) {
        size = round_fraction(OP_TRUNC, x);
    }
    return size && fit_integer(size, to, result);
}
