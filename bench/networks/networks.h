/* Workloads with weights, op for op as in networks.py. Each function fills in a trial. */
#pragma once

#include "trial.h"

void prepare_convolution(trial *t);
void prepare_minilm(trial *t);
void prepare_minilm_sizes(trial *t);
void prepare_resnet18(trial *t);
void prepare_gpt2(trial *t);
void prepare_decoding(trial *t);
void prepare_training(trial *t);
