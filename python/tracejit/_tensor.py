"""The tensor: its properties, conversions, and the methods that spell arguments their own way."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _dlpack, _dtypes, _exchange, _pickling, _views
from ._call import (
    Dims,
    Number,
    Operand,
    Shape,
    call,
    listing,
    op,
    spread,
    stream_to_c,
)
from ._dtypes import Device, DType
from ._errors import ArgumentError, Error, OutOfRangeError
from ._factories import empty_like, new_filled, options_like
from ._formats import MemoryFormat, preserve_format
from ._library import lib
from ._methods import Methods
from ._sizes import Size
from ._sparse import SparseMethods
from ._strides import StrideMethods

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["Tensor", "is_floating_point", "is_tensor", "numel"]


def _caster(dtype: DType) -> Callable[[Any], Tensor]:
    return lambda self: op("cast", self, dtype)


class Tensor(Methods, SparseMethods, StrideMethods):
    """A strided view of counted storage, or a traced value."""

    _handle: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ArgumentError("make a tensor with tracejit.tensor, from_numpy, zeros and the like")

    @property
    def shape(self) -> Size:
        shape: Size = call("shape_of", self)
        return shape

    @property
    def ndim(self) -> builtins.int:
        return builtins.int(lib.tj_rank(self._handle))

    @property
    def dtype(self) -> DType:
        return _dtypes.BY_CODE[lib.tj_options_of(self._handle).dtype]

    @property
    def device(self) -> _dtypes.device:
        own = lib.tj_options_of(self._handle)
        return _dtypes.device_from_c(own.device)

    @property
    def is_cuda(self) -> builtins.bool:
        return self.device.type == "cuda"

    @property
    def is_meta(self) -> builtins.bool:
        return self.device.type == "meta"

    @property
    def T(self) -> Tensor:
        return self.permute(range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        return self.transpose(-2, -1)

    @property
    def mH(self) -> Tensor:
        return self.mT.conj()

    @property
    def real(self) -> Tensor:
        return op("real", self)

    @real.setter
    def real(self, value: Operand) -> None:
        op("copy_", self.real, value)

    @property
    def imag(self) -> Tensor:
        return op("imag", self)

    @imag.setter
    def imag(self, value: Operand) -> None:
        op("copy_", self.imag, value)

    def resolve_conj(self) -> Tensor:
        """conj is never lazy, so there is nothing to do."""
        return self

    def is_complex(self) -> builtins.bool:
        return self.dtype.is_complex

    def dim(self) -> builtins.int:
        return self.ndim

    def size(self, dim: builtins.int | None = None) -> Any:
        return self.shape if dim is None else call("dim", self, dim)

    def numel(self) -> Any:
        return call("numel", self)

    def element_size(self) -> builtins.int:
        return self.dtype.itemsize

    def is_floating_point(self) -> builtins.bool:
        return self.dtype.is_floating_point

    def is_pinned(self) -> builtins.bool:
        return builtins.bool(call("is_pinned", self))

    def data_ptr(self) -> builtins.int:
        return _dlpack.address_of(call("data_ptr", self))

    def reshape(self, *sizes: Shape, shape: Shape | None = None) -> Tensor:
        return op("reshape", self, spread(sizes) if shape is None else shape)

    def view(self, *sizes: Shape, size: Shape | None = None) -> Tensor:
        return op("view", self, spread(sizes) if size is None else size)

    def expand(self, *sizes: Shape, size: Shape | None = None) -> Tensor:
        return op("expand", self, spread(sizes) if size is None else size)

    def permute(self, *order: Dims, dims: Dims | None = None) -> Tensor:
        return op("permute", self, spread(order) if dims is None else dims)

    def repeat(self, *repeats: Shape) -> Tensor:
        return op("repeat", self, spread(repeats))

    def tile(self, *dims: Shape) -> Tensor:
        return op("tile", self, spread(dims))

    def flip(self, *order: Dims, dims: Dims | None = None) -> Tensor:
        return op("flip", self, spread(order) if dims is None else dims)

    def reshape_as(self, other: Tensor) -> Tensor:
        return self.reshape(other.shape)

    def view_as(self, other: Tensor) -> Tensor:
        return self.view(other.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        return self.expand(other.shape)

    def split(self, split_size: Shape, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        return _views.split(self, split_size, dim)

    def new_empty(
        self,
        *sizes: Shape,
        size: Shape | None = None,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        return new_filled("empty", self, dtype, device, spread(sizes) if size is None else size)

    def new_zeros(
        self,
        *sizes: Shape,
        size: Shape | None = None,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        return new_filled("zeros", self, dtype, device, spread(sizes) if size is None else size)

    def new_ones(
        self,
        *sizes: Shape,
        size: Shape | None = None,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        return new_filled("ones", self, dtype, device, spread(sizes) if size is None else size)

    def new_full(
        self,
        size: Shape,
        fill_value: Number,
        *,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        return new_filled("full", self, dtype, device, size, fill_value)

    def new_tensor(
        self, data: Any, *, dtype: DType | None = None, device: Device | None = None
    ) -> Tensor:
        place = self.device if device is None else device
        return _exchange.tensor(data, dtype=dtype or self.dtype, device=place)

    def to(
        self,
        *targets: DType | Device | Tensor | None,
        dtype: DType | None = None,
        device: Device | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        memory_format: MemoryFormat | None = None,
    ) -> Tensor:
        """Each target is a dtype, a device, or a tensor that has both. Two flags may follow."""
        flags = [target for target in targets if isinstance(target, builtins.bool)]
        if len(flags) > 2:
            raise ArgumentError("to: takes no flags but non_blocking and copy")
        non_blocking, copy = flags + [non_blocking, copy][len(flags) :]
        for target in targets:
            if isinstance(target, Tensor):
                dtype, device = target.dtype, target.device
            elif isinstance(target, _dtypes.dtype):
                dtype = target
            elif target is not None and not isinstance(target, builtins.bool):
                device = target
        result = op(
            "to", self.clone() if copy else self, options_like(self, dtype, device), non_blocking
        )
        if memory_format is preserve_format and result is not self:
            return empty_like(self, dtype=dtype, device=device).copy_(result)
        if memory_format is None or memory_format is preserve_format:
            return result
        return result.contiguous(memory_format=memory_format)

    def cpu(self) -> Tensor:
        return self.to("cpu")

    def cuda(self, device: Device = "cuda", non_blocking: builtins.bool = False) -> Tensor:
        return self.to(device, non_blocking=non_blocking)

    def type_as(self, other: Tensor) -> Tensor:
        return self.to(other)

    def numpy(self) -> NDArray[Any]:
        """An array on the same memory."""
        return _exchange.to_numpy(self)

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    __dlpack__ = _dlpack.to_capsule
    __dlpack_device__ = _dlpack.dlpack_device

    def record_stream(self, stream: Any) -> None:
        """The memory is not reused until `stream` has done what it holds when the tensor goes."""
        call("record_stream", self, stream_to_c(stream))

    def tolist(self) -> Any:
        return _exchange.read(self).tolist()

    def item(self) -> Any:
        if self.numel() != 1:
            raise Error(f"item: needs one element, but got shape {list(self.shape)}")
        return _exchange.read(self).item()

    def __bool__(self) -> builtins.bool:
        return builtins.bool(self.item())

    def __int__(self) -> builtins.int:
        value = builtins.float(self) if self.is_complex() else self.item()
        if not math.isfinite(value):
            raise OutOfRangeError(f"item: {value} is no integer")
        return builtins.int(value)

    def __float__(self) -> builtins.float:
        value = self.item()
        if value.imag:
            raise Error(f"item: {value} is not real")
        return builtins.float(value.real)

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> builtins.int:
        if self.is_floating_point() or self.is_complex():
            raise ArgumentError(f"a tensor of {self.dtype.name} is no index")
        return builtins.int(self)

    def __len__(self) -> builtins.int:
        if self.ndim == 0:
            raise ArgumentError("a tensor of shape [] has no length")
        return builtins.int(self.size(0))

    def __iter__(self) -> Iterator[Tensor]:
        return (self.select(0, i) for i in range(len(self)))

    def __contains__(self, element: Operand) -> builtins.bool:
        return builtins.bool((self == element).any())

    def __pos__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickling.take_apart(self)

    def __copy__(self) -> Tensor:
        return self.permute(range(self.ndim))

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        return listing("tensor_text", self)

    bfloat16 = _caster(_dtypes.bfloat16)
    bool = _caster(_dtypes.bool)
    byte = _caster(_dtypes.uint8)
    cdouble = _caster(_dtypes.complex128)
    cfloat = _caster(_dtypes.complex64)
    char = _caster(_dtypes.int8)
    double = _caster(_dtypes.float64)
    float = _caster(_dtypes.float32)
    half = _caster(_dtypes.float16)
    int = _caster(_dtypes.int32)
    long = _caster(_dtypes.int64)
    short = _caster(_dtypes.int16)


def is_floating_point(input: Tensor) -> bool:
    return input.is_floating_point()


def numel(input: Tensor) -> Any:
    return input.numel()


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)
