#include "weights.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

enum {
    NAME_BYTES = 128
};

typedef struct {
    const char *path;
    tj_safetensors *file;
    tj_device device;
    const char *root;           /* what some files put before every name */
    char layer[NAME_BYTES / 4]; /* such as "h.3." */
} Loader;

static bool has_name_starting(const Loader *loader, const char *prefix) {
    for (size_t i = 0; i < tj_safetensors_count(loader->file); i++) {
        if (strncmp(tj_safetensors_name(loader->file, i), prefix, strlen(prefix)) == 0) {
            return true;
        }
    }
    return false;
}

/* A size of -1 takes any. Tracing would refuse a wrong shape too, but it could not name the file.
 */
static tj_tensor *load(const Loader *loader, const char *module, const char *parameter,
                       tj_shape shape) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s%s%s.%s", loader->root, loader->layer, module, parameter);
    tj_tensor *tensor = tj_safetensors_get(loader->file, name);
    require(tensor != NULL);
    if (tj_rank(tensor) != shape.rank) {
        die("%s: \"%s\" has rank %d, not %d", loader->path, name, tj_rank(tensor), shape.rank);
    }
    for (int dim = 0; dim < shape.rank; dim++) {
        int64_t found = tj_size_value(tj_dim(tensor, dim));
        int64_t expected = tj_size_value(shape.dims[dim]);
        if (expected >= 0 && found != expected) {
            die("%s: \"%s\" has size %" PRId64 " in dimension %d, not %" PRId64, loader->path, name,
                found, dim, expected);
        }
    }
    tensor = tj_to(tensor, (tj_options){.device = loader->device, .dtype = TJ_F32}, false);
    require(tensor != NULL);
    return tensor;
}

static Affine load_linear(const Loader *loader, const char *module, int inputs, int outputs) {
    return (Affine){
        .weight = load(loader, module, "weight", TJ_SHAPE(inputs, outputs)),
        .bias = load(loader, module, "bias", TJ_SHAPE(outputs)),
    };
}

static Affine load_norm(const Loader *loader, const char *module, int hidden) {
    return (Affine){
        .weight = load(loader, module, "weight", TJ_SHAPE(hidden)),
        .bias = load(loader, module, "bias", TJ_SHAPE(hidden)),
    };
}

static Layer load_layer(Loader loader, int index, int hidden) {
    snprintf(loader.layer, sizeof loader.layer, "h.%d.", index);
    return (Layer){
        .attention_norm = load_norm(&loader, "ln_1", hidden),
        .query_key_value = load_linear(&loader, "attn.c_attn", hidden, 3 * hidden),
        .attention_output = load_linear(&loader, "attn.c_proj", hidden, hidden),
        .mlp_norm = load_norm(&loader, "ln_2", hidden),
        .up = load_linear(&loader, "mlp.c_fc", hidden, 4 * hidden),
        .down = load_linear(&loader, "mlp.c_proj", 4 * hidden, hidden),
    };
}

static int count_layers(const Loader *loader) {
    for (int count = 0; count <= MAX_LAYERS; count++) {
        char prefix[NAME_BYTES];
        snprintf(prefix, sizeof prefix, "%sh.%d.", loader->root, count);
        if (count > 0 && !has_name_starting(loader, prefix)) {
            return count;
        }
    }
    die("%s: it has more than the %d layers of the largest GPT-2", loader->path, MAX_LAYERS);
}

Weights weights_load(const char *path, int64_t vocab_size, tj_device device) {
    Loader loader = {path, tj_safetensors_open(path), .device = device};
    require(loader.file != NULL);
    loader.root = has_name_starting(&loader, "transformer.") ? "transformer." : "";

    Weights weights = {.layer_count = count_layers(&loader)};
    weights.token_embeddings = load(&loader, "wte", "weight", TJ_SHAPE(vocab_size, -1));
    weights.hidden = (int)tj_size_value(tj_dim(weights.token_embeddings, 1));
    weights.position_embeddings =
        load(&loader, "wpe", "weight", TJ_SHAPE(POSITIONS, weights.hidden));
    weights.final_norm = load_norm(&loader, "ln_f", weights.hidden);
    for (int i = 0; i < weights.layer_count; i++) {
        weights.layers[i] = load_layer(loader, i, weights.hidden);
    }
    tj_safetensors_close(loader.file);
    return weights;
}
