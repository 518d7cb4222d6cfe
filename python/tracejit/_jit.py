"""Functions that trace themselves."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, Generic, ParamSpec, TypeVar, overload

from ._call import call, listing
from ._errors import ArgumentError
from ._library import ffi, lib, this_thread, warn
from ._model import Model, record
from ._program import compile_options
from ._structure import Structure, flatten_arguments
from ._tensor import Tensor

__all__ = ["Jitted", "jit"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_MOST_VARIANTS = 64


class _Variant:
    """The traces of a function for one structure of arguments."""

    def __init__(self, function: Callable[..., Any], arguments: Structure, freeze: bool) -> None:
        results: dict[int, Structure] = {}  # by the number of the trace

        def trace(inputs: list[Tensor], outputs: Any) -> None:
            results[call("jit_trace_count", jitted)] = record(function, arguments, inputs)

        self._results = results
        self._model = Model(trace, arguments)
        jitted = call("jit", *self._model.for_c, compile_options(None, freeze=freeze))
        self.jitted = ffi.gc(jitted, lib.tj_jit_free)

    def run(self, inputs: Sequence[Tensor]) -> Any:
        result = ffi.new("tj_jit_result *")

        def outputs() -> Any:
            with ffi.gc(result.outputs, lib.free) as array:
                return ffi.unpack(array, result.n_outputs)

        tensors = self._model.call(
            "jit_run_variadic", self.jitted, inputs, len(inputs), result, filling=outputs
        )
        return self._results[result.trace_number].build(iter(tensors))


class Jitted(Generic[_Parameters, _Result]):
    """A function with the traces that its calls have needed."""

    def __init__(self, function: Callable[_Parameters, _Result], *, freeze: bool = False) -> None:
        if not callable(function):
            raise ArgumentError(f"jit: needs a function, but got {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._freeze = freeze
        self._variants: dict[Structure, _Variant] = {}

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if this_thread.is_tracing:
            return self._function(*args, **kwargs)
        arguments, inputs = flatten_arguments(args, kwargs)
        result: _Result = (self._variants.get(arguments) or self._add(arguments)).run(inputs)
        return result

    def _add(self, arguments: Structure) -> _Variant:
        if len(self._variants) >= _MOST_VARIANTS:
            warn(
                f"jit: {self._function!r} has been traced for {_MOST_VARIANTS} different constant "
                "arguments; pass a number that changes as a tensor"
            )
            self._variants.pop(next(iter(self._variants)), None)
        variant = _Variant(self._function, arguments, self._freeze)
        return self._variants.setdefault(arguments, variant)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., _Result]:
        return self if instance is None else types.MethodType(self, instance)

    @property
    def trace_count(self) -> int:
        return sum(call("jit_trace_count", each.jitted) for each in list(self._variants.values()))

    @property
    def retrace_reasons(self) -> list[str]:
        """For each structure of arguments, the guard that last failed and caused a trace."""
        variants = list(self._variants.values())
        return list(filter(None, (listing("jit_retrace_reason", each.jitted) for each in variants)))


@overload
def jit(
    function: Callable[_Parameters, _Result], *, freeze: bool = False
) -> Jitted[_Parameters, _Result]: ...
@overload
def jit(
    *, freeze: bool = False
) -> Callable[[Callable[_Parameters, _Result]], Jitted[_Parameters, _Result]]: ...
def jit(function: Callable[..., Any] | None = None, *, freeze: bool = False) -> Any:
    """Traces on the first call, and again only when no earlier trace accepts the arguments.

    With `freeze`, each trace takes the captured tensors as constants, at their values then.
    """
    if function is None:
        return functools.partial(Jitted, freeze=freeze)
    return Jitted(function, freeze=freeze)
