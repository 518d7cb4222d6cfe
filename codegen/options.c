#include <inttypes.h>
#include <stdlib.h>

#include <tracejit/aot.h>

#include "codegen/program.h"
#include "runtime/device.h"
#include "runtime/thread_pool.h"

static tj_status out_of_memory(void) {
    return fail(TJ_NO_MEMORY, "compile_options: out of memory");
}

tj_compile_options *tj_compile_options_new(void) {
    tj_compile_options *options = calloc(1, sizeof *options);
    if (!options) {
        out_of_memory();
    }
    return options;
}

void tj_compile_options_free(tj_compile_options *options) {
    if (options) {
        free(options->target);
        for (size_t i = 0; i < options->pin_count; i++) {
            free(options->pins[i].name);
        }
        free(options->pins);
        free(options);
    }
}

tj_status tj_compile_options_set_device(tj_compile_options *options, tj_device device) {
    if (!options) {
        return fail_on_null("compile_options_set_device");
    }
    if (device_check("compile_options_set_device", device) != TJ_OK) {
        return tj_error_status();
    }
    if (device.type == TJ_META) {
        return fail(TJ_INVALID, "compile_options_set_device: nothing runs on meta");
    }
    options->has_device = true;
    options->device = device;
    return TJ_OK;
}

tj_status tj_compile_options_set_target(tj_compile_options *options, const char *target) {
    if (!options || !target) {
        return fail_on_null("compile_options_set_target");
    }
    char *copy = strdup(target);
    if (!copy) {
        return out_of_memory();
    }
    free(options->target);
    options->target = copy;
    return TJ_OK;
}

tj_status tj_compile_options_set_threads(tj_compile_options *options, int count) {
    if (!options) {
        return fail_on_null("compile_options_set_threads");
    }
    if (count < 0 || count > MAX_THREADS) {
        return fail(TJ_INVALID, "compile_options_set_threads: %d is not between 0 and %d", count,
                    MAX_THREADS);
    }
    options->threads = count;
    return TJ_OK;
}

tj_status tj_compile_options_set_dry_run(tj_compile_options *options, bool is_dry_run) {
    if (!options) {
        return fail_on_null("compile_options_set_dry_run");
    }
    options->is_dry_run = is_dry_run;
    return TJ_OK;
}

tj_status tj_compile_options_set_freeze(tj_compile_options *options, bool freeze) {
    if (!options) {
        return fail_on_null("compile_options_set_freeze");
    }
    options->freezes = freeze;
    return TJ_OK;
}

static tj_status add_pin(tj_compile_options *options, PinnedSize pin) {
    if (pin.value < 0) {
        return fail(TJ_INVALID, "compile_options_pin_size: size %" PRId64 " is negative",
                    pin.value);
    }
    PinnedSize *pins = realloc(options->pins, (options->pin_count + 1) * sizeof *pins);
    if (!pins) {
        return out_of_memory();
    }
    pins[options->pin_count++] = pin;
    options->pins = pins;
    return TJ_OK;
}

tj_status tj_compile_options_pin_size(tj_compile_options *options, size_t input, int dim,
                                      int64_t value) {
    if (!options) {
        return fail_on_null("compile_options_pin_size");
    }
    return add_pin(options, (PinnedSize){.input = input, .dim = dim, .value = value});
}

tj_status tj_compile_options_pin_named_size(tj_compile_options *options, const char *name,
                                            int64_t value) {
    if (!options || !name) {
        return fail_on_null("compile_options_pin_named_size");
    }
    if (add_pin(options, (PinnedSize){.value = value}) != TJ_OK) {
        return tj_error_status();
    }
    PinnedSize *pin = &options->pins[options->pin_count - 1];
    pin->name = strdup(name);
    if (!pin->name) {
        options->pin_count--;
        return out_of_memory();
    }
    return TJ_OK;
}

tj_compile_options *compile_options_copy(const tj_compile_options *options) {
    tj_compile_options *copy = tj_compile_options_new();
    if (!copy) {
        return NULL;
    }
    *copy = *options;
    copy->target = options->target ? strdup(options->target) : NULL;
    copy->pins = calloc(options->pin_count + 1, sizeof *copy->pins);
    copy->pin_count = 0;
    bool is_whole = copy->pins && (copy->target || !options->target);
    for (size_t i = 0; i < options->pin_count && is_whole; i++) {
        const char *name = options->pins[i].name;
        copy->pins[copy->pin_count++] = options->pins[i];
        copy->pins[i].name = name ? strdup(name) : NULL;
        is_whole = copy->pins[i].name || !name;
    }
    if (!is_whole) {
        out_of_memory();
        tj_compile_options_free(copy);
        return NULL;
    }
    return copy;
}
