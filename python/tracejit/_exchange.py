"""Tensors to and from NumPy and Python's own numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import tracejit

from . import _dtypes
from ._call import (
    call,
    op,
)
from ._dlpack import from_dlpack
from ._dtypes import Device, DType, options
from ._errors import ArgumentError, Error
from ._factories import dtype_for
from ._library import ffi

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._tensor import Tensor

__all__ = ["as_tensor", "from_numpy", "tensor"]


def _dtype_of(array: NDArray[Any]) -> DType:
    if array.dtype.name not in _dtypes.BY_NAME or not array.dtype.isnative:
        raise ArgumentError(f"there are no tensors of NumPy's {array.dtype}")
    return _dtypes.BY_NAME[array.dtype.name]


def _can_share(array: NDArray[Any]) -> bool:
    used = (stride for size, stride in zip(array.shape, array.strides, strict=True) if size > 1)
    return array.size == 0 or all(each >= 0 and each % array.itemsize == 0 for each in used)


def from_numpy(array: NDArray[Any]) -> Tensor:
    """A tensor on the same memory."""
    if not isinstance(array, np.ndarray):
        raise ArgumentError(f"from_numpy: needs an array, but got {type(array).__name__}")
    if not _can_share(array):
        raise Error(f"from_numpy: no tensor has the strides {array.strides}; pass array.copy()")
    _dtype_of(array)
    return from_dlpack(array)


def as_tensor(data: Any, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Shares memory with `data` where it can."""
    if isinstance(data, np.ndarray):
        data = from_numpy(data if _can_share(data) else data.copy())
    elif hasattr(data, "__dlpack__") and not isinstance(data, tracejit.Tensor):
        data = from_dlpack(data)
    elif not isinstance(data, tracejit.Tensor):
        return tensor(data, dtype=dtype, device=device)
    shared: Tensor = data
    return shared.to(dtype, device) if dtype or device is not None else shared


def _holds_doubles(data: Any) -> bool:
    """Python's floats become float32, but what is declared as float64 stays so."""
    if isinstance(data, list | tuple):
        return any(map(_holds_doubles, data))
    return hasattr(data, "dtype") and np.asarray(data).dtype in (np.float64, np.complex128)


def as_argument(data: Any) -> Tensor:
    """Where a copy is needed it is read-only, since a write to it would be lost."""
    if isinstance(data, np.ndarray) and not _can_share(data):
        data = data.copy()
        data.flags.writeable = False
    return as_tensor(data)


def tensor(data: Any, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A copy of a number, of nested sequences, or of an array."""
    if hasattr(data, "__dlpack__"):
        return as_tensor(data).detach().to(dtype, device, copy=True)
    try:
        array = np.array(data)
        if array.dtype == object and any(isinstance(each, tracejit.SymInt) for each in array.flat):
            dtype = dtype or dtype_for(*array.flat)
            parts = [tracejit.full((), each, dtype=dtype, device=device) for each in array.flat]
            return tracejit.stack(parts).reshape(array.shape)
        is_python = array.dtype in (np.float64, np.complex128) and not _holds_doubles(data)
        dtype = dtype or (dtype_for(array.dtype.type()) if is_python else _dtype_of(array))
        array = np.array(data, "float32" if dtype is _dtypes.bfloat16 else dtype.name)
    except (OverflowError, TypeError, ValueError) as error:
        raise Error(f"tensor: {error}") from None
    made = op("from_data", ffi.from_buffer(array), array.shape, options(_dtype_of(array), device))
    return made.to(dtype)


def to_numpy(x: Tensor) -> NDArray[Any]:
    if x.device.type != "cpu":
        raise Error(f"numpy: the tensor is on {x.device}; call cpu() first")
    if x.dtype is _dtypes.bfloat16:
        raise ArgumentError("numpy: NumPy has no bfloat16; call float() first")
    return np.from_dlpack(x)


def read(x: Tensor) -> NDArray[Any]:
    """A copy on the host. A trace guards the values."""
    x = x.float() if x.dtype is _dtypes.bfloat16 else x
    array = np.empty([int(size) for size in x.shape], x.dtype.name)
    call("read", x, ffi.from_buffer(array), array.nbytes)
    return array
