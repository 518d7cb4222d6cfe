"""Ops that replace the elements that an index or a mask picks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._call import (
    Number,
    Operand,
    op,
)
from ._elementwise import scaled
from ._errors import ArgumentError

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "index_add", "index_copy", "index_fill", "index_put", "masked_fill", "scatter", "scatter_add",
    "scatter_reduce",
]  # fmt: skip

_REDUCTIONS = {"add": "sum", "multiply": "prod"}


def _scatter(
    suffix: str, input: Tensor, dim: int, index: Tensor, source: Any, reduce: str | None
) -> Tensor:
    if reduce is None:
        return op(f"scatter{suffix}", input, dim, index, source)
    if reduce not in _REDUCTIONS:
        raise ArgumentError(f'scatter: reduce must be "add" or "multiply", but is {reduce!r}')
    if not isinstance(source, type(input)):
        source = input.new_full(index.shape, source)
    return op(f"scatter_reduce{suffix}", input, dim, index, source, _REDUCTIONS[reduce], True)


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Tensor:
    return _scatter("", input, dim, index, value if src is None else src, reduce)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return op("scatter_add", input, dim, index, src)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    return op("scatter_reduce", input, dim, index, src, reduce, include_self)


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return op("index_copy", input, dim, index, source)


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Tensor:
    return op("index_add", input, dim, index, scaled(source, source, alpha))


def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    return op("index_fill", input, dim, index, value)


def index_put(
    input: Tensor, indices: Sequence[Tensor | None], values: Operand, accumulate: bool = False
) -> Tensor:
    return op("index_put", input, indices, len(indices), values, accumulate)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return op("masked_fill", input, mask, value)


def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Tensor:
    return _scatter("_", input, dim, index, value if src is None else src, reduce)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return op("scatter_add_", input, dim, index, src)


def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    return op("scatter_reduce_", input, dim, index, src, reduce, include_self)


def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return op("index_copy_", input, dim, index, source)


def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Tensor:
    return op("index_add_", input, dim, index, scaled(source, source, alpha))


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    return op("index_fill_", input, dim, index, value)


def index_put_(
    input: Tensor, indices: Sequence[Tensor | None], values: Operand, accumulate: bool = False
) -> Tensor:
    return op("index_put_", input, indices, len(indices), values, accumulate)


def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return op("masked_fill_", input, mask, value)
