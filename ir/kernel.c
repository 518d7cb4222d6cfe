#include "ir/kernel.h"

Kernel *kernel_new(SizePool *sizes) {
    Kernel *kernel = NEW(sizes->arena, Kernel, 1);
    kernel->arena = sizes->arena;
    kernel->sizes = sizes;
    return kernel;
}

Kernel *kernel_new_like(const Kernel *kernel) {
    Kernel *like = kernel_new(kernel->sizes);
    like->axis_count = kernel->axis_count;
    like->outer_count = kernel->outer_count;
    like->schedule = kernel->schedule;
    like->streams = kernel->streams;
    memcpy(like->extents, kernel->extents, sizeof like->extents);
    memcpy(like->tiles, kernel->tiles, sizeof like->tiles);
    return like;
}

Kernel *kernel_copy_into(Kernel *empty, const Kernel *kernel, SizeMap *map, void *context) {
    ValueId *imported = NEW(kernel->arena, ValueId, kernel->values.count);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value value = *kernel_value(kernel, id);
        if (map && value.size) {
            value.size = map(context, value.size);
        }
        imported[id] = kernel_import(empty, kernel, value, imported);
    }
    return empty;
}

Kernel *kernel_copy(const Kernel *kernel) {
    return kernel_copy_into(kernel_new_like(kernel), kernel, NULL, NULL);
}

Value value_of(Op op, tj_dtype dtype) {
    return (Value){.op = op, .dtype = dtype, .args = {NO_VALUE, NO_VALUE, NO_VALUE}};
}

bool value_is_reduction(const Value *value) {
    return op_info(value->op)->class == CLASS_REDUCTION || value->op == OP_DOT ||
           value->op == OP_WINOGRAD;
}

bool value_is_access(const Value *value) {
    return value->op == OP_LOAD || value->op == OP_STORE || value->op == OP_PUT;
}

bool value_is_effect(const Value *value) {
    return value->op == OP_STORE || value->op == OP_PUT || value->op == OP_CHECK;
}

static uint32_t unit_axes_of(const Kernel *kernel, const Value *access, const Size *address) {
    uint32_t axes = 0;
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        const Size *stride = size_stride(address, axis);
        axes |= stride && size_is(stride, 1) ? BIT(axis) : 0;
    }
    ValueId offset = access->args[access->op == OP_LOAD ? 1 : 2];
    return offset == NO_VALUE ? axes : axes & ~kernel_value(kernel, offset)->axes;
}

/* The axes along which a draw takes one word after another from one stream. */
static uint32_t run_axes_of(const Kernel *kernel, const Value *philox) {
    uint32_t others =
        kernel_value(kernel, philox->args[0])->axes | kernel_value(kernel, philox->args[1])->axes;
    const Value *position = kernel_value(kernel, philox->args[2]);
    if (position->op == OP_ADD) {
        others |= kernel_value(kernel, position->args[1])->axes;
        position = kernel_value(kernel, position->args[0]);
    }
    /* Once the sizes are bound, what they showed stands. */
    return position->size ? unit_axes_of(kernel, philox, position->size) & ~others
                          : philox->unit_axes;
}

static void analyse(const Kernel *kernel, Value *value) {
    value->axes = value->op == OP_AXIS ? BIT(value->word) : value->size ? value->size->axes : 0;
    value->pass = 0;
    for (int i = 0; i < VALUE_ARGS && value->args[i] != NO_VALUE; i++) {
        value->axes |= kernel_value(kernel, value->args[i])->axes;
        value->pass = (int)max_i64(value->pass, kernel_value(kernel, value->args[i])->pass);
    }
    if (value_is_reduction(value)) {
        value->axes = kernel_outer_axes(kernel);
        value->pass++;
    }
    if (value->op == OP_STORE || value->op == OP_PUT) {
        value->axes |= kernel_outer_axes(kernel);
        value->axes |= value->spans_range || value->op == OP_PUT ? kernel_inner_axes(kernel) : 0;
    }
    const Size *address =
        value_is_access(value) ? kernel_value(kernel, value->args[0])->size : NULL;
    if (address) {
        value->unit_axes = unit_axes_of(kernel, value, address);
    }
    if (value->op == OP_PHILOX) {
        value->unit_axes = run_axes_of(kernel, value);
    }
}

ValueId kernel_add(Kernel *kernel, Value value) {
    int64_t key[] = {value.op,      value.dtype, value.args[0],     value.args[1],
                     value.args[2], value.word,  key_of(value.size)};
    TableValue *entry = table_at(kernel->arena, &kernel->interned, key, LENGTH(key));
    if (!entry->is_set) {
        analyse(kernel, &value);
        *entry = (TableValue){.is_set = true, .index = PUSH(kernel->arena, kernel->values, value)};
    }
    return entry->index;
}

static int add_binding(Kernel *kernel, Binding binding) {
    int64_t key[] = {binding.buffer, key_of(binding.size)};
    TableValue *entry = table_at(kernel->arena, &kernel->interned, key, LENGTH(key));
    if (!entry->is_set) {
        int position = PUSH(kernel->arena, kernel->bindings, binding);
        *entry = (TableValue){.is_set = true, .index = position};
    }
    return entry->index;
}

