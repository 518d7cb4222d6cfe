/* The lines that define a value:  %name: dtype[shape] = op operands attributes */
#include "formats/graph_parser.h"
#include "ir/graph_names.h"
#include "ir/infer.h"
#include "ir/routine.h"
#include "ir/spatial.h"
#include "runtime/device.h"

static bool take_dtype(Lexer *lexer, tj_dtype *dtype) {
    for (tj_dtype known = TJ_F32; tj_dtype_size(known) > 0; known++) {
        if (take_if(lexer, tj_dtype_name(known))) {
            abandon_on_error(dtype_check("dtype", known));
            *dtype = known;
            return true;
        }
    }
    return false;
}

tj_dtype parse_dtype(Lexer *lexer) {
    tj_dtype dtype;
    if (!take_dtype(lexer, &dtype)) {
        refuse_token(lexer, "a dtype, such as float32");
    }
    return dtype;
}

tj_device parse_device(Lexer *lexer) {
    tj_device device = HOST_DEVICE;
    if (take_if(lexer, "on")) {
        const char *text = take_kind(lexer, TOKEN_WORD, "a device").text;
        if (take_if(lexer, ":")) {
            const char *index = take_kind(lexer, TOKEN_NUMBER, "the device's index").text;
            text = arena_format(lexer->arena, "%s:%s", text, index);
        }
        abandon_on_error(tj_device_parse(text, &device));
    }
    return device;
}

const char *parse_source(Lexer *lexer, const char *assumed) {
    return take_if(lexer, "from") ? take_kind(lexer, TOKEN_WORD, "an op's name").text : assumed;
}

void define_value(Parser *parser, Token label, Definition definition) {
    TableValue *entry = table_at_string(parser->arena, &parser->values, label.text);
    if (entry->is_set) {
        parser->lexer.blamed = label.start;
        abandon(TJ_BAD_FILE, "%%%.80s is defined twice", label.text);
    }
    *entry = (TableValue){.is_set = true, .pointer = COPY(parser->arena, &definition, 1)};
    Node *node = &parser->graph->nodes.items[definition.node];
    node->name = node->name ? node->name : label.name;
}

/* ---- Operands. */

static Definition parse_constant(Parser *parser, tj_dtype dtype) {
    int64_t word = parse_number(&parser->lexer, dtype);
    return (Definition){graph_add_constant(parser->graph, dtype, word), NO_OWNER};
}

Definition parse_operand(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    tj_dtype dtype;
    if (take_dtype(lexer, &dtype)) {
        expect(lexer, "(");
        Definition constant = parse_constant(parser, dtype);
        expect(lexer, ")");
        return constant;
    }
    Token label = take_kind(lexer, TOKEN_VALUE, "a %value, or a typed number such as float32(1)");
    const Definition *known = table_at_string(parser->arena, &parser->values, label.text)->pointer;
    if (!known) {
        abandon(TJ_BAD_FILE, "%%%.80s is not defined on an earlier line", label.text);
    }
    return *known;
}

static bool is_at_bare_number(const Lexer *lexer) {
    return lexer->token.kind == TOKEN_NUMBER || is_at(lexer, "-") || is_at(lexer, "inf") ||
           is_at(lexer, "nan") || is_at(lexer, "true") || is_at(lexer, "false");
}

/* Reads ahead for the dtype that the bare numbers among an elementwise op's operands take. */
static tj_dtype find_shared_dtype(Parser *parser, const Lexer *first_value) {
    Lexer *lexer = &parser->lexer;
    Lexer resume = *lexer;
    *lexer = *first_value;
    while (is_at_bare_number(lexer)) {
        while (!is_at_line_end(lexer) && !take_if(lexer, ",")) {
            take(lexer);
        }
    }
    if (is_at_line_end(lexer)) {
        lexer->blamed = resume.token.start;
        abandon(TJ_BAD_FILE, "no operand tells this number's dtype: write it as in float32(1)");
    }
    NodeId typed = parse_operand(parser).node;
    *lexer = resume;
    return graph_node(parser->graph, typed)->dtype;
}

