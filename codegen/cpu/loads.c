/* Vector loads with a condition, or with lanes that are not side by side. Without AVX-512 a mask is
 * dear, so whatever can be is turned into a read of zeros from elsewhere. */
#include "codegen/cpu/emitter.h"

Ir address_of_zeros(const Builder *b) {
    Ir zeros = LLVMGetNamedGlobal(b->module, "zeros");
    if (!zeros) {
        IrType type = LLVMArrayType(ir_register_type(b, TJ_I64), MAX_LANES * MAX_LANE_STEP);
        zeros = LLVMAddGlobal(b->module, type, "zeros");
        LLVMSetLinkage(zeros, LLVMPrivateLinkage);
        LLVMSetInitializer(zeros, LLVMConstNull(type));
    }
    return zeros;
}

/* The recursion is as deep as the chain of pads is long, which is one for each dimension or so. */
static void add_condition(Scope *scope, ValueId id, uint32_t ignored, Presence *presence) {
    const Value *value = kernel_value(scope->emitter->kernel, id);
    uint32_t vector_axis = BIT(scope->emitter->schedule->vector_axis);
    if (!(value->axes & (vector_axis | ignored))) {
        presence->of_all = ir_and(scope->b, presence->of_all, emit_scalar(scope, id));
    } else if (value->op == OP_AND) {
        add_condition(scope, value->args[0], ignored, presence);
        add_condition(scope, value->args[1], ignored, presence);
    } else if (!(value->axes & ignored)) {
        presence->of_lanes = ir_and(scope->b, presence->of_lanes, emit_vector(scope, id));
    }
}

Presence emit_presence_ignoring(Scope *scope, const Value *load, uint32_t axes) {
    Presence presence = {.of_lanes = scope->mask};
    if (load->args[2] != NO_VALUE) {
        add_condition(scope, load->args[2], axes, &presence);
    }
    return presence;
}

Presence emit_presence(Scope *scope, const Value *load) {
    return emit_presence_ignoring(scope, load, 0);
}

/* Loads the vectors that the lanes lie in, with all else masked, and picks the lanes out. */
static Ir load_spaced_lanes(const Scope *scope, const Value *load, Ir first, Ir mask) {
    const Builder *b = scope->b;
    int lanes = scope->emitter->schedule->lanes;
    int step = load->lane_step;
    mask = mask ? mask : ir_splat(b, ir_word(b, TJ_BOOL, 1), lanes);
    Ir gathered = NULL;
    for (int part = 0; part < step; part++) {
        int spread[MAX_LANES];
        int picks[MAX_LANES];
        for (int i = 0; i < lanes; i++) {
            int element = part * lanes + i;
            spread[i] = element % step ? lanes : element / step;
            picks[i] = i * step / lanes == part ? lanes + i * step % lanes : i;
        }
        Ir wanted = ir_shuffle(b, mask, LLVMConstNull(LLVMTypeOf(mask)), spread, lanes);
        Ir pointer =
            ir_offset(b, ir_memory_type(b, load->dtype), first, ir_index(b, (int64_t)part * lanes));
        Ir loaded = emit_masked_load(scope, load->dtype, pointer, wanted);
        gathered = ir_shuffle(b, gathered ? gathered : loaded, loaded, picks, lanes);
    }
    return gathered;
}

/* A masked load of narrow elements is a branch for each lane, and only borders need it. */
static Ir load_narrow_lanes(const Scope *scope, const Value *load, Ir pointer, Ir mask) {
    const Builder *b = scope->b;
    Ir result = ir_variable(b, ir_type_like(ir_memory_type(b, load->dtype), mask));
    Branch is_whole = ir_if(b, ir_call(b, "llvm.vector.reduce.and", &mask, 1));
    LLVMBuildStore(b->at, emit_masked_load(scope, load->dtype, pointer, NULL), result);
    ir_else(b, &is_whole);
    LLVMBuildStore(b->at, emit_masked_load(scope, load->dtype, pointer, mask), result);
    ir_end_if(b, is_whole);
    return ir_get(b, result);
}

static Ir gather_lanes(Scope *scope, const Value *load, Presence presence) {
    const Builder *b = scope->b;
    int lanes = scope->emitter->schedule->lanes;
    Ir pointers = emit_pointers(scope, load);
    Ir mask =
        ir_and(b, presence.of_lanes, presence.of_all ? ir_splat(b, presence.of_all, lanes) : NULL);
    if (mask && !b->masks_lanes) {
        pointers = ir_select(b, mask, pointers, ir_splat(b, address_of_zeros(b), lanes));
        mask = NULL;
    }
    return emit_masked_load(scope, load->dtype, pointers, mask);
}

Ir emit_lanes_at(const Scope *scope, const Value *load, Ir pointer, Ir mask) {
    if (load->lane_step) {
        return load_spaced_lanes(scope, load, pointer, mask);
    }
    bool is_narrow = tj_dtype_size(load->dtype) < 4 && !scope->b->masks_lanes;
    if (is_narrow && mask && !scope->mask) {
        return load_narrow_lanes(scope, load, pointer, mask);
    }
    return emit_masked_load(scope, load->dtype, pointer, mask);
}

static Ir load_lanes(Scope *scope, const Value *load, Presence presence) {
    const Builder *b = scope->b;
    if (!load->lane_step && !(load->unit_axes & BIT(scope->emitter->schedule->vector_axis))) {
        return gather_lanes(scope, load, presence);
    }
    Ir pointer = emit_pointer(scope, load);
    if (presence.of_all) {
        pointer = ir_select(b, presence.of_all, pointer, address_of_zeros(b));
    }
    return emit_lanes_at(scope, load, pointer, presence.of_lanes);
}

Ir emit_present_lanes(Scope *scope, const Value *load, Presence presence) {
    return emit_from_memory(scope->b, load_lanes(scope, load, presence), load->dtype);
}

Ir emit_vector_load(Scope *scope, const Value *load) {
    if (load->bundle) {
        return emit_bundled_load(scope, load);
    }
    return emit_present_lanes(scope, load, emit_presence(scope, load));
}

Ir emit_position_test(Scope *scope, const Value *less) {
    enum {
        BEYOND_ALL_LANES = MAX_LANES * MAX_LANE_STEP
    };
    const Builder *b = scope->b;
    Ir sides[] = {emit_scalar(scope, less->args[1]), emit_scalar(scope, less->args[0])};
    Ir gap = ir_call(b, "llvm.ssub.sat", sides, LENGTH(sides));
    gap = ir_max(b, ir_min(b, gap, ir_index(b, BEYOND_ALL_LANES)), ir_index(b, -BEYOND_ALL_LANES));
    Ir lanes = ir_lane_numbers(ir_register_type(b, TJ_I32), scope->emitter->schedule->lanes);
    return ir_less(b, ir_mul(b, lanes, ir_int(lanes, less->lane_step)),
                   ir_splat(b, emit_cast(b, gap, TJ_I64, TJ_I32), ir_lanes(lanes)));
}
