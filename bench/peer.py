#!/usr/bin/env python3
"""Times one peer as measure.c times TraceJIT, and prints JSON lines. compare.py runs it."""

import argparse
import ctypes
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from networks import NEW_TOKENS, Network, Tensor
from noise import Array
from peer_base import Peer
from workloads import Kernel, Workload, kernel, normal, suite

PEERS = ["eager", "inductor", "inductor+graphs", "xla", "onnxruntime"]

SAMPLES_PER_RUN = 32
SAMPLE_STRIDE = 2654435761
BATCH_COUNT = 7
BATCH_SECONDS = 0.05
MAX_CALLS_PER_BATCH = 2000
LONG_CALL_SECONDS = 0.5

Call = Callable[[], Any]


class Trial:
    """A workload with its data on a peer's device. `call` does it once."""

    def __init__(self, peer: Peer, workload: Workload) -> None:
        self.peer = peer
        self.dtype = workload.dtype
        self.samples: list[float] | None = None  # while it is a list, each run adds to it
        peer.use_dtype(self.dtype)
        work = workload.work
        self.call = self.of_kernel(work) if isinstance(work, Kernel) else self.of_network(work())
        peer.wait(None)

    def of_kernel(self, work: Kernel) -> Call:
        function = self.peer.kernel(work.function)
        inputs = [self.peer.draw(spec, self.dtype) for spec in work.inputs]
        return lambda: function(*inputs)

    def of_network(self, network: Network) -> Call:
        forward = self.peer.network(network, self.dtype)
        batches = self.peer.put_batches(network)
        if network.use == "decoding":
            return self.of_decoder(forward, batches[0], network.batches[0][0])
        row_counts = [len(batch[0]) for batch in network.batches]

        def call() -> Tensor:
            for batch, rows in zip(batches, row_counts, strict=True):
                result = forward(*batch)[0]
                self.sample(result, rows)
            return result

        return call

    def of_decoder(self, forward: Callable[..., Any], batch: list[Tensor], first: Array) -> Call:
        peer = self.peer
        first_token = peer.put(first.copy())
        positions = [peer.put(np.array([position])) for position in range(NEW_TOKENS)]
        caches = batch[2:]

        def call() -> Tensor:
            nonlocal caches
            token = first_token
            for position in positions:
                inputs = peer.in_place_of(batch[0], token), peer.in_place_of(batch[1], position)
                logits, token, *caches = forward(*inputs, *caches)
                token.item()
                self.sample(logits, 1)
            return token

        return call

    def sample(self, result: Tensor, rows: int) -> None:
        if self.samples is not None:
            values = np.atleast_1d(self.peer.fetch(result))[:rows]  # a peer may pad its batch
            places = np.arange(SAMPLES_PER_RUN) * SAMPLE_STRIDE % values.size
            self.samples += values.flat[places].tolist()

    def seconds_per_call(self, calls: int) -> float:
        """Each result is released before the next call, so its memory can be used again."""
        call = self.call
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        self.peer.wait(call())
        return (time.perf_counter() - start) / calls

    def second_call(self) -> dict[str, Any]:
        self.samples = []
        peak = self.peer.peak_bytes(self.call)
        samples = " ".join(f"{value:.7g}" for value in self.samples)
        self.samples = None
        return {"peak_mb": None if peak is None else peak * 1e-6, "samples": samples}

    def median_seconds_per_call(self) -> float:
        self.peer.use_dtype(self.dtype)
        estimate = self.seconds_per_call(1)
        if estimate > LONG_CALL_SECONDS:
            return estimate
        calls = max(1, min(MAX_CALLS_PER_BATCH, int(BATCH_SECONDS / self.seconds_per_call(2))))
        return statistics.median(self.seconds_per_call(calls) for _ in range(BATCH_COUNT))


def runs(peer: str, device: str, name: str, workload: Workload) -> bool:
    if peer == "onnxruntime":
        return device == "cpu" and workload.group == "models" and name != "train_step"
    if peer == "inductor+graphs":  # the other groups are not bound by launches
        return device == "cuda" and workload.group in ("small", "conv", "models")
    return peer == "eager" or not (workload.group == "pdist" or name == "unique_rows")


def start(name: str, device: str, folder: Path) -> Peer:
    """Also compiles once, since no first result should pay for starting the compiler."""
    if device == "cpu" and not hasattr(ctypes.CDLL(None), "tc_malloc"):
        # glibc gives large outputs fresh pages, whose faults can slow a peer 30 times.
        raise SystemExit("be fair to the peer: install libtcmalloc-minimal4, and preload it")
    peer: Peer
    if name == "onnxruntime":
        from peer_onnx import OnnxRuntime

        return OnnxRuntime(folder)
    if name == "xla":
        from peer_xla import Xla

        peer = Xla(device)
    else:
        from peer_torch import Torch

        peer = Torch(device, name != "eager", name == "inductor+graphs")
    warm_up = Trial(peer, Workload("", kernel(lambda o, x: o.tanh(x @ x), normal(512, 512))))
    warm_up.call()
    warm_up.second_call()
    return peer


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--peer", choices=PEERS, required=True)
    parser.add_argument("--folder", type=Path, default=Path(), help="for exported models")
    parser.add_argument("--first-only", action="store_true", help="stop at the first result")
    parser.add_argument(
        "--hold", action="store_true", help="compile all, print an empty line, and time on a line"
    )
    parser.add_argument("names", nargs="+")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    results, sys.stdout = sys.stdout, sys.stderr  # some peers print
    peer = start(arguments.peer, arguments.device, arguments.folder)
    held: dict[str, Trial] = {}

    def report(name: str, **figures: object) -> None:
        line = {"name": name, "peer": arguments.peer, "version": peer.version, **figures}
        print(json.dumps(line), file=results, flush=True)

    @contextmanager
    def carrying_on(name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            report(name, error=repr(error)[:200])

    def time_held() -> None:
        for name in list(held):
            with carrying_on(name):
                report(name, us=round(held.pop(name).median_seconds_per_call() * 1e6, 2))

    for name in arguments.names:
        with carrying_on(name):
            trial = Trial(peer, suite(arguments.device)[name])
            report(name, first_ms=round(trial.seconds_per_call(1) * 1e3, 1))
            if not arguments.first_only:
                report(name, **trial.second_call())
                held[name] = trial
            del trial
        if not arguments.hold:
            time_held()
    if arguments.hold:
        print(file=results, flush=True)
        sys.stdin.readline()
        time_held()
        print(file=results, flush=True)
        sys.stdin.read()  # ending now would disturb the next peer's timings


if __name__ == "__main__":
    main()
