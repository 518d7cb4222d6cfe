/* The index group: its models, and checks in plain C. */
#pragma once

#include "reference.h"

#include <tracejit/tracejit.h>

tj_model model_unique_rows;
tj_model model_sort;
tj_model model_embedding_backward;

/* These exit if a result is wrong. */
void check_unique_rows(const array *inputs, tj_tensor *const *outputs);
void check_sort(const array *inputs, tj_tensor *const *outputs);

reference reference_embedding_backward;
