"""Tracing a Python function, and replaying it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ._call import FilePath, call, listing, room_for, string_to_c, tensor_from_c
from ._dtypes import Device
from ._errors import Error
from ._library import ffi, lib, text_of, this_thread
from ._program import Pins, Program, compile_options
from ._structure import Signature, Structure, flat_signature, flatten, flatten_arguments
from ._tensor import Tensor

__all__ = ["Traced", "grad", "load", "name", "trace"]

_Result = TypeVar("_Result")
_Named = TypeVar("_Named")


class Model:
    """A Python function as a tj_model. An exception waits here while the C call unwinds."""

    def __init__(self, function: Callable[[list[Tensor], Any], None], input_count: int) -> None:
        self._function = function
        self._input_count = input_count
        self._exception: BaseException | None = None

    def run(self, inputs: Any, outputs: Any) -> None:
        try:
            self._function([tensor_from_c(inputs[i]) for i in range(self._input_count)], outputs)
        except BaseException as exception:
            self._exception = exception

    def pass_to(self, c_call: Callable[[Any, Any], _Result]) -> _Result:
        """Makes the call with the C model and its user pointer."""
        try:
            result = c_call(_run_model, ffi.new_handle(self))
        except Error:
            if self._exception is None:
                raise
        if self._exception is not None:
            try:
                raise self._exception
            finally:
                self._exception = None  # its traceback holds this object
        return result


_run_model = ffi.callback(
    "tj_model *", lambda inputs, outputs, user: ffi.from_handle(user).run(inputs, outputs)
)


def _positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in function
        parameters = []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _argument_names(function: Callable[..., Any], arguments: Structure) -> Iterator[str]:
    positional, keywords = arguments.parts
    names = _positional_names(function)
    for i, part in enumerate(positional.parts):
        yield from part.names(names[i] if i < len(names) else f"input{i}")
    yield from keywords.names("")


def _record(function: Callable[..., Any], arguments: Structure, inputs: list[Tensor]) -> Structure:
    """Calls the function inside a C trace. Gives the structure of its result."""
    for tensor, label in zip(inputs, _argument_names(function, arguments), strict=True):
        name(tensor, label)
    args, kwargs = arguments.build(iter(inputs))
    result = function(*args, **kwargs)

    afterwards, tensors = flatten_arguments(args, kwargs)
    if afterwards != arguments or any(a is not b for a, b in zip(tensors, inputs, strict=True)):
        raise Error(
            "trace: the function changed a list or dict among its arguments, which a replay "
            "would not do; return the new value, or write into the tensor with copy_"
        )
    outputs: list[Any] = []
    structure = flatten(result, outputs, keeps_sizes=True)
    for output, label in zip(outputs, structure.names(""), strict=True):
        call("add_output", name(output, label) if label[:1].isidentifier() else output)
    return structure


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
        dry_run: bool = False,
    ) -> Program:
        """`pin` fixes sizes, each given by its name or as (input, dimension)."""
        options = compile_options(pin, device=device, target=target, dry_run=dry_run)
        return Program(call("compile", self._graph, options), self._signature)

    def compile_library(
        self,
        directory: FilePath,
        name: str,
        *,
        device: Device | None = None,
        target: str | None = None,
        pin: Pins | None = None,
        threads: int = 0,
    ) -> None:
        """Writes NAME.h, libNAME.a and libNAME.so, which need nothing of TraceJIT."""
        options = compile_options(pin, device=device, target=target, threads=threads)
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

    def record(inputs: list[Tensor], outputs: Any) -> None:
        was_tracing, this_thread.is_tracing = this_thread.is_tracing, True
        try:
            results.append(_record(function, arguments, inputs))
        finally:
            this_thread.is_tracing = was_tracing

    graph = Model(record, len(tensors)).pass_to(
        lambda *model: ffi.gc(call("trace", *model, tensors, len(tensors), 0), lib.tj_graph_free)
    )
    names = _positional_names(function)[: len(examples)]
    return Traced(graph, Signature(arguments, results[0], names))


def load(path: FilePath, examples: Mapping[str, Tensor] | None = None) -> Traced:
    """Reads a .tj or .onnx file. A call takes its inputs in order or by name, and gives a tensor,
    or a tuple of several. An ONNX model is traced on `examples`, by the names of its inputs."""
    given = examples or {}
    names = [ffi.new("char[]", string_to_c(name)) for name in given]
    loaded = call("graph_load_with_examples", path, names, given.values(), len(given))
    graph = ffi.gc(loaded, lib.tj_graph_free)
    inputs = _port_names(graph, "input")
    return Traced(graph, flat_signature(inputs, call("graph_output_count", graph)))


def grad(output: Tensor, inputs: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    """In a trace: the gradient of a scalar with respect to each of `inputs`."""
    wrt = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    room = room_for(len(wrt))
    return tuple(call("grad", output, wrt, len(wrt), room, filling=room))


def name(value: _Named, name: str) -> _Named:
    """In a trace: names a tensor, or an input's size, for listings, messages and files."""
    call("name" if isinstance(value, Tensor) else "name_size", value, name)
    return value
