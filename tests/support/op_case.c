#include "op_case.h"

#include "cleanup.h"
#include "programs.h"
#include "suite.h"

#include <stdio.h>
#include <string.h>

/* A case at one size point and layout. */
typedef struct {
    const op_case *row;
    size_point point;
    memory_layout layout;
    operand_list operands;
    tj_tensor *inputs[MAX_OPERANDS]; /* the operands that are tensors */
    size_t n_inputs;
    naive_call expected;
    size_t n_outputs;
} trial;

static trial prepare_trial(const op_case *row, const size_point *point, memory_layout layout) {
    trial t = {row, *point, layout, .operands = make_operands(row->operands, point, layout)};
    t.expected = (naive_call){row, .count = t.operands.count};
    for (size_t i = 0; i < t.operands.count; i++) {
        const operand *item = &t.operands.items[i];
        t.expected.in[i] = item->values;
        if (item->kind == OPERAND_TENSOR)
            t.inputs[t.n_inputs++] = tensor_from_array(item->values, item->layout);
    }
    row->expect(&t.expected);
    while (t.n_outputs < MAX_OUTPUTS && t.expected.out[t.n_outputs])
        t.n_outputs++;
    assert_true(t.n_outputs > 0);
    return t;
}

tj_tensor *non_tensor_operand(const operand *item, const tj_tensor *first_operand) {
    if (item->kind == OPERAND_NONE)
        return TJ_NONE;
    if (item->kind == OPERAND_NUMEL)
        return tj_number_size(tj_numel(first_operand));
    if (item->values->dtype == TJ_BOOL)
        return tj_number_bool(item->values->integer[0]);
    if (item->values->dtype == TJ_I64)
        return tj_number_int(item->values->integer[0]);
    return tj_number_float(item->values->real[0]);
}

MODEL(trial_model) {
    const trial *t = user;
    library_call call = {t->row, .count = t->operands.count};
    for (size_t i = 0; i < call.count; i++) {
        const operand *item = &t->operands.items[i];
        call.in[i] = item->kind == OPERAND_TENSOR ? *in++ : non_tensor_operand(item, call.in[0]);
    }
    t->row->run(&call);
    memcpy(out, call.out, t->n_outputs * sizeof *out);
}

static void check_output(const trial *t, const char *mode, size_t index, const tj_tensor *output,
                         const array *expected, match_rule rule) {
    char context[160];
    snprintf(context, sizeof context, "output %zu, %s, at %s, %s", index, mode, t->point.text,
             layout_names[t->layout]);
    assert_matches(output, expected, rule, context);
    assert_int_equal(tj_options_of(output).device.type, current_back_end()->device.type);
}

static void check_outputs(const trial *t, const char *mode, tj_tensor *const *outputs) {
    for (size_t i = 0; i < t->n_outputs; i++)
        check_output(t, mode, i, outputs[i], t->expected.out[i], t->row->match);
}

static void run_trial(trial *t, tj_program *program) {
    /* Eager ops know no other target and no text, so those back ends have nothing to add. */
    bool runs_eagerly = !current_back_end()->target && !current_back_end()->reloads;
    tj_tensor *eager[MAX_OUTPUTS] = {NULL};
    if (runs_eagerly) {
        trial_model(t->inputs, eager, t);
        check_outputs(t, "eager", eager);
    }

    tj_tensor *replayed[MAX_OUTPUTS] = {NULL};
    tj_status status = tj_run(program, t->inputs, t->n_inputs, replayed, t->n_outputs);
    if (status != TJ_OK)
        fail_msg("replay at %s, %s: %s", t->point.text, layout_names[t->layout],
                 tj_error_message());
    check_outputs(t, "replayed", replayed);

    if (runs_eagerly && t->row->same_bits_as_eager) {
        for (size_t i = 0; i < t->n_outputs; i++)
            check_output(t, "against eager", i, replayed[i], array_from_tensor(eager[i]),
                         MATCH_BITS);
    }
}

static void run_at_every_size(const op_case *row, tj_program *program, memory_layout layout) {
    size_point point;
    for (const char *sizes = row->sizes; next_size_point(&sizes, &point);) {
        size_t mark = cleanup_mark();
        tj_scope scope = tj_scope_open();
        trial t = prepare_trial(row, &point, layout);
        run_trial(&t, program);
        tj_scope_close(scope);
        cleanup_since(mark);
    }
}

static tj_program *build_at_first_size(const op_case *row) {
    const char *sizes = row->sizes;
    size_point point;
    assert_true(next_size_point(&sizes, &point));
    trial t = prepare_trial(row, &point, LAYOUT_CONTIGUOUS);
    return build_program(trial_model, &t, (tensor_list){t.inputs, t.n_inputs}, t.n_outputs);
}

static void test_case(void **state) {
    const op_case *row = *state;
    if (row->is_coarse_in_onnx && current_back_end()->exports)
        skip();
    tj_program *program = build_at_first_size(row);
    if (row->kernels > 0)
        assert_int_equal(tj_program_kernel_count(program), row->kernels);
    if (current_back_end()->only_compiles)
        return;
    for (int layout = 0; layout < (row->every_layout ? LAYOUT_COUNT : 1); layout++)
        run_at_every_size(row, program, (memory_layout)layout);
}

static bool is_taken(const char *name, const struct CMUnitTest *tests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(tests[i].name, name) == 0)
            return true;
    }
    return false;
}

/* Rows that differ only in their arguments are numbered. */
static const char *unique_name(const op_case *row, const struct CMUnitTest *earlier, size_t count) {
    size_t capacity = strlen(row->name) + strlen(row->operands) + 16;
    char *name = scratch_memory(capacity);
    snprintf(name, capacity, "%s(%s)", row->name, row->operands);
    for (int number = 2; is_taken(name, earlier, count); number++)
        snprintf(name, capacity, "%s(%s) %d", row->name, row->operands, number);
    return name;
}

int run_cases(const op_case *const *tables, size_t table_count, const struct CMUnitTest *others,
              size_t other_count, int argc, char **argv) {
    static struct CMUnitTest tests[4096];
    size_t count = 0;
    for (size_t i = 0; i < table_count; i++) {
        for (const op_case *row = tables[i]; row->name; row++, count++) {
            assert_true(count + other_count < COUNT_OF(tests));
            const char *name = unique_name(row, tests, count);
            tests[count] = (struct CMUnitTest){name, test_case, .initial_state = (void *)row};
        }
    }
    for (size_t i = 0; i < other_count; i++)
        tests[count++] = others[i];
    return run_suite(tests, count, argc, argv);
}
