"""Rows of a table, alone and in bags."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._call import op, refuse_unless

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["embedding", "embedding_bag", "embedding_renorm_"]


def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    return op("embedding_renorm_", input, indices, max_norm, norm_type)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    refuse_unless(not sparse, "embedding", "a sparse gradient")
    if max_norm is not None:
        embedding_renorm_(weight, input, max_norm, norm_type)
    return op("embedding_with", input, weight, padding_idx, scale_grad_by_freq)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    refuse_unless(not sparse, "embedding_bag", "a sparse gradient")
    if max_norm is not None:
        embedding_renorm_(weight, input, max_norm, norm_type)
    settings = scale_grad_by_freq, mode, per_sample_weights, include_last_offset, padding_idx
    return op("embedding_bag_with", input, weight, offsets, *settings)
