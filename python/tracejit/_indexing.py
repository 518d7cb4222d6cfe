"""Indexing with brackets, and ops that take indices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import tracejit

from ._call import (
    Operand,
    op,
)
from ._errors import ArgumentError, OutOfRangeError
from ._exchange import as_tensor

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["gather", "index_select"]


_END = 2**63 - 1


def gather(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("gather", input, dim, index, out=out)


def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("index_select", input, dim, index, out=out)


def _as_index(item: Any) -> Any:
    if isinstance(item, list | tuple | range | np.ndarray):
        array = np.asarray(item)
        if array.dtype == object:  # traced sizes
            return tracejit.tensor(item)
        return as_tensor(array if array.size else array.astype(np.int64))
    is_scalar_mask = isinstance(item, tracejit.Tensor) and _is_mask(item) and item.ndim == 0
    return bool(item) if is_scalar_mask or isinstance(item, np.bool_) else item


def _is_array(item: Any) -> bool:
    return isinstance(item, tracejit.Tensor) and item.ndim > 0


def _dims_taken(item: Any) -> int:
    if isinstance(item, tracejit.Tensor) and item.dtype is tracejit.bool:
        return item.ndim
    return 0 if item is None or item is Ellipsis or isinstance(item, bool) else 1


def _bound(position: Any, default: int) -> Any:
    if position is None:
        return default
    return max(min(position, _END), -_END) if isinstance(position, int) else position


def _slice(x: Tensor, dim: int, item: slice) -> Tensor:
    if item.start is None and item.stop is None and item.step is None:
        return x
    return op("slice", x, dim, _bound(item.start, 0), _bound(item.stop, _END), _bound(item.step, 1))


def _apply_views(x: Tensor, key: Any) -> tuple[Tensor, list[Tensor | None]]:
    """Applies all but the tensors in `key`. Gives the view, and those tensors in their places."""
    if isinstance(key, list) and any(
        isinstance(each, list | tuple | tracejit.Tensor) for each in key
    ):
        raise ArgumentError(
            "index: PyTorch and NumPy read a list of lists or tensors differently; "
            "pass a tuple for one index in each dimension, or else a tensor"
        )
    items = [_as_index(item) for item in (key if isinstance(key, tuple) else (key,))]
    spare = x.ndim - sum(map(_dims_taken, items))
    if spare < 0:
        raise OutOfRangeError(f"index: too many indices for a tensor of rank {x.ndim}")
    if sum(item is Ellipsis for item in items) > 1:
        raise OutOfRangeError("index: takes one ellipsis at most")
    # Beside other such indices, a bool broadcasts with them.
    has_several = sum(isinstance(item, bool) or _is_array(item) for item in items) > 1
    indices: list[Tensor | None] = []
    dim = 0
    for item in items:
        if item is Ellipsis:
            indices += [None] * spare
            dim += spare
        elif _is_array(item):
            indices.append(item)
            dim += _dims_taken(item)
        elif isinstance(item, bool) and has_several:
            x = op("unsqueeze", x, dim)
            indices.append(x.new_zeros(int(item), dtype=tracejit.int64))
            dim += 1
        elif item is None or isinstance(item, bool | slice):
            x = _slice(x, dim, item) if isinstance(item, slice) else op("unsqueeze", x, dim)
            x = op("narrow", x, dim, 0, 0) if item is False else x
            indices.append(None)
            dim += 1
        else:
            x = op("select", x, dim, item)
    while indices and indices[-1] is None:
        indices.pop()
    return x, indices


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype is tracejit.bool


def _beside(x: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    return [each if each is None else each.to(x.device) for each in indices]


def get_item(x: Tensor, key: Any) -> Tensor:
    if type(key) is int and x.ndim > 0:
        return op("select", x, 0, key)
    view, indices = _apply_views(x, key)
    if not indices:
        return x.permute(range(x.ndim)) if view is x else view
    indices = _beside(view, indices)
    return op("index", view, indices, len(indices))


def set_item(x: Tensor, key: Any, value: Operand) -> None:
    view, indices = _apply_views(x, key)
    if isinstance(value, list | tuple):
        value = tracejit.tensor(value, dtype=x.dtype, device=x.device)
    if not indices:
        if isinstance(value, tracejit.Tensor) and value.ndim > view.ndim:
            value = value.squeeze(range(value.ndim - view.ndim))
        view.copy_(value)
    else:
        view.index_put_(_beside(view, indices), value)
