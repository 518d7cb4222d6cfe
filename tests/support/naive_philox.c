#include "naive_philox.h"

void naive_philox_block(uint32_t counter[4], uint32_t key_low, uint32_t key_high) {
    for (int round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xD2511F53) * counter[0];
        uint64_t second = UINT64_C(0xCD9E8D57) * counter[2];
        counter[0] = (uint32_t)(second >> 32) ^ counter[1] ^ key_low;
        counter[1] = (uint32_t)second;
        counter[2] = (uint32_t)(first >> 32) ^ counter[3] ^ key_high;
        counter[3] = (uint32_t)first;
        key_low += 0x9E3779B9;
        key_high += 0xBB67AE85;
    }
}

uint32_t naive_random_word(uint64_t seed, uint64_t offset, uint64_t position) {
    uint64_t block = position / 4;
    uint32_t counter[] = {(uint32_t)block, (uint32_t)(block >> 32), (uint32_t)offset,
                          (uint32_t)(offset >> 32)};
    naive_philox_block(counter, (uint32_t)seed, (uint32_t)(seed >> 32));
    return counter[position % 4];
}
