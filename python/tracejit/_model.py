"""A Python function as a tj_model."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ._call import call, tensor_from_c
from ._errors import Error
from ._library import ffi, lib, this_thread
from ._structure import Structure, flatten, flatten_arguments
from ._tensor import Tensor

# By thread. An exception waits here while the C call that ran the model returns.
_raised: dict[int, BaseException] = {}


class Model:
    """`body` gets the input tensors, and the C array for the outputs."""

    def __init__(self, body: Callable[[list[Tensor], Any], None], arguments: Structure) -> None:
        self._user = ffi.new_handle((body, arguments.tensor_count))
        self.for_c = (_run_model, self._user)

    @staticmethod
    def call(name: str, *arguments: Any, filling: Any = None) -> Any:
        """Calls a C function that may run a model, and raises what the model raised."""
        try:
            result = call(name, *arguments, filling=filling)
        except Error:
            if threading.get_ident() not in _raised:
                raise
        if _raised and threading.get_ident() in _raised:
            raise _raised.pop(threading.get_ident())
        return result


def _run_body(inputs: Any, outputs: Any, user: Any) -> None:
    try:
        body, input_count = ffi.from_handle(user)
        body([tensor_from_c(inputs[i]) for i in range(input_count)], outputs)
    except BaseException as exception:
        _raised[threading.get_ident()] = exception
        lib.tj_add_output(ffi.NULL)  # fails the trace, so that nothing of it is kept


_run_model = ffi.callback("tj_model *", _run_body)


def positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in function
        parameters = []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _argument_names(function: Callable[..., Any], arguments: Structure) -> Iterator[str]:
    positional, keywords = arguments.parts
    names = positional_names(function)
    for i, part in enumerate(positional.parts):
        yield from part.names(names[i] if i < len(names) else f"input{i}")
    yield from keywords.names("")


def record(function: Callable[..., Any], arguments: Structure, inputs: list[Tensor]) -> Structure:
    """Calls the function inside a C trace. Gives the structure of its result."""
    for tensor, label in zip(inputs, _argument_names(function, arguments), strict=True):
        call("name", tensor, label)
    args, kwargs = arguments.build(iter(inputs))
    was_tracing, this_thread.is_tracing = this_thread.is_tracing, True
    try:
        result = function(*args, **kwargs)
    finally:
        this_thread.is_tracing = was_tracing

    afterwards, tensors = flatten_arguments(args, kwargs)
    if afterwards != arguments or any(a is not b for a, b in zip(tensors, inputs, strict=True)):
        raise Error(
            "trace: the function changed a list or dict among its arguments, which a replay "
            "would not do; return the new value, or write into the tensor with copy_"
        )
    outputs: list[Any] = []
    structure = flatten(result, outputs, keeps_sizes=True)
    for output, label in zip(outputs, structure.names(""), strict=True):
        is_named = label[:1].isidentifier()
        call("add_output", call("name", output, label) if is_named else output)
    return structure
