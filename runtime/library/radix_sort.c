/* An item is one word with a 32-bit key above its position, or a 64-bit key and then a position. */
#include "runtime/library/radix_sort.h"

#include "runtime/library/sort_keys.h"

typedef struct {
    const RadixSort *sort;
    int words; /* in an item */
    int64_t line;
    int64_t part;
    int64_t begin;
    int64_t end;
    /* Of the line. */
    uint64_t *halves[2];
    uint32_t *counts;
    uint64_t *varying;
} Part;

static uint64_t short_key_of_float(float value) {
    uint32_t bits;
    value += 0.0F;
    memcpy(&bits, &value, sizeof bits);
    uint32_t flipped = (uint32_t)((int32_t)bits >> 31) | UINT32_C(1) << 31;
    return isnan(value) ? UINT32_MAX : bits ^ flipped;
}

static uint64_t short_key_of_integer(int32_t value) {
    return (uint32_t)value ^ UINT32_C(1) << 31;
}

static int64_t start_of_line(const Part *part, int64_t length) {
    int64_t inner = part->sort->inner;
    return part->line / inner * length * inner + part->line % inner;
}

#define DEFINE_LOAD(name, Element, key_of)                                                         \
    static void name(const Part *part) {                                                           \
        const Element *x =                                                                         \
            (const Element *)part->sort->x + start_of_line(part, part->sort->length);              \
        int64_t step = part->sort->inner;                                                          \
        int64_t end = part->end;                                                                   \
        uint64_t flip = part->sort->descending ? UINT64_MAX : 0;                                   \
        uint64_t *items = part->halves[0];                                                         \
        uint64_t first = key_of(x[0]);                                                             \
        uint64_t varying = 0;                                                                      \
        for (int64_t i = part->begin; i < end; i++) {                                              \
            uint64_t key = key_of(x[i * step]);                                                    \
            varying |= key ^ first;                                                                \
            if (sizeof(Element) == sizeof(uint32_t)) {                                             \
                items[i] = (key ^ flip) << 32 | (uint64_t)i;                                       \
            } else {                                                                               \
                items[2 * i] = key ^ flip;                                                         \
                items[2 * i + 1] = (uint64_t)i;                                                    \
            }                                                                                      \
        }                                                                                          \
        part->varying[part->part] = varying;                                                       \
    }

DEFINE_LOAD(load_floats, float, short_key_of_float)
DEFINE_LOAD(load_doubles, double, key_of_real)
DEFINE_LOAD(load_short_integers, int32_t, short_key_of_integer)
DEFINE_LOAD(load_integers, int64_t, key_of_integer)

static void load(const Part *part) {
    static void (*const LOAD[])(const Part *) = {[TJ_F32] = load_floats,
                                                 [TJ_F64] = load_doubles,
                                                 [TJ_I32] = load_short_integers,
                                                 [TJ_I64] = load_integers};
    LOAD[part->sort->dtype](part);
}

static int pass_count(const Part *part) {
    return 4 * part->words;
}

/* A bit for each pass that is not skipped. */
static uint32_t needed_passes(const Part *part) {
    uint64_t varying = 0;
    for (int64_t i = 0; i < part->sort->parts; i++) {
        varying |= part->varying[i];
    }
    uint32_t passes = 0;
    for (int pass = 0; pass < pass_count(part); pass++) {
        passes |= (uint8_t)(varying >> 8 * pass) ? BIT(pass) : 0;
    }
    return passes;
}

static int half_before(const Part *part, int pass) {
    return __builtin_parity(needed_passes(part) & (BIT(pass) - 1));
}

static int shift_of(const Part *part, int pass) {
    return 8 * pass + (part->words == 1 ? 32 : 0);
}

/* Neighbours go to separate tables, or equal digits would wait for each other. */
static void count_digits(const Part *part, int pass) {
    const uint64_t *items = part->halves[half_before(part, pass)];
    int shift = shift_of(part, pass);
    int64_t words = part->words;
    uint32_t counts[2][RADIX_DIGITS] = {0};
    for (int64_t i = part->begin; i < part->end; i++) {
        counts[i & 1][(uint8_t)(items[i * words] >> shift)]++;
    }
    for (int digit = 0; digit < RADIX_DIGITS; digit++) {
        part->counts[part->part * RADIX_DIGITS + digit] = counts[0][digit] + counts[1][digit];
    }
}

