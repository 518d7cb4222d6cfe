"""Matrix products, attention and losses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._call import (
    Number,
    op,
    refuse_unless,
    spread,
)
from ._errors import Error

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "addmm", "baddbmm", "bmm", "cross_entropy", "dot", "einsum", "linear", "matmul",
    "mm", "mse_loss", "nll_loss", "outer", "scaled_dot_product_attention", "vdot",
]  # fmt: skip


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("matmul", input, other, out=out)


def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    refuse_unless(input.ndim == tensor.ndim == 1, "dot", "a rank other than 1")
    return matmul(input, tensor, out=out)


def vdot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    refuse_unless(input.ndim == other.ndim == 1, "vdot", "a rank other than 1")
    return matmul(input.conj() if input.dtype.is_complex else input, other, out=out)


def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    refuse_unless(input.ndim == vec2.ndim == 1, "outer", "a rank other than 1")
    return op("mul", input.unsqueeze(1), vec2, out=out)


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("mm", input, mat2, out=out)


def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("bmm", input, mat2, out=out)


def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: float = 1,
    alpha: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    return op("addmm", input, mat1, mat2, beta, alpha, out=out)


def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *,
    beta: float = 1,
    alpha: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    return op("baddbmm", input, batch1, batch2, beta, alpha, out=out)


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    tensors = spread(operands)
    return op("einsum", equation, tensors, len(tensors))


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return op("linear", input, weight, bias)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Number | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    name = "scaled_dot_product_attention"
    refuse_unless(dropout_p == 0, name, "dropout_p")
    if enable_gqa:
        if key.size(-3) == 0 or value.size(-3) == 0:
            raise Error(f"{name}: enable_gqa needs at least one head of keys and of values")
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    return op(name, query, key, value, attn_mask, is_causal, scale)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    return op("cross_entropy_with", input, target, weight, ignore_index, reduction, label_smoothing)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    return op("nll_loss_with", input, target, weight, ignore_index, reduction)


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    return op("mse_loss_with", input, target, reduction)
