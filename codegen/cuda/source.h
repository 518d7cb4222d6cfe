/* Writing a bound kernel as CUDA source.
 *
 * A thread works on `items` vectors of `lanes` elements, in straight-line code. A value gets one
 * variable for each item and lane that it differs in. A thread past the end works on the last valid
 * position instead, and only its stores are left out, so that loads need no branches. */
#pragma once

#include "ir/kernel.h"

extern const char CUDA_PRELUDE[];

void write_kernel(Text *text, const Kernel *kernel, const char *name);

enum {
    MAX_ITEMS = 32
};

typedef struct {
    const char *coordinates[MAX_AXES]; /* of the vector axis: at the first lane */
    const char *is_valid;
} Item;

typedef struct {
    Text *text;
    const Kernel *kernel;
    const Schedule *schedule;
    int depth;
    int variable_count;

    Item items[MAX_ITEMS];
    int item_count;
    uint32_t item_axes;     /* that differ from item to item */
    bool has_short_indices; /* for now, int64 values are known to fit 32 bits */
    const char **names;     /* by value, item and lane */
} Writer;

/* The device function that is all of a routine's kernel. */
typedef struct {
    const char *argument_type;
    const char *function;
    int resident_blocks; /* that a processor must have registers for, or 0 */
} RoutineCall;

/* ---- expressions.c */

const char *type_name(tj_dtype dtype);
const char *literal(Arena *arena, tj_dtype dtype, int64_t word);
/* `dtype` is that of the operands; for where, of the last two. */
const char *operation(Arena *arena, Op op, tj_dtype dtype, const char *const *args);
const char *conversion(Arena *arena, const char *value, tj_dtype from, tj_dtype to);

/* ---- values.c */

void write_line(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
const char *format(const Writer *writer, const char *format, ...) PRINTF_LIKE(2);
/* Declares a new variable, and gives its name. */
const char *declare(Writer *writer, const char *type, const char *initial);

size_t name_count(const Writer *writer);
const char **name_slot(Writer *writer, ValueId id, int item, int lane);
const char *write_value(Writer *writer, ValueId id, int item, int lane);
/* The access as an lvalue: one element, or a pack of them. */
const char *write_place(Writer *writer, const Value *access, int item, int lane, bool is_wide);
/* The pass's loads, so that they are all in flight together. */
void write_loads(Writer *writer, int pass);
/* What the pass needs that is the same for every item, ahead of a loop. */
void write_invariants(Writer *writer, int pass);
/* The stores and checks of one pass, or with AFTER_PASSES those that follow all passes. */
void write_effects(Writer *writer, int pass);

/* ---- kernel.c */

/* Splits a position among `axes` into the item's coordinates. The vector axis moves fastest. */
void write_coordinates(Writer *writer, Item *item, const char *position, uint32_t axes);
const char *write_volume(Writer *writer, uint32_t axes);

/* ---- distances.c */

void write_distance_sources(Text *text);
RoutineCall distance_call(Arena *arena, Routine routine);

/* ---- routines.c, sorts.c and radix_sort.c */

#define AS_TEXT(...) #__VA_ARGS__
#define EXPANDED_AS_TEXT(...) AS_TEXT(__VA_ARGS__)

/* What the routines among the kernels call. Any one of them may be compiled alone. */
void write_routine_sources(Text *text, const Kernel *const *kernels, int count);
void write_routine(Text *text, const Kernel *kernel, const char *name);
/* `kinds` has a bit for each RoutineKind. */
void write_sort_sources(Text *text, uint32_t kinds);
void write_radix_sort_source(Text *text);

/* ---- scatter.c */

void write_put(Writer *writer, const Value *put, int item);
void write_scatter_body(Writer *writer);
void write_groups_body(Writer *writer);

/* ---- reductions.c */

void write_reducing_body(Writer *writer);

/* ---- contraction.c and contraction_source.c */

void write_contraction_source(Text *text);
void write_contraction_body(Writer *writer);

/* ---- attention.c, and the files of its sources */

extern const char ATTENTION_GRADIENT_SOURCE[];
extern const char ATTENTION_ROWS_SOURCE[];
extern const char ATTENTION_TILES_SOURCE[];
extern const char ATTENTION_TENSOR_CORE_SOURCE[];
extern const char TENSOR_CORE_SOURCE[];

void write_attention_sources(Text *text, const Kernel *const *kernels, int count);
RoutineCall attention_call(Arena *arena, const Kernel *kernel);
bool uses_tensor_cores(const Kernel *kernel);
