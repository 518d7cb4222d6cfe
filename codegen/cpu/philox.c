/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
 *
 * Each word lies in the low half of a 64-bit lane, where x86 has its widening multiply. The high
 * half holds leftovers, which that multiply ignores. */
#include "codegen/cpu/emitter.h"

enum {
    ROUNDS = 10,
    BLOCK_WORDS = 4,
    MOST_LANES = 64
};

static const int64_t MULTIPLIERS[] = {0xD2511F53, 0xCD9E8D57};
static const int64_t KEY_STEPS[] = {0x9E3779B9, 0xBB67AE85};

typedef struct {
    Ir words[BLOCK_WORDS];
} Words;

static Ir high_half(const Builder *b, Ir x) {
    return LLVMBuildLShr(b->at, x, ir_int(x, 32), "");
}

static Ir low_half(const Builder *b, Ir x) {
    return ir_and(b, x, ir_int(x, UINT32_MAX));
}

static Ir mix(const Builder *b, Ir product, Ir word, Ir key) {
    return LLVMBuildXor(b->at, high_half(b, product), LLVMBuildXor(b->at, word, key, ""), "");
}

static Words emit_block(const Builder *b, Ir key, Ir stream, Ir block) {
    Words counter = {{block, high_half(b, block), stream, high_half(b, stream)}};
    for (int round = 0; round < ROUNDS; round++) {
        const Ir *words = counter.words;
        Ir low_key = ir_add(b, key, ir_int(key, round * KEY_STEPS[0]));
        Ir high_key = ir_add(b, high_half(b, key), ir_int(key, round * KEY_STEPS[1]));
        Ir first = ir_mul(b, low_half(b, words[0]), ir_int(key, MULTIPLIERS[0]));
        Ir second = ir_mul(b, low_half(b, words[2]), ir_int(key, MULTIPLIERS[1]));
        counter = (Words){
            {mix(b, second, words[1], low_key), second, mix(b, first, words[3], high_key), first}};
    }
    return counter;
}

static Ir block_of(const Builder *b, Ir position) {
    return LLVMBuildAShr(b->at, position, ir_int(position, 2), "");
}

static Ir has_bit(const Builder *b, Ir x, int64_t bit) {
    return ir_equal(b, ir_and(b, x, ir_int(x, bit)), ir_int(x, bit));
}

Ir emit_philox(const Builder *b, Ir key, Ir stream, Ir position) {
    Words block = emit_block(b, key, stream, block_of(b, position));
    Ir is_odd = has_bit(b, position, 1);
    Ir early = ir_select(b, is_odd, block.words[1], block.words[0]);
    Ir late = ir_select(b, is_odd, block.words[3], block.words[2]);
    return emit_cast(b, ir_select(b, has_bit(b, position, 2), late, early), TJ_I64, TJ_I32);
}

static Ir join_halves(const Builder *b, Ir low, Ir high) {
    return LLVMBuildOr(b->at, low_half(b, low), LLVMBuildShl(b->at, high, ir_int(high, 32), ""),
                       "");
}

/* The words of the first lane's block, then those of the next, and so on. */
static Ir interleave(const Builder *b, Words blocks) {
    int count = ir_lanes(blocks.words[0]);
    int picks[MOST_LANES];
    for (int i = 0; i < 2 * count; i++) {
        picks[i] = i / 2 + i % 2 * count;
    }
    return ir_shuffle(b, join_halves(b, blocks.words[0], blocks.words[1]),
                      join_halves(b, blocks.words[2], blocks.words[3]), picks, 2 * count);
}

/* A run that starts inside a block ends in one more, which takes a second trip. */
static Ir emit_run(const Builder *b, Ir key, Ir stream, Ir start, int lanes) {
    int count = lanes / BLOCK_WORDS;
    IrType word = ir_register_type(b, TJ_I32);
    Ir buffer = ir_variable(b, LLVMArrayType2(word, 2 * (uint64_t)lanes));
    LLVMSetAlignment(buffer, HOST_ALIGNMENT);
    Ir skipped = ir_and(b, start, ir_index(b, BLOCK_WORDS - 1));

    Ir end = ir_add(b, skipped, ir_index(b, lanes));
    Loop trip = ir_loop(b, ir_index(b, 0), end, ir_index(b, lanes));
    Ir first = ir_add(b, block_of(b, start), block_of(b, trip.index));
    Ir blocks = ir_add(b, ir_splat(b, first, count), ir_lane_numbers(LLVMTypeOf(first), count));
    Words words = emit_block(b, ir_splat(b, key, count), ir_splat(b, stream, count), blocks);
    ir_store(b, interleave(b, words), ir_offset(b, word, buffer, trip.index), 1);
    ir_end_loop(b, trip);
    return ir_load(b, LLVMVectorType(word, (unsigned)lanes), ir_offset(b, word, buffer, skipped),
                   1);
}

Ir emit_vector_philox(Scope *scope, const Value *philox) {
    const Schedule *schedule = scope->emitter->schedule;
    bool is_run =
        (philox->unit_axes & BIT(schedule->vector_axis)) && schedule->lanes >= BLOCK_WORDS;
    Ir (*operand)(Scope *, ValueId) = is_run ? emit_scalar : emit_vector;
    Ir key = operand(scope, philox->args[0]);
    Ir stream = operand(scope, philox->args[1]);
    Ir position = operand(scope, philox->args[2]);
    return is_run ? emit_run(scope->b, key, stream, position, schedule->lanes)
                  : emit_philox(scope->b, key, stream, position);
}
