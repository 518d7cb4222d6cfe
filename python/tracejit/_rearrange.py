"""Ops that join, move, repeat or mask elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._call import (
    Dims,
    Int,
    Shape,
    op,
)

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "cat", "concat", "flip", "one_hot", "repeat_interleave", "roll", "stack", "tile", "tril",
    "triu",
]  # fmt: skip


def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    return op("cat", tensors, len(tensors), dim, out=out)


def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    return op("stack", tensors, len(tensors), dim, out=out)


def flip(input: Tensor, dims: Dims) -> Tensor:
    return op("flip", input, dims)


def roll(input: Tensor, shifts: Shape, dims: Dims = ()) -> Tensor:
    return op("roll", input, shifts, dims)


def tile(input: Tensor, dims: Shape) -> Tensor:
    return op("tile", input, dims)


def repeat_interleave(input: Tensor, repeats: Int, dim: int | None = None) -> Tensor:
    return op("repeat_interleave", input.flatten() if dim is None else input, repeats, dim or 0)


def tril(input: Tensor, diagonal: Int = 0, *, out: Tensor | None = None) -> Tensor:
    return op("tril", input, diagonal, out=out)


def triu(input: Tensor, diagonal: Int = 0, *, out: Tensor | None = None) -> Tensor:
    return op("triu", input, diagonal, out=out)


def one_hot(input: Tensor, num_classes: Int = -1) -> Tensor:
    """Without `num_classes`, a trace guards the largest class."""
    if isinstance(num_classes, int) and num_classes == -1:
        num_classes = int(input.amax()) + 1
    return op("one_hot", input, num_classes)


concat = cat
