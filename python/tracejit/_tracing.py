"""Tracing a Python function, and replaying it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ._call import FilePath, call, listing, room_for, string_to_c
from ._dtypes import Device
from ._errors import Error
from ._library import ffi, lib, text_of, this_thread
from ._model import Model, positional_names, record
from ._program import Pins, Program, compile_options
from ._structure import Signature, flat_signature, flatten_arguments
from ._tensor import Tensor

__all__ = ["Traced", "check_trace", "grad", "load", "name", "save", "trace"]

_Named = TypeVar("_Named")


def _port_names(graph: Any, port: str) -> list[str]:
    count = call(f"graph_{port}_count", graph)
    return [text_of(call(f"graph_{port}_name", graph, i)) for i in range(count)]


class Traced:
    """A trace. Calling it replays it, at any size that its guards allow, or raises GuardError."""

    def __init__(self, graph: Any, signature: Signature) -> None:
        self._graph = graph
        self._signature = signature

    @property
    def input_names(self) -> list[str]:
        return _port_names(self._graph, "input")

    @property
    def output_names(self) -> list[str]:
        return _port_names(self._graph, "output")

    @functools.cached_property
    def program(self) -> Program:
        """What a call runs. It is compiled, with the default options, when first needed."""
        return self.compile()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if this_thread.is_tracing:
            inputs = self._signature.inputs(args, kwargs)
            return self._signature.invoke("graph_call", self._graph, inputs)
        return self.program(*args, **kwargs)

    def compile(
        self,
        *,
        device: Device | None = None,
        target: str | None = None,
        pin: Pins | None = None,
        freeze: bool = False,
        dry_run: bool = False,
    ) -> Program:
        """`pin` fixes sizes, each given by its name or as (input, dimension).

        `freeze` takes the captured tensors as constants, with the values that they have now.
        """
        options = compile_options(pin, device=device, target=target, freeze=freeze, dry_run=dry_run)
        return Program(call("compile", self._graph, options), self._signature)

    def compile_library(
        self,
        directory: FilePath,
        name: str,
        *,
        device: Device | None = None,
        target: str | None = None,
        pin: Pins | None = None,
        freeze: bool = False,
        threads: int = 0,
    ) -> None:
        """Writes NAME.h, libNAME.a and libNAME.so, which need nothing of TraceJIT."""
        options = compile_options(pin, device=device, target=target, freeze=freeze, threads=threads)
        call("compile_library", self._graph, options, directory, name)

    def save(self, path: FilePath) -> None:
        """Writes a .tj or .onnx file, with the weights as they are now."""
        call("graph_save", self._graph, path)

    def dot(self) -> str:
        """A picture in Graphviz's language."""
        return listing("graph_dot", self._graph)

    def __str__(self) -> str:
        return listing("graph_text", self._graph)


def trace(function: Callable[..., Any], /, *examples: Any, **keywords: Any) -> Traced:
    """Calls the function once, on stand-ins for the tensors among the examples.

    Tensors may lie in tuples, lists and dicts. Any other argument is a constant, which each replay
    must repeat.
    """
    arguments, tensors = flatten_arguments(examples, keywords)
    results = []
    model = Model(lambda inputs, _: results.append(record(function, arguments, inputs)), arguments)
    graph = ffi.gc(model.call("trace", *model.for_c, tensors, len(tensors), 0), lib.tj_graph_free)
    names = positional_names(function)[: len(examples)]
    return Traced(graph, Signature(arguments, results[0], names))


def check_trace(
    function: Callable[..., Any],
    traced: Traced,
    /,
    *args: Any,
    rtol: float = 1e-4,
    atol: float = 1e-5,
    **kwargs: Any,
) -> None:
    """Replays the trace and calls the function, and raises an Error for the first difference in
    what they give or write. Every write is then undone."""
    signature = traced._signature
    inputs = signature.inputs(args, kwargs)
    count = signature.result.tensor_count
    results: list[Tensor] = []  # they must outlive the model

    def run_eagerly(tensors: list[Tensor], outputs: Any) -> None:
        own_args, own_kwargs = signature.arguments.build(iter(tensors))
        results[:] = signature.result.tensors_of(function(*own_args, **own_kwargs))
        if len(results) != count:
            raise Error(f"check_trace: the function gave {len(results)} outputs, not {count}")
        outputs[0:count] = [each._handle for each in results]

    model = Model(run_eagerly, signature.arguments)
    program = traced.program._program
    model.call("check_trace", *model.for_c, program, inputs, len(inputs), count, rtol, atol)


def save(traced: Traced, path: FilePath) -> None:
    traced.save(path)


def load(path: FilePath, examples: Mapping[str, Tensor] | None = None) -> Traced:
    """Reads a .tj or .onnx file. A call takes its inputs in order or by name, and gives a tensor,
    or a tuple of several. An ONNX model is traced on `examples`, by the names of its inputs."""
    given = examples or {}
    names = [ffi.new("char[]", string_to_c(name)) for name in given]
    loaded = call("graph_load_with_examples", path, names, given.values(), len(given))
    graph = ffi.gc(loaded, lib.tj_graph_free)
    inputs = _port_names(graph, "input")
    return Traced(graph, flat_signature(inputs, call("graph_output_count", graph)))


def grad(outputs: Tensor, inputs: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    """In a trace: the gradient of the scalar `outputs` with respect to each of `inputs`."""
    wrt = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    room = room_for(len(wrt))
    return tuple(call("grad", outputs, wrt, len(wrt), room, filling=room))


def name(value: _Named, name: str) -> _Named:
    """In a trace: names a tensor, or an input's size, for listings, messages and files."""
    call("name" if isinstance(value, Tensor) else "name_size", value, name)
    return value
