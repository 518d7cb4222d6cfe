/* The CUDA source that the routines of ir/attention.h share, and the call of each. */
#include "ir/attention.h"
#include "codegen/cuda/source.h"

// clang-format off
static const char SHARED_SOURCE[] =
    "constexpr float LOG2_E = 1.44269504f;\n"
    "#define HIDDEN __int_as_float(0xff800000)\n"
    "constexpr float SPOILED = 3.40282347e38f; // the score that stands for NaN or infinity\n"
    "#define UNROLLED _Pragma(\"unroll\")\n"
    "\n"
    "struct Float16 {\n"
    "  u16 bits;\n"
    "};\n"
    "struct Bfloat16 {\n"
    "  u16 bits;\n"
    "};\n"
    "HELPER float widened(float x) { return x; }\n"
    "HELPER float widened(Float16 x) { return from_float16(x.bits); }\n"
    "HELPER float widened(Bfloat16 x) { return from_bfloat16(x.bits); }\n"
    "HELPER float rounded(float x, float) { return x; }\n"
    "HELPER Float16 rounded(float x, Float16) { return {to_float16(x)}; }\n"
    "HELPER Bfloat16 rounded(float x, Bfloat16) { return {to_bfloat16(x)}; }\n"
    "\n"
    "HELPER float two_to(float x) {\n"
    "  float y;\n"
    "  asm(\"ex2.approx.ftz.f32 %0, %1;\" : \"=f\"(y) : \"f\"(x));\n"
    "  return y;\n"
    "}\n"
    "// What is taken from the scores: their maximum, unless they are all hidden so far.\n"
    "HELPER float shift_for(float most) { return most == HIDDEN ? 0 : most; }\n"
    "HELPER float weight_of(float score, float shift) {\n"
    "  return two_to((score - shift) * LOG2_E);\n"
    "}\n"
    "template <int MASKS>\n"
    "HELPER float inverse_of(const Attention &in, float total, float most) {\n"
    "  bool is_cleared = MASKS & CLEARS_NAN_ROWS && most == SPOILED;\n"
    "  return is_cleared || (total == 0 && in.zeroes_hidden_rows) ? 0 : __fdividef(1, total);\n"
    "}\n"
    "HELPER float scale_of(const Attention &in) {\n"
    "  return (float)in.scale * (in.scale_factor ? *in.scale_factor : 1);\n"
    "}\n"
    "\n"
    "// One matrix of the batch. There are no more of them than blocks, so 32 bits will do.\n"
    "struct Matrix {\n"
    "  u32 outer, middle, inner;\n"
    "  __device__ Matrix(const Attention &in, u32 index) {\n"
    "    inner = index % (u32)in.batch[2], index /= (u32)in.batch[2];\n"
    "    middle = index % (u32)in.batch[1], outer = index / (u32)in.batch[1];\n"
    "  }\n"
    "  template <class T> __device__ T *row(const AttentionOperand &x, i64 row) const {\n"
    "    const i64 *strides = x.batch_strides;\n"
    "    return (T *)x.data + outer * strides[0] + middle * strides[1] + inner * strides[2] +\n"
    "           row * x.row_stride;\n"
    "  }\n"
    "};\n"
    "\n"
    "template <class T, int MASKS> struct RowMask {\n"
    "  const u8 *keep;\n"
    "  const float *bias;\n"
    "  __device__ void start(const Attention &in, Matrix matrix, i64 row) {\n"
    "    keep = matrix.row<u8>(in.keep, MASKS & KEEPS_BY_ROW ? row : 0);\n"
    "    bias = matrix.row<float>(in.bias, MASKS & BIASES_BY_ROW ? row : 0);\n"
    "  }\n"
    "  template <class Index> __device__ bool keeps(Index key) const {\n"
    "    return !(MASKS & HAS_KEEP) || keep[key];\n"
    "  }\n"
    "  template <class Index>\n"
    "  __device__ float apply(const Attention &in, float score, Index key) const {\n"
    "    score = keeps(key) ? score : (float)in.fill;\n"
    "    if (MASKS & HAS_BIAS) score += bias[key];\n"
    "    if (MASKS & ROUNDS_SCORES) score = widened(rounded(score, T()));\n"
    "    return MASKS & CLEARS_NAN_ROWS ? fminf(score, SPOILED) : score;\n"
    "  }\n"
    "};\n"
    "\n"
    "// A block's matrix and tile. All first tiles of a band of matrices go before their second\n"
    "// ones.\n"
    "struct BandedPlace {\n"
    "  u32 matrix, tile;\n"
    "  __device__ BandedPlace(const Attention &in, u32 tiles) {\n"
    "    u32 per_band = tiles * (u32)in.band, start = blockIdx.x / per_band * (u32)in.band;\n"
    "    u32 place = blockIdx.x % per_band, band = min((u32)in.band, (u32)in.matrices - start);\n"
    "    matrix = start + place % band, tile = place / band;\n"
    "  }\n"
    "};\n"
    "\n"
    "// A block's queries. The last ones go first, since they see the most keys.\n"
    "struct RowTile {\n"
    "  u32 matrix;\n"
    "  int first, keys;\n"
    "  __device__ RowTile(const Attention &in, int height) {\n"
    "    u32 tiles = ((u32)in.rows + height - 1) / height;\n"
    "    BandedPlace place(in, tiles);\n"
    "    matrix = place.matrix, first = (tiles - 1 - place.tile) * height;\n"
    "    keys = in.skips ? min(first + height + (int)in.diagonal, (int)in.keys) : (int)in.keys;\n"
    "  }\n"
    "};\n"
    "HELPER int last_key_for(const Attention &in, int row) {\n"
    "  return min(row + (int)in.diagonal, (int)in.keys - 1);\n"
    "}\n"
    "\n"
    "// A value that is not finite spoils even the rows that give it no weight, but those\n"
    "// skipped it. The last row shows whether there is one, since it has seen every key.\n"
    "template <class T> HELPER void spread_nans(const Attention &in) {\n"
    "  Matrix matrix(in, blockIdx.x);\n"
    "  int column = threadIdx.x;\n"
    "  if (column >= in.width) return;\n"
    "  if (isfinite(widened(matrix.row<T>(in.result, in.rows - 1)[column]))) return;\n"
    "  i64 key = in.keys - 1;\n"
    "#pragma unroll 1\n"
    "  while (key >= 0 && isfinite(widened(matrix.row<T>(in.value, key)[column]))) key--;\n"
    "#pragma unroll 1\n"
    "  for (i64 row = 0; key >= 0 && row < key - in.diagonal; row++)\n"
    "    matrix.row<T>(in.result, row)[column] = rounded(HIDDEN * 0, T());\n"
    "}\n";
