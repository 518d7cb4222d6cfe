/* Graphs in the DOT language. A node is drawn inside each group that computes it, and outside all
 * groups if it is read from memory that none of them wrote it to: an input, a weight or a view. */
#include <tracejit/inspect.h>

#include "codegen/program.h"
#include "ir/graph_names.h"
#include "tracer/trace.h"

/* Groups count from 1. Graphviz refuses very long strings, so a line of a label is cut short. */
enum {
    OUTSIDE = 0,
    MAX_LINE_BYTES = 200
};

typedef struct {
    int stored_by;
    int latest_group; /* the last so far that draws it */
    bool is_drawn_outside;
} Whereabouts;

typedef struct {
    Text *text;
    Text edges; /* kept apart, since an edge inside a box would pull both its ends in */
    const Graph *graph;
    Whereabouts *nodes;
} Picture;

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Inside quotes Graphviz gives a meaning to backslashes and to HTML's entities. */
static void add_escaped(Text *text, const char *line) {
    for (size_t i = 0; line[i]; i++) {
        if (i >= MAX_LINE_BYTES && (!continues_character(line[i]) || i > MAX_LINE_BYTES + 3)) {
            text_add(text, "...");
            return;
        }
        if (line[i] == '"' || line[i] == '\\') {
            text_add(text, "\\%c", line[i]);
        } else if (line[i] == '&') {
            text_add(text, "&amp;");
        } else if (line[i] == '\n') {
            text_add(text, "\\n");
        } else {
            text_add(text, "%c", (unsigned char)line[i] < ' ' ? '?' : line[i]);
        }
    }
}

static bool is_drawn_inline(const Node *node) {
    return node->op == OP_CONSTANT;
}

/* Such as "mul _, 2": the op, with its operands if any of them is a constant. */
static const char *operation_of(const Picture *picture, const Node *node) {
    Text line = {.arena = picture->text->arena};
    bool has_constant = false;
    text_add(&line, "%s", op_info(node->op)->name);
    for (int i = 0; i < node->arg_count; i++) {
        const Node *arg = graph_arg(picture->graph, node, i);
        text_add(&line, "%s%s", i ? ", " : " ", is_drawn_inline(arg) ? "" : "_");
        if (is_drawn_inline(arg)) {
            word_print(&line, arg->dtype, arg->word);
            has_constant = true;
        }
    }
    if (node->op == OP_CONSTANT) {
        text_add(&line, " ");
        word_print(&line, node->dtype, node->word);
    }
    return has_constant || node->arg_count == 0 ? text_string(&line) : op_info(node->op)->name;
}

static void draw_node(Picture *picture, int group, NodeId id) {
    const Node *node = graph_node(picture->graph, id);
    Text *text = picture->text;
    Text type = {.arena = text->arena};
    text_add(&type, "%s", tj_dtype_name(node->dtype));
    shape_print(&type, node->shape);

    text_add(text, "%s  n%d_%d [label=\"", group == OUTSIDE ? "" : "  ", group, id);
    if (node->name) {
        add_escaped(text, node->name);
        text_add(text, "\\n");
    }
    add_escaped(text, operation_of(picture, node));
    text_add(text, "\\n");
    add_escaped(text, text_string(&type));
    const char *color = node->op == OP_INPUT     ? "lightblue"
                        : node->op == OP_CAPTURE ? "gray90"
                                                 : "white";
    text_add(text, "\", fillcolor=%s];\n", color);
}

/* The group whose drawing of the node a reader in `group` takes it from. */
static int source_group(Picture *picture, int group, NodeId id) {
    Whereabouts *node = &picture->nodes[id];
    if (group != OUTSIDE && node->latest_group == group) {
        return group;
    }
    node->is_drawn_outside |= node->stored_by == OUTSIDE;
    return node->stored_by;
}

/* Fusion puts a view that changes nothing before each source of a matmul or a gather. It is worth
 * drawing only if a group makes a copy of it. */
static NodeId skip_idle_view(const Picture *picture, NodeId id) {
    const Node *node = graph_node(picture->graph, id);
    bool is_idle = node->op == OP_EXPAND && picture->nodes[id].latest_group == OUTSIDE &&
                   shape_equal(node->shape, graph_arg(picture->graph, node, 0)->shape);
    return is_idle ? node->args[0] : id;
}

