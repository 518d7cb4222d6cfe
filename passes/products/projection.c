#include "passes/products/projection.h"

typedef struct {
    int count;
    NodeId last;
    bool is_returned;
} Users;

static const Users *find_users(const Graph *graph) {
    Users *users = NEW(graph->arena, Users, graph->nodes.count);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        for (int i = 0; i < node->arg_count; i++) {
            users[node->args[i]].count++;
            users[node->args[i]].last = id;
        }
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        users[graph_view_base(graph, graph->outputs.items[i])].is_returned = true;
    }
    return users;
}

static bool starts_projection(const Graph *graph, const Node *node) {
    bool is_product = node->op == OP_MATMUL || node->op == OP_CONV ||
                      (node->op == OP_CONV_TRANSPOSE && node->convolution->groups == 1);
    return is_product && !node_is_frozen(node) && node_is_frozen(graph_arg(graph, node, 1));
}

static int channel_dim(const Node *product) {
    return product->op == OP_MATMUL ? product->shape->rank - 1 : 1;
}

static NodeId broadcast(const Expansion *e, NodeId x, Shape shape, tj_device device) {
    return apply(e, (Node){.op = OP_EXPAND, .shape = &shape, .device = device}, x, NO_NODE);
}

/* The vector, repeated along all dimensions of `like` but one. */
static NodeId along(const Expansion *e, NodeId vector, int dim, NodeId like) {
    Shape whole = shape_of(e, like);
    Shape shape = whole;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = d == dim ? shape.dims[d] : number(e, 1);
    }
    return view(e, OP_EXPAND, view(e, OP_RESHAPE, vector, shape), whole);
}

/* The operand as a vector over the product's channels, or NO_NODE if it is no constant one. */
static NodeId channel_vector(const Expansion *e, NodeId id, const Node *product) {
    while (graph_node(e->graph, id)->op == OP_EXPAND) {
        id = graph_node(e->graph, id)->args[0];
    }
    Shape shape = shape_of(e, id);
    int own_dim = channel_dim(product) - product->shape->rank + shape.rank;
    bool suits = graph_node(e->graph, id)->fixity != FIXITY_NONE;
    for (int d = 0; d < shape.rank; d++) {
        suits &= d == own_dim || size_is(shape.dims[d], 1);
    }
    if (!suits) {
        return NO_NODE;
    }
    Shape channels = {1, {product->shape->dims[channel_dim(product)]}};
    id = shape.rank ? view(e, OP_RESHAPE, id, (Shape){1, {shape_numel(e->graph->sizes, &shape)}})
                    : id;
    return broadcast(e, id, channels, product->device);
}

static NodeId combine(const Expansion *e, Op op, NodeId a, NodeId b) {
    return apply(e, (Node){.op = op}, a, b);
}

static void add_shift(const Expansion *e, Projection *p, NodeId shift) {
    p->shift = p->shift == NO_NODE ? shift : combine(e, OP_ADD, p->shift, shift);
}

/* `op` multiplies or divides. */
static void add_scale(const Expansion *e, Projection *p, Op op, NodeId factor) {
    tj_dtype dtype = graph_node(e->graph, factor)->dtype;
    NodeId one = graph_add_constant(e->graph, dtype, bits_of_double(1));
    p->scale = combine(e, op, p->scale == NO_NODE ? one : p->scale, factor);
    p->shift = p->shift == NO_NODE ? NO_NODE : combine(e, op, p->shift, factor);
}

/* Takes in the one op that reads the projection's result, if that is a scale or a shift. */
static bool take_step(const Expansion *e, Projection *p, Node user) {
    Node product = *graph_node(e->graph, p->product);
    tj_dtype stored = graph_arg(e->graph, &product, 1)->dtype;
    if (user.op == OP_CAST) {
        return user.dtype == stored || user.dtype == dtype_for_arithmetic(stored);
    }
    bool scales = user.op != OP_ADD && user.op != OP_SUB;
    if (scales && stored == TJ_F16) {
        return false; /* the scaled weight might leave float16's small range */
    }
    bool is_first = user.args[0] == p->result;
    bool is_affine = user.op == OP_ADD || user.op == OP_MUL ||
                     ((user.op == OP_SUB || user.op == OP_DIV) && is_first) ||
                     (user.op == OP_FMA && user.args[2] != p->result);
    NodeId other = is_affine ? channel_vector(e, user.args[is_first], &product) : NO_NODE;
    NodeId addend =
        other != NO_NODE && user.op == OP_FMA ? channel_vector(e, user.args[2], &product) : other;
    if (addend == NO_NODE) {
        return false;
    }
    if (scales) {
        add_scale(e, p, user.op == OP_DIV ? OP_DIV : OP_MUL, other);
    }
    if (user.op != OP_MUL && user.op != OP_DIV) {
        add_shift(e, p, user.op == OP_SUB ? combine(e, OP_NEG, addend, NO_NODE) : addend);
    }
    p->step_count++;
    return true;
}

