/* A bundle of accesses covers a stretch of memory without gaps, so that moves as one long vector,
 * and shuffles part it into the members' vectors or join those. */
#include "codegen/cpu/emitter.h"

enum {
    MAX_ELEMENTS = MAX_LANES * MAX_BUNDLE
};

static ValueId find_member(const Kernel *kernel, const Value *access, int place) {
    ValueId id = 0;
    while (kernel_value(kernel, id)->bundle != access->bundle ||
           kernel_value(kernel, id)->place != place) {
        id++;
    }
    return id;
}

static Ir mask_of_elements(const Scope *scope, int members) {
    int count = scope->emitter->schedule->lanes * members;
    int picks[MAX_ELEMENTS];
    for (int element = 0; element < count; element++) {
        picks[element] = element / members;
    }
    return scope->mask ? ir_shuffle(scope->b, scope->mask, scope->mask, picks, count) : NULL;
}

/* The scope for one access of all the bundle's elements. */
static Scope widened(const Scope *scope, int members, Emitter *emitter, Schedule *schedule) {
    *schedule = *scope->emitter->schedule;
    schedule->lanes *= members;
    *emitter = *scope->emitter;
    emitter->schedule = schedule;
    Scope wide = *scope;
    wide.emitter = emitter;
    wide.mask = mask_of_elements(scope, members);
    return wide;
}

Ir emit_bundled_load(Scope *scope, const Value *load) {
    const Kernel *kernel = scope->emitter->kernel;
    int lanes = scope->emitter->schedule->lanes;
    int members = load->lane_step;
    Emitter emitter;
    Schedule schedule;
    Scope wide = widened(scope, members, &emitter, &schedule);
    Ir first = emit_pointer(scope, kernel_value(kernel, find_member(kernel, load, 0)));
    Ir elements = emit_masked_load(&wide, load->dtype, first, wide.mask);
    for (int place = 0; place < members; place++) {
        int picks[MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            picks[lane] = lane * members + place;
        }
        Ir member = ir_shuffle(scope->b, elements, elements, picks, lanes);
        scope->vectors[find_member(kernel, load, place)] =
            emit_from_memory(scope->b, member, load->dtype);
    }
    return scope->vectors[find_member(kernel, load, load->place)];
}

/* One after the other, in a vector that may be longer than they need. */
static Ir concatenate(const Builder *b, Ir *vectors, int count) {
    int in_order[2 * MAX_ELEMENTS];
    for (int i = 0; i < LENGTH(in_order); i++) {
        in_order[i] = i;
    }
    for (; count > 1; count = (count + 1) / 2) {
        for (int i = 0; i < count; i += 2) {
            Ir next = i + 1 < count ? vectors[i + 1] : LLVMGetPoison(LLVMTypeOf(vectors[i]));
            vectors[i / 2] = ir_shuffle(b, vectors[i], next, in_order, 2 * ir_lanes(next));
        }
    }
    return vectors[0];
}

void emit_bundled_stores(Scope *scope, const Value *first) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    int lanes = scope->emitter->schedule->lanes;
    int members = first->lane_step;
    Ir vectors[MAX_BUNDLE] = {NULL};
    for (int place = 0; place < members; place++) {
        const Value *store = kernel_value(kernel, find_member(kernel, first, place));
        vectors[place] = emit_for_memory(b, emit_vector(scope, store->args[1]), store->dtype);
    }
    int picks[MAX_ELEMENTS];
    for (int element = 0; element < lanes * members; element++) {
        picks[element] = element % members * lanes + element / members;
    }
    Ir all = concatenate(b, vectors, members);
    Emitter emitter;
    Schedule schedule;
    Scope wide = widened(scope, members, &emitter, &schedule);
    emit_masked_store(&wide, ir_shuffle(b, all, all, picks, lanes * members),
                      emit_pointer(scope, first));
}
