"""Takes the tensors out of nested tuples, lists and dicts, and puts others in their places."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._call import call, room_for
from ._errors import ArgumentError, GuardError
from ._exchange import as_argument, as_tensor
from ._sizes import SymInt
from ._tensor import Tensor


@dataclass(frozen=True)
class Structure:
    """All of a value but its tensors. Equal structures may share a trace."""

    kind: type
    parts: tuple[Structure, ...] = ()
    key: Any = None  # a dict's keys, or what tells one constant from another
    constant: Any = field(default=None, compare=False)

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.kind, self.parts, self.key))

    def build(self, tensors: Iterator[Any]) -> Any:
        if self.kind is Tensor:
            return next(tensors)
        if self.kind is SymInt:
            return int(next(tensors))
        parts = [part.build(tensors) for part in self.parts]
        if issubclass(self.kind, dict):
            return _as_kind(self.kind, dict(zip(self.key, parts, strict=True)))
        if hasattr(self.kind, "_fields") and issubclass(self.kind, tuple):
            return self.kind(*parts)
        return self.kind(parts) if issubclass(self.kind, tuple | list) else self.constant

    @property
    def tensor_count(self) -> int:
        return sum(1 for _ in self.names(""))

    def tensors_of(self, value: Any) -> Iterator[Tensor]:
        """The tensors of a like value from an eager call, where sizes are plain integers."""
        if self.kind is SymInt:
            yield as_tensor(value)
        elif (
            self.parts and isinstance(value, tuple | list | dict) and len(value) == len(self.parts)
        ):
            for part, item in zip(self.parts, _items(value), strict=True):
                yield from part.tensors_of(item)
        else:
            tensors: list[Tensor] = []
            flatten(value, tensors)
            yield from tensors

    def names(self, path: str) -> Iterator[str]:
        """A name for each tensor: `path`, then the keys that lead to it."""
        if self.kind in (Tensor, SymInt):
            yield path
        keys = self.key if issubclass(self.kind, dict) else getattr(self.kind, "_fields", None)
        for i, part in enumerate(self.parts):
            key = keys[i] if keys else i
            yield from part.names(f"{path}.{key}" if path else str(key))

    def __repr__(self) -> str:
        if issubclass(self.kind, dict):
            return repr(dict(zip(self.key, self.parts, strict=True)))
        if issubclass(self.kind, tuple | list):
            return repr(self.parts if issubclass(self.kind, tuple) else list(self.parts))
        return "tensor" if self.kind is Tensor else repr(self.constant)


TENSOR = Structure(Tensor)


def _items(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def _as_kind(kind: type, items: dict[Any, Any]) -> Any:
    """Subclasses of dict have constructors of their own, but can all be filled."""
    result = kind()
    for key, value in items.items():
        result[key] = value
    return result


def _constant(value: Any) -> Structure:
    try:
        # Comparing hashes first keeps == away from objects that hold different tensors.
        # As text, -0.0 differs from 0.0, and NaN equals itself.
        key = repr(value) if isinstance(value, float | np.floating) else (hash(value), value)
    except TypeError:
        raise ArgumentError(
            f"trace: a {type(value).__name__} is not hashable, so no replay could check it; "
            "pass its tensors in a tuple, list or dict, or let the function capture it"
        ) from None
    return Structure(type(value), key=key, constant=value)


def flatten(value: Any, tensors: list[Any], *, keeps_sizes: bool = False) -> Structure:
    """Appends the tensors in `value` to `tensors`, and with `keeps_sizes` the traced sizes too."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return TENSOR
    if isinstance(value, SymInt) and keeps_sizes:
        tensors.append(value)
        return Structure(SymInt)
    if isinstance(value, tuple | list | dict):
        parts = tuple(flatten(item, tensors, keeps_sizes=keeps_sizes) for item in _items(value))
        return Structure(type(value), parts, tuple(value) if isinstance(value, dict) else None)
    if hasattr(value, "__dlpack__"):
        tensors.append(as_argument(value))
        return TENSOR
    return _constant(int(value) if isinstance(value, SymInt) else value)


@functools.cache
def _flat_arguments(count: int) -> Structure:
    return Structure(tuple, (Structure(tuple, (TENSOR,) * count), Structure(dict, key=())))


def flatten_arguments(
    args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Structure, list[Tensor]]:
    if not kwargs and set(map(type, args)) <= {Tensor}:
        return _flat_arguments(len(args)), list(args)
    tensors: list[Tensor] = []
    return flatten((tuple(args), dict(sorted(kwargs.items()))), tensors), tensors


class Signature:
    """How the arguments and the result of a Python call map to a graph's inputs and outputs."""

    def __init__(self, arguments: Structure, result: Structure, names: Sequence[str] = ()) -> None:
        self.arguments = arguments
        self.result = result
        self._names = names  # by which positional arguments may be given too
        self._output_count = result.tensor_count

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Tensor]:
        for name in self._names[len(args) :]:
            if name not in kwargs:
                break
            args += (kwargs.pop(name),)
        structure, tensors = flatten_arguments(args, kwargs)
        if structure is not self.arguments and structure != self.arguments:
            raise GuardError(
                f"guard failed: the arguments must be {_as_call(self.arguments)}, "
                f"but are {_as_call(structure)}"
            )
        return tensors

    def invoke(self, function: str, callee: Any, inputs: Sequence[Tensor]) -> Any:
        """Calls tj_run or tj_graph_call."""
        room = room_for(self._output_count)
        outputs = call(function, callee, inputs, len(inputs), room, len(room), filling=room)
        return self.result.build(iter(outputs))


def _as_call(arguments: Structure) -> str:
    positional, keywords = arguments.parts
    named = [f"{key}={part}" for key, part in zip(keywords.key, keywords.parts, strict=True)]
    return f"({', '.join([*map(repr, positional.parts), *named])})"


def flat_signature(input_names: Sequence[str], output_count: int) -> Signature:
    result = TENSOR if output_count == 1 else Structure(tuple, (TENSOR,) * output_count)
    return Signature(_flat_arguments(len(input_names)), result, input_names)
