/* Writes a Model as C: an array for each of its tables, then MODEL, which points at them. */
#include <inttypes.h>

#include "codegen/aot/aot.h"

typedef void PrintItem(Text *text, const Model *model, int index);

/* Each array ends with a spare item, since C has no empty ones. */
static void print_array(Text *text, const char *declaration, PrintItem *print, const Model *model,
                        int count) {
    text_add(text, "static %s[%d] = {\n", declaration, count + 1);
    for (int i = 0; i < count; i++) {
        print(text, model, i);
        text_add(text, ",\n");
    }
    text_add(text, "};\n");
}

static void print_slot(Text *text, const Model *model, int index) {
    const Slot *slot = &model->plan.slots[index];
    text_add(text, "{.op = %d, .a = %d, .b = %d, .constant = (int64_t)%" PRIu64 "u}", slot->op,
             slot->a, slot->b, (uint64_t)slot->constant);
}

static void print_guard(Text *text, const Model *model, int index) {
    const PlanGuard *guard = &model->plan.guards[index];
    const char *message = arena_format(text->arena, "guard failed: %s", guard->condition);
    text_add(text, "{.holds_slot = %d, .stage = %d, .condition = %s}", guard->holds_slot,
             guard->stage, c_string_literal(text->arena, message));
}

static void print_buffer(Text *text, const Model *model, int index) {
    const PlanBuffer *buffer = &model->plan.buffers[index];
    text_add(text, "{%d, %d, %d, %d, %d}", buffer->kind, buffer->index, buffer->bytes_slot,
             buffer->offset_slot, buffer->stage);
}

static void print_launch(Text *text, const Model *model, int index) {
    const Launch *launch = &model->plan.launches[index];
    text_add(text, "{.kernel = %d, .tasks_slot = %d, .block_threads = %d, .argument_count = %d,\n",
             launch->kernel, launch->tasks_slot, launch->block_threads, launch->argument_count);
    text_add(text, " .cluster_slot = %d, .starts_early = %d,\n", launch->cluster_slot,
             launch->starts_early);
    if (launch->kernel == LAUNCH_DECOMPOSITION) { /* whose errors name the op */
        text_add(text, " .label = %s,\n", c_string_literal(text->arena, launch->label));
    }
    const Expectation *expected = &launch->expectation;
    if (expected->condition) {
        text_add(text, " .expectation = {\"\", %d, %d, (int64_t)%" PRIu64 "u},\n", expected->buffer,
                 expected->dtype, (uint64_t)expected->word);
    }
    const Measure *measure = &launch->measure;
    if (measure->stage > 0) {
        text_add(text, " .measure = {%d, %d, %d},\n", measure->stage, measure->buffer,
                 measure->slot);
    }
    text_add(text, " .arguments = (const Argument[]){");
    for (int i = 0; i < launch->argument_count; i++) {
        text_add(text, "{%d, %d}, ", launch->arguments[i].buffer, launch->arguments[i].slot);
    }
    text_add(text, "}}");
}

static void print_port(Text *text, const Model *model, int index) {
    const Port *port = &model->ports[index];
    text_add(text, "{%d, %d, %d, %d, %d, %d, {", port->dtype, port->bytes_slot, port->alignment,
             port->is_written, port->buffer, port->count_rank);
    for (int d = 0; d < TJ_MAX_RANK; d++) {
        text_add(text, "%d, ", port->count_slots[d]);
    }
    text_add(text, "}}");
}

static void print_fault(Text *text, const Model *model, int index) {
    const ModelFault *fault = &model->faults[index];
    text_add(text, "{%d, %s}", fault->word, c_string_literal(text->arena, fault->message));
}

static void print_offset(Text *text, const Model *model, int index) {
    text_add(text, "%" PRId64, model->capture_offsets[index]);
}

static void print_kernel(Text *text, const Model *model, int index) {
    (void)model;
    text_add(text, "(void *)%s", cpu_kernel_name(text->arena, KERNEL_PREFIX, index));
}

/* The assembler reads the file, which is far quicker than compiling it as an array. */
static void print_blob(Text *text, const char *symbol, const char *file, const char *section) {
    text_add(text,
             "__asm__(\".pushsection %s, \\\"a\\\"\\n.balign %d\\n%s:\\n.incbin \\\"%s\\\"\\n"
             ".byte 0\\n.popsection\");\n",
             section, WORKSPACE_ALIGNMENT, symbol, file);
    text_add(text, "extern const char %s[] __attribute__((visibility(\"hidden\")));\n", symbol);
}