int kernel_bind_buffer(Kernel *kernel, int buffer) {
    return add_binding(kernel, (Binding){buffer, size_constant(kernel->sizes, 0)});
}

ValueId kernel_import(Kernel *kernel, const Kernel *from, Value value, const ValueId *imported) {
    for (int i = 0; i < VALUE_ARGS && value.args[i] != NO_VALUE; i++) {
        value.args[i] = imported[value.args[i]];
    }
    if (value_is_access(&value) || value.op == OP_CHECK || value.op == OP_ARGUMENT) {
        value.word = add_binding(kernel, from->bindings.items[value.word]);
    }
    return kernel_add(kernel, value);
}

ValueId kernel_apply(Kernel *kernel, Op op, ValueId a, ValueId b, ValueId c) {
    if ((op == OP_REAL || op == OP_IMAG) && kernel_value(kernel, a)->op == OP_COMPLEX) {
        return kernel_value(kernel, a)->args[op == OP_IMAG];
    }
    tj_dtype dtype = op_result_dtype(op, kernel_value(kernel, op == OP_WHERE ? b : a)->dtype);
    return kernel_add(kernel, (Value){.op = op, .dtype = dtype, .args = {a, b, c}});
}

ValueId kernel_binary(Kernel *kernel, Op op, ValueId a, ValueId b) {
    return kernel_apply(kernel, op, a, b, NO_VALUE);
}

ValueId kernel_cast(Kernel *kernel, ValueId value, tj_dtype dtype) {
    tj_dtype from = kernel_value(kernel, value)->dtype;
    if (from == dtype) {
        return value;
    }
    /* Back ends convert narrow floats to and from float32 alone. */
    bool has_narrow = dtype_is_narrow_float(from) || dtype_is_narrow_float(dtype);
    if (has_narrow && from != TJ_F32 && dtype != TJ_F32) {
        value = kernel_cast(kernel, value, TJ_F32);
    }
    Value cast = value_of(OP_CAST, dtype);
    cast.args[0] = value;
    return kernel_add(kernel, cast);
}

ValueId kernel_constant(Kernel *kernel, tj_dtype dtype, int64_t word) {
    if (dtype_is_complex(dtype)) {
        ValueId real = kernel_constant(kernel, dtype_of_parts(dtype), word);
        ValueId imag = kernel_constant(kernel, dtype_of_parts(dtype), 0);
        return kernel_binary(kernel, OP_COMPLEX, real, imag);
    }
    Value constant = value_of(OP_CONSTANT, dtype);
    constant.word = word;
    return kernel_add(kernel, constant);
}

ValueId kernel_size(Kernel *kernel, const Size *size) {
    Value value = value_of(OP_SIZE, TJ_I64);
    value.size = size;
    return kernel_add(kernel, value);
}

ValueId kernel_argument(Kernel *kernel, const Size *size) {
    Value argument = value_of(OP_ARGUMENT, TJ_I64);
    argument.word = add_binding(kernel, (Binding){NO_BUFFER, size});
    return kernel_add(kernel, argument);
}

Value kernel_access(Kernel *kernel, Op op, tj_dtype dtype, int buffer, const Size *address) {
    Value access = value_of(op, dtype);
    access.word = kernel_bind_buffer(kernel, buffer);
    access.args[0] = kernel_size(kernel, address);
    return access;
}

typedef LIST(int64_t) Words;

static void append(Arena *arena, Words *words, const int64_t *more, int count) {
    for (int i = 0; i < count; i++) {
        PUSH(arena, *words, more[i]);
    }
}

const int64_t *kernel_signature(const Kernel *kernel, int *length) {
    Words words = {0};
    int64_t header[] = {kernel->axis_count,    kernel->outer_count, kernel->streams_value,
                        kernel->routine.kind,  kernel->routine.op,  kernel->routine.dtype,
                        kernel->routine.traits};
    append(kernel->arena, &words, header, LENGTH(header));
    int64_t schedule[(sizeof(Schedule) + 7) / 8] = {0};
    memcpy(schedule, &kernel->schedule, sizeof(Schedule));
    append(kernel->arena, &words, schedule, LENGTH(schedule));
    append(kernel->arena, &words, &(int64_t){kernel->bindings.count}, 1);
    for (int i = 0; i < kernel->bindings.count; i++) {
        PUSH(kernel->arena, words, kernel->bindings.items[i].buffer == NO_BUFFER);
    }
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        int64_t loop[] = {kernel->extent_values[axis], kernel->tile_values[axis]};
        append(kernel->arena, &words, loop, LENGTH(loop));
    }
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *v = kernel_value(kernel, id);
        int64_t fields[] = {v->op,      v->dtype,     v->args[0],   v->args[1],   v->args[2],
                            v->word,    v->axes,      v->unit_axes, v->wide_axes, v->is_kept,
                            v->combine, v->lane_step, v->bundle,    v->place};
        append(kernel->arena, &words, fields, LENGTH(fields));
    }
    *length = words.count;
    return words.items;
}
