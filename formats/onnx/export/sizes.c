/* Size expressions as arithmetic on the inputs' shapes. The recursion is as deep as a size. */
#include "formats/onnx/export/exporter.h"

static Wire as_size(Exporter *e, Wire integer) {
    Wire value = as_dtype(e, integer, TJ_I64);
    return NODE(e, "Reshape", value, int_list(e, &(int64_t){1}, 1));
}

/* A measured symbol never comes here: its node has defined it. */
static Wire symbol_wire(Exporter *e, Symbol symbol) {
    Wire input = e->exports[e->graph->inputs.items[symbol.index]].wire;
    if (symbol.kind == SYMBOL_ELEMENT) {
        return as_size(e, input);
    }
    Wire dim = {NODE(e, "Shape", input).name, TJ_I64};
    set_int(e, "start", symbol.dim);
    set_int(e, "end", symbol.dim + 1);
    return dim;
}

/* A divisor is 0 only in the sizes of an empty tensor, where any quotient serves. */
static const Size *safe_divisor(const Size *divisor) {
    if (divisor->low >= 0) {
        return size_at_least(divisor, 1);
    }
    const Size *is_positive = size_less(size_constant(divisor->pool, 0), divisor);
    const Size *is_not_negative = size_less(size_constant(divisor->pool, -1), divisor);
    return size_add(divisor, size_sub(is_not_negative, is_positive));
}

static Wire atom_wire(Exporter *e, const Size *atom) {
    bool divides = atom->kind == SIZE_DIV || atom->kind == SIZE_MOD;
    if (divides && atom->right->high < 0) {
        const Size *mirrored =
            size_combine(atom->kind, size_times(atom->left, -1), size_times(atom->right, -1));
        return size_wire(e, size_times(mirrored, atom->kind == SIZE_DIV ? 1 : -1));
    }
    Wire a = size_wire(e, atom->left);
    Wire b = size_wire(e, divides ? safe_divisor(atom->right) : atom->right);
    switch (atom->kind) {
    case SIZE_DIV:
        /* Div truncates, and Mod takes the divisor's sign. */
        if (!size_proves_nonnegative(atom->left) || atom->right->low < 0) {
            a = NODE(e, "Sub", a, NODE(e, "Mod", a, b));
        }
        return NODE(e, "Div", a, b);
    case SIZE_MOD:
        return NODE(e, "Mod", a, b);
    case SIZE_LESS:
        return as_dtype(e, compare(e, "Less", a, b), TJ_I64);
    default:
        return NODE(e, atom->kind == SIZE_MINIMUM ? "Min" : "Max", a, b);
    }
}

/* Joins two wires, of which the first may be missing. */
static Wire chain(Exporter *e, const char *op, Wire so_far, Wire next) {
    return so_far.name ? NODE(e, op, so_far, next) : next;
}

static Wire polynomial_wire(Exporter *e, const Size *size) {
    Wire result = {0};
    if (size->kind == SIZE_PRODUCT) {
        for (int i = 0; i < size->factor_count; i++) {
            result = chain(e, "Mul", result, size_wire(e, size->factors[i]));
        }
        return result;
    }
    for (int i = 0; i < size->term_count; i++) {
        const Term *term = &size->terms[i];
        Wire scale = term->coefficient == 1 ? (Wire){0} : int_list(e, &term->coefficient, 1);
        result = chain(e, "Add", result, chain(e, "Mul", scale, size_wire(e, term->monomial)));
    }
    bool has_constant = size->constant != 0 || !result.name;
    return has_constant ? chain(e, "Add", result, int_list(e, &size->constant, 1)) : result;
}

static TableValue *entry_of(Exporter *e, const Size *const *sizes, int count) {
    int64_t key[2 * TJ_MAX_RANK + 1] = {count};
    for (int i = 0; i < count; i++) {
        key[i + 1] = sizes[i]->id;
    }
    return table_at(e->arena, &e->sizes, key, count + 1);
}

static Wire concatenated(Exporter *e, const Size *const *sizes, int count) {
    int64_t constants[2 * TJ_MAX_RANK] = {0};
    bool is_constant = true;
    for (int i = 0; i < count; i++) {
        constants[i] = sizes[i]->constant;
        is_constant &= sizes[i]->kind == SIZE_CONSTANT;
    }
    if (is_constant) {
        return int_list(e, constants, count);
    }
    if (count == 1) {
        const Size *size = sizes[0];
        if (size->kind == SIZE_SYMBOL) {
            return symbol_wire(e, size->symbol);
        }
        return size->left ? atom_wire(e, size) : polynomial_wire(e, size);
    }
    Wire pieces[2 * TJ_MAX_RANK];
    for (int i = 0; i < count; i++) {
        pieces[i] = size_wire(e, sizes[i]);
    }
    return joined(e, pieces, count, 0);
}

Wire size_list(Exporter *e, const Size *const *sizes, int count) {
    if (!entry_of(e, sizes, count)->is_set) {
        const Node *user = e->current;
        e->current = NULL; /* a size is shared, so it is not named after its first user */
        const char *name = concatenated(e, sizes, count).name;
        e->current = user;
        *entry_of(e, sizes, count) = (TableValue){.is_set = true, .pointer = name};
    }
    return (Wire){entry_of(e, sizes, count)->pointer, TJ_I64};
}

Wire spell_measure(Exporter *e, const Node *node) {
    Wire value = whole_operand(e, node, 0);
    const Size *symbol = measured_symbol(e->graph->sizes, node->index, 0);
    const char *name = as_size(e, value).name;
    *entry_of(e, &symbol, 1) = (TableValue){.is_set = true, .pointer = name};
    return value;
}

Wire size_wire(Exporter *e, const Size *size) {
    return size_list(e, &size, 1);
}

Wire scalar_size(Exporter *e, const Size *size) {
    if (size->kind == SIZE_CONSTANT) {
        return word_wire(e, TJ_I64, size->constant);
    }
    Wire vector = size_wire(e, size);
    return NODE(e, "Squeeze", vector, dim_list(e, BIT(0)));
}

Wire positions(Exporter *e, const Size *count, int64_t step) {
    Wire start = word_wire(e, TJ_I64, 0);
    Wire end = scalar_size(e, size_times(count, step));
    return NODE(e, "Range", start, end, word_wire(e, TJ_I64, step));
}
