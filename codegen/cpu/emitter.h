/* Turning a bound kernel into one LLVM function with the signature of CpuKernel.
 *
 * A value that depends on the schedule's vector axis is a vector, and any other a scalar. Values
 * are emitted on demand and remembered in a scope, one for each loop body. */
#pragma once

#include <llvm-c/Error.h>

#include "codegen/cpu/arithmetic.h"
#include "codegen/cpu/cpu.h"

typedef struct {
    Builder builder;
    const Kernel *kernel;
    const Schedule *schedule;
    Ir *bindings; /* pointers to buffers, and sizes */
    Ir scratch;
} Emitter;

typedef struct {
    Emitter *emitter;
    const Builder *b;
    Ir axes[MAX_AXES]; /* of the vector axis: at the first lane */
    uint32_t bound;
    int pass;
    Ir mask;     /* the lanes that count, or NULL for all */
    Ir *scalars; /* of a vector: at the first lane */
    Ir *vectors;
} Scope;

typedef struct {
    Ir begin;
    Ir end;
} Range;

void emit_kernel(Arena *arena, LLVMModuleRef module, const Cpu *cpu, const Kernel *kernel,
                 const char *name);

/* Abandons with the error, if there is one. */
void llvm_check(LLVMErrorRef error);

/* ---- values.c */

/* For code that the scope's own does not follow. */
Scope scope_nested(const Scope *outer);
Scope scope_at(const Scope *outer, int axis, Ir index);
Ir emit_scalar(Scope *scope, ValueId id);
Ir emit_vector(Scope *scope, ValueId id);
/* Emits now what the pass needs and the scope can already give. */
void emit_invariants(Scope *scope, int pass);
/* The product of the axes' extents. */
Ir emit_volume(Scope *scope, uint32_t axes);
/* True in the first `count` lanes. */
Ir emit_mask(const Scope *scope, Ir count);

/* ---- access.c */

/* Where the access's first lane lies. */
Ir emit_pointer(Scope *scope, const Value *access);
/* Where each of its lanes does. */
Ir emit_pointers(Scope *scope, const Value *access);
Ir emit_masked_load(const Scope *scope, tj_dtype dtype, Ir pointer, Ir mask);
/* Through one pointer, or one for each lane. */
void emit_masked_store(const Scope *scope, Ir stored, Ir pointer);
Ir emit_scalar_load(Scope *scope, const Value *load);
Ir emit_for_memory(const Builder *b, Ir value, tj_dtype dtype);
Ir emit_from_memory(const Builder *b, Ir stored, tj_dtype dtype);
/* Fetches what the pass's contiguous loads will read some steps further along the axis. */
void emit_prefetches(const Scope *scope, int pass, int axis, int steps_ahead);
/* The stores and checks of one pass, or with AFTER_PASSES those that follow all passes. */
void emit_effects(Scope *scope, int pass);
enum {
    MAX_SQUARE = 16
};
void transpose_square(const Builder *b, Ir *vectors, int size);
/* A square of a load that is contiguous along `axis`, as one vector for each step of that axis,
 * still in its memory type. Steps past either range's end hold leftovers. */
void emit_transposed(const Scope *scope, const Value *load, int axis, Range along, Range across,
                     Ir *vectors);

/* ---- streaming.c */

bool may_stream(const Scope *scope, const Value *store);
void store_streaming_if_aligned(Scope *scope, const Value *store, Ir stored, Ir pointer);
/* After the rest of the kernel has been emitted. */
void finish_streaming(Scope *scope, const Cpu *cpu);

/* ---- bundles.c */

/* Also gives the scope the bundle's other members. */
Ir emit_bundled_load(Scope *scope, const Value *load);
void emit_bundled_stores(Scope *scope, const Value *first);

/* ---- scatter.c */

void emit_put(Scope *scope, const Value *put);
/* Whether the kernel is a scatter whose tasks each take a tile of its range. */
bool scatter_is_cut(const Kernel *kernel);

/* ---- complex.c. `dtype` is the result's. */

Ir emit_part(const Builder *b, Ir z, tj_dtype dtype, int part);
Ir emit_complex(const Builder *b, Ir real, Ir imag, tj_dtype dtype);

/* ---- metric.c */

/* For a kernel that is one of the routines of ir/distance.h. */
void emit_distance_task(const Scope *scope, Ir task);

/* ---- attention.c */

void emit_attention_task(const Scope *scope, Ir task);

/* ---- philox.c */

/* Computes a whole block for each lane. */
Ir emit_philox(const Builder *b, Ir key, Ir stream, Ir position);
/* Computes each block once if the lanes' positions follow each other. */
Ir emit_vector_philox(Scope *scope, const Value *philox);

/* ---- loads.c */

/* The conditions under which lanes are read. Either may be NULL, for always. */
typedef struct {
    Ir of_all;
    Ir of_lanes;
} Presence;

/* Enough for the widest vector, or a block of channels. */
Ir address_of_zeros(const Builder *b);
Presence emit_presence(Scope *scope, const Value *load);
/* Leaves out the tests that depend on any of the axes. */
Presence emit_presence_ignoring(Scope *scope, const Value *load, uint32_t axes);
/* For a load that is contiguous or has a `lane_step`. The result has its memory type. */
Ir emit_lanes_at(const Scope *scope, const Value *load, Ir pointer, Ir mask);
/* The other lanes are 0. */
Ir emit_present_lanes(Scope *scope, const Value *load, Presence presence);
Ir emit_vector_load(Scope *scope, const Value *load);
/* A comparison with a `lane_step`, in 32-bit lanes. */
Ir emit_position_test(Scope *scope, const Value *less);

/* ---- loops.c */

/* Starts a function whose first parameter is the launch's arguments. */
Scope scope_of_function(Emitter *emitter);

/* The same scope, for vectors of another width. */
Scope scope_with_lanes(const Scope *scope, int lanes, int tail_lanes);

typedef void Body(Scope *scope, void *context);
/* Runs the body for whole vectors along the vector axis, and then masked for the rest. */
void emit_vector_loop(const Scope *scope, Range range, Body *body, void *context);

/* ---- One for each schedule. The other outer axes are already bound; `tile` holds each axis's
 * range. */

void emit_passes(Scope *scope, void *unused);
void emit_bands(Scope *scope, const Range *tile);
void emit_tiles(Scope *scope, const Range *tile);
void emit_scatter(Scope *scope, const Range *tile);
void emit_sliding(Scope *scope, const Range *tile);
void emit_panels(Scope *scope, const Range *tile);
void emit_squares(Scope *scope, const Range *tile);
void emit_contraction(Scope *scope, const Range *tile);
void emit_matmul(Scope *scope, const Range *tile);
/* Widens the tile over the following tasks of its rows, and gives how many it then covers. */
Ir join_matmul_tasks(Scope *scope, Range *tile, Ir available);
