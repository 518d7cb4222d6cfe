"""Distances between rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._call import op

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["cdist", "pdist"]


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    return op("pdist", input, p)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str | None = None) -> Tensor:
    """`compute_mode` is ignored: distances always come from differences."""
    return op("cdist", x1, x2, p)