/* Gives the owner of the first. */
static int parse_operands(Parser *parser, Node *node) {
    Lexer *lexer = &parser->lexer;
    LIST(NodeId) args = {0};
    int first_owner = NO_OWNER;
    Lexer first_value = *lexer;
    do {
        bool is_condition = node->op == OP_WHERE && args.count == 0;
        bool may_be_bare = node_is(node, CLASS_ELEMENTWISE) && !is_condition;
        if (node->op == OP_WHERE && args.count == 1) {
            first_value = *lexer;
        }
        Definition operand = may_be_bare && is_at_bare_number(lexer)
                                 ? parse_constant(parser, find_shared_dtype(parser, &first_value))
                                 : parse_operand(parser);
        first_owner = args.count == 0 ? operand.owner : first_owner;
        PUSH(parser->arena, args, operand.node);
    } while (args.count != op_info(node->op)->arity && take_if(lexer, ","));
    node->args = args.items;
    node->arg_count = args.count;
    return first_owner;
}

/* ---- Attributes. */

static void expect_key(Lexer *lexer, const char *key) {
    expect(lexer, key);
    expect(lexer, "=");
}

static int parse_dim(Lexer *lexer, int rank) {
    if (rank == 0) {
        abandon(TJ_BAD_FILE, "the operand has no dimensions");
    }
    int dim = (int)take_integer(lexer, -rank, rank - 1);
    return dim < 0 ? dim + rank : dim;
}

static void parse_dims(Lexer *lexer, Node *node, int rank) {
    uint32_t seen = 0;
    int count = 0;
    expect_key(lexer, "dims");
    for (; take_until_item(lexer, count); count++) {
        int dim = parse_dim(lexer, rank);
        if (seen & BIT(dim)) {
            abandon(TJ_BAD_FILE, "dimension %d is listed twice", dim);
        }
        seen |= BIT(dim);
        node->order[count] = (uint8_t)dim;
    }
    if (node->op != OP_PERMUTE) {
        node->reduced = seen;
    } else if (count != rank) {
        abandon(TJ_BAD_FILE, "permute needs all %d dimensions, but got %d", rank, count);
    }
}

static Combine parse_combine(Lexer *lexer) {
    expect_key(lexer, "combine");
    for (Combine combine = 0; combine < COMBINE_KINDS; combine++) {
        if (take_if(lexer, combine_name(combine))) {
            return combine;
        }
    }
    refuse_token(lexer, "replace, add, mul, max or min");
}

static void parse_measured(Parser *parser, Node *measure) {
    Lexer *lexer = &parser->lexer;
    expect_key(lexer, "as");
    const char *name = take_name(lexer);
    TableValue *entry = claim_size_name(parser, name);
    int64_t example = take_key(lexer, "example") ? take_integer(lexer, INT64_MIN, INT64_MAX) : 1;
    measure->index = graph_measure_count(parser->graph);
    SizePool *sizes = parser->graph->sizes;
    const Size *symbol = measured_symbol(sizes, measure->index, example);
    sizes->all.items[symbol->id]->name = name;
    entry->pointer = symbol;
}

static Indices parse_indices(Lexer *lexer) {
    for (Indices indices = 0; indices < INDICES_KINDS; indices++) {
        if (take_if(lexer, indices_name(indices))) {
            return indices;
        }
    }
    refuse_token(lexer, "any, grouped or unordered");
}

