"""Compiled traces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._call import call, listing
from ._dtypes import device, device_from_c
from ._library import ffi, lib, text_of
from ._structure import Signature
from ._tensor import Tensor

__all__ = ["Launch", "MemoryNeed", "Program"]

Pins: TypeAlias = Mapping[str | tuple[int, int], int]


def compile_options(pin: Pins | None, **settings: Any) -> Any:
    options = ffi.gc(call("compile_options_new"), lib.tj_compile_options_free)
    for setting, value in settings.items():
        if value is not None:
            call(f"compile_options_set_{setting}", options, value)
    for size, value in (pin or {}).items():
        if isinstance(size, str):
            call("compile_options_pin_named_size", options, size, value)
        else:
            call("compile_options_pin_size", options, *size, value)
    return options


# These are no tuples, so that a later release can add a field.
@dataclass(frozen=True)
class Launch:
    ops: str
    seconds: float
    bytes: int


@dataclass(frozen=True)
class MemoryNeed:
    """In bytes, as in tj_memory_need."""

    workspace: int
    results: int
    captures: int
    peak_live: int


class Program:
    """A compiled trace, which is called like the traced function."""

    def __init__(self, program: Any, signature: Signature) -> None:
        self._program = ffi.gc(program, lib.tj_program_free)
        self._signature = signature

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._signature.invoke("run", self._program, self._signature.inputs(args, kwargs))

    def run(self, inputs: Sequence[Tensor]) -> Any:
        """Takes the tensors among the arguments alone, in order."""
        return self._signature.invoke("run", self._program, inputs)

    def run_into(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """Writes into `outputs`, which must have the results' shapes and dtypes."""
        call("run_into", self._program, inputs, len(inputs), outputs, len(outputs))

    def input_device(self, index: int) -> device:
        """Where a run needs this input. Sizes stay on the CPU, even in a program for a GPU."""
        options = call("program_input_options", self._program, index)
        return device_from_c(options.device)

    @property
    def kernel_count(self) -> int:
        return int(call("program_kernel_count", self._program))

    def text(self, stage: str) -> str:
        """A listing: "optimized", "kernels", "plan", "llvm" or "cuda"."""
        return listing("program_text", self._program, stage)

    def dot(self) -> str:
        """A picture in Graphviz's language, with a box for each fused group."""
        return listing("program_dot", self._program)

    def profile(self, *args: Any, repeats: int = 10, **kwargs: Any) -> list[Launch]:
        """Replays the program on these arguments, and gives the median time of each launch.

        If the model has a parameter `repeats` of its own, pass that one by position.
        """
        inputs = self._signature.inputs(args, kwargs)
        found = ffi.gc(
            call("program_profile", self._program, inputs, len(inputs), repeats), lib.free
        )
        launches = found.launches[0 : found.launch_count]
        return [Launch(text_of(each.ops), each.seconds, each.bytes) for each in launches]

    def memory(self, *args: Any, **kwargs: Any) -> MemoryNeed:
        """What a call with these arguments takes. Its tensors may be on meta."""
        inputs = self._signature.inputs(args, kwargs)
        need = ffi.new("tj_memory_need *")
        call("program_memory", self._program, inputs, len(inputs), need)
        return MemoryNeed(need.workspace, need.results, need.captures, need.peak_live)
