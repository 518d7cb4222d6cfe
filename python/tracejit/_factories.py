"""Ops that make tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import tracejit

from . import _dtypes
from ._call import (
    Int,
    Number,
    Operand,
    Shape,
    op,
    spread,
)
from ._defaults import get_default_dtype
from ._dtypes import Device, DType, options
from ._formats import MemoryFormat, contiguous_format, preserve_format

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "arange", "clone", "empty", "empty_like", "eye", "full", "full_like", "ones", "ones_like",
    "zeros", "zeros_like",
]  # fmt: skip


def empty(
    *sizes: Shape,
    size: Shape | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat = contiguous_format,
) -> Tensor:
    shape = spread(sizes) if size is None else size
    return op("empty_with", shape, options(dtype, device), memory_format)


def zeros(
    *sizes: Shape,
    size: Shape | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("zeros", spread(sizes) if size is None else size, options(dtype, device))


def ones(
    *sizes: Shape,
    size: Shape | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("ones", spread(sizes) if size is None else size, options(dtype, device))


def _kind_of(number: Operand) -> str:
    """NumPy's letter for the kind of a number, or of an array's elements."""
    if isinstance(number, tracejit.Tensor):
        own = number.dtype
        is_bool = own is _dtypes.bool
        return "c" if own.is_complex else "f" if own.is_floating_point else "b" if is_bool else "i"
    return np.asarray(number).dtype.kind


def dtype_for(*numbers: Operand) -> DType:
    """The dtype that Python numbers take when none is named."""
    kinds = set(map(_kind_of, numbers))
    if "c" in kinds:
        return _dtypes.complex128 if get_default_dtype() is _dtypes.float64 else _dtypes.complex64
    if "f" in kinds:
        return get_default_dtype()
    return _dtypes.bool if kinds == {"b"} else _dtypes.int64


def full(
    size: Shape, fill_value: Operand, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    return op("full", size, fill_value, options(dtype or dtype_for(fill_value), device))


def arange(
    start: Number = 0,
    end: Number | None = None,
    step: Number = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    if end is None:
        start, end = 0, start
    return op("arange", start, end, step, options(dtype or dtype_for(start, end, step), device))


def options_like(input: Tensor, dtype: DType | None, device: Device | None) -> Any:
    return options(dtype or input.dtype, input.device if device is None else device)


def empty_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat = preserve_format,
) -> Tensor:
    return op("empty_like_with", input, options_like(input, dtype, device), memory_format)


def zeros_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    if input.is_sparse:
        return op("zeros_like", input).to(dtype, device)
    if memory_format:
        return empty_like(input, dtype=dtype, device=device, memory_format=memory_format).zero_()
    return op("zeros", input.shape, options_like(input, dtype, device))


def ones_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    if memory_format:
        return empty_like(input, dtype=dtype, device=device, memory_format=memory_format).fill_(1)
    return op("ones", input.shape, options_like(input, dtype, device))


def full_like(
    input: Tensor,
    fill_value: Number,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    if memory_format:
        return empty_like(input, dtype=dtype, device=device, memory_format=memory_format).fill_(
            fill_value
        )
    return op("full", input.shape, fill_value, options_like(input, dtype, device))


def eye(
    n: Int, m: Int | None = None, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    return op("eye", n, n if m is None else m, options(dtype, device))


def clone(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    return op("clone_with", input, memory_format) if memory_format else op("clone", input)


def new_filled(
    name: str, like: Tensor, dtype: DType | None, device: Device | None, *arguments: Any
) -> Tensor:
    """The method new_NAME of a tensor."""
    if dtype is None and device is None:
        return op(f"new_{name}", like, *arguments)
    return op(name, *arguments, options_like(like, dtype, device))
