/* The size algebra, for shapes, guards and loop indices alike.
 *
 * A size is an interned polynomial over atoms: symbols, and div, mod, min, max and less of other
 * sizes. Equal pointers mean equal values. Each size knows its bounds, and its value for the traced
 * examples, which may steer tuning but never decides what is correct. */
#pragma once

#include "ir/table.h"
#include "ir/text.h"

enum {
    MAX_SIZE_DEPTH = 256,
    MAX_AXES = 24,
    RECENT_CONSTANTS = 61
};

typedef struct Size Size;

typedef struct {
    Arena *arena;
    Table interned;
    LIST(Size *) all;
    const Size *recent_constants[RECENT_CONSTANTS]; /* by a hash of the value */
    /* Products of sums multiply out, so a few lines of a file could fill all memory. */
    int64_t long_terms;      /* those in all the long sums that were worked out */
    int64_t most_long_terms; /* 0 is no limit */
    int epoch;               /* counts the equalities that have been assumed */
} SizePool;

typedef enum {
    SIZE_CONSTANT,
    SIZE_SUM,
    SIZE_PRODUCT,
    SIZE_SYMBOL,
    SIZE_DIV,
    SIZE_MOD,
    SIZE_MINIMUM,
    SIZE_MAXIMUM,
    SIZE_LESS
} SizeKind;

typedef enum {
    SYMBOL_DIM,      /* of an input */
    SYMBOL_ELEMENT,  /* the one element of a host input */
    SYMBOL_CAPTURE,  /* the one element of a host capture */
    SYMBOL_MEASURED, /* what the measure node of this number finds during the run */
    SYMBOL_STRIDE,   /* of an input; its `dim` may be STORAGE_OFFSET */
    SYMBOL_ADDRESS,  /* of an input */
    SYMBOL_AXIS      /* a loop index, from 0 up to its extent */
} SymbolKind;

typedef struct {
    SymbolKind kind;
    int index; /* of the input, the capture or the axis */
    int dim;
} Symbol;

typedef struct {
    int64_t coefficient;
    const Size *monomial; /* an atom or a product */
} Term;

struct Size {
    SizePool *pool;
    int id;
    SizeKind kind;

    /* Every size reads as constant + terms, and every monomial as its factors. */
    int64_t constant;
    const Term *terms;
    int term_count;
    const Size *const *factors;
    int factor_count;

    const Size *left;
    const Size *right;
    Symbol symbol;
    const Size *extent; /* of an axis */
    const char *name;   /* that the user gave a symbol, or the printer a deep size */

    int64_t example;
    int64_t low; /* INT64_MIN and INT64_MAX mean no bound */
    int64_t high;
    uint32_t axes; /* a bit for each axis that it depends on */
    int stage;     /* how many measures must have run before it is known */
    int depth;
    int varying_parts; /* those that depend on an axis, counted as often as they occur */
    uint64_t order;    /* follows from the structure alone, so that listings are reproducible */

    const Size *replacement; /* what a guard made it equal to */
    const Size *resolved;
    int resolved_epoch;
};

SizePool *size_pool_new(Arena *arena);
/* Keeps the work on sizes in proportion to the file that they come from. */
void size_pool_limit(SizePool *pool, size_t file_bytes);

const Size *size_constant(SizePool *pool, int64_t value);
const Size *size_symbol(SizePool *pool, Symbol symbol, int64_t example);
const Size *size_axis(int axis, const Size *extent);

const Size *size_add(const Size *a, const Size *b);
/* Of at least one part. Adding them one by one would take quadratic time and memory. */
const Size *size_sum(const Size *const *parts, int count);
const Size *size_sub(const Size *a, const Size *b);
const Size *size_mul(const Size *a, const Size *b);
const Size *size_div(const Size *a, const Size *b); /* rounds down */
const Size *size_mod(const Size *a, const Size *b);
const Size *size_min(const Size *a, const Size *b);
const Size *size_max(const Size *a, const Size *b);
const Size *size_less(const Size *a, const Size *b); /* 1 or 0 */
const Size *size_combine(SizeKind kind, const Size *a, const Size *b);

const Size *size_plus(const Size *a, int64_t n);
const Size *size_times(const Size *a, int64_t n);
const Size *size_at_least(const Size *a, int64_t n);
const Size *size_at_most(const Size *a, int64_t n);
const Size *size_ceil_div(const Size *a, const Size *b);
const Size *size_chunks(const Size *a, int64_t chunk); /* a / chunk, rounded up */
const Size *size_round_up(const Size *a, int64_t multiple);
const Size *size_of_term(Term term);

bool size_is(const Size *size, int64_t value);
/* True only if it holds for every value of the symbols. */
bool size_proves_le(const Size *a, const Size *b);
bool size_proves_nonnegative(const Size *size);
bool size_contains(const Size *size, const Size *part);
/* a / b where that needs no division at run time, or NULL. */
const Size *size_simple_quotient(const Size *a, const Size *b);
/* How much the size grows with each step of the axis, or NULL if that is not a loop invariant. */
const Size *size_stride(const Size *size, int axis);

/* Rebuilds sizes in `pool`, with each symbol swapped for what `swap` gives. */
typedef struct SizeRewriter {
    SizePool *pool;
    const Size *(*swap)(struct SizeRewriter *rewriter, const Size *symbol);
    const void *context;
    Table done;
} SizeRewriter;

const Size *size_rewrite(SizeRewriter *rewriter, const Size *size);
/* `indices[axis]` takes the place of each axis, unless it is NULL. */
const Size *size_substitute_axes(const Size *size, const Size *const *indices);

/* Records an equality that a guard ensures, so that size_resolve gives both sides one form. */
void size_assume_equal(const Size *a, const Size *b);
const Size *size_resolve(const Size *size);

void size_print(Text *text, const Size *size);
/* For a message: cuts short what would be too long for one. */
void size_print_briefly(Text *text, const Size *size);
const char *size_function_name(SizeKind kind);
const char *size_string(Arena *arena, const Size *size);

/* For the files that implement the algebra: an atom, with no attempt to simplify it. */
const Size *size_atom(SizeKind kind, const Size *left, const Size *right);
const Size *size_product_without(const Size *monomial, int factor);
/* The order of terms in a sum, and of factors in a product. */
bool size_comes_before(const Size *a, const Size *b);
