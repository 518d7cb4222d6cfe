/* What a graph tells about its inputs and outputs. */
#include <tracejit/graph.h>

#include "ir/graph_names.h"
#include "tracer/sparse/ports.h"
#include "tracer/trace.h"

void graph_publish(tj_graph *handle, const Graph *graph) {
    handle->graph = graph;
    handle->input_names = graph_input_names(&handle->arena, graph);
    handle->output_names = graph_output_names(&handle->arena, graph);
}

size_t tj_graph_input_count(const tj_graph *graph) {
    if (!graph) {
        fail_on_null("graph_input_count");
        return 0;
    }
    return (size_t)graph->graph->inputs.count - hidden_port_count(&graph->graph->sparse_inputs);
}

size_t tj_graph_output_count(const tj_graph *graph) {
    if (!graph) {
        fail_on_null("graph_output_count");
        return 0;
    }
    return visible_output_count(graph->graph);
}

static bool has_port(const tj_graph *graph, const char *kind, size_t index, size_t count) {
    if (graph && index >= count) {
        fail(TJ_OUT_OF_RANGE, "there is no %s %zu: the graph has %zu", kind, index, count);
    }
    return graph && index < count;
}

static bool has_input(const tj_graph *graph, size_t index) {
    return has_port(graph, "input", index, tj_graph_input_count(graph));
}

const char *tj_graph_input_name(const tj_graph *graph, size_t index) {
    return has_input(graph, index) ? graph->input_names[index] : NULL;
}

const char *tj_graph_output_name(const tj_graph *graph, size_t index) {
    bool exists = has_port(graph, "output", index, tj_graph_output_count(graph));
    return exists ? graph->output_names[index] : NULL;
}

tj_options tj_graph_input_options(const tj_graph *graph, size_t index) {
    if (!has_input(graph, index)) {
        return (tj_options){0};
    }
    const Node *input = graph_node(graph->graph, graph->graph->inputs.items[index]);
    return (tj_options){.device = input->device, .dtype = input->dtype};
}
