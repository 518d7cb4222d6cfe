"""XLA, through JAX. Images are channels-last, which is the layout of its CPU kernels."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from networks import Network, Tensor, Weights
from noise import Array
from peer_base import LEARNING_RATE, Peer
from workloads import Function, Random

# Each shape compiles anew, so batches of many sizes are padded to multiples of these.
BUCKETS = {"cpu": (4, 54), "cuda": (8, 108)}


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    kind = "cudnn" if query.dtype == jnp.bfloat16 else "xla"
    return jax.nn.dot_product_attention(
        query, key, value, mask=mask, is_causal=mask is None, implementation=kind
    )


def conv2d(x: Tensor, filters: Tensor, bias: Tensor | None, stride: int, groups: int) -> Tensor:
    padding = [(filters.shape[0] // 2,) * 2] * 2
    layouts = ("NHWC", "HWIO", "NHWC")
    y = jax.lax.conv_general_dilated(
        x, filters, (stride, stride), padding, None, None, layouts, groups
    )
    return y if bias is None else y + bias


def group_norm(x: Tensor, groups: int, weight: Tensor, bias: Tensor) -> Tensor:
    normalized = jax.nn.standardize(x.reshape(x.shape[0], groups, -1)).reshape(x.shape)
    return normalized * weight[:, None] + bias[:, None]


def halve_by_max(x: Tensor) -> Tensor:
    padding = [(0, 0), (1, 1), (1, 1), (0, 0)]
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return (jax.nn.standardize(x.astype(jnp.float32), epsilon=eps) * weight + bias).astype(x.dtype)


class XlaOps:
    def __init__(self) -> None:
        self.arange = jnp.arange
        self.attention = attention
        self.batch_norm = lambda x, mean, var, w, b: (
            (x - mean) * (jax.lax.rsqrt(var + 1e-5) * w) + b
        )
        self.chunk = jnp.split
        self.conv2d = conv2d
        self.cross_entropy = lambda x, t: (
            -jnp.take_along_axis(jax.nn.log_softmax(x), t[:, None], 1).mean()
        )
        self.embedding = lambda ids, table: table[ids]
        self.embedding_backward = lambda g, i, n: jnp.zeros((n, g.shape[1])).at[i].add(g)
        self.exp = jnp.exp
        self.gelu = lambda x: jax.nn.gelu(x, approximate=False)
        self.gelu_tanh = jax.nn.gelu
        self.group_norm = group_norm
        self.halve_by_max = halve_by_max
        self.image_mean = lambda x: x.mean((1, 2))
        self.layer_norm = layer_norm
        self.linear = lambda x, w, b: x @ w.T + b
        self.log_softmax = jax.nn.log_softmax
        self.maximum = jnp.maximum
        self.minimum = jnp.minimum
        self.pad_with_zeros = lambda x: jnp.pad(x, 1)
        self.relu = jax.nn.relu
        self.sigmoid = jax.nn.sigmoid
        self.silu = jax.nn.silu
        self.softmax = jax.nn.softmax
        self.sort = lambda x: jax.lax.sort_key_val(x, jnp.arange(x.size))
        self.sqrt = jnp.sqrt
        self.store = lambda cache, position, value: jax.lax.dynamic_update_slice_in_dim(
            cache, value, position[0], 1
        )
        self.tanh = jnp.tanh
        self.to_float = lambda x: x.astype(jnp.float32)


def adam(state: tuple[Weights, Weights, Weights, Tensor], gradients: Weights) -> Any:
    weights, means, squares, step = state
    step = step + 1
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
    squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradients)

    def update(weight: Tensor, mean: Tensor, square: Tensor) -> Tensor:
        spread = jnp.sqrt(square / (1 - 0.999**step)) + 1e-8
        return weight - LEARNING_RATE / (1 - 0.9**step) * mean / spread

    return jax.tree.map(update, weights, means, squares), means, squares, step


class Xla(Peer):
    version = f"JAX {jax.__version__}"

    def __init__(self, device: str) -> None:
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_default_matmul_precision", "highest")
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        self.device = device
        self.ops = XlaOps()
        self.generator = np.random.default_rng(0)
        self.traces: list[tuple[Any, Any]] = []  # since the last call of peak_bytes

    def jit(self, function: Function, donated: tuple[int, ...] = ()) -> Function:
        def noted(*inputs: Any) -> Any:
            shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), inputs)
            self.traces.append((jitted, shapes))
            return function(*inputs)

        jitted: Function = jax.jit(noted, donate_argnums=donated)
        return jitted

    def kernel(self, function: Function) -> Function:
        return self.jit(lambda *inputs: function(self.ops, *inputs))

    def network(self, network: Network, dtype: str) -> Function:
        def put_weight(array: Array) -> Tensor:
            laid_out = array.transpose(2, 3, 1, 0) if array.ndim == 4 else array
            return jax.device_put(laid_out.astype(jnp.dtype(dtype), copy=False))

        weights = jax.block_until_ready(jax.tree.map(put_weight, network.weights))
        if network.use == "training":
            return self.with_adam(network, weights)
        caches = range(3, len(network.batches[0]) + 1) if network.use == "decoding" else ()
        forward = self.jit(lambda *inputs: network.forward(self.ops, *inputs), tuple(caches))
        return lambda *inputs: forward(weights, *inputs)

    def with_adam(self, network: Network, weights: Weights) -> Function:
        def learn(state: Any, *batch: Tensor) -> Any:
            differentiate = jax.value_and_grad(lambda w: network.forward(self.ops, w, *batch)[0])
            loss, gradients = differentiate(state[0])
            return loss, adam(state, gradients)

        def zeros() -> Any:
            return jax.device_put(jax.tree.map(np.zeros_like, network.weights))

        jitted = self.jit(learn, (0,))
        state = weights, zeros(), zeros(), jax.device_put(np.float32(0))

        def step(*batch: Tensor) -> tuple[Tensor]:
            nonlocal state
            loss, state = jitted(state, *batch)
            return (loss,)

        return step

    def put(self, array: Array) -> Tensor:
        return jax.block_until_ready(jax.device_put(array))

    def put_batches(self, network: Network) -> list[list[Tensor]]:
        def prepared(array: Array) -> Array:
            if len(network.batches) > 1:
                steps = zip(array.shape, BUCKETS[self.device], strict=True)
                return np.pad(array, [(0, -size % step) for size, step in steps])
            is_image = array.ndim == 4 and network.use == "inference"
            return array.transpose(0, 2, 3, 1) if is_image else array

        batches = [[prepared(array) for array in batch] for batch in network.batches]
        return super().put_batches(replace(network, batches=batches))

    def fetch(self, tensor: Tensor) -> Array:
        array = np.asarray(tensor).astype(np.float32, copy=False)
        return array.transpose(0, 3, 1, 2) if array.ndim == 4 else array

    def draw(self, spec: Random, dtype: str) -> Tensor:
        """JAX would compile a generator for each shape, which is slower than a copy."""
        if spec.kind == "ids":
            return self.put(self.generator.integers(0, spec.limit, spec.shape))
        count = min(math.prod(spec.shape), 1 << 24)
        if spec.kind == "normal":
            values = self.generator.standard_normal(count, np.float32)
        else:
            values = self.generator.random(count, np.float32) + np.float32(0.1)
        return self.put(np.resize(values.astype(jnp.dtype(dtype)), spec.shape))

    def use_dtype(self, dtype: str) -> None:
        jax.config.update("jax_enable_x64", dtype == "float64")

    def wait(self, result: object) -> None:
        jax.block_until_ready(result)

    def peak_bytes(self, call: Callable[[], object]) -> int | None:
        call()
        traces = self.traces[:]
        needs = [jitted.lower(*shapes).compile().memory_analysis() for jitted, shapes in traces]
        self.traces.clear()
        return max(
            int(need.temp_size_in_bytes + need.output_size_in_bytes - need.alias_size_in_bytes)
            for need in needs
        )
