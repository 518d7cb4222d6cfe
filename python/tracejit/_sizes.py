"""Sizes: plain integers outside a trace, and expressions inside one."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._call import Int, call

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["Size", "SymInt", "size_from", "sym_max", "sym_min"]

_Method: TypeAlias = Callable[["SymInt", Any], Any]
_Function: TypeAlias = Callable[[Any, Any], Any]

_ARITHMETIC: dict[Any, _Function] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
}


def _operators(on_sizes: _Function, on_floats: _Function) -> tuple[_Method, _Method]:
    """An operator and its reflection. Against a float, the size is guarded to keep its value."""

    def apply(a: Any, b: Any, other: Any) -> Any:
        if isinstance(other, int | np.integer | SymInt):
            return on_sizes(a, b)
        if isinstance(other, float | np.floating):
            return on_floats(float(a), float(b))
        return NotImplemented

    return (
        lambda self, other: apply(self, other, other),
        lambda self, other: apply(other, self, other),
    )


def _in_c(name: str) -> _Function:
    return lambda a, b: call(f"size_{name}", a, b)


def _power(base: Any, exponent: Any) -> Any:
    count = int(exponent)
    return math.prod([base] * count) if count >= 0 else int(base) ** count


class SymInt:
    """A traced size, which each replay works out anew.

    Integer arithmetic gives another. A comparison guards its answer, and turning it into an int
    or a float guards its value.
    """

    def __init__(self, size: Any) -> None:
        self._size = size

    __add__, __radd__ = _operators(_in_c("add"), operator.add)
    __sub__, __rsub__ = _operators(_in_c("sub"), operator.sub)
    __mul__, __rmul__ = _operators(_in_c("mul"), operator.mul)
    __floordiv__, __rfloordiv__ = _operators(_in_c("div"), operator.floordiv)
    __mod__, __rmod__ = _operators(_in_c("mod"), operator.mod)
    __truediv__, __rtruediv__ = _operators(lambda a, b: int(a) / int(b), operator.truediv)
    __pow__, __rpow__ = _operators(_power, operator.pow)
    __lt__, __gt__ = _operators(_in_c("lt"), operator.lt)
    __le__, __ge__ = _operators(_in_c("le"), operator.le)
    _equals, _ = _operators(_in_c("eq"), operator.eq)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        """Arithmetic with a NumPy scalar is as with Python's, and all else guards the value."""
        is_scalar = all(isinstance(each, SymInt | np.generic | int | float) for each in inputs)
        if ufunc in _ARITHMETIC and method == "__call__" and is_scalar and not keywords:
            plain = (each.item() if isinstance(each, np.generic) else each for each in inputs)
            return _ARITHMETIC[ufunc](*plain)
        values = (int(each) if isinstance(each, SymInt) else each for each in inputs)
        return getattr(ufunc, method)(*values, **keywords)

    def __eq__(self, other: object) -> Any:
        return self._equals(other)

    def __divmod__(self, other: Int) -> tuple[Int, Int]:
        return self // other, self % other

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> SymInt:
        return self

    def __abs__(self) -> Any:
        return sym_max(self, -self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        return int(call("size_value", self))

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return f"SymInt({self._size.value})"


class Size(tuple[Any, ...]):
    """A shape: a tuple of int and, in a trace, SymInt."""

    def numel(self) -> Any:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return Size(item) if isinstance(key, slice) else item

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size(super().__add__(other))

    def __repr__(self) -> str:
        return f"tracejit.Size({list(self)})"


def sym_min(a: Int, b: Int) -> Any:
    """Unlike min, adds no guard."""
    return call("size_min", a, b)


def sym_max(a: Int, b: Int) -> Any:
    """Unlike max, adds no guard."""
    return call("size_max", a, b)


def size_from(input: Tensor) -> Any:
    """A tensor of one integer, such as a position, as a size that may change on replay."""
    return call("size_from", input)