// clang-format on

static bool is_in_tiles(Routine routine, bool is_narrow) {
    return routine.kind == ROUTINE_ATTENTION_TILES &&
           dtype_is_narrow_float(routine.dtype) == is_narrow;
}

static bool is_gradient(Routine routine) {
    return routine.kind == ROUTINE_QUERY_GRADIENT || routine.kind == ROUTINE_KEY_GRADIENTS;
}

bool uses_tensor_cores(const Kernel *kernel) {
    return is_in_tiles(kernel->routine, true);
}

void write_attention_sources(Text *text, const Kernel *const *kernels, int count) {
    bool has_any = false;
    bool has_tiles = false;
    bool has_tensor_cores = false;
    for (int i = 0; i < count; i++) {
        has_any |= kernels[i]->routine.op == OP_ATTENTION;
        has_tiles |= is_in_tiles(kernels[i]->routine, false) || is_gradient(kernels[i]->routine);
        has_tensor_cores |= uses_tensor_cores(kernels[i]);
    }
    if (!has_any) {
        return;
    }
    text_add(text, "\nstruct AttentionOperand { %s };\n",
             EXPANDED_AS_TEXT(ATTENTION_OPERAND_FIELDS));
    text_add(text, "struct Attention { %s };\n", EXPANDED_AS_TEXT(ATTENTION_FIELDS));
    text_add(text, "enum { %s };\n", EXPANDED_AS_TEXT(ATTENTION_TRAITS));
    text_add(text, "%s\n%s", SHARED_SOURCE, ATTENTION_ROWS_SOURCE);
    if (has_tiles) {
        text_add(text, "struct AttentionGradient { %s };\n",
                 EXPANDED_AS_TEXT(ATTENTION_GRADIENT_FIELDS));
        text_add(text, "\n%s\n%s", ATTENTION_TILES_SOURCE, ATTENTION_GRADIENT_SOURCE);
    }
    if (has_tensor_cores) {
        text_add(text, "\n%s\n%s", TENSOR_CORE_SOURCE, ATTENTION_TENSOR_CORE_SOURCE);
    }
}

/* As many as fit in 48 KB of shared memory, beside the queries and the weights. */
static int keys_in_tile(const Schedule *schedule) {
    if (schedule->lanes == 128) {
        return 48;
    }
    return schedule->items == 1 ? 128 : 64;
}

RoutineCall attention_call(Arena *arena, const Kernel *kernel) {
    Routine routine = kernel->routine;
    const Schedule *s = &kernel->schedule;
    const char *type = routine.dtype == TJ_F32   ? "float"
                       : routine.dtype == TJ_F16 ? "Float16"
                                                 : "Bfloat16";
    RoutineCall call = {.argument_type = "Attention"};
    if (is_gradient(routine)) {
        const char *name =
            routine.kind == ROUTINE_QUERY_GRADIENT ? "query_gradient" : "key_gradients";
        call = (RoutineCall){
            "AttentionGradient",
            arena_format(arena, "%s<%d, %d, %d>", name, routine.traits, s->lanes, s->items > 1), 3};
    } else if (uses_tensor_cores(kernel)) {
        call.function = arena_format(arena, "attend_on_tensor_cores<%s, %d, %d>", type,
                                     routine.traits, s->lanes);
        call.resident_blocks = s->lanes <= 64 ? 4 : 3;
    } else if (routine.kind == ROUTINE_ATTENTION_TILES) {
        call.function = arena_format(arena, "attend_in_tiles<%d, %d, %d, %d, %d>", routine.traits,
                                     s->lanes, s->items, keys_in_tile(s), s->threads);
        call.resident_blocks = s->items == 2 || s->lanes == 128 ? 2 : 3;
    } else if (routine.kind == ROUTINE_ATTENTION_ROWS) {
        call.function = arena_format(arena, "attend_row<%s, %d, %d, %d>", type, routine.traits,
                                     s->lanes, s->range_threads);
    } else if (routine.kind == ROUTINE_JOIN_ATTENTION) {
        call.function = arena_format(arena, "join_parts<%s, %d>", type, routine.traits);
    } else {
        call.function = arena_format(arena, "spread_nans<%s>", type);
    }
    return call;
}
