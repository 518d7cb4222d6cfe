/* Running out of memory in each op of the tables of cases. The ops share most of their code, so
 * each fails only the lines that none before it has. */
#include "sweep.h"

#include "cases/cases.h"

#include <string.h>

extern const op_case convolution_cases[], pooling_cases[], resizing_cases[];

static const op_case *const TABLES[] = {
    factory_cases,     view_cases,    indexing_cases,    unary_cases,     binary_cases,
    reduction_cases,   layer_cases,   elementwise_cases, distance_cases,  norm_cases,
    product_cases,     mixed_cases,   rearrange_cases,   statistic_cases, workload_cases,
    convolution_cases, pooling_cases, resizing_cases,
};

typedef struct {
    const op_case *row;
    operand_list operands;
    tj_tensor *inputs[MAX_OPERANDS];
    size_t n_inputs;
    naive_call expected;
    size_t n_outputs;
} example;

static example first_example(const op_case *row) {
    const char *sizes = row->sizes;
    size_point point;
    assert_true(next_size_point(&sizes, &point));
    example it = {row, .operands = make_operands(row->operands, &point, LAYOUT_CONTIGUOUS)};
    it.expected = (naive_call){row, .count = it.operands.count};
    for (size_t i = 0; i < it.operands.count; i++) {
        const operand *item = &it.operands.items[i];
        it.expected.in[i] = item->values;
        if (item->kind == OPERAND_TENSOR)
            it.inputs[it.n_inputs++] = tensor_from_array(item->values, item->layout);
    }
    row->expect(&it.expected);
    while (it.n_outputs < MAX_OUTPUTS && it.expected.out[it.n_outputs])
        it.n_outputs++;
    return it;
}

MODEL(call_op) {
    const example *it = user;
    library_call call = {it->row, .count = it->operands.count};
    for (size_t i = 0; i < call.count; i++) {
        const operand *item = &it->operands.items[i];
        call.in[i] = item->kind == OPERAND_TENSOR ? *in++ : non_tensor_operand(item, call.in[0]);
    }
    it->row->run(&call);
    memcpy(out, call.out, it->n_outputs * sizeof *out);
}

static tj_graph *try_to_trace(example *it) {
    return tj_trace(call_op, it, it->inputs, it->n_inputs, it->n_outputs);
}

static const char *text_of(tj_graph *graph) {
    return result_text(tj_graph_text(owned_graph(graph)));
}

/* Rows that follow one of the same name differ in dtypes or sizes. */
static void for_each_op(void (*sweep)(example *it)) {
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        for (const op_case *row = TABLES[i]; row->name; row++) {
            if (row > TABLES[i] && strcmp(row->name, row[-1].name) == 0)
                continue;
            size_t mark = cleanup_mark();
            tj_scope scope = tj_scope_open();
            example it = first_example(row);
            name_sweeps(row->name);
            sweep(&it);
            tj_scope_close(scope);
            cleanup_since(mark);
        }
    }
}

static void trace_op(example *it) {
    const char *usual = text_of(try_to_trace(it));
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_graph *graph = NULL;
        bool has_worked = SUCCEEDS((graph = try_to_trace(it)) != NULL);
        if (has_worked)
            assert_string_equal(text_of(graph), usual);
    }
}

/* Some cases drop the result of an op that writes, so the thread's error tells. */
static bool has_run_eagerly(example *it, tj_tensor **outputs) {
    call_op(it->inputs, outputs, it);
    return tj_error_status() == TJ_OK;
}

static void run_op(example *it) {
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_tensor *outputs[MAX_OUTPUTS] = {NULL};
        example fresh = first_example(it->row); /* some ops write to their operands */
        bool has_run = SUCCEEDS(has_run_eagerly(&fresh, outputs));
        for (size_t i = 0; has_run && i < it->n_outputs; i++)
            assert_matches(outputs[i], it->expected.out[i], it->row->match, it->row->name);
    }
}

static void plan_op(example *it) {
    tj_graph *graph = owned_graph(try_to_trace(it));
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_dry_run(options, true));
    const char *usual = result_text(tj_program_text(compile_graph(graph, options), TJ_STAGE_PLAN));
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_program *program = NULL;
        bool has_worked = SUCCEEDS((program = tj_compile(graph, options)) != NULL);
        if (has_worked)
            assert_string_equal(result_text(tj_program_text(program, TJ_STAGE_PLAN)), usual);
        tj_program_free(program);
    }
}

static void export_and_import_op(example *it) {
    tj_graph *graph = owned_graph(try_to_trace(it));
    if (tj_graph_save(graph, "op.onnx") != TJ_OK) {
        assert_error(TJ_UNSUPPORTED, "cannot be exported");
        return;
    }
    const char *usual = text_of(tj_graph_load("op.onnx"));
    FOR_EACH_NEW_FAULT(FAULT_MEMORY) {
        tj_graph *loaded = NULL;
        bool has_worked = SUCCEEDS(tj_graph_save(graph, "op.onnx") == TJ_OK &&
                                   (loaded = tj_graph_load("op.onnx")));
        if (has_worked)
            assert_string_equal(text_of(loaded), usual);
    }
}

TEST(tracing) {
    for_each_op(trace_op);
}

TEST(running_eagerly) {
    for_each_op(run_op);
}

TEST(planning) {
    for_each_op(plan_op);
}

TEST(through_onnx_files) {
    enter_scratch_folder();
    for_each_op(export_and_import_op);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracing),
        cmocka_unit_test(running_eagerly),
        cmocka_unit_test(planning),
        cmocka_unit_test(through_onnx_files),
    };
    ignore_warnings();
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
