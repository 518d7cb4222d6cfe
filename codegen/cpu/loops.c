/* The function, its loop over tasks, and the loops over a task's tile of the outer axes. */
#include "codegen/cpu/emitter.h"

Scope scope_with_lanes(const Scope *scope, int lanes, int tail_lanes) {
    Arena *arena = scope->b->arena;
    Schedule *schedule = COPY(arena, scope->emitter->schedule, 1);
    schedule->lanes = lanes;
    schedule->tail_lanes = tail_lanes;
    Scope other = *scope;
    other.emitter = COPY(arena, scope->emitter, 1);
    other.emitter->schedule = schedule;
    other.vectors = NEW(arena, Ir, scope->emitter->kernel->values.count);
    return other;
}

static void emit_masked_vector(const Scope *scope, Range range, Body *body, void *context) {
    Scope masked = scope_at(scope, scope->emitter->schedule->vector_axis, range.begin);
    masked.mask = emit_mask(scope, ir_sub(scope->b, range.end, range.begin));
    body(&masked, context);
}

static void emit_tail(const Scope *scope, Range range, Body *body, void *context) {
    const Builder *b = scope->b;
    int tail_lanes = scope->emitter->schedule->tail_lanes;
    if (tail_lanes == 0) {
        Branch has_rest = ir_if(b, ir_less(b, range.begin, range.end));
        emit_masked_vector(scope, range, body, context);
        ir_end_if(b, has_rest);
        return;
    }
    Scope narrow = scope_with_lanes(scope, tail_lanes, tail_lanes);
    Loop loop = ir_loop(b, range.begin, range.end, ir_index(b, tail_lanes));
    emit_masked_vector(&narrow, (Range){loop.index, range.end}, body, context);
    ir_end_loop(b, loop);
}

void emit_vector_loop(const Scope *scope, Range range, Body *body, void *context) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Ir rest = ir_and(b, ir_sub(b, range.end, range.begin), ir_index(b, schedule->lanes - 1));
    Ir whole_end = ir_sub(b, range.end, rest);

    Loop loop = ir_loop(b, range.begin, whole_end, ir_index(b, schedule->lanes));
    Scope whole = scope_at(scope, schedule->vector_axis, loop.index);
    body(&whole, context);
    ir_end_loop(b, loop);

    const Kernel *kernel = scope->emitter->kernel;
    const Value *extent = kernel_value(kernel, kernel->extent_values[schedule->vector_axis]);
    if (extent->op != OP_CONSTANT || extent->word % schedule->lanes != 0) {
        emit_tail(scope, (Range){whole_end, range.end}, body, context);
    }
}

static void emit_innermost(Scope *scope, const Range *tile) {
    const Schedule *schedule = scope->emitter->schedule;
    if (kernel_runs_in_bands(scope->emitter->kernel)) {
        emit_bands(scope, tile);
        return;
    }
    switch (schedule->kind) {
    case SCHEDULE_FLAT:
    case SCHEDULE_COLUMNS:
        emit_vector_loop(scope, tile[schedule->vector_axis], emit_passes, NULL);
        break;
    case SCHEDULE_ROWS:
        emit_passes(scope, NULL);
        break;
    case SCHEDULE_TILES:
        emit_tiles(scope, tile);
        break;
    case SCHEDULE_SCATTER:
    case SCHEDULE_GROUPS:
        emit_scatter(scope, tile);
        break;
    case SCHEDULE_SLIDING:
        emit_sliding(scope, tile);
        break;
    case SCHEDULE_PANELS:
        emit_panels(scope, tile);
        break;
    case SCHEDULE_SQUARES:
        emit_squares(scope, tile);
        break;
    case SCHEDULE_MATMUL:
        emit_matmul(scope, tile);
        break;
    case SCHEDULE_CONTRACTION:
        emit_contraction(scope, tile);
        break;
    }
}

static void emit_outer_loops(Scope *scope, const Range *tile, int axis) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    while (axis == schedule->vector_axis || axis == schedule->row_axis ||
           (schedule->column_axes & BIT(axis)) ||
           (schedule->kind == SCHEDULE_SQUARES && axis == schedule->row_axis + 1)) {
        axis++;
    }
    emit_invariants(scope, AFTER_PASSES);
    if (axis >= scope->emitter->kernel->outer_count) {
        emit_innermost(scope, tile);
        return;
    }
    Loop loop = ir_loop(b, tile[axis].begin, tile[axis].end, ir_index(b, 1));
    Scope inner = scope_at(scope, axis, loop.index);
    emit_outer_loops(&inner, tile, axis + 1);
    ir_end_loop(b, loop);
}