static Expansion expansion_at(Graph *graph, NodeId product) {
    return (Expansion){.graph = graph, .source = graph_node(graph, product)->source};
}

static bool has_one_user(Users users) {
    return users.count == 1 && !users.is_returned;
}

static Projection follow(Graph *graph, const Users *users, NodeId product) {
    Expansion e = expansion_at(graph, product);
    Projection p = {product, product, .scale = NO_NODE, .shift = NO_NODE};
    Projection whole = p;
    while (has_one_user(users[p.result]) &&
           take_step(&e, &p, *graph_node(graph, users[p.result].last))) {
        p.result = users[p.result].last;
        /* A cast that widens belongs to the op after it. */
        const Node *step = graph_node(graph, p.result);
        whole = step->op == OP_CAST && !dtype_is_narrow_float(step->dtype) ? whole : p;
    }
    Users of_result = users[whole.result];
    whole.is_returned = of_result.is_returned;
    whole.has_epilogue =
        has_one_user(of_result) && node_is(graph_node(graph, of_result.last), CLASS_ELEMENTWISE);
    return whole;
}

Projections find_projections(Graph *graph) {
    const Users *users = find_users(graph);
    Projections found = {0};
    for (NodeId id = 0, count = graph->nodes.count; id < count; id++) {
        if (starts_projection(graph, graph_node(graph, id))) {
            Projection projection = follow(graph, users, id);
            PUSH(graph->arena, found, projection);
        }
    }
    return found;
}

NodeId scaled_weight(Graph *graph, const Projection *projection) {
    Expansion e = expansion_at(graph, projection->product);
    Op op = graph_node(graph, projection->product)->op;
    NodeId weight = graph_node(graph, projection->product)->args[1];
    if (projection->scale == NO_NODE) {
        return weight;
    }
    tj_dtype dtype = graph_node(graph, weight)->dtype;
    int dim = op == OP_MATMUL ? shape_of(&e, weight).rank - 1 : op == OP_CONV_TRANSPOSE;
    NodeId wide = cast(&e, weight, dtype_for_arithmetic(dtype));
    return cast(&e, combine(&e, OP_MUL, wide, along(&e, projection->scale, dim, weight)), dtype);
}

NodeId project(Graph *graph, const Projection *like, NodeId weight, NodeId bias) {
    Expansion e = expansion_at(graph, like->product);
    Node product = *graph_node(graph, like->product);
    tj_dtype dtype = graph_node(graph, like->result)->dtype;
    bool rounds_at_once = bias == NO_NODE && dtype == graph_node(graph, weight)->dtype;
    int dim = channel_dim(&product);
    product.dtype = rounds_at_once ? dtype : dtype_for_arithmetic(dtype);
    product.shape = product.op == OP_MATMUL ? NULL : product.shape;
    NodeId result = apply(&e, product, product.args[0], weight);
    if (bias != NO_NODE) {
        result = combine(&e, OP_ADD, result, along(&e, bias, dim, result));
    }
    return cast(&e, result, dtype);
}

void replace_projection(Graph *graph, const Projection *projection, NodeId value) {
    Node *result = &graph->nodes.items[projection->result];
    if (value != projection->result) {
        *result = (Node){.op = OP_RESHAPE,
                         .args = COPY(graph->arena, &value, 1),
                         .arg_count = 1,
                         .dtype = result->dtype,
                         .device = result->device,
                         .shape = result->shape,
                         .source = result->source,
                         .name = result->name};
    }
}
