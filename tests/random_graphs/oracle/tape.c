#include "tape.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support/cleanup.h"

typedef struct {
    double value;
    double error;     /* that its terms came with */
    double magnitude; /* of its terms */
    int32_t term_count;
    tj_dtype dtype;
    bool is_by_index;
} Adjoint;

typedef struct {
    int32_t node;
    int32_t operand;
    Slope slope;
} Link;

struct Tape {
    Adjoint *adjoints;
    size_t node_count;
    Link *links;
    size_t link_count;
};

static void free_lists(void *object) {
    Tape *tape = object;
    free(tape->adjoints);
    free(tape->links);
}

/* A list doubles whenever its length is a power of two. */
static void *with_room(void *list, size_t count, size_t item_bytes) {
    if (count & (count - 1))
        return list;
    void *longer = realloc(list, (2 * count + 1) * item_bytes);
    if (!longer)
        abort();
    return longer;
}

Tape *tape_new(void) {
    Tape *tape = cleanup_later(scratch_memory(sizeof *tape), free_lists);
    tape_node(tape, TJ_F32); /* takes the number 0 */
    return tape;
}

int32_t tape_node(Tape *tape, tj_dtype dtype) {
    if (!tape || !is_floating(dtype))
        return 0;
    tape->adjoints = with_room(tape->adjoints, tape->node_count, sizeof(Adjoint));
    tape->adjoints[tape->node_count] = (Adjoint){.dtype = dtype};
    return (int32_t)tape->node_count++;
}

void tape_link(Tape *tape, int32_t *node, tj_dtype dtype, Element operand, Slope slope) {
    if (!operand.node || !is_floating(dtype))
        return;
    if (!*node)
        *node = tape_node(tape, dtype);
    tape->links = with_room(tape->links, tape->link_count, sizeof(Link));
    tape->links[tape->link_count++] = (Link){*node, operand.node, slope};
}

void tape_note_indexed(Tape *tape, int32_t node) {
    if (node)
        tape->adjoints[node].is_by_index = true;
}

/* One element may be rounded to its dtype several times, as the copies and views of it add up. */
static double error_of(const Adjoint *adjoint) {
    bool is_half = adjoint->dtype == TJ_F16;
    double largest = adjoint->magnitude + adjoint->error;
    if (!(largest < (is_half ? 3e4 : 1e18)))
        return INFINITY;
    double relative = 4 * epsilon_of(adjoint->dtype) +
                      summing_error(adjoint->term_count, adjoint->dtype, adjoint->is_by_index);
    double underflow = (is_half ? 0x1p-23 : 1e-25) * adjoint->term_count;
    return adjoint->error + relative * largest + underflow;
}

/* Links that the scalar does not reach count too: 0 times an infinite slope may be NaN. */
void tape_sweep(Tape *tape, int32_t scalar) {
    for (Adjoint *each = tape->adjoints; each < tape->adjoints + tape->node_count; each++)
        *each = (Adjoint){.dtype = each->dtype, .is_by_index = each->is_by_index};
    tape->adjoints[scalar].value = tape->adjoints[scalar].magnitude = 1;
    for (size_t i = tape->link_count; i-- > 0;) {
        Slope slope = tape->links[i].slope;
        const Adjoint *from = &tape->adjoints[tape->links[i].node];
        Adjoint *to = &tape->adjoints[tape->links[i].operand];
        to->value += from->value * slope.value;
        to->magnitude += fabs(from->value * slope.value);
        to->error +=
            fabs(from->value) * slope.error + error_of(from) * (fabs(slope.value) + slope.error);
        to->term_count++;
    }
}

Element tape_gradient(const Tape *tape, int32_t node) {
    const Adjoint *adjoint = &tape->adjoints[node];
    Element gradient = widened(exact_real(adjoint->value), error_of(adjoint));
    gradient.is_reordered = true;
    return rounded(gradient, adjoint->dtype);
}
