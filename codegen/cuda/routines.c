/* The CUDA source of the routines. runtime/library/ describes their arguments. */
#include "codegen/cuda/source.h"
#include "runtime/library/argsort.h"
#include "runtime/library/scan.h"

#define AS_TEXT(...) #__VA_ARGS__
#define EXPANDED_AS_TEXT(...) AS_TEXT(__VA_ARGS__)

// clang-format off
static const char SCAN_SOURCE[] =
    "\nstruct Scan { " EXPANDED_AS_TEXT(SCAN_FIELDS) " };\n"
    "template <class T> struct Wide { typedef double Type; };\n"
    "template <> struct Wide<u64> { typedef u64 Type; };\n"
    "template <bool PRODUCT, class T> HELPER T join(T a, T b) { return PRODUCT ? a * b : a + b; }\n"
    "\n"
    "// Several loads are in flight before the first is used.\n"
    "template <class T, bool PRODUCT, class Total>\n"
    "HELPER Total scan_by_thread(const T *x, T *y, i64 length, i64 step, Total carry) {\n"
    "  for (i64 at = 0; at < length; at += 8) {\n"
    "    T values[8];\n"
    "#pragma unroll\n"
    "    for (int i = 0; i < 8; i++) values[i] = at + i < length ? x[(at + i) * step] : (T)PRODUCT;\n"
    "#pragma unroll\n"
    "    for (int i = 0; i < 8; i++) {\n"
    "      carry = join<PRODUCT>(carry, (Total)values[i]);\n"
    "      if (y && at + i < length) y[(at + i) * step] = (T)carry;\n"
    "    }\n"
    "  }\n"
    "  return carry;\n"
    "}\n"
    "\n"
    "template <bool PRODUCT, class T> HELPER T scan_lanes(T value, int lane) {\n"
    "#pragma unroll\n"
    "  for (int distance = 1; distance < 32; distance *= 2) {\n"
    "    T earlier = __shfl_up_sync(~0u, value, distance);\n"
    "    if (lane >= distance) value = join<PRODUCT>(earlier, value);\n"
    "  }\n"
    "  return value;\n"
    "}\n"
    "\n"
    "template <class T, bool PRODUCT, class Total>\n"
    "HELPER Total scan_by_warp(const T *x, T *y, i64 length, i64 step, Total carry, int lane) {\n"
    "  for (i64 at = 0; at < length; at += 8 * 32) {\n"
    "    T values[8];\n"
    "#pragma unroll\n"
    "    for (int i = 0; i < 8; i++) {\n"
    "      i64 own = at + i * 32 + lane;\n"
    "      values[i] = own < length ? x[own * step] : (T)PRODUCT;\n"
    "    }\n"
    "#pragma unroll\n"
    "    for (int i = 0; i < 8; i++) {\n"
    "      if (at + i * 32 >= length) break;\n"
    "      i64 own = at + i * 32 + lane;\n"
    "      T so_far = scan_lanes<PRODUCT>(values[i], lane);\n"
    "      if (y && own < length) y[own * step] = join<PRODUCT>((T)carry, so_far);\n"
    "      carry = join<PRODUCT>(carry, (Total)__shfl_sync(~0u, so_far, 31));\n"
    "    }\n"
    "  }\n"
    "  return carry;\n"
    "}\n"
    "\n"
    "template <class T, bool PRODUCT> HELPER void scan(const Scan &in) {\n"
    "  typedef typename Wide<T>::Type Total;\n"
    "  i64 thread = (i64)blockIdx.x * blockDim.x + threadIdx.x;\n"
    "  i64 unit = in.by_warps ? thread / 32 : thread;\n"
    "  int lane = in.by_warps ? threadIdx.x % 32 : 0;\n"
    "  if (unit >= in.outer * in.parts * in.inner) return;\n"
    "  i64 column = unit % in.inner, part = unit / in.inner % in.parts;\n"
    "  i64 line = unit / in.inner / in.parts;\n"
    "  i64 start = (line * in.length + part * in.part_length) * in.inner + column;\n"
    "  i64 length = smaller(in.part_length, in.length - part * in.part_length);\n"
    "  const T *x = (const T *)in.x + start;\n"
    "  T *y = in.only_totals ? 0 : (T *)in.result + start;\n"
    "  Total *totals = (Total *)in.totals + line * in.parts * in.inner + column;\n"
    "  i64 earlier_parts = in.only_totals ? 0 : part;\n"
    "  Total carry = PRODUCT;\n"
    "  if (in.by_warps) {\n"
    "    for (i64 i = lane; i < earlier_parts; i += 32)\n"
    "      carry = join<PRODUCT>(carry, totals[i * in.inner]);\n"
    "    if (earlier_parts) carry = __shfl_sync(~0u, scan_lanes<PRODUCT>(carry, lane), 31);\n"
    "    carry = scan_by_warp<T, PRODUCT>(x, y, length, in.inner, carry, lane);\n"
    "  } else {\n"
    "    carry = scan_by_thread<Total, PRODUCT>(totals, (Total *)0, earlier_parts, in.inner, carry);\n"
    "    carry = scan_by_thread<T, PRODUCT>(x, y, length, in.inner, carry);\n"
    "  }\n"
    "  if (in.only_totals && lane == 0) totals[part * in.inner] = carry;\n"
    "}\n";

