#!/usr/bin/env python3
"""Times ResNet-18's convolutions, and some of other kinds, beside PyTorch on one CPU thread.

It needs both modules installed, and prints a Markdown table. A time is the best of its calls, in
the thread's own CPU time. A ratio above 1 means that TraceJIT is faster.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import tracejit as tj


class Layer(NamedTuple):
    channels: int
    filters: int
    size: int
    kernel: int
    stride: int
    groups: int = 1

    def apply(self, module: Any, weight: Any, bias: Any, x: Any) -> Any:
        return module.conv2d(x, weight, bias, self.stride, self.kernel // 2, 1, self.groups)


LAYERS = [
    Layer(3, 64, 224, 7, 2),
    Layer(64, 64, 56, 3, 1),
    Layer(64, 128, 56, 3, 2),
    Layer(64, 128, 56, 1, 2),
    Layer(128, 128, 28, 3, 1),
    Layer(128, 256, 28, 3, 2),
    Layer(256, 256, 14, 3, 1),
    Layer(256, 512, 14, 3, 2),
    Layer(512, 512, 7, 3, 1),
    Layer(32, 32, 112, 3, 1, groups=32),
    Layer(96, 96, 56, 7, 1, groups=96),
]
ROUNDS = 40


def seconds(call: Callable[[], Any]) -> float:
    start = time.thread_time()
    call()
    return time.thread_time() - start


def measure(layer: Layer, batch: int) -> str:
    x = torch.randn(batch, layer.channels, layer.size, layer.size)
    weight = torch.randn(layer.filters, layer.channels // layer.groups, layer.kernel, layer.kernel)
    bias = torch.randn(layer.filters)
    model = partial(layer.apply, tj, tj.from_dlpack(weight), tj.from_dlpack(bias))
    ours = partial(tj.trace(model, tj.from_dlpack(x)), tj.from_dlpack(x))
    theirs = partial(layer.apply, torch.nn.functional, weight, bias, x)
    expected = theirs()
    torch.testing.assert_close(torch.from_dlpack(ours()), expected, rtol=1e-4, atol=1e-3)

    times = [(seconds(ours), seconds(theirs)) for _ in range(ROUNDS)]
    our_time, their_time = (min(column) for column in zip(*times, strict=True))
    gflops = 2e-9 * expected.numel() * weight[0].numel() / our_time
    figures = f"{1e3 * our_time:.2f} | {gflops:.0f} | {1e3 * their_time:.2f}"
    return f"| {' | '.join(map(str, layer))} | {figures} | {their_time / our_time:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=1)
    batch = parser.parse_args().batch
    torch.set_num_threads(1)
    tj.set_num_threads(1)
    columns = [*Layer._fields, "ms", "GFLOP/s", "PyTorch's ms", "ratio"]
    print(f"| {' | '.join(columns)} |\n|{'--:|' * len(columns)}")
    for layer in LAYERS:
        print(measure(layer, batch), flush=True)


if __name__ == "__main__":
    main()
