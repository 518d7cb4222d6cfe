/* The CUDA source of the routines. runtime/library/ describes their arguments. */
#include "codegen/cuda/source.h"
#include "runtime/library/scan.h"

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
// clang-format on

void write_routine_sources(Text *text, const Kernel *const *kernels, int count) {
    uint32_t kinds = 0;
    for (int i = 0; i < count; i++) {
        kinds |= BIT(kernels[i]->routine.kind);
    }
    if (kinds & ~BIT(ROUTINE_NONE)) {
        text_add(text, "typedef i64 int64_t;\n");
    }
    if (kinds & (BIT(ROUTINE_DISTANCE_TILES) | BIT(ROUTINE_DISTANCE_DOTS) | BIT(ROUTINE_SLOPES) |
                 BIT(ROUTINE_JOIN_DISTANCES))) {
        write_distance_sources(text);
    }
    if (kinds & BIT(ROUTINE_SCAN)) {
        text_add(text, "%s", SCAN_SOURCE);
    }
    write_sort_sources(text, kinds);
    write_attention_sources(text, kernels, count);
}

/* Four blocks on a processor leave 64 registers: enough to have many loads in flight. */
enum {
    RADIX_BLOCKS = 4
};

static RoutineCall call_of(Arena *arena, const Kernel *kernel) {
    Routine routine = kernel->routine;
    const char *type = type_name(routine.dtype);
    if (routine_is_distance(routine.kind)) {
        return distance_call(arena, routine);
    }
    if (routine.op == OP_ATTENTION) {
        return attention_call(arena, kernel);
    }
    switch (routine.kind) {
    case ROUTINE_SCAN:
        type = routine.dtype == TJ_I64 ? type_name(TJ_U64) : type;
        return (RoutineCall){"Scan", .function = arena_format(arena, "scan<%s, %d>", type,
                                                              routine.op == OP_CUMPROD)};
    case ROUTINE_ARGSORT:
        return (RoutineCall){"Argsort", .function = arena_format(arena, "sort_runs<%s>", type)};
    case ROUTINE_RADIX_SORT:
        return (RoutineCall){"RadixSort", arena_format(arena, "move_by_digit<%s>", type),
                             RADIX_BLOCKS};
    case ROUTINE_RADIX_COUNT:
        return (RoutineCall){"RadixSort",
                             .function = arena_format(arena, "count_digits<%s>", type)};
    case ROUTINE_RADIX_PLACE:
        return (RoutineCall){"RadixSort", "place_digits", RADIX_BLOCKS};
    case ROUTINE_RADIX_CLEAR:
        return (RoutineCall){"RadixSort", .function = "clear_totals"};
    case ROUTINE_LEXSORT:
        return (RoutineCall){"Lexsort", .function = arena_format(arena, "merge_rows<%s>", type)};
    default:
        return (RoutineCall){"Argsort", .function = arena_format(arena, "merge_runs<%s>", type)};
    }
}

void write_routine(Text *text, const Kernel *kernel, const char *name) {
    RoutineCall call = call_of(text->arena, kernel);
    const char *limit =
        call.resident_blocks ? arena_format(text->arena, ", %d", call.resident_blocks) : "";
    text_add(text, "\nextern \"C\" __global__ void __launch_bounds__(%d%s) %s(const %s in) {\n",
             kernel->schedule.threads, limit, name, call.argument_type);
    text_add(text, "  await_previous_kernel();\n  %s(in);\n}\n", call.function);
}
