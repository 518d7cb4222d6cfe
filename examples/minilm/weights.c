#include "weights.h"

#include <inttypes.h>
#include <stdio.h>

#include "support.h"

enum {
    NAME_BYTES = 128
};

typedef struct {
    const char *path;
    tj_safetensors *file;
    tj_device device;
    char prefix[NAME_BYTES / 2]; /* of the names that are being loaded */
} Loader;

/* Tracing would refuse a wrong shape too, but it could not name the file or the tensor. */
static void check_shape(const Loader *loader, const char *name, tj_tensor *tensor, tj_shape shape) {
    if (tj_rank(tensor) != shape.rank) {
        die("%s: tensor \"%s\" has rank %d, not %d", loader->path, name, tj_rank(tensor),
            shape.rank);
    }
    for (int dim = 0; dim < shape.rank; dim++) {
        int64_t found = tj_size_value(tj_dim(tensor, dim));
        int64_t expected = tj_size_value(shape.dims[dim]);
        if (found != expected) {
            die("%s: tensor \"%s\" has size %" PRId64 " in dimension %d, but all-MiniLM-L6-v2 with "
                "this vocabulary needs %" PRId64,
                loader->path, name, found, dim, expected);
        }
    }
}

static tj_tensor *load(const Loader *loader, const char *module, const char *parameter,
                       tj_shape shape) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s.%s.%s", loader->prefix, module, parameter);
    tj_tensor *mapped = tj_safetensors_get(loader->file, name);
    require(mapped != NULL);
    check_shape(loader, name, mapped, shape);
    tj_tensor *tensor =
        tj_to(mapped, (tj_options){.device = loader->device, .dtype = TJ_F32}, false);
    require(tensor != NULL);
    return tensor;
}

static tj_tensor *load_table(const Loader *loader, const char *module, int rows) {
    return load(loader, module, "weight", TJ_SHAPE(rows, HIDDEN));
}

static Affine load_linear(const Loader *loader, const char *module, int inputs, int outputs) {
    return (Affine){
        .weight = load(loader, module, "weight", TJ_SHAPE(outputs, inputs)),
        .bias = load(loader, module, "bias", TJ_SHAPE(outputs)),
    };
}

static Affine load_norm(const Loader *loader, const char *module) {
    return (Affine){
        .weight = load(loader, module, "weight", TJ_SHAPE(HIDDEN)),
        .bias = load(loader, module, "bias", TJ_SHAPE(HIDDEN)),
    };
}

static Layer load_layer(Loader loader, int index) {
    snprintf(loader.prefix, sizeof loader.prefix, "encoder.layer.%d", index);
    return (Layer){
        .query = load_linear(&loader, "attention.self.query", HIDDEN, HIDDEN),
        .key = load_linear(&loader, "attention.self.key", HIDDEN, HIDDEN),
        .value = load_linear(&loader, "attention.self.value", HIDDEN, HIDDEN),
        .attention_output = load_linear(&loader, "attention.output.dense", HIDDEN, HIDDEN),
        .attention_norm = load_norm(&loader, "attention.output.LayerNorm"),
        .up = load_linear(&loader, "intermediate.dense", HIDDEN, INTERMEDIATE),
        .down = load_linear(&loader, "output.dense", INTERMEDIATE, HIDDEN),
        .output_norm = load_norm(&loader, "output.LayerNorm"),
    };
}

/* A deeper model, such as all-MiniLM-L12-v2, would pass every other check. */
static void refuse_further_layers(const Loader *loader) {
    for (size_t i = 0; i < tj_safetensors_count(loader->file); i++) {
        const char *name = tj_safetensors_name(loader->file, i);
        int layer;
        if (sscanf(name, "encoder.layer.%4d.", &layer) == 1 && layer >= LAYERS) {
            die("%s: tensor \"%s\" lies past the %d layers of all-MiniLM-L6-v2", loader->path, name,
                LAYERS);
        }
    }
}

Weights weights_load(const char *path, int vocab_size, tj_device device) {
    Loader loader = {path, tj_safetensors_open(path), device, "embeddings"};
    require(loader.file != NULL);
    refuse_further_layers(&loader);
    Weights weights = {
        .word_embeddings = load_table(&loader, "word_embeddings", vocab_size),
        .position_embeddings = load_table(&loader, "position_embeddings", POSITIONS),
        .type_embeddings = load_table(&loader, "token_type_embeddings", TOKEN_TYPES),
        .embedding_norm = load_norm(&loader, "LayerNorm"),
    };
    for (int i = 0; i < LAYERS; i++) {
        weights.layers[i] = load_layer(loader, i);
    }
    tj_safetensors_close(loader.file);
    return weights;
}
