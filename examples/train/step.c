/* No call is checked here: any failure inside a trace fails the trace. */
#include "step.h"

static const double BETA1 = 0.9;
static const double BETA2 = 0.999;
static const double EPSILON = 1e-8;

/* The averages start at zero, and so fall short by this factor. */
static tj_tensor *shortfall(double beta, tj_tensor *step) {
    return tj_sub(1, tj_pow(beta, tj_cast(step, TJ_F64)));
}

static tj_tensor *update_average(tj_tensor *average, double beta, tj_tensor *value) {
    return tj_add_(tj_mul_(average, beta), tj_mul(value, 1 - beta));
}

static void adam(State *state, tj_tensor *const *gradients, tj_tensor *learning_rate) {
    tj_add_(state->step, 1);
    tj_tensor *step_size = tj_div(learning_rate, shortfall(BETA1, state->step));
    tj_tensor *correction = tj_rsqrt(shortfall(BETA2, state->step));
    for (size_t i = 0; i < state->parameter_count; i++) {
        tj_tensor *mean = update_average(state->means[i], BETA1, gradients[i]);
        tj_tensor *square = update_average(state->squares[i], BETA2, tj_square(gradients[i]));
        tj_tensor *spread = tj_add(tj_mul(tj_sqrt(square), correction), EPSILON);
        tj_sub_(state->parameters[i], tj_mul(tj_div(mean, spread), step_size));
    }
}

void train_step(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    State *state = user;
    tj_tensor *loss = model_loss(&state->model, inputs[INPUT_TOKENS], inputs[INPUT_TARGETS]);
    tj_tensor *gradients[MAX_PARAMETERS];
    tj_grad(loss, state->parameters, state->parameter_count, gradients);
    adam(state, gradients, inputs[INPUT_LEARNING_RATE]);
    outputs[0] = loss;
}
