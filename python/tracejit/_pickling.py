"""A pickle holds a tensor's values, dtype and device. It shares no storage with another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._call import call, op
from ._dtypes import DType, options
from ._errors import Error
from ._library import ffi

if TYPE_CHECKING:
    from ._tensor import Tensor


def _dense(data: bytes, shape: tuple[int, ...], dtype: DType, device: str) -> Tensor:
    needed = op("empty", shape, options(dtype, "meta")).numel() * dtype.itemsize
    if device != "meta" and len(data) != needed:
        raise Error(f"unpickling: {dtype.name}{list(shape)} takes {needed} bytes, not {len(data)}")
    return op("from_data", ffi.from_buffer(data), shape, options(dtype, device))


def _sparse(indices: Tensor, values: Tensor, shape: tuple[int, ...], is_coalesced: bool) -> Tensor:
    return op("sparse_coo_tensor_with", indices, values, shape, is_coalesced)


def take_apart(x: Tensor) -> tuple[Any, ...]:
    shape = tuple(map(int, x.shape))
    if x.is_sparse:
        return _sparse, (x._indices(), x._values(), shape, x.is_coalesced())
    data = bytearray(0 if x.is_meta else int(x.numel()) * x.element_size())
    if data:
        call("read", x, ffi.from_buffer(data), len(data))
    return _dense, (data, shape, x.dtype, str(x.device))
