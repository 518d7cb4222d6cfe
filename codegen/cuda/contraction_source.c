/* The part of a contraction that is the same for every kernel: multiplying what lies in shared
 * memory, and joining the sums. contraction.c writes the loads and the epilogue around it. */
#include "codegen/cuda/source.h"

// clang-format off
static const char ASSEMBLY[] =
    "// Copies N elements, or zeros, while the thread goes on. They take 4 or 16 bytes.\n"
    "template <int N, class T> HELPER void start_copy(T *to, const T *from, bool is_valid) {\n"
    "  u32 address = __cvta_generic_to_shared(to), bytes = is_valid ? N * sizeof(T) : 0;\n"
    "  if (N > 1) asm volatile(\"cp.async.cg.shared.global [%0], [%1], 16, %2;\" :: \"r\"(address), \"l\"(from), \"r\"(bytes));\n"
    "  else asm volatile(\"cp.async.ca.shared.global [%0], [%1], 4, %2;\" :: \"r\"(address), \"l\"(from), \"r\"(bytes));\n"
    "}\n"
    "// Ends a batch of copies, and waits for all batches but the last N.\n"
    "template <int N> HELPER void await_copies() {\n"
    "  asm volatile(\"cp.async.commit_group; cp.async.wait_group %0;\" :: \"n\"(N) : \"memory\");\n"
    "}\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "HELPER u32 cluster_blocks() { u32 n; asm(\"mov.u32 %0, %%cluster_nctarank;\" : \"=r\"(n)); return n; }\n"
    "HELPER void share_with_cluster() { asm volatile(\"barrier.cluster.arrive; barrier.cluster.wait;\" ::: \"memory\"); }\n"
    "HELPER void await_cluster() { asm volatile(\"barrier.cluster.arrive.relaxed; barrier.cluster.wait;\" ::: \"memory\"); }\n"
    "HELPER float read_from_block(const float *shared, u32 block) {\n"
    "  u32 address = __cvta_generic_to_shared(shared);\n"
    "  float value;\n"
    "  asm(\"mapa.shared::cluster.u32 %0, %0, %1;\" : \"+r\"(address) : \"r\"(block));\n"
    "  asm volatile(\"ld.shared::cluster.f32 %0, [%1];\" : \"=f\"(value) : \"r\"(address));\n"
    "  return value;\n"
    "}\n"
    "#else\n"
    "HELPER u32 cluster_blocks() { return 1; }\n"
    "HELPER void share_with_cluster() {}\n"
    "HELPER void await_cluster() {}\n"
    "HELPER float read_from_block(const float *shared, u32) { return *shared; }\n"
    "#endif\n";

static const char PANEL[] = AS_TEXT(
    HELPER float from_float32(float x) { return x; }

    /* One step of one factor. It lies line by line if it is DEEP, as its copies then come. */
    template <class T, float widen(T), int LINES_, int DEPTH_, bool DEEP> struct Panel {
        static constexpr int LINES = LINES_, DEPTH = DEPTH_;
        /* The threads along this side, and the lines that each has. */
        static constexpr int MEMBERS = LINES > 32 ? 8 : LINES / 4, OWN = LINES / MEMBERS;
        /* The spare bytes spread a column over the banks. */
        alignas(16) T data[DEEP ? LINES : DEPTH][(DEEP ? DEPTH : LINES) + 16 / sizeof(T)];

        __device__ T *at(u32 line, u32 k) { return DEEP ? &data[line][k] : &data[k][line]; }
        static __device__ u32 member_with(u32 line) { return (DEEP ? line : line / 4) % MEMBERS; }
        static __device__ u32 index_of(u32 line) { return DEEP ? line / MEMBERS : line / 32 * 4 + line % 4; }

        __device__ void read(float (&to)[OWN][4], u32 member, u32 k) {
            _Pragma("unroll") for (int i = 0; i < OWN; i++) {
                T *from = DEEP ? at(member + MEMBERS * i, k) : at(member * 4 + i / 4 * 32, k + i % 4);
                Pack<T, 4> four = *(Pack<T, 4> *)from;
                _Pragma("unroll") for (int j = 0; j < 4; j++)
                    (DEEP ? to[i][j] : to[i / 4 * 4 + j][i % 4]) = widen(four.lane[j]);
            }
        }
    };
);

static const char TILE[] = AS_TEXT(
    template <class Rows, class Columns, int THREADS, int STAGES> struct Tile {
        static constexpr int TEAM = Rows::MEMBERS * Columns::MEMBERS, SLICES = THREADS / TEAM;
        static constexpr int ELEMENTS = Rows::LINES * Columns::LINES;
        struct Stage { Rows rows; Columns columns; };
        union Memory { Stage stages[STAGES]; float sums[SLICES][ELEMENTS]; };

        Memory &memory;
        /* A wide read of shared memory takes half as long if lanes 1 or 2 apart want the same. */
        u32 down = TEAM == 64 ? threadIdx.x % 2 + threadIdx.x / 16 % 4 * 2 : threadIdx.x % Rows::MEMBERS;
        u32 across = threadIdx.x / (TEAM == 64 ? 2 : 1) % Columns::MEMBERS;
        u32 slice = threadIdx.x / TEAM;
        float sums[Rows::OWN][Columns::OWN] = {};

        __device__ void multiply(Stage &stage) {
            _Pragma("unroll") for (int k = 0; k < Rows::DEPTH; k += 4 * SLICES) {
                float left[Rows::OWN][4], right[Columns::OWN][4];
                stage.columns.read(right, across, k + 4 * slice);
                stage.rows.read(left, down, k + 4 * slice);
                _Pragma("unroll") for (int term = 0; term < 4; term++)
                    _Pragma("unroll") for (int i = 0; i < Rows::OWN; i++)
                        _Pragma("unroll") for (int j = 0; j < Columns::OWN; j++)
                            sums[i][j] = fmaf(left[i][term], right[j][term], sums[i][j]);
            }
        }

        /* Where a thread's sums[i][j] goes, such that no two lanes meet in a bank. */
        static __device__ u32 place_of(u32 down, u32 i, u32 across, u32 j) {
            u32 column = (across * 4 + j / 4 * 32 + j % 4) ^ (TEAM == 64 ? down % 2 * 16 : 0);
            return (i * Rows::MEMBERS + down) * Columns::LINES + column;
        }

        __device__ float sum_of_slices(u32 place) {
            float sum = memory.sums[0][place];
            _Pragma("unroll") for (int other = 1; other < SLICES; other++) sum += memory.sums[other][place];
            return sum;
        }

        __device__ void publish(u32 parts) {
            _Pragma("unroll") for (int i = 0; i < Rows::OWN; i++)
                _Pragma("unroll") for (int j = 0; j < Columns::OWN; j += 4)
                    *(Pack<float, 4> *)&memory.sums[slice][place_of(down, i, across, j)] =
                        {{sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]}};
            __syncthreads();
            if (parts == 1) return;
            _Pragma("unroll") for (u32 first = 0; first < ELEMENTS; first += THREADS) {
                u32 place = first + threadIdx.x;
                if (place < ELEMENTS) memory.sums[0][place] = sum_of_slices(place);
            }
            share_with_cluster();
        }

        __device__ float result(u32 row, u32 column, u32 parts) {
            u32 place = place_of(Rows::member_with(row), Rows::index_of(row),
                                 Columns::member_with(column), Columns::index_of(column));
            if (parts == 1) return sum_of_slices(place);
            float terms[8], sum = 0;
            _Pragma("unroll") for (u32 part = 0; part < 8; part++)
                terms[part] = part < parts ? read_from_block(&memory.sums[0][place], part) : 0;
            _Pragma("unroll") for (u32 part = 0; part < 8; part++) sum += terms[part];
            return sum;
        }
    };
);
// clang-format on

void write_contraction_source(Text *text) {
    text_add(text, "%s%s\n%s\n", ASSEMBLY, PANEL, TILE);
}
