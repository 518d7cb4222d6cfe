"""Ops on each element."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, overload

import tracejit

from ._call import Number, Operand, call, op
from ._errors import Error
from ._library import ffi

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "allclose",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "cos",
    "cosh",
    "deg2rad",
    "div",
    "divide",
    "eq",
    "equal",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "fix",
    "floor",
    "floor_divide",
    "fmod",
    "frac",
    "ge",
    "gt",
    "hypot",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "lerp",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lt",
    "maximum",
    "minimum",
    "mul",
    "multiply",
    "ne",
    "neg",
    "negative",
    "pow",
    "rad2deg",
    "reciprocal",
    "remainder",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinc",
    "sinh",
    "sqrt",
    "square",
    "sub",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "where",
]  # fmt: skip


class _Unary(Protocol):
    def __call__(self, input: Tensor, *, out: Tensor | None = None) -> Tensor: ...


class _Binary(Protocol):
    def __call__(self, input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor: ...


def _unary(name: str) -> _Unary:
    def function(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        return op(name, input, out=out)

    function.__name__ = function.__qualname__ = name
    return function


def _binary(name: str) -> _Binary:
    def function(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
        return op(name, input, other, out=out)

    function.__name__ = function.__qualname__ = name
    return function


abs = _unary("abs")
acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
bitwise_not = _unary("bitwise_not")
ceil = _unary("ceil")
cos = _unary("cos")
cosh = _unary("cosh")
erf = _unary("erf")
erfc = _unary("erfc")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
floor = _unary("floor")
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p")
log2 = _unary("log2")
logical_not = _unary("logical_not")
neg = _unary("neg")
reciprocal = _unary("reciprocal")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sign = _unary("sign")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")
deg2rad = _unary("deg2rad")
frac = _unary("frac")
rad2deg = _unary("rad2deg")
sinc = _unary("sinc")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")

atan2 = _binary("atan2")
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_right_shift = _binary("bitwise_right_shift")
bitwise_or = _binary("bitwise_or")
bitwise_xor = _binary("bitwise_xor")
eq = _binary("eq")
floor_divide = _binary("floor_divide")
fmod = _binary("fmod")
ge = _binary("ge")
gt = _binary("gt")
hypot = _binary("hypot")
le = _binary("le")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
lt = _binary("lt")
mul = _binary("mul")
ne = _binary("ne")
remainder = _binary("remainder")
maximum = _binary("maximum")
minimum = _binary("minimum")

arccos, arcsin, arctan, arctan2 = acos, asin, atan, atan2
arccosh, arcsinh, arctanh = acosh, asinh, atanh
fix = trunc


def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    return op("round_with", input, decimals, out=out) if decimals else op("round", input, out=out)


def scaled(input: Any, other: Any, alpha: Number) -> Any:
    if isinstance(alpha, int) and alpha == 1:
        return other
    # The product is made in the dtype of the sum, where a narrow `other` might overflow.
    if isinstance(other, tracejit.Tensor) and other.dtype is not getattr(input, "dtype", None):
        other = other.to(op("add", input, other).dtype)
    return other * (bool(alpha) if getattr(other, "dtype", None) is tracejit.bool else alpha)


def add(input: Operand, other: Operand, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    return op("add", input, scaled(input, other, alpha), out=out)


def sub(input: Operand, other: Operand, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    return op("sub", input, scaled(input, other, alpha), out=out)


def division(rounding_mode: str | None) -> str:
    """The name of the C op."""
    names = {None: "div", "floor": "floor_divide", "trunc": "div_trunc"}
    if rounding_mode not in names:
        raise Error(f"div: rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}")
    return names[rounding_mode]


def div(
    input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    return op(division(rounding_mode), input, other, out=out)


def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    return op("pow", input, exponent, out=out)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: Tensor, input: Operand, other: Operand, *, out: Tensor | None = None
) -> Tensor: ...
def where(
    condition: Tensor,
    input: Operand | None = None,
    other: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    return op("where", condition, input, other, out=out)


def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Tensor | None = None) -> Tensor:
    return op("lerp", input, end, weight, out=out)


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    return op("isclose", input, other, rtol, atol, equal_nan)


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    answer = ffi.new("bool *")
    call("allclose", input, other, rtol, atol, equal_nan, answer)
    return bool(answer[0])


def equal(input: Tensor, other: Tensor) -> bool:
    answer = ffi.new("bool *")
    call("equal", input, other, answer)
    return bool(answer[0])


def clamp(
    input: Tensor,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    return op("clamp", input, min, max, out=out)


def clamp_min(input: Tensor, min: Operand, *, out: Tensor | None = None) -> Tensor:
    return clamp(input, min, None, out=out)


def clamp_max(input: Tensor, max: Operand, *, out: Tensor | None = None) -> Tensor:
    return clamp(input, None, max, out=out)


clip = clamp
divide = div
multiply = mul
negative = neg
subtract = sub
true_divide = _binary("true_divide")
