/* Philox in integer ops, so that an exported model draws the same numbers. Each 32-bit word lies in
 * the low half of a uint64. */
#include "formats/onnx/export/exporter.h"

enum {
    ROUNDS = 10,
    WORDS = 4
};

static Wire with_word(Exporter *e, const char *op, Wire x, int64_t word) {
    return NODE(e, op, x, word_wire(e, TJ_U64, word));
}

static Wire shifted_down(Exporter *e, Wire x, int bits) {
    Wire result = with_word(e, "BitShift", x, bits);
    set_string(e, "direction", "RIGHT");
    return result;
}

static void split(Exporter *e, Wire x, Wire halves[2]) {
    halves[0] = with_word(e, "BitwiseAnd", x, UINT32_MAX);
    halves[1] = shifted_down(e, x, 32);
}

static void run_round(Exporter *e, Wire counter[WORDS], const Wire key[2], int round) {
    static const int64_t MULTIPLIERS[] = {0xD2511F53, 0xCD9E8D57};
    static const int64_t KEY_STEPS[] = {0x9E3779B9, 0xBB67AE85};
    Wire products[2][2];
    split(e, with_word(e, "Mul", counter[0], MULTIPLIERS[0]), products[0]);
    split(e, with_word(e, "Mul", counter[2], MULTIPLIERS[1]), products[1]);
    for (size_t i = 0; i < 2; i++) {
        Wire round_key = with_word(e, "Add", key[i], KEY_STEPS[i] * round);
        round_key = with_word(e, "BitwiseAnd", round_key, UINT32_MAX);
        Wire mixed = NODE(e, "BitwiseXor", products[1 - i][1], counter[2 * i + 1]);
        counter[2 * i] = NODE(e, "BitwiseXor", mixed, round_key);
        counter[2 * i + 1] = products[1 - i][0];
    }
}

Wire philox_words(Exporter *e, const Wire *operands) {
    Wire key[2];
    Wire counter[WORDS];
    Wire position = as_dtype(e, operands[2], TJ_U64);
    split(e, as_dtype(e, operands[0], TJ_U64), key);
    split(e, shifted_down(e, position, 2), counter);
    split(e, as_dtype(e, operands[1], TJ_U64), counter + 2);
    for (int round = 0; round < ROUNDS; round++) {
        run_round(e, counter, key, round);
    }
    Wire lane = as_dtype(e, with_word(e, "BitwiseAnd", position, WORDS - 1), TJ_I32);
    Wire word = as_dtype(e, counter[0], TJ_I32);
    for (int i = 1; i < WORDS; i++) {
        Wire is_lane = compare(e, "Equal", lane, number_like(e, lane, i));
        word = choose(e, is_lane, as_dtype(e, counter[i], TJ_I32), word);
    }
    return word;
}
