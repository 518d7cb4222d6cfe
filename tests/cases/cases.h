/* The table of cases, a file for each topic, and the sizes that its rows share. */
#pragma once

#include "../support/op_case.h"

/* Between them these cover every function in ops.h. */
extern const op_case factory_cases[];
extern const op_case view_cases[];
extern const op_case indexing_cases[];
extern const op_case unary_cases[];
extern const op_case binary_cases[];
extern const op_case reduction_cases[];
extern const op_case layer_cases[];
extern const op_case elementwise_cases[];
extern const op_case distance_cases[];
extern const op_case norm_cases[];
extern const op_case product_cases[];
extern const op_case rearrange_cases[];
extern const op_case statistic_cases[];

/* Models of several ops, for fusion. */
extern const op_case workload_cases[];
extern const op_case mixed_cases[];

/* A row must match bit for bit unless it names another rule, most often one of these. */
#define CLOSE .match = MATCH_SCALED
#define RELATIVE .match = MATCH_RELATIVE
#define AS_EAGER .same_bits_as_eager = true

/* Pairs that several tables share. */
void run_unary(library_call *call);
void expect_unary(naive_call *call);
void run_gather(library_call *call);
void expect_gather(naive_call *call);
void run_cross_entropy(library_call *call);
void expect_cross_entropy(naive_call *call);

/* Lengths on either side of the vector widths. The last has room for every pair of special values,
 * and a long vector is shared among threads. */
#define NONEMPTY_VECTORS "5 1 7 8 9 15 16 17 63 64 65 300"
#define VECTORS NONEMPTY_VECTORS " 0"
#define LONG_VECTORS VECTORS " 70001"

/* The large matrices are the shapes that get a threaded or a split schedule. */
#define NONEMPTY_MATRICES "5x3 1x1 1x17 17x1 7x8 8x9 9x7 15x16 16x17 17x15 63x64 64x65 65x63"
#define MATRICES NONEMPTY_MATRICES " 0x3 3x0 0x0"
#define LARGE " 3000x70 2x70001"

#define NONEMPTY_BOXES "5x3x4 1x1x1 2x1x9 1x17x1 7x8x9 3x17x16 2x5x65 65x2x3"
#define BOXES NONEMPTY_BOXES " 0x3x4 2x0x4 2x3x0"
