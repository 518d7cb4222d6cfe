"""ONNX Runtime on the CPU, with models that PyTorch exports. The export is not timed."""

import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
from networks import Network, Tensor
from noise import Array
from peer_base import Peer
from workloads import Function


def input_names(network: Network) -> list[str]:
    return [f"input{i}" for i in range(len(network.batches[0]))]


def export(network: Network, path: Path) -> None:
    import torch
    from peer_torch import Module, TorchOps

    warnings.simplefilter("ignore")  # of the shapes that the export takes as constants
    ops = TorchOps("cpu")
    ops.store = lambda cache, position, value: cache.index_copy(1, position, value)
    weights = {name: torch.from_numpy(array) for name, array in network.weights.items()}
    names = input_names(network)
    varying = names if len(network.batches) > 1 else []
    torch.onnx.export(
        Module(network, ops, weights).eval(),
        tuple(map(torch.from_numpy, network.batches[0])),
        path,
        input_names=names,
        dynamic_axes={name: {0: "batch", 1: "length"} for name in varying},
        opset_version=20,
        dynamo=False,
    )


class OnnxRuntime(Peer):
    version = f"ONNX Runtime {onnxruntime.__version__}"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def network(self, network: Network, dtype: str) -> Function:
        path = self.folder / f"{network.forward.__name__}{len(network.batches)}.onnx"
        if not path.exists():
            export(network, path)
        names = input_names(network)

        @functools.cache
        def session() -> Any:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = len(os.sched_getaffinity(0))
            return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

        def run(*inputs: Array, options: Any = None) -> Any:
            return session().run(None, dict(zip(names, inputs, strict=True)), options)

        self.run_latest = functools.partial(run, *network.batches[0])
        return run

    def put(self, array: Array) -> Tensor:
        return array

    def fetch(self, tensor: Tensor) -> Array:
        array: Array = tensor
        return array

    def peak_bytes(self, call: Callable[[], object]) -> int | None:
        """Its arena keeps what the first call took, unless a run is told to give that back."""
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        self.run_latest(options=options)
        return super().peak_bytes(call)
