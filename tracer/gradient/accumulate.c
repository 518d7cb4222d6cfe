/* Adding up what a node's users give it. The gradients of slices wait until all have come, since
 * padding each to the whole would cost as many passes over it as there are slices. */
#include <stdlib.h>

#include "tracer/gradient/gradient.h"

NodeId filled(tj_dtype dtype, const Shape *shape, tj_device device, double value) {
    NodeId element = constant(dtype, value);
    return emit((Node){
        .op = OP_EXPAND, .args = &element, .arg_count = 1, .shape = shape, .device = device});
}

NodeId filled_like(NodeId x, double value) {
    Shape shape = shape_of(x);
    return filled(dtype_of(x), &shape, device_of(x), value);
}

NodeId sum_over(NodeId x, uint32_t dims) {
    return dims ? cast(reduce(OP_SUM, widen(x), dims), dtype_of(x)) : x;
}

static NodeId added(NodeId sum, NodeId term) {
    return sum == NO_NODE ? term : cast(binary(OP_ADD, widen(sum), widen(term)), dtype_of(term));
}

void give_to_node(Backward *pass, NodeId id, NodeId gradient) {
    if (!wants_gradient(pass, id)) {
        return;
    }
    if (rank_of(id) == 0 && rank_of(gradient) > 0) {
        gradient = drop_dims(sum_over(gradient, UINT32_MAX), UINT32_MAX);
    }
    if (rank_of(id) == 0 && device_of(gradient).type == TJ_CUDA) {
        gradient = to_device(gradient, device_of(id), false); /* a host scalar mixes with a GPU */
    }
    pass->adjoints[id].sum = added(pass->adjoints[id].sum, gradient);
}

void give(const Step *step, int operand, NodeId gradient) {
    give_to_node(step->pass, step->node.args[operand], gradient);
}

void slice_rule(const Step *step) {
    const Node *slice = &step->node;
    Adjoint *whole = &step->pass->adjoints[slice->args[0]];
    Part part = {.slice = step->result, .gradient = step->gradient, .arrival = whole->parts.count};
    part.dim = (int)slice->dim;
    part.start = size_resolve(slice->size);
    part.length = size_at(step->result, part.dim);
    part.step = slice->step;
    PUSH(step->pass->scratch, whole->parts, part);
}

static int compare_parts(const void *first, const void *second) {
    const Part *a = first;
    const Part *b = second;
    const int64_t keys[][2] = {{a->dim, b->dim},
                               {a->start->example, b->start->example},
                               {a->length->example, b->length->example},
                               {a->arrival, b->arrival}};
    int i = 0;
    while (i < LENGTH(keys) - 1 && keys[i][0] == keys[i][1]) {
        i++;
    }
    return (keys[i][0] > keys[i][1]) - (keys[i][0] < keys[i][1]);
}

static bool is_same_place(const Part *a, const Part *b) {
    return a->dim == b->dim && a->start == b->start && a->length == b->length && a->step == b->step;
}

/* Sorts the parts and adds up those of one place. Gives how many are left. */
static int merge_parts(Part *parts, int count) {
    qsort(parts, (size_t)count, sizeof *parts, compare_parts);
    int last = 0;
    for (int i = 1; i < count; i++) {
        if (is_same_place(&parts[last], &parts[i])) {
            parts[last].gradient = added(parts[last].gradient, parts[i].gradient);
        } else {
            parts[++last] = parts[i];
        }
    }
    return last + 1;
}

static bool parts_tile(NodeId whole, const Part *parts, int count) {
    const Size *end = number_as_size(0);
    for (int i = 0; i < count; i++) {
        if (parts[i].dim != parts[0].dim || parts[i].step != 1 || parts[i].start != end) {
            return false;
        }
        end = size_resolve(size_add(end, parts[i].length));
    }
    return end == size_at(whole, parts[0].dim);
}

static NodeId joined(Arena *scratch, const Part *parts, int count) {
    NodeId *pieces = NEW(scratch, NodeId, count);
    for (int i = 0; i < count; i++) {
        pieces[i] = parts[i].gradient;
    }
    return emit((Node){.op = OP_CAT, .args = pieces, .arg_count = count, .dim = parts[0].dim});
}

static NodeId with_part_added(NodeId whole, NodeId sum, const Part *part) {
    NodeId region = repeat_views(part->slice, whole, positions_of(whole));
    if (sum == NO_NODE) {
        return assign(filled_like(whole, 0), region, part->gradient);
    }
    return assign(sum, region, added(repeat_views(part->slice, whole, sum), part->gradient));
}

NodeId total_gradient(Backward *pass, NodeId id) {
    Adjoint *adjoint = &pass->adjoints[id];
    if (adjoint->parts.count == 0) {
        return adjoint->sum;
    }
    Part *parts = adjoint->parts.items;
    current_trace()->op = node_at(parts[0].slice).source;
    int count = merge_parts(parts, adjoint->parts.count);
    if (parts_tile(id, parts, count)) {
        adjoint->sum = added(adjoint->sum, joined(pass->scratch, parts, count));
        return adjoint->sum;
    }
    for (int i = 0; i < count; i++) {
        adjoint->sum = with_part_added(id, adjoint->sum, &parts[i]);
    }
    return adjoint->sum;
}
