/* Captures that share storage, or whose memory overlaps, form a region that is stored once. */
#include "formats/graph_weights.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/safetensors_header.h"
#include "ir/graph_names.h"
#include "ir/literal.h"
#include "runtime/copy.h"
#include "runtime/device.h"

enum {
    MAX_INLINE_ELEMENTS = 16
};

typedef struct Region {
    tj_device device;
    uintptr_t begin;
    uintptr_t end;
    struct Region *merged_into;
    LIST(int) captures;
} Region;

static uintptr_t end_of(const tj_tensor *t) {
    return (uintptr_t)t->data + tensor_span_bytes(t);
}

static void cover(Region *region, uintptr_t begin, uintptr_t end) {
    region->begin = begin < region->begin ? begin : region->begin;
    region->end = end > region->end ? end : region->end;
}

static int compare_regions(const void *first, const void *second) {
    const Region *a = *(Region *const *)first;
    const Region *b = *(Region *const *)second;
    if (!device_equal(a->device, b->device)) {
        return memcmp(&a->device, &b->device, sizeof a->device);
    }
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static void merge_overlapping(Region **regions, int count) {
    if (count < 2) {
        return;
    }
    qsort(regions, (size_t)count, sizeof *regions, compare_regions);
    Region *open = regions[0];
    for (int i = 1; i < count; i++) {
        if (device_equal(open->device, regions[i]->device) && regions[i]->begin < open->end) {
            cover(open, regions[i]->begin, regions[i]->end);
            regions[i]->merged_into = open;
        } else {
            open = regions[i];
        }
    }
}

/* For each capture; NULL for one with no memory to share. */
static Region **find_regions(const Graph *graph) {
    Arena *arena = graph->arena;
    Region **regions = NEW(arena, Region *, graph->captures.count);
    LIST(Region *) distinct = {0};
    Table by_storage = {0};
    for (int i = 0; i < graph->captures.count; i++) {
        const tj_tensor *t = graph->captures.items[i];
        if (!t->storage || layout_numel(&t->layout) == 0) {
            continue;
        }
        TableValue *entry = table_at_pointer(arena, &by_storage, t->storage);
        regions[i] = (Region *)entry->pointer;
        if (!regions[i]) {
            regions[i] = COPY(arena, &((Region){t->device, .begin = UINTPTR_MAX}), 1);
            entry->pointer = regions[i];
            PUSH(arena, distinct, regions[i]);
        }
        cover(regions[i], (uintptr_t)t->data, end_of(t));
    }
    merge_overlapping(distinct.items, distinct.count);
    for (int i = 0; i < graph->captures.count; i++) {
        if (regions[i]) {
            regions[i] = regions[i]->merged_into ? regions[i]->merged_into : regions[i];
            PUSH(arena, regions[i]->captures, i);
        }
    }
    return regions;
}

static const char *inline_text(Arena *arena, const tj_tensor *t) {
    int64_t elements[2 * MAX_INLINE_ELEMENTS];
    tj_dtype part = dtype_of_parts(t->dtype);
    int64_t count = layout_numel(&t->layout) * (part == t->dtype ? 1 : 2);
    abandon_on_error(count > 0 ? copy_to_host(t, elements) : TJ_OK);
    Text text = {.arena = arena};
    text_add(&text, "[");
    for (int64_t i = 0; i < count; i++) {
        const char *element = (const char *)elements + (size_t)i * tj_dtype_size(part);
        text_add(&text, "%s", i ? ", " : "");
        word_print(&text, part, word_of_element(part, element));
    }
    text_add(&text, "]");
    return text_string(&text);
}

static tj_tensor *member(const Graph *graph, const Region *region, int position) {
    return graph->captures.items[region->captures.items[position]];
}

/* Whether the tensor can be stored as it is, for the whole region. One that is alone leaves its
 * gaps behind, which may hold anything. */
static bool stands_for(const tj_tensor *t, const Region *region) {
    if (region->captures.count == 1 && layout_span(&t->layout) > layout_numel(&t->layout)) {
        return true;
    }
    return layout_is_row_major(&t->layout) && (uintptr_t)t->data == region->begin &&
           end_of(t) == region->end;
}

/* The dtype of all the region's tensors, or else bytes. A .safetensors file has no complex128. */
static tj_dtype common_dtype(const Graph *graph, const Region *region) {
    tj_dtype dtype = member(graph, region, 0)->dtype;
    for (int i = 0; i < region->captures.count; i++) {
        const tj_tensor *t = member(graph, region, i);
        if (t->dtype != dtype || ((uintptr_t)t->data - region->begin) % tj_dtype_size(dtype)) {
            return TJ_U8;
        }
    }
    return dtype == TJ_C128 ? TJ_U8 : dtype;
}

static tj_tensor *whole_region(const Graph *graph, const Region *region) {
    tj_dtype dtype = common_dtype(graph, region);
    for (int i = 0; i < region->captures.count; i++) {
        tj_tensor *t = member(graph, region, i);
        if (t->dtype == dtype && stands_for(t, region)) {
            return t;
        }
    }
    int64_t length = (int64_t)((region->end - region->begin) / tj_dtype_size(dtype));
    Layout flat = layout_row_major(1, &length);
    return arena_adopt(graph->arena,
                       tensor_new(dtype, region->device, &flat, NULL, (void *)region->begin));
}

static const char *stored_text(Arena *arena, const char *key, const tj_tensor *t,
                               const tj_tensor *whole) {
    Text text = {.arena = arena};
    text_add(&text, "%s", quoted(arena, key));
    if (t == whole) {
        return text_string(&text);
    }
    text_add(&text, " offset=%" PRIuPTR, (uintptr_t)t->data - (uintptr_t)whole->data);
    if (!layout_is_row_major(&t->layout)) {
        for (int d = 0; d < t->layout.rank; d++) {
            text_add(&text, "%s%" PRId64, d ? ", " : " strides=[", t->layout.strides[d]);
        }
        text_add(&text, "]");
    }
    return text_string(&text);
}

/* A region takes the name of its first tensor, if a .safetensors header is sure to accept that. */
static const char **choose_keys(const Graph *graph, Region *const *regions, int count) {
    const char **names = NEW(graph->arena, const char *, graph->captures.count);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        if (node->op == OP_CAPTURE && node->name && is_plain_name(node->name) &&
            strcmp(node->name, SAFETENSORS_METADATA_KEY) != 0) {
            names[node->index] = node->name;
        }
    }
    WantedName *wanted = NEW(graph->arena, WantedName, count);
    for (int i = 0; i < count; i++) {
        wanted[i].given = names[regions[i]->captures.items[0]];
        wanted[i].fallback = arena_format(graph->arena, "weight%d", i);
    }
    return names_make_unique(graph->arena, wanted, count);
}

