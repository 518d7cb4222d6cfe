"""Functions that trace themselves."""

from __future__ import annotations

import functools
import threading
import types
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from ._errors import GuardError
from ._library import this_thread, warn
from ._structure import Structure, flatten_arguments
from ._tracing import Traced, trace

__all__ = ["Jitted", "jit"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_MOST_TRACES = 64


class Jitted(Generic[_Parameters, _Result]):
    """A function with the traces that its calls have needed."""

    def __init__(self, function: Callable[_Parameters, _Result]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._traces: tuple[tuple[Structure, Traced], ...] = ()  # the newest first
        self._lock = threading.RLock()
        self.trace_count = 0

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if this_thread.is_tracing:
            return self._function(*args, **kwargs)
        arguments, inputs = flatten_arguments(args, kwargs)
        result: _Result
        while True:
            traces = self._traces
            for own_arguments, traced in traces:
                if own_arguments == arguments:
                    try:
                        result = traced.program.run(inputs)
                        return result
                    except GuardError:
                        pass
            with self._lock:
                if self._traces is traces:  # else another thread has just added one to try
                    traced = self._add_trace(arguments, args, kwargs)
                    break
        result = traced.program.run(inputs)
        return result

    def _add_trace(self, arguments: Structure, args: Any, kwargs: Any) -> Traced:
        traced = trace(self._function, *args, **kwargs)
        traced.program  # noqa: B018 (a trace that does not compile is not kept)
        self._traces = ((arguments, traced), *self._traces[: _MOST_TRACES - 1])
        self.trace_count += 1
        if self.trace_count == _MOST_TRACES:
            warn(
                f"jit: {self._function!r} has been traced {_MOST_TRACES} times; pass a number "
                "that changes as a tensor, and do not turn sizes or tensors into numbers"
            )
        return traced

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., _Result]:
        return self if instance is None else types.MethodType(self, instance)


def jit(function: Callable[_Parameters, _Result]) -> Jitted[_Parameters, _Result]:
    """Traces on the first call, and again only when no earlier trace accepts the arguments."""
    return Jitted(function)
