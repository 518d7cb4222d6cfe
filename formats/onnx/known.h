/* What the small tensors of a trace hold, where that follows from constants and sizes alone.
 *
 * ONNX computes shapes with ordinary ops on tensors. Their primitives are evaluated here, over the
 * size algebra, so that a shape which has been through any chain of them is a size expression
 * again. These abandon on failure. */
#pragma once

#include "ir/graph.h"

/* A constant word, or else size / divisor. Only a float's divisor is ever other than 1. */
typedef struct {
    const Size *size;
    int64_t divisor;
    int64_t word;
} KnownElement;

typedef struct {
    const KnownElement *elements; /* row-major, or NULL if they are not known */
    int count;
    double largest;   /* the most elements that a tensor on the way claims, for the examples */
    bool varies;      /* with an input's values or sizes */
    int scalar_input; /* an input of one integer that it is computed from, or -1 */
} Known;

/* By node. Starts zeroed. */
typedef LIST(Known) KnownNodes;

Known known_of(KnownNodes *nodes, const Graph *graph, NodeId id);

/* ---- known_arithmetic.c: these tell whether the result is known. */

bool known_cast(KnownElement x, tj_dtype from, tj_dtype to, KnownElement *result);
/* An elementwise primitive. `dtype` is that of its last operand. */
bool known_apply(Op op, tj_dtype dtype, const KnownElement *operands, KnownElement *result);
KnownElement known_size(const Size *size);