static void parse_attributes(Parser *parser, Node *node) {
    Lexer *lexer = &parser->lexer;
    int rank = node->arg_count > 0 ? graph_arg(parser->graph, node, 0)->shape->rank : 0;
    if (node_is(node, CLASS_REDUCTION) || node->op == OP_PERMUTE) {
        parse_dims(lexer, node, rank);
    } else if (op_is_distance(node->op)) {
        expect_key(lexer, "p");
        node->word = parse_number(lexer, TJ_F64);
    } else if (op_is_convolution(node->op)) {
        parse_convolution(parser, node);
    } else if (node->op == OP_GATHER || node->op == OP_CAT || node->op == OP_SLICE ||
               op_is_spatial(node->op)) {
        expect_key(lexer, "dim");
        node->dim = parse_dim(lexer, rank);
    } else if (op_is_routine(node->op) && !op_is_decomposition(node->op)) {
        expect_key(lexer, "dim");
        node->dim = parse_dim(lexer, rank);
        if (node->op == OP_ARGSORT && take_key(lexer, "descending")) {
            node->descending = take_integer(lexer, 0, 1);
        }
    } else if (node->op == OP_SCATTER) {
        expect_key(lexer, "dim");
        node->dim = parse_dim(lexer, rank);
        node->combine = parse_combine(lexer);
        node->indices = take_key(lexer, "indices") ? parse_indices(lexer) : INDICES_ANY;
    } else if (node->op == OP_AS_STRIDED) {
        expect_key(lexer, "strides");
        Shape strides = parse_shape(parser);
        node->strides = shape_intern(parser->graph->sizes, &strides);
    } else if (node->op == OP_MEASURE) {
        parse_measured(parser, node);
    } else if (node->op == OP_EXPECT) {
        expect_key(lexer, "equals");
        node->word = parse_number(lexer, graph_arg(parser->graph, node, 0)->dtype);
    } else if (node->op == OP_ASSERT) {
        expect_key(lexer, "message");
        node->message = take_kind(lexer, TOKEN_STRING, "a message in quotes").text;
    } else if (node->op == OP_CONSTANT) {
        node->word = parse_number(lexer, node->dtype);
    } else if (node->op == OP_SIZE) {
        node->size = parse_size(parser);
    } else if (node->op == OP_TO) {
        node->non_blocking = take_if(lexer, "non_blocking");
    } else if (node->op == OP_CLONE && take_key(lexer, "copy")) {
        node->index = take_integer(lexer, 0, INT32_MAX);
    }
    if (node->op == OP_SLICE || node->op == OP_PAD || node->op == OP_AS_STRIDED) {
        expect_key(lexer, "start");
        node->size = parse_size(parser);
    }
    if (node->op == OP_WINDOWS) {
        parse_windows(parser, node);
    } else if (node->op == OP_SLICE) {
        node->step = take_key(lexer, "step") ? take_integer(lexer, 1, INT64_MAX) : 1;
    }
}

/* ---- Whole lines. */

static Op parse_op(Lexer *lexer) {
#define OP_LISTED(id, ...) OP_##id,
    static const Op OPS[] = {FOR_EACH_OP(OP_LISTED)};
#undef OP_LISTED
    const char *name = take_kind(lexer, TOKEN_WORD, "an op").text;
    for (int i = 0; i < LENGTH(OPS); i++) {
        const OpInfo *info = op_info(OPS[i]);
        if (info->class != CLASS_KERNEL && OPS[i] != OP_INPUT && !op_is_packed(OPS[i]) &&
            OPS[i] != OP_ATTENTION && OPS[i] != OP_PACKED_MATMUL && strcmp(info->name, name) == 0) {
            return OPS[i];
        }
    }
    abandon(TJ_BAD_FILE, "unknown op '%.80s'", name);
}

/* Either half may be left out. Tells whether the dtype was there. */
static bool parse_type(Parser *parser, Node *node) {
    Lexer *lexer = &parser->lexer;
    if (!take_if(lexer, ":")) {
        return false;
    }
    bool has_dtype = !is_at(lexer, "[");
    if (has_dtype) {
        node->dtype = parse_dtype(lexer);
    }
    if (is_at(lexer, "[")) {
        Shape shape = parse_shape(parser);
        node->shape = shape_intern(parser->graph->sizes, &shape);
    }
    return has_dtype;
}

