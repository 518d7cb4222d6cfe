/* The CUDA source of the sorts that compare. runtime/library/ describes their arguments. */
#include "codegen/cuda/source.h"
#include "runtime/library/argsort.h"
#include "runtime/library/lexsort.h"

// clang-format off
static const char KEYS_SOURCE[] =
    "HELPER unsigned key_of(float x) {\n"
    "  unsigned bits = x == 0 ? 0 : __float_as_uint(x);\n"
    "  return x != x ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;\n"
    "}\n"
    "HELPER u64 key_of(double x) {\n"
    "  u64 bits = x == 0 ? 0 : __double_as_longlong(x);\n"
    "  return x != x ? ~0ull : bits >> 63 ? ~bits : bits | 1ull << 63;\n"
    "}\n"
    "HELPER u64 key_of(i64 x) { return (u64)x ^ 1ull << 63; }\n"
    "HELPER unsigned key_of(i32 x) { return (unsigned)x ^ 1u << 31; }\n";

static const char SORT_SOURCE[] =
    "struct Argsort { " EXPANDED_AS_TEXT(ARGSORT_FIELDS) " };\n"
    "struct alignas(16) Candidate { u64 key; i64 position; };\n"
    "\n"
    "HELPER i64 place_of(const Argsort &in, i64 line, i64 length, i64 position) {\n"
    "  return (line / in.inner * length + position) * in.inner + line % in.inner;\n"
    "}\n"
    "\n"
    "template <class T>\n"
    "HELPER void deliver(const Argsort &in, i64 line, i64 run_start, i64 rank, Candidate item) {\n"
    "  if (!in.is_last) {\n"
    "    ((Candidate *)in.new_runs)[line * in.new_runs_pitch + run_start + rank] = item;\n"
    "    return;\n"
    "  }\n"
    "  i64 place = place_of(in, line, in.count, rank);\n"
    "  in.result[place] = item.position;\n"
    "  if (in.values)\n"
    "    ((T *)in.values)[place] = ((const T *)in.x)[place_of(in, line, in.length, item.position)];\n"
    "}\n"
    "\n"
    "// A bitonic network on each `span` of the block. Slots break ties, so padding comes last.\n"
    "template <class Key> HELPER void sort_spans(Key *keys, u16 *slots, int span) {\n"
    "  for (int size = 2; size <= span; size *= 2) {\n"
    "    for (int half = size / 2; half > 0; half /= 2) {\n"
    "      int a = 2 * threadIdx.x - (threadIdx.x & (half - 1));\n"
    "      int b = half == size / 2 ? a ^ (size - 1) : a + half;\n"
    "      __syncthreads();\n"
    "      Key key_a = keys[a], key_b = keys[b];\n"
    "      u16 slot_a = slots[a], slot_b = slots[b];\n"
    "      if (key_b < key_a || (key_b == key_a && slot_b < slot_a)) {\n"
    "        keys[a] = key_b, keys[b] = key_a;\n"
    "        slots[a] = slot_b, slots[b] = slot_a;\n"
    "      }\n"
    "    }\n"
    "  }\n"
    "  __syncthreads();\n"
    "}\n"
    "\n"
    "template <class T> HELPER void sort_runs(const Argsort &in) {\n"
    "  typedef decltype(key_of(T())) Key;\n"
    "  __shared__ Key keys[RUN];\n"
    "  __shared__ u16 slots[RUN];\n"
    "  int span = in.span;\n"
    "  i64 runs_per_line = (in.length + RUN - 1) / RUN;\n"
    "  i64 line[2], run[2], length[2];\n"
    "#pragma unroll\n"
    "  for (int i = 0; i < 2; i++) {\n"
    "    int at = threadIdx.x + i * RUN / 2, slot = at & (span - 1);\n"
    "    i64 index = (i64)blockIdx.x * (RUN / span) + at / span;\n"
    "    line[i] = index / runs_per_line, run[i] = index % runs_per_line;\n"
    "    length[i] = line[i] < in.outer * in.inner ? in.length - run[i] * RUN : 0;\n"
    "    Key key = ~(Key)0;\n"
    "    if (slot < length[i]) {\n"
    "      key = key_of(((const T *)in.x)[place_of(in, line[i], in.length, run[i] * RUN + slot)]);\n"
    "      key = in.descending ? ~key : key;\n"
    "    }\n"
    "    keys[at] = key, slots[at] = slot;\n"
    "  }\n"
    "  sort_spans(keys, slots, span);\n"
    "#pragma unroll\n"
    "  for (int i = 0; i < 2; i++) {\n"
    "    int at = threadIdx.x + i * RUN / 2, rank = at & (span - 1);\n"
    "    if (rank < length[i] && rank < in.count)\n"
    "      deliver<T>(in, line[i], run[i] * smaller(in.count, (i64)RUN), rank,\n"
    "              Candidate{keys[at], run[i] * RUN + slots[at]});\n"
    "  }\n"
    "}\n";

