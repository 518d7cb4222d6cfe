#include "tracer/ops/random_state.h"

#include <pthread.h>
#include <sys/random.h>

#include <tracejit/random.h>

#include "runtime/copy.h"
#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/stream_use.h"

enum {
    SEED,
    OFFSET,
    STATE_WORDS
};

enum {
    PLANE_SHIFT = 61,
    TURN_COUNT = 17
};

/* ---- In a graph. */

/* A state as it was before this trace's draws, and their number. Each draw reads that tensor, so
 * only the last of the sums in between is ever computed. */
typedef struct {
    NodeId base;
    int64_t draws;
} History;

/* {0, 1} */
static NodeId one_draw(tj_device device) {
    return iota(number_as_size(STATE_WORDS), device);
}

static History history_of(NodeId state) {
    const Graph *graph = current_trace()->graph;
    const Node *sum = graph_node(graph, state);
    const Node *step = sum->op == OP_ADD ? graph_arg(graph, sum, 1) : NULL;
    if (step && step->op == OP_MUL && graph_arg(graph, step, 0)->op == OP_IOTA &&
        graph_arg(graph, step, 1)->op == OP_CONSTANT) {
        return (History){sum->args[0], graph_arg(graph, step, 1)->word};
    }
    return (History){state, 0};
}

static NodeId word_of(NodeId state, int word) {
    NodeId slice = emit((Node){.op = OP_SLICE,
                               .args = &state,
                               .arg_count = 1,
                               .shape = &(Shape){1, {number_as_size(1)}},
                               .size = number_as_size(word),
                               .step = 1});
    return reshape(slice, &(Shape){0});
}

static void require_state(NodeId state) {
    if (dtype_of(state) != TJ_I64 || rank_of(state) != 1 ||
        !assume_constant(size_at(state, 0), STATE_WORDS)) {
        abandon(TJ_INVALID, "a random state is int64[2], but got %s%s",
                tj_dtype_name(dtype_of(state)), describe(state));
    }
}

NodeId random_bits(NodeId state, const Shape *shape, int plane) {
    require_state(state);
    History history = history_of(state);
    NodeId stream = binary(OP_ADD, word_of(history.base, OFFSET), integer(TJ_I64, history.draws));
    const Size *count = shape_numel(current_trace()->graph->sizes, shape);
    NodeId positions = reshape(iota(count, device_of(state)), shape);
    if (plane > 0) {
        positions = binary(OP_ADD, positions, integer(TJ_I64, (int64_t)plane << PLANE_SHIFT));
    }
    return ternary(OP_PHILOX, word_of(history.base, SEED), stream, positions);
}

static NodeId advance_body(const Arguments *in) {
    require_state(in->x);
    History history = history_of(in->x);
    NodeId draws = integer(TJ_I64, (int64_t)((uint64_t)history.draws + 1));
    return binary(OP_ADD, history.base, binary(OP_MUL, one_draw(device_of(in->x)), draws));
}

static NodeId new_state_body(const Arguments *in) {
    NodeId is_seed = with_number(OP_EQ, one_draw(in->call->is.device), SEED);
    return where(is_seed, in->x, integer(TJ_I64, 0));
}

tj_tensor *tj_random_state(uint64_t seed, tj_device device) {
    if (device_check("random_state", device) != TJ_OK) {
        return NULL;
    }
    return dispatch(&(Call){"random_state", new_state_body, TENSORS(tj_number_int((int64_t)seed)),
                            .is.device = device});
}

/* ---- Locks. An eager use of a state takes the turn that its address picks. */

typedef struct {
    pthread_mutex_t lock;
    StreamUses queued; /* on a GPU, the latest use, which one on another stream must wait for */
    const void *stream;
} Turn;

static Turn turns[TURN_COUNT];
static pthread_mutex_t defaults_lock;

static void reset_locks(void) {
    pthread_mutex_init(&defaults_lock, NULL);
    for (int i = 0; i < TURN_COUNT; i++) {
        pthread_mutex_init(&turns[i].lock, NULL);
    }
}

