"""Where a tensor's elements lie in its storage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from ._call import Int, Shape, call, listed, op
from ._dtypes import Device, DType, options
from ._errors import ArgumentError, Error
from ._factories import options_like
from ._formats import MemoryFormat, contiguous_format

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["UntypedStorage", "as_strided", "empty_strided"]


def as_strided(
    input: Tensor, size: Shape, stride: Shape, storage_offset: Int | None = None
) -> Tensor:
    if storage_offset is None:
        return op("as_strided", input, size, stride)
    return op("as_strided_with", input, size, stride, storage_offset)


def empty_strided(
    size: Shape, stride: Shape, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    return op("empty_strided", size, stride, options(dtype, device))


def _row_major_strides(size: Shape) -> list[Int]:
    strides: list[Any] = [1]
    for each in reversed(listed(size)):
        strides.insert(0, strides[0] * each)
    return strides[1:]


class UntypedStorage:
    """The memory that a tensor views, to hand to set_."""

    def __init__(self, tensor: Tensor) -> None:
        # A view of its own keeps the storage, even if set_ gives the tensor another.
        self._view = op("permute", tensor, range(tensor.ndim))

    def nbytes(self) -> int:
        return int(call("storage_nbytes", self._view))

    def data_ptr(self) -> int:
        return as_strided(self._view, (), (), 0).data_ptr() if self.nbytes() else 0


class StrideMethods:
    as_strided = as_strided

    def new_empty_strided(
        self,
        size: Shape,
        stride: Shape,
        *,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        return op("empty_strided", size, stride, options_like(cast("Tensor", self), dtype, device))

    def stride(self, dim: int | None = None) -> Any:
        if dim is None:
            return tuple(call("stride", self, d) for d in range(cast("Tensor", self).ndim))
        return call("stride", self, dim)

    def storage_offset(self) -> Any:
        return call("storage_offset", self)

    def is_contiguous(self, memory_format: MemoryFormat = contiguous_format) -> bool:
        return bool(call("is_contiguous_with", self, memory_format))

    def contiguous(self, memory_format: MemoryFormat = contiguous_format) -> Tensor:
        if memory_format is contiguous_format:
            return op("contiguous", self)
        return op("contiguous_with", self, memory_format)

    def untyped_storage(self) -> UntypedStorage:
        return UntypedStorage(cast("Tensor", self))

    def unfold(self, dimension: int, size: Int, step: Int) -> Tensor:
        """A view, with the guards of as_strided."""
        x = cast("Tensor", self)
        line = x if x.ndim else x.unsqueeze(0)
        length = line.size(dimension)
        if not 0 <= size <= length or step <= 0:
            raise Error(f"unfold: cannot take {size} of {length} elements at steps of {step}")
        shape, strides = list(line.shape), list(line.stride())
        stride = strides[dimension]
        shape[dimension], strides[dimension] = (length - size) // step + 1, stride * step
        try:
            return as_strided(x, (*shape[: x.ndim], size), (*strides[: x.ndim], stride))
        except Error as error:
            raise type(error)(f"unfold: {error}") from None

    def as_strided_(self, size: Shape, stride: Shape, storage_offset: Int | None = None) -> Tensor:
        return op("set_", self, as_strided(cast("Tensor", self), size, stride, storage_offset))

    def set_(
        self,
        source: Tensor | UntypedStorage | None = None,
        storage_offset: Int = 0,
        size: Shape | None = None,
        stride: Shape | None = None,
    ) -> Tensor:
        """With a tensor as the source, `storage_offset` counts from that tensor's start."""
        if source is None:
            return op("set_", self, cast("Tensor", self).new_empty(0))
        if size is None and (stride is not None or storage_offset != 0):
            raise ArgumentError("set_: an offset or strides need a size too")
        if isinstance(source, UntypedStorage):
            size = source.nbytes() // source._view.element_size() if size is None else size
            source = source._view
        elif size is None:
            return op("set_", self, source)
        elif source.is_contiguous():
            storage_offset = source.storage_offset() + storage_offset
        else:
            raise Error("set_: with a size, the source must be contiguous")
        stride = stride or _row_major_strides(size)
        return op("set_", self, as_strided(source, size, stride, storage_offset))