static const char MERGE_SOURCE[] =
    "// A warp takes one candidate, and each lane counts those that precede it in one of the runs.\n"
    "template <class T> HELPER void merge_runs(const Argsort &in) {\n"
    "  i64 warp = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / 32;\n"
    "  i64 line = warp / in.runs_pitch, at = warp % in.runs_pitch;\n"
    "  i64 kept = smaller(in.count, in.span), own_run = at / kept;\n"
    "  if (line >= in.outer * in.inner || at % kept >= in.length - own_run * in.span) return;\n"
    "  const Candidate *runs = (const Candidate *)in.runs + line * in.runs_pitch;\n"
    "  Candidate item = runs[at];\n"
    "  i64 run = own_run / 32 * 32 + threadIdx.x % 32;\n"
    "  i64 low = 0, high = smaller(kept, in.length - run * in.span);\n"
    "  while (low < high) {\n"
    "    i64 middle = (low + high) / 2;\n"
    "    Candidate other = runs[run * kept + middle];\n"
    "    if (other.key < item.key || (other.key == item.key && other.position < item.position))\n"
    "      low = middle + 1;\n"
    "    else\n"
    "      high = middle;\n"
    "  }\n"
    "  for (int distance = 16; distance > 0; distance /= 2) low += __shfl_xor_sync(~0u, low, distance);\n"
    "  if (threadIdx.x % 32 == 0 && low < in.count)\n"
    "    deliver<T>(in, line, own_run / 32 * smaller(in.count, 32 * in.span), low, item);\n"
    "}\n";

static const char LEXSORT_SOURCE[] =
    "struct Lexsort { " EXPANDED_AS_TEXT(LEXSORT_FIELDS) " };\n"
    "\n"
    "// Eight columns load together, since each wait for memory is long.\n"
    "template <class T> HELPER bool row_precedes(const Lexsort &in, i64 row, i64 other) {\n"
    "  const T *a = (const T *)in.x + row * in.columns, *b = (const T *)in.x + other * in.columns;\n"
    "  for (i64 at = 0; at < in.columns; at += 8) {\n"
    "    int order = 0;\n"
    "#pragma unroll\n"
    "    for (int i = 7; i >= 0; i--) {\n"
    "      bool is_there = at + i < in.columns;\n"
    "      auto left = key_of(is_there ? a[at + i] : T()), right = key_of(is_there ? b[at + i] : T());\n"
    "      order = left < right ? -1 : left > right ? 1 : order;\n"
    "    }\n"
    "    if (order) return order < 0;\n"
    "  }\n"
    "  return row < other;\n"
    "}\n"
    "\n"
    "// WAYS lanes take one row, and each counts those that precede it in one of the runs.\n"
    "template <class T> HELPER void merge_rows(const Lexsort &in) {\n"
    "  i64 wanted = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / WAYS;\n"
    "  i64 at = smaller(wanted, in.rows - 1), merged = at & ~(in.span * WAYS - 1);\n"
    "  i64 row = in.span == 1 ? at : in.runs[at], start = merged + threadIdx.x % WAYS * in.span;\n"
    "  i64 low = 0, high = smaller(in.span, in.rows - start);\n"
    "  if (at >= start && at < start + in.span) low = high = at - start;\n"
    "  while (low < high) {\n"
    "    i64 middle = (low + high) / 2;\n"
    "    if (row_precedes<T>(in, in.span == 1 ? start : in.runs[start + middle], row)) low = middle + 1;\n"
    "    else high = middle;\n"
    "  }\n"
    "  for (int distance = 1; distance < WAYS; distance *= 2) low += __shfl_xor_sync(~0u, low, distance);\n"
    "  i64 *to = in.span * WAYS >= in.rows ? in.result : in.spare;\n"
    "  if (threadIdx.x % WAYS == 0 && at == wanted) to[merged + low] = row;\n"
    "}\n";
// clang-format on

void write_sort_sources(Text *text, uint32_t kinds) {
    uint32_t by_runs = BIT(ROUTINE_ARGSORT) | BIT(ROUTINE_MERGE_RUNS);
    uint32_t by_digits = BIT(ROUTINE_RADIX_SORT) | BIT(ROUTINE_RADIX_COUNT) |
                         BIT(ROUTINE_RADIX_PLACE) | BIT(ROUTINE_RADIX_CLEAR);
    if (kinds & (by_runs | by_digits | BIT(ROUTINE_LEXSORT))) {
        text_add(text, "\n%s", KEYS_SOURCE);
    }
    if (kinds & by_runs) {
        text_add(text, "\nconstexpr int RUN = %d;\n%s\n%s", ARGSORT_RUN, SORT_SOURCE, MERGE_SOURCE);
    }
    if (kinds & by_digits) {
        write_radix_sort_source(text);
    }
    if (kinds & BIT(ROUTINE_LEXSORT)) {
        text_add(text, "\nconstexpr int WAYS = %d;\n%s", LEXSORT_MERGED_RUNS, LEXSORT_SOURCE);
    }
}
