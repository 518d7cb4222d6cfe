"""Reductions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._call import (
    Dims,
    Int,
    ValuesAndIndices,
    listed,
    op,
    values_and_indices,
)
from ._dtypes import DType

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum",
    "logsumexp", "max", "mean", "min", "norm", "prod", "std", "sum", "topk", "var",
]  # fmt: skip


def _reduce(name: str, input: Tensor, dim: Dims | None, *rest: Any, out: Tensor | None) -> Tensor:
    return op(f"{name}_dims", input, dim, *rest, out=out)


def _reduce_as(
    name: str,
    input: Tensor,
    dim: Dims | None,
    keepdim: bool,
    dtype: DType | None,
    out: Tensor | None,
) -> Tensor:
    if dtype is None:
        return _reduce(name, input, dim, keepdim, out=out)
    result = _reduce(name, input.to(dtype), dim, keepdim, out=out)
    return result.to(dtype) if out is None else out


def sum(
    input: Tensor,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return _reduce_as("sum", input, dim, keepdim, dtype, out)


def prod(
    input: Tensor,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return _reduce_as("prod", input, dim, keepdim, dtype, out)


def mean(
    input: Tensor,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return _reduce_as("mean", input, dim, keepdim, dtype, out)


def amax(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    return _reduce("amax", input, dim, keepdim, out=out)


def amin(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    return _reduce("amin", input, dim, keepdim, out=out)


def argmax(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    return _reduce("argmax", input, dim, keepdim, out=out)


def argmin(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    return _reduce("argmin", input, dim, keepdim, out=out)


def _reduce_truth(
    name: str, input: Tensor, dim: Dims | None, keepdim: bool, out: Tensor | None
) -> Tensor:
    """Unlike PyTorch's other reductions, these take an empty list to mean no dimension."""
    if dim is not None and not listed(dim):
        return _reduce(name, input.unsqueeze(0), 0, False, out=out)
    return _reduce(name, input, dim, keepdim, out=out)


def any(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    return _reduce_truth("any", input, dim, keepdim, out=out)


def all(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    return _reduce_truth("all", input, dim, keepdim, out=out)


def count_nonzero(input: Tensor, dim: Dims | None = None) -> Tensor:
    return op("count_nonzero_dims", input, dim)


def logsumexp(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    return _reduce("logsumexp", input, dim, keepdim, out=out)


def _spread(
    name: str,
    input: Tensor,
    dim: Dims | None,
    unbiased: bool,
    keepdim: bool,
    correction: float | None,
    out: Tensor | None,
) -> Tensor:
    if isinstance(dim, bool):  # PyTorch's var(input, unbiased)
        return _spread(name, input, None, dim, keepdim, correction, out)
    return _reduce(
        name, input, dim, unbiased if correction is None else correction, keepdim, out=out
    )


def var(
    input: Tensor,
    dim: Dims | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return _spread("var", input, dim, unbiased, keepdim, correction, out)


def std(
    input: Tensor,
    dim: Dims | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return _spread("std", input, dim, unbiased, keepdim, correction, out)


def norm(
    input: Tensor, p: float | str = "fro", dim: Dims | None = None, keepdim: bool = False
) -> Tensor:
    return op("vector_norm_dims", input, 2 if p == "fro" else p, dim, keepdim)


def _extreme(name: str, input: Tensor, dim: int | Tensor | None, keepdim: bool) -> Any:
    if dim is None:
        return op(f"a{name}_all", input)
    if hasattr(dim, "__dlpack__"):
        return op(f"{name}imum", input, dim)
    return values_and_indices(name, input, dim, keepdim)


def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """Of all elements; along a dimension, with indices; or of two tensors."""
    return _extreme("max", input, dim, keepdim) if other is None else op("maximum", input, other)


def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """Of all elements; along a dimension, with indices; or of two tensors."""
    return _extreme("min", input, dim, keepdim) if other is None else op("minimum", input, other)


def topk(
    input: Tensor, k: Int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    return values_and_indices("topk", input, k, dim, largest, sorted)


def _scan(name: str, input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return op(name, input.to(dtype), dim).to(dtype) if dtype else op(name, input, dim)


def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    return _scan("cumsum", input, dim, dtype)


def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    return _scan("cumprod", input, dim, dtype)