/* The thread that holds a lock does not live on in a forked child. */
static void create_locks(void) {
    reset_locks();
    pthread_atfork(NULL, NULL, reset_locks);
}

static void lock(pthread_mutex_t *mutex) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_locks);
    pthread_mutex_lock(mutex);
}

static Turn *take_turn(const tj_tensor *state) {
    Turn *turn = &turns[(uintptr_t)state->data % TURN_COUNT];
    lock(&turn->lock);
    if (state->device.type == TJ_CUDA &&
        turn->stream != cuda_stream_identity(state->device.index)) {
        stream_uses_wait(&turn->queued);
        turn->stream = cuda_stream_identity(state->device.index);
    }
    return turn;
}

/* ---- The default states: the CPU's, meta's, then each GPU's. They last as long as the process. */

static tj_tensor *default_states[2 + MAX_CUDA_DEVICES];
static uint64_t default_seed;
static bool is_seeded;

static tj_status reseed(tj_tensor *state) {
    Turn *turn = take_turn(state);
    tj_status status = copy_from_host(state, (uint64_t[STATE_WORDS]){[SEED] = default_seed});
    pthread_mutex_unlock(&turn->lock);
    return status;
}

static tj_tensor *new_default_state(tj_device device) {
    if (!is_seeded && getrandom(&default_seed, sizeof default_seed, 0) != sizeof default_seed) {
        fail(TJ_UNSUPPORTED, "the system gives no random seed; call tj_manual_seed");
        return NULL;
    }
    tj_tensor *state = tensor_allocate(TJ_I64, device, 1, &(int64_t){STATE_WORDS});
    if (state && reseed(state) != TJ_OK) {
        tj_release(state);
        return NULL;
    }
    return state;
}

/* Borrowed. */
static tj_tensor *default_state(tj_device device) {
    int index = device.type == TJ_CUDA ? 2 + device.index : device.type == TJ_META;
    tj_tensor **slot = &default_states[index];
    lock(&defaults_lock);
    tj_tensor *state = *slot = *slot ? *slot : new_default_state(device);
    pthread_mutex_unlock(&defaults_lock);
    return state;
}

tj_tensor *tj_default_random_state(tj_device device) {
    if (device_check("default_random_state", device) != TJ_OK) {
        return NULL;
    }
    return scope_adopt(tj_retain(default_state(device)));
}

tj_status tj_manual_seed(uint64_t seed) {
    tj_status status = refuse_in_trace("manual_seed", "a replay would not seed again");
    if (status != TJ_OK) {
        return status;
    }
    lock(&defaults_lock);
    default_seed = seed;
    is_seeded = true;
    for (int i = 0; i < LENGTH(default_states) && status == TJ_OK; i++) {
        status = default_states[i] ? reseed(default_states[i]) : TJ_OK;
    }
    pthread_mutex_unlock(&defaults_lock);
    return status;
}

/* ---- Drawing. */

static tj_tensor *draw_and_advance(const Call *call, tj_tensor *state) {
    tj_tensor *result = dispatch(call);
    Call advance = {call->name, advance_body, TENSORS(state), INTO(state)};
    return result && dispatch(&advance) ? result : NULL;
}

tj_tensor *dispatch_draw(const Call *call, tj_tensor **slot, tj_device device) {
    tj_tensor *state = *slot = *slot == TJ_NONE ? default_state(device) : *slot;
    if (check_operands(call) != TJ_OK || !state) {
        return NULL;
    }
    if (!device_equal(state->device, device)) {
        fail(TJ_INVALID, "%s: the random state is on %s, but the result on %s", call->name,
             device_label(state->device).text, device_label(device).text);
        return NULL;
    }
    if (current_trace()) {
        return draw_and_advance(call, state);
    }
    Turn *turn = take_turn(state);
    tj_tensor *result = draw_and_advance(call, state);
    if (result && device.type == TJ_CUDA &&
        stream_uses_mark(&turn->queued, device.index) != TJ_OK &&
        cuda_wait(device.index) != TJ_OK) {
        result = NULL;
    }
    pthread_mutex_unlock(&turn->lock);
    return result;
}