static void find_starts(const Part *part, uint32_t starts[RADIX_DIGITS]) {
    uint32_t done = 0;
    for (int digit = 0; digit < RADIX_DIGITS; digit++) {
        starts[digit] = done;
        for (int64_t i = 0; i < part->sort->parts; i++) {
            uint32_t count = part->counts[i * RADIX_DIGITS + digit];
            starts[digit] += i < part->part ? count : 0;
            done += count;
        }
    }
}

/* A batch finds all its places before it moves anything. Or each count would be read only once the
 * last item's place is known, on a processor that does not guess whether the two differ. */
static inline void move_items(const uint64_t *from, uint64_t *to, int64_t count, int words,
                              int shift, uint32_t *next) {
    enum {
        BATCH = 64,
        CACHE_LINE_WORDS = 8
    };
    for (int64_t done = 0; done < count; done += BATCH) {
        const uint64_t *batch = from + done * words;
        int64_t length = min_i64(BATCH, count - done);
        uint32_t places[BATCH];
        for (int64_t i = 0; i < length; i++) {
            places[i] = next[(uint8_t)(batch[i * words] >> shift)]++;
        }
        for (int64_t i = 0; i < length; i++) {
            uint64_t *place = to + (int64_t)places[i] * words;
            memcpy(place, batch + i * words, (size_t)words * sizeof *to);
            /* The hardware follows far fewer streams than there are digits. */
            __builtin_prefetch(place + CACHE_LINE_WORDS, 1);
        }
    }
}

static void move_by_digit(const Part *part, int pass) {
    int half = half_before(part, pass);
    const uint64_t *from = part->halves[half] + part->begin * part->words;
    uint64_t *to = part->halves[!half];
    uint32_t next[RADIX_DIGITS];
    find_starts(part, next);
    if (part->words == 1) {
        move_items(from, to, part->end - part->begin, 1, shift_of(part, pass), next);
    } else {
        move_items(from, to, part->end - part->begin, 2, shift_of(part, pass), next);
    }
}

static void store(const Part *part) {
    const uint64_t *items = part->halves[half_before(part, pass_count(part))];
    int64_t *result = part->sort->result + start_of_line(part, part->sort->count);
    int64_t step = part->sort->inner;
    int64_t words = part->words;
    int64_t end = min_i64(part->end, part->sort->count);
    for (int64_t i = part->begin; i < end; i++) {
        result[i * step] = (uint32_t)items[i * words + words - 1];
    }
}

static void sort_whole_line(Part part) {
    uint32_t counts[RADIX_DIGITS];
    uint64_t varying = 0;
    part.counts = counts;
    part.varying = &varying;
    load(&part);
    for (uint32_t passes = needed_passes(&part); passes; passes &= passes - 1) {
        count_digits(&part, __builtin_ctz(passes));
        move_by_digit(&part, __builtin_ctz(passes));
    }
    store(&part);
}

static void run_stage(Part part) {
    const RadixSort *sort = part.sort;
    part.counts = sort->counts + part.line * sort->parts * RADIX_DIGITS;
    part.varying = sort->varying + part.line * sort->parts;
    if (sort->stage == RADIX_LOAD) {
        load(&part);
    } else if (sort->stage == RADIX_STORE) {
        store(&part);
    } else if (needed_passes(&part) & BIT(sort->pass)) {
        (sort->stage == RADIX_COUNT ? count_digits : move_by_digit)(&part, (int)sort->pass);
    }
}

void radix_sort_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    RadixSort sort;
    memcpy(&sort, arguments, sizeof sort);
    bool is_whole = sort.stage == RADIX_WHOLE_LINE;
    int words = sort.dtype == TJ_F32 || sort.dtype == TJ_I32 ? 1 : 2;
    int64_t half = sort.length * words;
    for (int64_t task = begin; task < end; task++) {
        Part part = {&sort, words, .line = task / sort.parts, .part = task % sort.parts};
        part.begin = part.part * sort.part_length;
        part.end = min_i64(part.begin + sort.part_length, sort.length);
        part.halves[0] = is_whole ? scratch : (uint64_t *)sort.items + 2 * half * part.line;
        part.halves[1] = part.halves[0] + half;
        (is_whole ? sort_whole_line : run_stage)(part);
    }
}