/* Tasks count through the tiles in row-major order. Gives how many it did of those before `end`. */
static Ir emit_task(Scope *scope, Ir task, Ir end) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Range tile[MAX_AXES] = {0};
    Ir available = ir_sub(b, end, task);
    for (int axis = kernel->outer_count - 1 + scatter_is_cut(kernel); axis >= 0; axis--) {
        bool is_column = kernel->schedule.column_axes & BIT(axis);
        if (is_column && kernel->schedule.column_axes >> axis > 1) {
            continue;
        }
        Ir extent = emit_volume(scope, is_column ? kernel->schedule.column_axes : BIT(axis));
        Ir step = emit_scalar(scope, kernel->tile_values[axis]);
        Ir position = task;
        if (axis > 0) {
            Ir padded = ir_add(b, extent, ir_sub(b, step, ir_index(b, 1)));
            Ir count = LLVMBuildUDiv(b->at, padded, step, "");
            position = LLVMBuildURem(b->at, task, count, "");
            task = LLVMBuildUDiv(b->at, task, count, "");
        }
        tile[axis].begin = ir_mul(b, position, step);
        tile[axis].end = ir_min(b, ir_add(b, tile[axis].begin, step), extent);
    }
    Ir count = kernel->schedule.kind == SCHEDULE_MATMUL ? join_matmul_tasks(scope, tile, available)
                                                        : ir_index(b, 1);
    emit_outer_loops(scope, tile, 0);
    return count;
}

static void dispose_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

static Builder start_function(Arena *arena, LLVMModuleRef module, const char *name) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    Builder b = {.arena = arena, .context = context, .module = module};
    b.at = LLVMCreateBuilderInContext(context);
    arena_own(arena, dispose_builder, b.at);
    IrType word = ir_register_type(&b, TJ_I64);
    IrType parameters[] = {ir_pointer_type(&b), word, word, ir_pointer_type(&b)};
    IrType type =
        LLVMFunctionType(LLVMVoidTypeInContext(context), parameters, LENGTH(parameters), false);
    b.function = LLVMAddFunction(module, name, type);
    ir_add_attribute(&b, b.function, "nounwind", 0);
    /* Or a spilled vector may straddle two pages, which makes its loop several times slower. */
    ir_add_attribute(&b, b.function, "alignstack", HOST_ALIGNMENT);
    LLVMPositionBuilderAtEnd(b.at, LLVMAppendBasicBlockInContext(context, b.function, ""));
    return b;
}

static Ir *load_bindings(const Builder *b, const Kernel *kernel) {
    IrType word = ir_register_type(b, TJ_I64);
    Ir *bindings = NEW(b->arena, Ir, kernel->bindings.count);
    for (int i = 0; i < kernel->bindings.count; i++) {
        IrType type = kernel->bindings.items[i].buffer == NO_BUFFER ? word : ir_pointer_type(b);
        Ir slot = ir_offset(b, word, LLVMGetParam(b->function, 0), ir_index(b, i));
        bindings[i] = ir_load(b, type, slot, sizeof(int64_t));
    }
    return bindings;
}

Scope scope_of_function(Emitter *emitter) {
    const Builder *b = &emitter->builder;
    emitter->bindings = load_bindings(b, emitter->kernel);
    return (Scope){.emitter = emitter,
                   .b = b,
                   .scalars = NEW(b->arena, Ir, emitter->kernel->values.count),
                   .vectors = NEW(b->arena, Ir, emitter->kernel->values.count)};
}

void emit_kernel(Arena *arena, LLVMModuleRef module, const Cpu *cpu, const Kernel *kernel,
                 const char *name) {
    Emitter emitter = {.builder = start_function(arena, module, name),
                       .kernel = kernel,
                       .schedule = &kernel->schedule};
    const Builder *b = &emitter.builder;
    emitter.builder.converts_half = cpu->converts_half;
    emitter.builder.libm_vector_bytes = cpu_is_x86(cpu) ? cpu->target.vector_bytes : 0;
    emitter.builder.masks_lanes = cpu->target.vector_bytes >= 64;
    emitter.scratch = LLVMGetParam(b->function, 3);
    Scope scope = scope_of_function(&emitter);

    Loop tasks =
        ir_loop(b, LLVMGetParam(b->function, 1), LLVMGetParam(b->function, 2), ir_index(b, 1));
    Scope task = scope_nested(&scope);
    if (routine_is_distance(kernel->routine.kind)) {
        emit_distance_task(&task, tasks.index);
        ir_end_loop(b, tasks);
    } else if (kernel->routine.op == OP_ATTENTION) {
        emit_attention_task(&task, tasks.index);
        ir_end_loop(b, tasks);
    } else {
        tasks.step = emit_task(&task, tasks.index, tasks.end);
        ir_end_loop(b, tasks);
        finish_streaming(&scope, cpu);
    }
    LLVMBuildRetVoid(b->at);
}