/* The C library knows whether the kernel supports an extension too, and needs no lock to say. */
static void print_cpu_check(Text *text, const Cpu *cpu) {
    Text names = {.arena = text->arena};
    if (cpu_next_extension(cpu, NULL)) {
        text_add(text, "#include <sys/platform/x86.h>\n");
    }
    text_add(text, "static bool has_extensions(void) {\n    return true");
    for (const CpuExtension *needed = NULL; (needed = cpu_next_extension(cpu, needed));) {
        text_add(text, " && CPU_FEATURE_ACTIVE(%s)", needed->libc_name);
        text_add(&names, " %s", needed->name);
    }
    text_add(text, ";\n}\n");
    text_add(
        text,
        "static const char WRONG_CPU[] = \"this CPU cannot run code for %s, which needs%s\";\n",
        cpu->name, text_string(&names));
}

/* Each of these two gives its part of MODEL. */
static const char *print_cpu_tables(Text *text, const Package *package) {
    const Model *model = &package->model;
    for (int i = 0; i < model->kernel_count; i++) {
        const char *name = cpu_kernel_name(text->arena, KERNEL_PREFIX, i);
        if (cpu_routine(package->kernels[i]).name) {
            text_add(text, "#define %s %s\n", name, cpu_routine(package->kernels[i]).name);
        }
        text_add(text, "CpuKernel %s;\n", name);
    }
    print_array(text, "void *const KERNELS", print_kernel, model, model->kernel_count);
    print_cpu_check(text, &package->cpu);
    return arena_format(text->arena,
                        ".plan.kernels = KERNELS, .threads = %d,\n"
                        ".suits_this_cpu = has_extensions, .wrong_cpu_message = WRONG_CPU",
                        package->threads);
}

static const char *print_cuda_tables(Text *text, const Model *model) {
    print_blob(text, "CUBIN", CUBIN_FILE, ".rodata");
    print_blob(text, "PTX", PTX_FILE, ".rodata");
    text_add(text, "static void *functions[%d];\n", model->kernel_count + 1);
    return ".cubin = CUBIN, .ptx = PTX, .functions = functions";
}

static void print_model(Text *text, const Model *model, const char *device_fields) {
    const Plan *plan = &model->plan;
    text_add(text, "static const Model MODEL = {\n");
    text_add(text, ".plan.slots = SLOTS, .plan.slot_count = %d,\n", plan->slot_count);
    text_add(text, ".plan.guards = GUARDS, .plan.guard_count = %d,\n", plan->guard_count);
    text_add(text, ".plan.buffers = BUFFERS, .plan.buffer_count = %d,\n", plan->buffer_count);
    text_add(text, ".plan.launches = LAUNCHES, .plan.launch_count = %d,\n", plan->launch_count);
    text_add(text, ".plan.input_count = %d, .plan.output_count = %d,\n", plan->input_count,
             plan->output_count);
    text_add(text, ".plan.workspace_bytes_slot = %d, .plan.scratch_bytes_slot = %d,\n",
             plan->workspace_bytes_slot, plan->scratch_bytes_slot);
    text_add(text, ".size_count = %d, .ports = PORTS, .kernel_count = %d,\n", model->size_count,
             model->kernel_count);
    text_add(text, ".state_count = %d, .first_state_capture = %d,\n", model->state_count,
             model->first_state_capture);
    text_add(text, ".faults = FAULTS, .fault_count = %d,\n", model->fault_count);
    text_add(text, ".weights = WEIGHTS, .weight_bytes = %zu, .capture_offsets = OFFSETS,\n",
             model->weight_bytes);
    text_add(text, "%s};\n", device_fields);
}

void print_tables(Text *text, const Package *package) {
    const Model *model = &package->model;
    const Plan *plan = &model->plan;
    print_array(text, "const Slot SLOTS", print_slot, model, plan->slot_count);
    print_array(text, "const PlanGuard GUARDS", print_guard, model, plan->guard_count);
    print_array(text, "const PlanBuffer BUFFERS", print_buffer, model, plan->buffer_count);
    print_array(text, "const Launch LAUNCHES", print_launch, model, plan->launch_count);
    print_array(text, "const Port PORTS", print_port, model, package->signature.tensors.count);
    print_array(text, "const ModelFault FAULTS", print_fault, model, model->fault_count);
    print_array(text, "const int64_t OFFSETS", print_offset, model, plan->capture_count);
    /* On x86-64 this section lies past all others, so gigabytes in it put no code out of reach. */
    print_blob(text, "WEIGHTS", WEIGHTS_FILE, cpu_is_x86(&package->cpu) ? ".lrodata" : ".rodata");
    print_model(text, model,
                package->device.type == TJ_CUDA ? print_cuda_tables(text, model)
                                                : print_cpu_tables(text, package));
}
