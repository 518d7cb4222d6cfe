/* A tensor for people to read, laid out as PyTorch does it. */
#include <inttypes.h>

#include "runtime/device.h"
#include "tracer/element_text.h"
#include "tracer/trace.h"

static const char PREFIX[] = "tensor(";

typedef struct {
    Text *text;
    int indent;
    LIST(const char *) remarks; /* what follows the elements, such as the dtype */
} Printer;

static void remark(Printer *printer, const char *text) {
    PUSH(printer->text->arena, printer->remarks, text);
}

static const char *size_text(Arena *arena, const tj_tensor *t, int dim) {
    const Trace *trace = current_trace();
    if (!trace || t->trace != trace->serial) {
        return arena_format(arena, "%" PRId64, t->layout.sizes[dim]);
    }
    tj_size size = tj_dim(t, dim);
    abandon_on_error(size_has_failed(size) ? tj_error_status() : TJ_OK);
    return size_string(arena, trace_size_of(size));
}

static void remark_on_size(Printer *printer, const tj_tensor *t) {
    Text size = {.arena = printer->text->arena};
    text_add(&size, "size=(");
    for (int d = 0; d < t->layout.rank; d++) {
        text_add(&size, "%s%s", d ? ", " : "", size_text(size.arena, t, d));
    }
    text_add(&size, "%s)", t->layout.rank == 1 ? "," : "");
    remark(printer, text_string(&size));
}

static bool shows_values(const tj_tensor *t) {
    return !current_trace() && !t->trace && t->device.type != TJ_META;
}

/* Elements tell their dtype if it is the one that such numbers would be given. */
static void remark_on_dtype(Printer *printer, const tj_tensor *t, bool has_elements) {
    tj_dtype usual = tj_get_default_dtype();
    bool is_told = t->dtype == TJ_I64 || t->dtype == TJ_BOOL || t->dtype == dtype_as_complex(usual);
    if (t->dtype != usual && !(has_elements && is_told)) {
        remark(printer, arena_format(printer->text->arena, "dtype=%s", tj_dtype_name(t->dtype)));
    }
}

static void print_dense(Printer *printer, const tj_tensor *t) {
    bool has_elements = shows_values(t) && layout_numel(&t->layout) > 0;
    if (has_elements) {
        print_elements(printer->text, t, printer->indent);
    } else {
        text_add(printer->text, "%s", shows_values(t) ? "[]" : "...");
    }
    if (!has_elements && !(shows_values(t) && t->layout.rank == 1)) {
        remark_on_size(printer, t);
    }
}

static void print_remarks(const Printer *printer, bool starts_line) {
    const char *text = text_string(printer->text);
    const char *line_break = strrchr(text, '\n');
    size_t column = strlen(line_break ? line_break + 1 : text) + 2;
    for (int i = 0; i < printer->remarks.count; i++) {
        const char *each = printer->remarks.items[i];
        column += strlen(each) + 2;
        if (column > LINE_WIDTH || (starts_line && i == 0)) {
            text_add(printer->text, ",\n%*s%s", printer->indent, "", each);
            column = (size_t)printer->indent + strlen(each);
        } else {
            text_add(printer->text, ", %s", each);
        }
    }
}

static void print_part(const Printer *whole, const char *name, const tj_tensor *part) {
    Printer printer = {whole->text, .indent = whole->indent + (int)(strlen(name) + strlen(PREFIX))};
    text_add(printer.text, "%s%s", name, PREFIX);
    print_dense(&printer, part);
    if (printer.remarks.count == 0 && layout_numel(&part->layout) == 0) {
        remark_on_size(&printer, part);
    }
    for (int i = 0; i < printer.remarks.count; i++) {
        text_add(printer.text, ", %s", printer.remarks.items[i]);
    }
    text_add(printer.text, ")");
}

static void print_sparse(Printer *printer, const tj_tensor *t) {
    Arena *arena = printer->text->arena;
    print_part(printer, "indices=", t->sparse->indices);
    text_add(printer->text, ",\n%*s", printer->indent, "");
    print_part(printer, "values=", t->sparse->values);
    remark_on_size(printer, t);
    remark(printer, arena_format(arena, "nnz=%s", size_text(arena, t->sparse->values, 0)));
}

static void print_tensor(Text *text, const void *tensor) {
    const tj_tensor *t = tensor;
    Printer printer = {text, .indent = (int)strlen(PREFIX)};
    if (!device_equal(t->device, tj_get_default_device()) || t->device.type == TJ_META) {
        remark(&printer, arena_format(text->arena, "device='%s'", device_label(t->device).text));
    }
    text_add(text, "%s", PREFIX);
    (t->sparse ? print_sparse : print_dense)(&printer, t);
    remark_on_dtype(&printer, t, t->sparse || (shows_values(t) && layout_numel(&t->layout) > 0));
    if (t->sparse) {
        remark(&printer, "layout=sparse_coo");
    }
    print_remarks(&printer, t->sparse != NULL);
    text_add(text, ")");
}

char *tj_tensor_text(const tj_tensor *t) {
    if (!t) {
        fail_on_null("tensor_text");
        return NULL;
    }
    if (t == TJ_NONE) {
        fail(TJ_INVALID, "tensor_text: the tensor is TJ_NONE");
        return NULL;
    }
    return listing_of(print_tensor, t);
}