static void connect_operands(Picture *picture, int group, NodeId id) {
    const Node *node = graph_node(picture->graph, id);
    for (int i = 0; i < node->arg_count; i++) {
        NodeId arg = skip_idle_view(picture, node->args[i]);
        if (!is_drawn_inline(graph_node(picture->graph, arg))) {
            text_add(&picture->edges, "  n%d_%d -> n%d_%d;\n", source_group(picture, group, arg),
                     arg, group, id);
        }
    }
}

static void draw_group(Picture *picture, int group, const GroupContents *contents) {
    text_add(picture->text, "  subgraph cluster_%d {\n    label=\"", group);
    add_escaped(picture->text, contents->label);
    text_add(picture->text, "\";\n    style=\"rounded,filled\";\n    fillcolor=lightyellow;\n");
    LIST(NodeId) drawn = {0};
    for (int i = 0; i < contents->computed.count; i++) {
        NodeId id = contents->computed.items[i];
        bool is_new = picture->nodes[id].latest_group != group;
        if (is_new && !is_drawn_inline(graph_node(picture->graph, id))) {
            picture->nodes[id].latest_group = group;
            PUSH(picture->text->arena, drawn, id);
        }
    }
    for (int i = 0; i < drawn.count; i++) {
        draw_node(picture, group, drawn.items[i]);
        connect_operands(picture, group, drawn.items[i]);
    }
    text_add(picture->text, "  }\n");
}

static void draw_outputs(Picture *picture) {
    const Graph *graph = picture->graph;
    const char **names = graph_output_names(picture->text->arena, graph);
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId id = graph->outputs.items[i];
        text_add(picture->text, "  output%d [label=\"", i);
        add_escaped(picture->text, names[i]);
        text_add(picture->text, "\", fillcolor=palegreen];\n");
        text_add(&picture->edges, "  n%d_%d -> output%d;\n", source_group(picture, OUTSIDE, id), id,
                 i);
    }
}

/* Users come first, since they decide which of their operands are drawn here. */
static void draw_the_rest(Picture *picture) {
    for (NodeId id = picture->graph->nodes.count - 1; id >= 0; id--) {
        if (picture->nodes[id].is_drawn_outside || graph_node(picture->graph, id)->op == OP_INPUT) {
            draw_node(picture, OUTSIDE, id);
            connect_operands(picture, OUTSIDE, id);
        }
    }
}

static void note_stores(Picture *picture, int group, const GroupContents *contents) {
    for (int i = 0; i < contents->stored.count; i++) {
        NodeId id = contents->stored.items[i];
        if (!is_drawn_inline(graph_node(picture->graph, id))) {
            picture->nodes[id].stored_by = group;
        }
    }
}

static void draw(Text *text, const Graph *graph, const GroupContents *groups, int group_count) {
    Picture picture = {.text = text,
                       .edges = {.arena = text->arena},
                       .graph = graph,
                       .nodes = NEW(text->arena, Whereabouts, graph->nodes.count)};
    text_add(text, "digraph model {\n  fontname=Helvetica;\n  labeljust=l;\n"
                   "  node [shape=box, style=filled, fontname=Helvetica];\n");
    for (int i = 0; i < group_count; i++) {
        draw_group(&picture, i + 1, &groups[i]);
        note_stores(&picture, i + 1, &groups[i]);
    }
    draw_outputs(&picture);
    draw_the_rest(&picture);
    text_add(text, "%s}\n", text_string(&picture.edges));
}

static void draw_graph(Text *text, const void *graph) {
    draw(text, graph, NULL, 0);
}

static void draw_program(Text *text, const void *program) {
    const Procedure *procedure = program_procedure(program, text->arena);
    draw(text, procedure->graph, procedure->groups, procedure->fused_count);
}

char *tj_graph_dot(const tj_graph *graph) {
    if (!graph) {
        fail_on_null("graph_dot");
        return NULL;
    }
    return listing_of(draw_graph, graph->graph);
}

char *tj_program_dot(const tj_program *program) {
    if (!program) {
        fail_on_null("program_dot");
        return NULL;
    }
    return listing_of(draw_program, program);
}
