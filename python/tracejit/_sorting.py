"""Sorting, and picking elements by their values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._call import ValuesAndIndices, call, op, room_for, values_and_indices
from ._library import ffi

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["argsort", "masked_select", "msort", "nonzero", "sort", "unique", "unique_consecutive"]


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> ValuesAndIndices:
    """It is stable even if that is not asked for."""
    return values_and_indices("sort", input, dim, descending)


def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    return op("argsort", input, dim, descending)


def msort(input: Tensor) -> Tensor:
    return sort(input, 0).values


def _unique(name: str, input: Tensor, inverse: bool, counts: bool, dim: int | None) -> Any:
    room = room_for(1 + bool(inverse) + bool(counts))
    places = room, room + 1 if inverse else ffi.NULL, room + len(room) - 1 if counts else ffi.NULL
    if dim is None:
        results = call(f"{name}_all", input, *places, filling=room)
    else:
        results = call(name, input, dim, *places, filling=room)
    return results if inverse or counts else results[0]


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The values are sorted even if that is not asked for."""
    return _unique("unique", input, return_inverse, return_counts, dim)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    return _unique("unique_consecutive", input, return_inverse, return_counts, dim)


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    if as_tuple:
        return op("nonzero", input if input.ndim else input.unsqueeze(0)).unbind(1)
    return op("nonzero", input)


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    return op("masked_select", input, mask)
