"""Sparse tensors in coordinate form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _dtypes
from ._call import Int, Shape, call, listed, op
from ._dtypes import Device, DType
from ._errors import ArgumentError
from ._exchange import as_tensor
from ._factories import empty

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["layout", "sparse_coo", "sparse_coo_tensor", "strided"]


@dataclass(frozen=True, repr=False)
class layout:
    name: str

    def __repr__(self) -> str:
        return f"tracejit.{self.name}"


strided = layout("strided")
sparse_coo = layout("sparse_coo")


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Shape | None = None,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """The indices are checked against the size even if that is not asked for."""
    if indices is None and values is None and size is not None:
        indices = empty(len(listed(size)), 0, dtype=_dtypes.int64)
        values = empty(0, dtype=dtype, device=device)
    if indices is None or values is None:
        raise ArgumentError("sparse_coo_tensor: needs indices and values, or a size alone")
    values = as_tensor(values, dtype, device)
    indices = as_tensor(indices, _dtypes.int64, values.device)
    if values.ndim == 0:
        values = values.unsqueeze(0)
    if size is None:
        size = call("sparse_coo_size", indices, values)
    return op("sparse_coo_tensor_with", indices, values, size, is_coalesced)


class SparseMethods:
    @property
    def is_sparse(self) -> bool:
        return bool(call("is_sparse", self))

    @property
    def layout(self) -> layout:
        return sparse_coo if self.is_sparse else strided

    def sparse_dim(self) -> int:
        return int(call("sparse_dim", self))

    def dense_dim(self) -> int:
        return int(call("dense_dim", self))

    def is_coalesced(self) -> bool:
        return bool(call("is_coalesced", self))

    def coalesce(self) -> Tensor:
        return op("coalesce", self)

    def to_dense(self) -> Tensor:
        return op("to_dense", self)

    def to_sparse(self, sparse_dim: int | None = None) -> Tensor:
        if sparse_dim is None:
            sparse_dim = self.sparse_dim() if self.is_sparse else self.dense_dim()
        return op("to_sparse", self, sparse_dim)

    def indices(self) -> Tensor:
        return op("indices", self)

    def values(self) -> Tensor:
        return op("values", self)

    def _indices(self) -> Tensor:
        return op("stored_indices", self)

    def _values(self) -> Tensor:
        return op("stored_values", self)

    def _nnz(self) -> Int:
        count: Int = call("nnz", self)
        return count