static void check_type_suffices(const Node *node, bool has_dtype) {
    bool needs_dtype = node->op == OP_CAST || node->op == OP_CONSTANT || node->op == OP_CAPTURE;
    const char *missing = needs_dtype && !has_dtype                     ? "dtype"
                          : op_is_given_shape(node->op) && !node->shape ? "shape"
                                                                        : NULL;
    if (missing) {
        abandon(TJ_BAD_FILE, "%s needs the %s of its result, as in %%y: float32[n, 4] = ...",
                op_info(node->op)->name, missing);
    }
}

static void check_input_devices(const Graph *graph, const Node *node) {
    for (int i = 0; i < node->arg_count && node->op != OP_TO; i++) {
        const Node *arg = graph_arg(graph, node, i);
        if (arg->op == OP_INPUT && !node_is_host_scalar(arg) &&
            !device_equal(arg->device, node->device)) {
            abandon(TJ_BAD_FILE, "this op is on %s, but its input is on %s",
                    device_label(node->device).text, device_label(arg->device).text);
        }
    }
}

static NodeId add_checked(Graph *graph, Node node, bool has_dtype) {
    if (!has_dtype) {
        node.dtype = node.arg_count > 0 ? graph_arg(graph, &node, 0)->dtype : TJ_I64;
    }
    NodeId id = graph_add(graph, node);
    const Node *added = graph_node(graph, id);
    if (has_dtype && added->dtype != node.dtype) {
        abandon(TJ_BAD_FILE, "%s gives %s here, not %s", op_info(node.op)->name,
                tj_dtype_name(added->dtype), tj_dtype_name(node.dtype));
    }
    /* A view that changes nothing came back as its operand. */
    if (added->op == node.op) {
        check_input_devices(graph, added);
        graph_require_node(graph, id);
    }
    return id;
}

static Definition parse_capture(Parser *parser, const Node *node) {
    tj_tensor *tensor = parse_captured(parser, node->dtype, node->shape);
    tensor->is_loaded = true;
    tj_device device = parse_device(&parser->lexer);
    return (Definition){graph_add_capture_on(parser->graph, tensor, device), NO_OWNER};
}

static void add_write(Parser *parser, NodeId write) {
    Graph *graph = parser->graph;
    int64_t target = graph_node(graph, write)->args[0];
    TableValue *earlier = table_at(parser->arena, &parser->written, &target, 1);
    if (earlier->is_set) {
        abandon(TJ_BAD_FILE, "an earlier line writes to this tensor already");
    }
    earlier->is_set = true;
    PUSH(graph->arena, graph->writes, write);
}

static Definition parse_computation(Parser *parser, Node node, bool has_dtype) {
    Lexer *lexer = &parser->lexer;
    const char *op_start = lexer->blamed;
    int first_owner = op_info(node.op)->arity != 0 ? parse_operands(parser, &node) : NO_OWNER;
    parse_attributes(parser, &node);
    node.device = parse_device(lexer);
    node.source = parse_source(lexer, op_info(node.op)->name);
    lexer->blamed = op_start;
    NodeId id = add_checked(parser->graph, node, has_dtype);
    if (node.op == OP_WRITE) {
        add_write(parser, id);
        return (Definition){id, NO_OWNER};
    }
    if (node_is_read(&node)) {
        PUSH(parser->graph->arena, parser->graph->reads, id);
    }
    return (Definition){id, node_is(&node, CLASS_VIEW) ? first_owner : parser->owner_count++};
}

void parse_node(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    Token label = take(lexer);
    Node node = {0};
    bool has_dtype = parse_type(parser, &node);
    expect(lexer, "=");
    node.op = parse_op(lexer);
    check_type_suffices(&node, has_dtype);
    define_value(parser, label,
                 node.op == OP_CAPTURE ? parse_capture(parser, &node)
                                       : parse_computation(parser, node, has_dtype));
}