static const char SORT_SOURCE[] =
    "struct Argsort { " EXPANDED_AS_TEXT(ARGSORT_FIELDS) " };\n"
    "struct alignas(16) Candidate { u64 key; i64 position; };\n"
    "\n"
    "HELPER unsigned key_of(float x) {\n"
    "  unsigned bits = x == 0 ? 0 : __float_as_uint(x);\n"
    "  return x != x ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;\n"
    "}\n"
    "HELPER u64 key_of(double x) {\n"
    "  u64 bits = x == 0 ? 0 : __double_as_longlong(x);\n"
    "  return x != x ? ~0ull : bits >> 63 ? ~bits : bits | 1ull << 63;\n"
    "}\n"
    "HELPER u64 key_of(i64 x) { return (u64)x ^ 1ull << 63; }\n"
    "\n"
    "HELPER i64 place_of(const Argsort &in, i64 line, i64 length, i64 position) {\n"
    "  return (line / in.inner * length + position) * in.inner + line % in.inner;\n"
    "}\n"
    "\n"
    "HELPER void deliver(const Argsort &in, i64 line, i64 run_start, i64 rank, Candidate item) {\n"
    "  if (in.is_last) in.result[place_of(in, line, in.count, rank)] = item.position;\n"
    "  else ((Candidate *)in.new_runs)[line * in.new_runs_pitch + run_start + rank] = item;\n"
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
    "      deliver(in, line[i], run[i] * smaller(in.count, (i64)RUN), rank,\n"
    "              Candidate{keys[at], run[i] * RUN + slots[at]});\n"
    "  }\n"
    "}\n";

static const char MERGE_SOURCE[] =
    "// A warp takes one candidate, and each lane counts those that precede it in one of the runs.\n"
    "HELPER void merge_runs(const Argsort &in) {\n"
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
    "    deliver(in, line, own_run / 32 * smaller(in.count, 32 * in.span), low, item);\n"
    "}\n";
// clang-format on

void write_routine_sources(Text *text, const Kernel *const *kernels, int count) {
    uint32_t kinds = 0;
    for (int i = 0; i < count; i++) {
        kinds |= BIT(kernels[i]->routine.kind);
    }
    if (kinds & ~BIT(ROUTINE_NONE)) {
        text_add(text, "typedef i64 int64_t;\n");
    }
    if (kinds & BIT(ROUTINE_SCAN)) {
        text_add(text, "%s", SCAN_SOURCE);
    }
    if (kinds & BIT(ROUTINE_ARGSORT)) {
        text_add(text, "\nconstexpr int RUN = %d;\n%s\n%s", ARGSORT_RUN, SORT_SOURCE, MERGE_SOURCE);
    }
}

void write_routine(Text *text, const Kernel *kernel, const char *name) {
    Routine routine = kernel->routine;
    text_add(text, "\nextern \"C\" __global__ void __launch_bounds__(%d) %s",
             kernel->schedule.threads, name);
    if (routine.kind == ROUTINE_SCAN) {
        text_add(text, "(const Scan in) { scan<%s, %d>(in); }\n",
                 type_name(routine.dtype == TJ_I64 ? TJ_U64 : routine.dtype),
                 routine.op == OP_CUMPROD);
    } else if (routine.kind == ROUTINE_ARGSORT) {
        text_add(text, "(const Argsort in) { sort_runs<%s>(in); }\n", type_name(routine.dtype));
    } else {
        text_add(text, "(const Argsort in) { merge_runs(in); }\n");
    }
}
