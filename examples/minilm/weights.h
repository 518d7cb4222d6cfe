/* The model's weights, from a safetensors file with the names of Hugging Face's BertModel. */
#pragma once

#include "model.h"

/* Dies if a tensor is missing or has the wrong shape. The tensors belong to the caller's scope. */
Weights weights_load(const char *path, int vocab_size, tj_device device);
