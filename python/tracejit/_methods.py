"""The methods and operators of a tensor that are ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

import tracejit

from . import (
    _activations,
    _elementwise,
    _factories,
    _indexing,
    _layers,
    _random,
    _rearrange,
    _reductions,
    _scatter,
    _sorting,
    _views,
)
from ._call import Number, Operand, op
from ._sizes import SymInt

if TYPE_CHECKING:
    from ._tensor import Tensor

_Unary: TypeAlias = Callable[[Any], "Tensor"]
_Binary: TypeAlias = Callable[[Any, Operand], "Tensor"]
_NUMBERS = (int, float, complex, SymInt, np.generic)
_OTHER_OPERANDS = (*_NUMBERS, np.ndarray)


def _unary(name: str) -> _Unary:
    return lambda self: op(name, self)


def _binary(name: str) -> _Binary:
    return lambda self, other: op(name, self, other)


def _operator(name: str, *, is_reflected: bool = False) -> _Binary:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, Methods) and not isinstance(other, _OTHER_OPERANDS):
            return NotImplemented
        return op(name, other, self) if is_reflected else op(name, self, other)

    return method


def _operators(name: str) -> tuple[_Binary, _Binary, _Binary]:
    return _operator(name), _operator(name, is_reflected=True), _operator(f"{name}_")


class Methods:
    __array_ufunc__ = None  # so that NumPy leaves `array + tensor` to the tensor

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("div")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", is_reflected=True)
    __lt__, __le__, __gt__, __ge__ = (
        _operator("lt"),
        _operator("le"),
        _operator("gt"),
        _operator("ge"),
    )
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("bitwise_not")
    __getitem__ = _indexing.get_item
    __setitem__ = _indexing.set_item

    abs, abs_ = _unary("abs"), _unary("abs_")
    acos, acos_ = _unary("acos"), _unary("acos_")
    acosh, acosh_ = _unary("acosh"), _unary("acosh_")
    angle, conj, conj_physical = _unary("angle"), _unary("conj"), _unary("conj")
    sgn = _unary("sgn")
    asin, asin_ = _unary("asin"), _unary("asin_")
    asinh, asinh_ = _unary("asinh"), _unary("asinh_")
    atan, atan_ = _unary("atan"), _unary("atan_")
    atanh, atanh_ = _unary("atanh"), _unary("atanh_")
    bitwise_not, bitwise_not_ = _unary("bitwise_not"), _unary("bitwise_not_")
    ceil, ceil_ = _unary("ceil"), _unary("ceil_")
    cos, cos_ = _unary("cos"), _unary("cos_")
    cosh, cosh_ = _unary("cosh"), _unary("cosh_")
    erf, erf_ = _unary("erf"), _unary("erf_")
    erfc, erfc_ = _unary("erfc"), _unary("erfc_")
    exp, exp_ = _unary("exp"), _unary("exp_")
    exp2, exp2_ = _unary("exp2"), _unary("exp2_")
    expm1, expm1_ = _unary("expm1"), _unary("expm1_")
    floor, floor_ = _unary("floor"), _unary("floor_")
    log, log_ = _unary("log"), _unary("log_")
    log10, log10_ = _unary("log10"), _unary("log10_")
    log1p, log1p_ = _unary("log1p"), _unary("log1p_")
    log2, log2_ = _unary("log2"), _unary("log2_")
    logical_not, logical_not_ = _unary("logical_not"), _unary("logical_not_")
    neg, neg_ = _unary("neg"), _unary("neg_")
    reciprocal, reciprocal_ = _unary("reciprocal"), _unary("reciprocal_")
    relu, relu_ = _unary("relu"), _unary("relu_")
    rsqrt, rsqrt_ = _unary("rsqrt"), _unary("rsqrt_")
    sigmoid, sigmoid_ = _unary("sigmoid"), _unary("sigmoid_")
    sign, sign_ = _unary("sign"), _unary("sign_")
    sin, sin_ = _unary("sin"), _unary("sin_")
    sinh, sinh_ = _unary("sinh"), _unary("sinh_")
    sqrt, sqrt_ = _unary("sqrt"), _unary("sqrt_")
    square, square_ = _unary("square"), _unary("square_")
    tan, tan_ = _unary("tan"), _unary("tan_")
    tanh, tanh_ = _unary("tanh"), _unary("tanh_")
    trunc, trunc_ = _unary("trunc"), _unary("trunc_")
    deg2rad, deg2rad_ = _unary("deg2rad"), _unary("deg2rad_")
    frac, frac_ = _unary("frac"), _unary("frac_")
    rad2deg, rad2deg_ = _unary("rad2deg"), _unary("rad2deg_")
    sinc, sinc_ = _unary("sinc"), _unary("sinc_")
    detach, detach_ = _unary("detach"), _unary("detach_")
    pin_memory = _unary("pin_memory")
    zero_ = _unary("zero_")
    isfinite = _unary("isfinite")
    isinf = _unary("isinf")
    isnan = _unary("isnan")

    atan2, atan2_ = _binary("atan2"), _binary("atan2_")
    bitwise_and, bitwise_and_ = _binary("bitwise_and"), _binary("bitwise_and_")
    bitwise_or, bitwise_or_ = _binary("bitwise_or"), _binary("bitwise_or_")
    bitwise_xor, bitwise_xor_ = _binary("bitwise_xor"), _binary("bitwise_xor_")
    eq, eq_ = _binary("eq"), _binary("eq_")
    floor_divide, floor_divide_ = _binary("floor_divide"), _binary("floor_divide_")
    fmod, fmod_ = _binary("fmod"), _binary("fmod_")
    ge, ge_ = _binary("ge"), _binary("ge_")
    gt, gt_ = _binary("gt"), _binary("gt_")
    hypot, hypot_ = _binary("hypot"), _binary("hypot_")
    true_divide_ = _binary("true_divide_")
    le, le_ = _binary("le"), _binary("le_")
    logical_and, logical_and_ = _binary("logical_and"), _binary("logical_and_")
    logical_or, logical_or_ = _binary("logical_or"), _binary("logical_or_")
    logical_xor, logical_xor_ = _binary("logical_xor"), _binary("logical_xor_")
    lt, lt_ = _binary("lt"), _binary("lt_")
    mul, mul_ = _binary("mul"), _binary("mul_")
    ne, ne_ = _binary("ne"), _binary("ne_")
    remainder, remainder_ = _binary("remainder"), _binary("remainder_")
    bitwise_left_shift = _binary("bitwise_left_shift")
    bitwise_left_shift_ = _binary("bitwise_left_shift_")
    bitwise_right_shift = _binary("bitwise_right_shift")
    bitwise_right_shift_ = _binary("bitwise_right_shift_")
    maximum = _binary("maximum")
    minimum = _binary("minimum")

    arccos, arccos_ = acos, acos_
    arccosh, arccosh_ = acosh, acosh_
    arcsin, arcsin_ = asin, asin_
    arcsinh, arcsinh_ = asinh, asinh_
    arctan, arctan_ = atan, atan_
    arctan2, arctan2_ = atan2, atan2_
    arctanh, arctanh_ = atanh, atanh_
    fix, fix_ = trunc, trunc_

    round = _elementwise.round
    clone = _factories.clone
    add = _elementwise.add
    sub = _elementwise.sub
    div = _elementwise.div
    pow = _elementwise.pow
    lerp = _elementwise.lerp
    isclose = _elementwise.isclose
    allclose = _elementwise.allclose
    equal = _elementwise.equal
    clamp = _elementwise.clamp
    clamp_min = _elementwise.clamp_min
    clamp_max = _elementwise.clamp_max
    clip = _elementwise.clip
    divide = _elementwise.divide
    multiply = _elementwise.multiply
    negative = _elementwise.negative
    subtract = _elementwise.subtract
    true_divide = _elementwise.true_divide
    hardshrink = _activations.hardshrink
    prelu = _activations.prelu
    softmax = _activations.softmax
    log_softmax = _activations.log_softmax
    matmul = _layers.matmul
    dot = _layers.dot
    vdot = _layers.vdot
    mm = _layers.mm
    bmm = _layers.bmm
    addmm = _layers.addmm
    baddbmm = _layers.baddbmm
    outer = _layers.outer
    roll = _rearrange.roll
    repeat_interleave = _rearrange.repeat_interleave
    tril = _rearrange.tril
    triu = _rearrange.triu
    sum = _reductions.sum
    prod = _reductions.prod
    mean = _reductions.mean
    amax = _reductions.amax
    amin = _reductions.amin
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    any = _reductions.any
    all = _reductions.all
    count_nonzero = _reductions.count_nonzero
    logsumexp = _reductions.logsumexp
    var = _reductions.var
    std = _reductions.std
    norm = _reductions.norm
    max = _reductions.max
    min = _reductions.min
    topk = _reductions.topk
    argsort = _sorting.argsort
    masked_select = _sorting.masked_select
    msort = _sorting.msort
    nonzero = _sorting.nonzero
    sort = _sorting.sort
    unique = _sorting.unique
    unique_consecutive = _sorting.unique_consecutive
    cumsum = _reductions.cumsum
    cumprod = _reductions.cumprod
    scatter, scatter_ = _scatter.scatter, _scatter.scatter_
    scatter_add, scatter_add_ = _scatter.scatter_add, _scatter.scatter_add_
    scatter_reduce, scatter_reduce_ = _scatter.scatter_reduce, _scatter.scatter_reduce_
    index_copy, index_copy_ = _scatter.index_copy, _scatter.index_copy_
    index_add, index_add_ = _scatter.index_add, _scatter.index_add_
    index_fill, index_fill_ = _scatter.index_fill, _scatter.index_fill_
    index_put, index_put_ = _scatter.index_put, _scatter.index_put_
    masked_fill, masked_fill_ = _scatter.masked_fill, _scatter.masked_fill_
    bernoulli = _random.bernoulli
    flatten = _views.flatten
    unflatten = _views.unflatten
    transpose = _views.transpose
    t = _views.t
    movedim = _views.movedim
    broadcast_to = _views.broadcast_to
    narrow = _views.narrow
    select = _views.select
    squeeze = _views.squeeze
    unsqueeze = _views.unsqueeze
    split_with_sizes = _views.split_with_sizes
    chunk = _views.chunk
    unbind = _views.unbind
    gather = _indexing.gather
    index_select = _indexing.index_select

    def add_(self, other: Operand, *, alpha: Number = 1) -> Tensor:
        return op("add_", self, _elementwise.scaled(self, other, alpha))

    def sub_(self, other: Operand, *, alpha: Number = 1) -> Tensor:
        return op("sub_", self, _elementwise.scaled(self, other, alpha))

    def div_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        return op(f"{_elementwise.division(rounding_mode)}_", self, other)

    def round_(self, *, decimals: int = 0) -> Tensor:
        return op("round_with_", self, decimals) if decimals else op("round_", self)

    def pow_(self, exponent: Operand) -> Tensor:
        return op("pow_", self, exponent)

    def lerp_(self, end: Tensor, weight: Operand) -> Tensor:
        return op("lerp_", self, end, weight)

    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        return op("clamp_", self, min, max)

    def copy_(self, src: Operand, non_blocking: bool = False) -> Tensor:
        if isinstance(src, tracejit.Tensor) and src.ndim:
            src = src.to(cast("Tensor", self).device, non_blocking=non_blocking)
        return op("copy_", self, src)

    def fill_(self, value: Operand) -> Tensor:
        return op("fill_", self, value)

    def clamp_min_(self, min: Operand) -> Tensor:
        return self.clamp_(min=min)

    def clamp_max_(self, max: Operand) -> Tensor:
        return self.clamp_(max=max)

    def where(self, condition: Tensor, other: Operand) -> Tensor:
        return op("where", condition, self, other)
