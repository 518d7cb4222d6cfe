#include <inttypes.h>

#include "ir/size.h"

static void print_symbol(Text *text, const Size *size) {
    Symbol symbol = size->symbol;
    switch (symbol.kind) {
    case SYMBOL_DIM:
        text_add(text, "s%d_%d", symbol.index, symbol.dim);
        break;
    case SYMBOL_ELEMENT:
        text_add(text, "value%d", symbol.index);
        break;
    case SYMBOL_CAPTURE:
        text_add(text, "captured%d", symbol.index);
        break;
    case SYMBOL_MEASURED:
        text_add(text, "measured%d", symbol.index);
        break;
    case SYMBOL_STRIDE:
        if (symbol.dim < 0) {
            text_add(text, "offset%d", symbol.index);
        } else {
            text_add(text, "stride%d_%d", symbol.index, symbol.dim);
        }
        break;
    case SYMBOL_ADDRESS:
        text_add(text, "address%d", symbol.index);
        break;
    case SYMBOL_AXIS:
        text_add(text, "i%d", symbol.index);
        break;
    }
}

static uint64_t print_sign(Text *text, int64_t value, bool is_first) {
    if (is_first) {
        text_add(text, "%s", value < 0 ? "-" : "");
    } else {
        text_add(text, "%s", value < 0 ? " - " : " + ");
    }
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static void print_up_to(Text *text, const Size *size, size_t limit);

static void print_sum(Text *text, const Size *size, size_t limit) {
    for (int i = 0; i < size->term_count; i++) {
        uint64_t magnitude = print_sign(text, size->terms[i].coefficient, i == 0);
        if (magnitude != 1) {
            text_add(text, "%" PRIu64 "*", magnitude);
        }
        print_up_to(text, size->terms[i].monomial, limit);
    }
    if (size->constant != 0 || size->term_count == 0) {
        uint64_t magnitude = print_sign(text, size->constant, size->term_count == 0);
        text_add(text, "%" PRIu64, magnitude);
    }
}

const char *size_function_name(SizeKind kind) {
    static const char *const FUNCTIONS[] = {[SIZE_DIV] = "div",
                                            [SIZE_MOD] = "mod",
                                            [SIZE_MINIMUM] = "min",
                                            [SIZE_MAXIMUM] = "max",
                                            [SIZE_LESS] = "less"};
    return FUNCTIONS[kind];
}

static void print_up_to(Text *text, const Size *size, size_t limit) {
    if (text->length > limit) {
        text_add(text, "...");
    } else if (size->name) {
        text_add(text, "%s", size->name);
    } else if (size->kind == SIZE_SYMBOL) {
        print_symbol(text, size);
    } else if (size->kind == SIZE_PRODUCT) {
        for (int i = 0; i < size->factor_count; i++) {
            text_add(text, "%s", i ? "*" : "");
            print_up_to(text, size->factors[i], limit);
        }
    } else if (size->left) {
        text_add(text, "%s(", size_function_name(size->kind));
        print_up_to(text, size->left, limit);
        text_add(text, ", ");
        print_up_to(text, size->right, limit);
        text_add(text, ")");
    } else {
        print_sum(text, size, limit);
    }
}

void size_print(Text *text, const Size *size) {
    print_up_to(text, size, SIZE_MAX);
}

void size_print_briefly(Text *text, const Size *size) {
    print_up_to(text, size, text->length + ERROR_MESSAGE_BYTES / 4);
}

const char *size_string(Arena *arena, const Size *size) {
    Text text = {.arena = arena};
    size_print(&text, size);
    return text_string(&text);
}
