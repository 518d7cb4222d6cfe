"""The suite as the peers run it. suite.c has the same for TraceJIT."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import networks
from networks import Convolution, Network, Ops, Tensor

Function = Callable[..., Any]


class Random(NamedTuple):
    """An input, which each peer draws on its own device."""

    kind: Literal["normal", "positive", "ids"]
    shape: tuple[int, ...]
    limit: int = 0


class Kernel(NamedTuple):
    """`function` takes the ops and the inputs."""

    function: Function
    inputs: tuple[Random, ...]


@dataclass(frozen=True)
class Workload:
    group: str
    work: Kernel | Callable[[], Network]
    dtype: str = "float32"
    flops: float = 0  # of its matmuls and convolutions
    weight_bytes: int = 0  # that a call must read, where those bound it


def normal(*shape: int) -> Random:
    return Random("normal", shape)


def positive(*shape: int) -> Random:
    return Random("positive", shape)


def ids(limit: int, *shape: int) -> Random:
    return Random("ids", shape, limit)


def kernel(function: Function, *inputs: Random) -> Kernel:
    return Kernel(function, inputs)


def lstm_cell(o: Ops, gates: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    h = c.shape[1]
    i, f, g, out = (gates[:, k * h : (k + 1) * h] for k in range(4))
    c = o.sigmoid(f) * c + o.sigmoid(i) * o.tanh(g)
    return o.sigmoid(out) * o.tanh(c), c


def box_iou(o: Ops, a: Tensor, b: Tensor) -> Tensor:
    low = o.maximum(a[:, None, :2], b[None, :, :2])
    high = o.minimum(a[:, None, :2] + a[:, None, 2:], b[None, :, :2] + b[None, :, 2:])
    side = o.relu(high - low)
    both = side[..., 0] * side[..., 1]
    return both / ((a[:, 2] * a[:, 3])[:, None] + (b[:, 2] * b[:, 3])[None, :] - both)


def adam(o: Ops, p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return p - 1e-3 * m / (o.sqrt(v) + 1e-8), m, v


def chain(o: Ops, x: Tensor, y: Tensor) -> Tensor:
    for _ in range(5):
        x = o.tanh(x * y + 0.5) - y
    return x


def mlp(
    o: Ops, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor, w3: Tensor, b3: Tensor
) -> Tensor:
    return o.softmax(o.relu(o.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3)


def stencil(o: Ops, x: Tensor) -> Tensor:
    p = o.pad_with_zeros(x)
    return (p[:-2, 1:-1] + p[2:, 1:-1]) + (p[1:-1, :-2] + p[1:-1, 2:]) - 4 * x


def matmul(group: str, rows: int, size: int, dtype: str = "float32") -> Workload:
    work = kernel(lambda o, a, b: a @ b, normal(rows, size), normal(size, size))
    return Workload(group, work, dtype, flops=2 * rows * size * size)


def fused(r: int) -> dict[str, Kernel]:
    tokens = normal(8192 * r, 768)
    values = normal(r << 22)
    return {
        "bias_gelu": kernel(lambda o, x, b: o.gelu(x + b), normal(2048 * r, 4096), normal(4096)),
        "lstm_cell": kernel(lstm_cell, normal(2048 * r, 4096), normal(2048 * r, 1024)),
        "box_iou": kernel(box_iou, positive(2048 * r, 4), positive(4096, 4)),
        "adam": kernel(adam, values, values, values, positive(r << 22)),
        "transpose_add": kernel(
            lambda o, a, b: a + b.T, normal(2048 * r, 4096), normal(4096, 2048 * r)
        ),
        "softmax": kernel(
            lambda o, x, m: o.softmax(x * 0.125 + m), normal(4096 * r, 2048), normal(2048)
        ),
        "add_layer_norm": kernel(
            lambda o, x, y, w, b: o.layer_norm(x + y, w, b, 1e-5),
            tokens,
            tokens,
            normal(768),
            normal(768),
        ),
        "cross_entropy": kernel(
            lambda o, x, t: o.cross_entropy(x, t), normal(256 * r, 50257), ids(50257, 256 * r)
        ),
        "column_sum": kernel(lambda o, x: (x * x).sum(0), normal(16384 * r, 1024)),
        "mse": kernel(lambda o, x, y: ((x - y) ** 2).mean(), normal(r << 23), normal(r << 23)),
    }


def small() -> dict[str, Kernel]:
    hidden = normal(64, 128), normal(128), normal(128, 128), normal(128)
    return {
        "chain": kernel(chain, normal(1024), normal(1024)),
        "mlp": kernel(mlp, normal(1, 64), *hidden, normal(128, 10), normal(10)),
    }


def index(r: int) -> dict[str, Kernel]:
    return {
        "unique_rows": kernel(lambda o, x: o.unique_rows(x), ids(2, 1000, 1000)),
        "sort": kernel(lambda o, x: o.sort(x), normal(r * r << 18)),
        "embedding_backward": kernel(
            lambda o, g, i: o.embedding_backward(g, i, 50257),
            normal(4096 * r, 768),
            ids(50257, 4096 * r),
        ),
    }


def pdist(r: int) -> dict[str, Kernel]:
    sizes = [(16, 16), (16, 1024), (1024, 16), (1024, 1024), (2048, 2048)]
    sizes += [(4096, 4096)] if r > 1 else []
    return {f"pdist_{n}x{m}": kernel(lambda o, x: o.pdist(x), normal(n, m)) for n, m in sizes}


def other(r: int) -> dict[str, Kernel]:
    """Less usual shapes and ops, which show whether the gains on the rest are general."""
    return {
        "stencil": kernel(stencil, normal(2048 * r, 4096)),
        "group_norm": kernel(
            lambda o, x, w, b: o.silu(o.group_norm(x, 32, w, b)),
            normal(64 * r, 128, 1024),
            normal(128),
            normal(128),
        ),
        "odd_log_softmax": kernel(lambda o, x: o.log_softmax(x), normal(8191 * r, 1001)),
        "middle_mean": kernel(lambda o, x: o.relu(x).mean(1), normal(512 * r, 256, 100)),
        "unit_vectors": kernel(
            lambda o, x: x / o.sqrt((x * x).sum(-1))[:, None], normal(2_000_000 * r, 3)
        ),
    }


CONVOLUTIONS = {
    "conv7_stem": Convolution(3, 64, 224, 7, 2, 1),
    "conv3_64x56": Convolution(64, 64, 56, 3, 1, 1),
    "conv3_128x28_halving": Convolution(128, 256, 28, 3, 2, 1),
    "conv3_512x7": Convolution(512, 512, 7, 3, 1, 1),
    "conv1_256x56": Convolution(256, 64, 56, 1, 1, 1),
    "depthwise3_32x112": Convolution(32, 32, 112, 3, 1, 32),
    "depthwise7_96x56": Convolution(96, 96, 56, 7, 1, 96),
}


def models(r: int) -> dict[str, Workload]:
    model = partial(Workload, "models")
    minilm_flops = partial(networks.MINILM.flops, visible=1)
    sizes_flops = sum(minilm_flops(*size) for size in networks.MINILM_SIZES)
    return {
        "minilm_1x128_f32": model(networks.minilm, flops=minilm_flops(1, 128)),
        "resnet18_1_f32": model(networks.resnet18, flops=3.628e9),
        "gpt2_8x1024_bf16": model(networks.gpt2, "bfloat16", flops=networks.GPT2.flops(8, 1024)),
        "train_step": model(
            partial(networks.training, 8 * r), flops=networks.training_flops(8 * r)
        ),
        "gpt2_decode": model(networks.decoding, weight_bytes=networks.decoding_bytes()),
        "minilm_100_sizes": model(networks.minilm_sizes, flops=sizes_flops),
    }


def in_group(group: str, kernels: dict[str, Kernel]) -> dict[str, Workload]:
    return {name: Workload(group, work) for name, work in kernels.items()}


def suite(device: str) -> dict[str, Workload]:
    """A GPU gets 8 times the rows of a CPU, or more. Only a GPU runs bfloat16."""
    is_gpu = device == "cuda"
    r = 8 if is_gpu else 1
    images = 32 if is_gpu else 1
    linear_gelu = kernel(
        lambda o, x, w, b: o.gelu(x @ w + b),
        normal(128 * r * r, 768),
        normal(768, 3072),
        normal(3072),
    )
    gaussian = kernel(lambda o, x, y: o.exp(-x * x) * y, *[normal(2_000_000 * r)] * 2)
    table = {
        "copy": Workload("limit", kernel(lambda o, x: x + 1, normal(4096 * r, 4096))),
        "matmul_f32": matmul("limit", 16384 if is_gpu else 1024, 2048),
        "matmul_bf16": matmul("limit", 16384, 2048, "bfloat16"),
        **in_group("fused", fused(r)),
        **in_group("small", small()),
        "matmul_1024": matmul("matmul", 1024, 1024),
        "linear_gelu": Workload("matmul", linear_gelu, flops=2 * 128 * r * r * 768 * 3072),
        **in_group("index", index(r)),
        **in_group("pdist", pdist(r)),
        **in_group("other", other(r)),
        "gaussian_f64": Workload("other", gaussian, "float64"),
        **{
            name: Workload("conv", partial(layer.network, images), flops=layer.flops(images))
            for name, layer in CONVOLUTIONS.items()
        },
        **models(r),
    }
    return {name: work for name, work in table.items() if is_gpu or work.dtype != "bfloat16"}
