/* The linker sends the library's calls of its allocator here. Each block on the host gets guard
 * bytes on both sides, and starts out dirty, so that reading what was never written shows too. */
#include <stdatomic.h>
#include <string.h>

#include "runtime/allocator.h"

enum {
    MARGIN = 2 * HOST_ALIGNMENT,
    GUARD_BYTE = 0xfb
};

/* It lies before the first guard. */
typedef struct {
    _Alignas(HOST_ALIGNMENT) size_t bytes;
} Header;

Block *plain_acquire(tj_device device, size_t bytes) __asm__("__real_block_acquire");
void plain_release(Block *block) __asm__("__real_block_release");
Block *guarded_acquire(tj_device device, size_t bytes) __asm__("__wrap_block_acquire");
void guarded_release(Block *block) __asm__("__wrap_block_release");

static atomic_int damaged_count;

Block *guarded_acquire(tj_device device, size_t bytes) {
    if (device.type != TJ_CPU)
        return plain_acquire(device, bytes);
    Block *block = plain_acquire(device, sizeof(Header) + MARGIN + bytes + MARGIN);
    if (block) {
        Header *header = block->data;
        header->bytes = bytes;
        block->data = (char *)memset(header + 1, GUARD_BYTE, MARGIN + bytes + MARGIN) + MARGIN;
    }
    return block;
}

static bool is_intact(const unsigned char *margin) {
    return margin[0] == GUARD_BYTE && memcmp(margin, margin + 1, MARGIN - 1) == 0;
}

void guarded_release(Block *block) {
    if (block && block->device.type == TJ_CPU) {
        unsigned char *data = block->data;
        Header *header = (Header *)(data - MARGIN) - 1;
        damaged_count += !is_intact(data - MARGIN) || !is_intact(data + header->bytes);
        block->data = header;
    }
    plain_release(block);
}

int take_damaged_block_count(void) {
    return atomic_exchange(&damaged_count, 0);
}
