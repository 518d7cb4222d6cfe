#include "domain.h"

#include <math.h>
#include <string.h>

static const double special_values[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1,   -1,
                                        0.5, -2.5,     2,         -3,  100,  -100};

/* What one element is made from. */
typedef struct {
    double uniform; /* in [0, 1) */
    double chance;  /* the same, and independent of it */
    bool is_integer;
    size_t index;
    size_t pace; /* each later operand steps through the special values more slowly */
    int64_t limit;
} draw;

static double ordinary(draw d) {
    return d.is_integer ? floor(41 * d.uniform) - 20 : 6 * d.uniform - 3;
}

static double positive(draw d) {
    return d.is_integer ? floor(1 + 6 * d.uniform) : 0.1 + 3 * d.uniform;
}

static double nonzero(draw d) {
    return d.chance < 0.5 ? positive(d) : -positive(d);
}

static double unit(draw d) {
    return 2 * d.uniform - 1;
}

static double small(draw d) {
    return unit(d) / 8;
}

static double tiny(draw d) {
    return 1e-6 * unit(d);
}

/* A long product of these neither overflows nor vanishes. */
static double near_one(draw d) {
    return 1 + unit(d) / 16;
}

/* The mean dwarfs the spread, which breaks careless variances and exponentials. */
static double offset(draw d) {
    return 1000 + ordinary(d);
}

/* Few distinct values, half of them halfway between integers. */
static double ties(draw d) {
    return (floor(13 * d.uniform) - 6) / 2;
}

static double rarely_true(draw d) {
    return d.chance < 0.05 ? positive(d) : 0;
}

static double rarely_false(draw d) {
    return d.chance < 0.05 ? 0 : positive(d);
}

/* Blocks of special values, in which two operands meet in every combination, alternate with blocks
 * of ordinary ones. */
static double mixed(draw d) {
    size_t count = COUNT_OF(special_values);
    bool is_special = d.index / (count * count) % 2 == 0;
    return is_special ? special_values[d.index / d.pace % count] : ordinary(d);
}

static double sprinkled(draw d) {
    return d.chance < 0.06 ? special_values[(int)(3 * d.uniform)] : ordinary(d);
}

static double masked(draw d) {
    return d.chance < 0.4 ? -INFINITY : ordinary(d);
}

static double below(draw d) {
    return floor((double)d.limit * d.uniform);
}

/* Class indices, some of them PyTorch's default ignore_index. */
static double below_or_ignored(draw d) {
    return d.chance < 0.25 ? -100 : below(d);
}

/* One more domain, "wide", spans the whole of an integer dtype. It is the default for bool. */
static const struct {
    const char *name;
    double (*value)(draw d);
} domains[] = {
    {"ordinary", ordinary},
    {"positive", positive},
    {"nonzero", nonzero},
    {"unit", unit},
    {"small", small},
    {"tiny", tiny},
    {"near_one", near_one},
    {"offset", offset},
    {"ties", ties},
    {"rarely_true", rarely_true},
    {"rarely_false", rarely_false},
    {"mixed", mixed},
    {"sprinkled", sprinkled},
    {"masked", masked},
    {"below", below},
    {"below_or_ignored", below_or_ignored},
};

/* A linear congruential generator, whose low bits are too regular to use. */
static uint64_t next_32_bits(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 32;
}

static void fill_wide(array *values, uint64_t state) {
    for (int64_t i = 0; i < values->count; i++) {
        uint64_t high = next_32_bits(&state) << 32;
        uint64_t bits = high | next_32_bits(&state);
        array_set_integer(values, i, (int64_t)(values->dtype == TJ_BOOL ? bits >> 63 : bits));
    }
}

static void fill(array *values, double (*value)(draw d), uint64_t state, size_t position,
                 int64_t limit) {
    draw d = {.is_integer = values->integer != NULL, .limit = limit};
    size_t special_count = COUNT_OF(special_values);
    d.pace = (size_t)pow((double)special_count, (double)position);
    for (int64_t i = 0; i < values->count; i++) {
        d.index = (size_t)i;
        d.uniform = (double)next_32_bits(&state) / 0x1p32;
        d.chance = (double)next_32_bits(&state) / 0x1p32;
        array_set_real(values, i, value(d));
    }
}

void fill_from_domain(array *values, const char *domain, size_t position, int64_t limit) {
    uint64_t seed = 1000003 * (uint64_t)values->count + 7919 * position;
    if (strcmp(domain, "wide") == 0) {
        fill_wide(values, seed);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        if (strcmp(domains[i].name, domain) == 0) {
            fill(values, domains[i].value, seed, position, limit);
            return;
        }
    }
    fail_msg("no domain is called %s", domain);
}
