"""Workloads with weights, op for op as in networks/, on the ops of any peer."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from noise import Array, Noise

Tensor = Any  # PyTorch's or JAX's
Ops = Any  # a peer's ops, under the names that the workloads use
Weights = Mapping[str, Tensor]

NEW_TOKENS = 64
HEAD_SIZE = 64


@dataclass(frozen=True)
class Network:
    """`forward` takes the ops, the weights and a batch, and gives a tuple.

    In training its one result is the loss. In decoding it takes a token, its position and the
    caches, and gives the logits, the next token and the caches.
    """

    forward: Callable[..., tuple[Tensor, ...]]
    weights: dict[str, Array]
    batches: list[list[Array]]
    use: Literal["inference", "training", "decoding"] = "inference"


class Builder(Noise):
    def __init__(self) -> None:
        super().__init__()
        self.weights: dict[str, Array] = {}

    def table(self, name: str, rows: int, width: int) -> None:
        self.weights[name] = self.weight((rows, width), width)

    def linear(self, name: str, inputs: int, outputs: int, transposed: bool = False) -> None:
        self.weights[name] = self.weight(
            (inputs, outputs) if transposed else (outputs, inputs), inputs
        )
        self.weights[f"{name}_bias"] = self.vector(outputs, 0)

    def norm(self, name: str, width: int) -> None:
        self.weights[name] = self.vector(width, 1)
        self.weights[f"{name}_bias"] = self.vector(width, 0)

    def filters(self, name: str, depth: int, count: int, kernel: int) -> None:
        self.weights[name] = self.weight((count, depth, kernel, kernel), depth * kernel * kernel)


def linear(o: Ops, w: Weights, name: str, x: Tensor) -> Tensor:
    return o.linear(x, w[name], w[f"{name}_bias"])


def layer_norm(o: Ops, w: Weights, name: str, x: Tensor, eps: float = 1e-5) -> Tensor:
    return o.layer_norm(x, w[name], w[f"{name}_bias"], eps)


def split_heads(x: Tensor, head_size: int) -> Tensor:
    return x.reshape(x.shape[0], x.shape[1], -1, head_size)


# ---- One convolution.


class Convolution(NamedTuple):
    channels: int
    filters: int
    size: int
    kernel: int
    stride: int
    groups: int

    def flops(self, rows: int) -> int:
        results = rows * self.filters * (self.size // self.stride) ** 2
        return 2 * results * self.channels // self.groups * self.kernel**2

    def network(self, rows: int) -> Network:
        stride, groups = self.stride, self.groups

        def forward(o: Ops, w: Weights, x: Tensor) -> tuple[Tensor]:
            return (o.conv2d(x, w["filters"], w["bias"], stride, groups),)

        b = Builder()
        b.filters("filters", self.channels // groups, self.filters, self.kernel)
        b.weights["bias"] = b.vector(self.filters, 0)
        images = b.tensor((rows, self.channels, self.size, self.size), 0, 1)
        return Network(forward, b.weights, [[images]])


# ---- MiniLM.

MINILM_WORDS = 30522
MINILM_SIZES = [(8 - i % 8, 107 - i * 37 % 100) for i in range(100)]


def encode(o: Ops, w: Weights, ids: Tensor, mask: Tensor) -> tuple[Tensor]:
    x = o.embedding(ids, w["words"]) + w["types"][0] + w["positions"][: ids.shape[1]]
    x = layer_norm(o, w, "norm", x, 1e-12)
    for i in range(6):
        query = split_heads(linear(o, w, f"query{i}", x), 32)
        key = split_heads(linear(o, w, f"key{i}", x), 32)
        value = split_heads(linear(o, w, f"value{i}", x), 32)
        heads = o.attention(query, key, value, mask[:, None, None, :]).reshape(x.shape)
        x = layer_norm(o, w, f"attention_norm{i}", x + linear(o, w, f"output{i}", heads), 1e-12)
        update = linear(o, w, f"down{i}", o.gelu(linear(o, w, f"up{i}", x)))
        x = layer_norm(o, w, f"output_norm{i}", x + update, 1e-12)
    is_real = o.to_float(mask[:, :, None])
    mean = (x * is_real).sum(1) / is_real.sum(1)
    return (mean / o.sqrt((mean * mean).sum(-1))[:, None].clip(min=1e-12),)


def sentences(stream: Noise, rows: int, length: int) -> list[Array]:
    ids = stream.ids((rows, length), MINILM_WORDS)
    return [ids, np.arange(length) + np.arange(rows)[:, None] < length]


def minilm_builder() -> Builder:
    b = Builder()
    for name, rows in ("words", MINILM_WORDS), ("positions", 512), ("types", 2):
        b.table(name, rows, 384)
    b.norm("norm", 384)
    for i in range(6):
        for name in "query", "key", "value", "output":
            b.linear(f"{name}{i}", 384, 384)
        b.norm(f"attention_norm{i}", 384)
        b.linear(f"up{i}", 384, 1536)
        b.linear(f"down{i}", 1536, 384)
        b.norm(f"output_norm{i}", 384)
    return b


def minilm() -> Network:
    b = minilm_builder()
    return Network(encode, b.weights, [sentences(b, 1, 128)])


def minilm_sizes() -> Network:
    b = minilm_builder()
    return Network(encode, b.weights, [sentences(b, *size) for size in MINILM_SIZES])


# ---- ResNet-18.

BLOCK_STRIDES = [1, 1, 2, 1, 2, 1, 2, 1]


def add_unit(b: Builder, name: str, channels: int, filters: int, kernel: int) -> None:
    b.filters(name, channels, filters, kernel)
    for role, centre in ("scale", 1), ("bias", 0), ("mean", 0), ("variance", 1):
        b.weights[f"{name}_{role}"] = b.vector(filters, centre)


def unit(o: Ops, w: Weights, name: str, x: Tensor, stride: int) -> Tensor:
    x = o.conv2d(x, w[name], None, stride, 1)
    return o.batch_norm(x, *[w[f"{name}_{role}"] for role in ("mean", "variance", "scale", "bias")])


def classify(o: Ops, w: Weights, x: Tensor) -> tuple[Tensor]:
    x = o.halve_by_max(o.relu(unit(o, w, "stem", x, 2)))
    for i, stride in enumerate(BLOCK_STRIDES):
        update = unit(o, w, f"second{i}", o.relu(unit(o, w, f"first{i}", x, stride)), 1)
        x = o.relu(update + (unit(o, w, f"shortcut{i}", x, stride) if stride > 1 else x))
    return (linear(o, w, "head", o.image_mean(x)),)


def resnet18() -> Network:
    b = Builder()
    channels = 64
    add_unit(b, "stem", 3, channels, 7)
    for i, stride in enumerate(BLOCK_STRIDES):
        add_unit(b, f"first{i}", channels, channels * stride, 3)
        add_unit(b, f"second{i}", channels * stride, channels * stride, 3)
        if stride > 1:
            add_unit(b, f"shortcut{i}", channels, channels * stride, 1)
        channels *= stride
    b.linear("head", channels, 1000)
    return Network(classify, b.weights, [[b.tensor((1, 3, 224, 224), 0, 1)]])


# ---- GPT-2, and a small one to train.


class Transformer(NamedTuple):
    layers: int
    hidden: int
    words: int
    positions: int

    def flops(self, rows: int, length: int, visible: float = 0.5) -> float:
        """Without a head. `visible` is the share of the keys that a query attends to."""
        per_token = 24 * self.hidden**2 + 4 * self.hidden * length * visible
        return self.layers * rows * length * per_token

    def builder(self) -> Builder:
        b = Builder()
        b.table("words", self.words, self.hidden)
        b.table("positions", self.positions, self.hidden)
        for i in range(self.layers):
            b.norm(f"attention_norm{i}", self.hidden)
            b.linear(f"query_key_value{i}", self.hidden, 3 * self.hidden, transposed=True)
            b.linear(f"output{i}", self.hidden, self.hidden, transposed=True)
            b.norm(f"mlp_norm{i}", self.hidden)
            b.linear(f"up{i}", self.hidden, 4 * self.hidden, transposed=True)
            b.linear(f"down{i}", 4 * self.hidden, self.hidden, transposed=True)
        b.norm("norm", self.hidden)
        return b


MINILM = Transformer(6, 384, MINILM_WORDS, 512)
GPT2 = Transformer(12, 768, 50257, 1024)
LEARNER = Transformer(4, 256, 4096, 128)


def dense(o: Ops, w: Weights, name: str, x: Tensor) -> Tensor:
    """GPT-2 stores its weights as [inputs, outputs]."""
    return o.linear(x, w[name].T, w[f"{name}_bias"])


def query_key_value(o: Ops, w: Weights, i: int, x: Tensor) -> list[Tensor]:
    projected = dense(o, w, f"query_key_value{i}", layer_norm(o, w, f"attention_norm{i}", x))
    return [split_heads(part, HEAD_SIZE) for part in o.chunk(projected, 3, -1)]


def finish_layer(o: Ops, w: Weights, i: int, x: Tensor, heads: Tensor) -> Tensor:
    x = x + dense(o, w, f"output{i}", heads.reshape(x.shape))
    widened = o.gelu_tanh(dense(o, w, f"up{i}", layer_norm(o, w, f"mlp_norm{i}", x)))
    return x + dense(o, w, f"down{i}", widened)


def final_states(layers: int, o: Ops, w: Weights, tokens: Tensor) -> tuple[Tensor]:
    x = o.embedding(tokens, w["words"]) + w["positions"][: tokens.shape[1]]
    for i in range(layers):
        x = finish_layer(o, w, i, x, o.attention(*query_key_value(o, w, i, x), None))
    return (layer_norm(o, w, "norm", x),)


def loss(o: Ops, w: Weights, tokens: Tensor, targets: Tensor) -> tuple[Tensor]:
    (states,) = final_states(LEARNER.layers, o, w, tokens)
    logits = states.reshape(-1, states.shape[-1]) @ w["words"].T
    return (o.cross_entropy(logits, targets.reshape(-1)),)


def decode(
    o: Ops, w: Weights, token: Tensor, position: Tensor, *caches: Tensor
) -> tuple[Tensor, ...]:
    x = (o.embedding(token, w["words"]) + o.embedding(position, w["positions"]))[None]
    mask = (o.arange(NEW_TOKENS) <= position)[None, None, None]
    updated = []
    for i in range(GPT2.layers):
        query, key, value = query_key_value(o, w, i, x)
        keys = o.store(caches[2 * i], position, key)
        values = o.store(caches[2 * i + 1], position, value)
        updated += [keys, values]
        x = finish_layer(o, w, i, x, o.attention(query, keys, values, mask))
    logits = layer_norm(o, w, "norm", x[0]) @ w["words"].T
    return logits, logits.argmax(1), *updated


def gpt2() -> Network:
    b = GPT2.builder()
    return Network(partial(final_states, GPT2.layers), b.weights, [[b.ids((8, 1024), GPT2.words)]])


def training(rows: int) -> Network:
    b = LEARNER.builder()
    batch = [b.ids((rows, LEARNER.positions), LEARNER.words) for _ in ("tokens", "targets")]
    return Network(loss, b.weights, [batch], "training")


def training_flops(rows: int) -> float:
    head = 2 * math.prod((rows, LEARNER.positions, LEARNER.hidden, LEARNER.words))
    return 3 * (LEARNER.flops(rows, LEARNER.positions) + head)


def decoding() -> Network:
    b = GPT2.builder()
    shape = (1, NEW_TOKENS, GPT2.hidden // HEAD_SIZE, HEAD_SIZE)
    caches = [np.zeros(shape, np.float32) for _ in range(2 * GPT2.layers)]
    batch = [b.ids((1,), GPT2.words), np.zeros(1, np.int64), *caches]
    return Network(decode, b.weights, [batch], "decoding")


def decoding_bytes() -> int:
    return 4 * NEW_TOKENS * GPT2.hidden * (12 * GPT2.layers * GPT2.hidden + GPT2.words)
