#include "formats/onnx/importers/importers.h"

static tj_tensor *loss_of(const OnnxNode *node, tj_tensor *log_probabilities) {
    tj_reduction reduction = attribute_is(node, "reduction", "none")  ? TJ_REDUCTION_NONE
                             : attribute_is(node, "reduction", "sum") ? TJ_REDUCTION_SUM
                                                                      : TJ_REDUCTION_MEAN;
    return tj_nll_loss_with(log_probabilities, tj_cast(input_at(node, 1), TJ_I64),
                            optional_input(node, 2), int_attribute(node, "ignore_index", INT64_MIN),
                            reduction);
}

static tj_tensor *likelihood_loss(OnnxNode *node) {
    return loss_of(node, input_at(node, 0));
}

static tj_tensor *cross_entropy_loss(OnnxNode *node) {
    node->outputs[1] = tj_log_softmax(input_at(node, 0), 1);
    return loss_of(node, node->outputs[1]);
}

#define ATTRIBUTES "ignore_index reduction=none|sum|mean"

const Importer LOSS_IMPORTERS[] = {
    {"NegativeLogLikelihoodLoss", likelihood_loss, 3, .attributes = ATTRIBUTES},
    {"SoftmaxCrossEntropyLoss", cross_entropy_loss, 3, .attributes = ATTRIBUTES},
    {0},
};