static void store_regions(const Graph *graph, Region *const *regions, StoredWeights *weights) {
    weights->keys = choose_keys(graph, regions, weights->count);
    weights->tensors = NEW(graph->arena, tj_tensor *, weights->count);
    for (int i = 0; i < weights->count; i++) {
        weights->tensors[i] = whole_region(graph, regions[i]);
        for (int j = 0; j < regions[i]->captures.count; j++) {
            weights->captures[regions[i]->captures.items[j]] = stored_text(
                graph->arena, weights->keys[i], member(graph, regions[i], j), weights->tensors[i]);
        }
    }
}

StoredWeights weights_arrange(const Graph *graph) {
    StoredWeights weights = {.captures = NEW(graph->arena, const char *, graph->captures.count)};
    Region **regions = find_regions(graph);
    Region **stored = NEW(graph->arena, Region *, graph->captures.count);
    for (int i = 0; i < graph->captures.count; i++) {
        const tj_tensor *t = graph->captures.items[i];
        if (t->device.type == TJ_META) {
            abandon(TJ_INVALID, "the graph captured a meta tensor, which has no data to save");
        }
        bool is_small = layout_numel(&t->layout) <= MAX_INLINE_ELEMENTS;
        if (!regions[i] || (is_small && regions[i]->captures.count == 1)) {
            weights.captures[i] = inline_text(graph->arena, t);
        } else if (regions[i]->captures.items[0] == i) {
            stored[weights.count++] = regions[i];
        }
    }
    store_regions(graph, stored, &weights);
    return weights;
}
