/* Random states: reading one in an op's body, and moving it on. */
#pragma once

#include "tracer/ops/build.h"

/* 32 random bits for each element. An element that needs more takes planes 1 to 3 as well. */
NodeId random_bits(NodeId state, const Shape *shape, int plane);

/* Dispatches the call with `state`, or the default one of `device`, in place of the tensor that
 * `slot` points to, and then adds 1 to the state's offset. */
tj_tensor *dispatch_draw(const Call *call, tj_tensor **slot, tj_device device);
