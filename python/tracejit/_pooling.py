"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ._call import (
    Dims,
    Int,
    listed,
    op,
    values_and_indices,
)

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "adaptive_max_pool3d", "avg_pool1d", "avg_pool2d", "avg_pool3d",
    "max_pool1d", "max_pool2d", "max_pool3d",
]  # fmt: skip

_OutputSize: TypeAlias = "Int | Sequence[Int | None]"


def _max_pool(name: str, return_indices: bool, *arguments: Any) -> Any:
    if return_indices:
        return values_and_indices(f"{name}_with_indices", *arguments)
    return op(name, *arguments)


def max_pool1d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    window = kernel_size, stride, padding, dilation, ceil_mode
    return _max_pool("max_pool1d", return_indices, input, *window)


def max_pool2d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    window = kernel_size, stride, padding, dilation, ceil_mode
    return _max_pool("max_pool2d", return_indices, input, *window)


def max_pool3d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    window = kernel_size, stride, padding, dilation, ceil_mode
    return _max_pool("max_pool3d", return_indices, input, *window)


def avg_pool1d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    window = kernel_size, stride, padding, ceil_mode
    return op("avg_pool1d", input, *window, count_include_pad)


def avg_pool2d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    window = kernel_size, stride, padding, ceil_mode
    return op("avg_pool2d", input, *window, count_include_pad, divisor_override or 0)


def avg_pool3d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    window = kernel_size, stride, padding, ceil_mode
    return op("avg_pool3d", input, *window, count_include_pad, divisor_override or 0)


def _output_size(input: Tensor, output_size: _OutputSize) -> list[Any]:
    """None keeps a size."""
    sizes = listed(output_size)
    return [input.size(d) if n is None else n for d, n in enumerate(sizes, -len(sizes))]


def adaptive_avg_pool1d(input: Tensor, output_size: _OutputSize) -> Tensor:
    return op("adaptive_avg_pool1d", input, _output_size(input, output_size))


def adaptive_avg_pool2d(input: Tensor, output_size: _OutputSize) -> Tensor:
    return op("adaptive_avg_pool2d", input, _output_size(input, output_size))


def adaptive_avg_pool3d(input: Tensor, output_size: _OutputSize) -> Tensor:
    return op("adaptive_avg_pool3d", input, _output_size(input, output_size))


def adaptive_max_pool1d(
    input: Tensor, output_size: _OutputSize, return_indices: bool = False
) -> Any:
    return _max_pool("adaptive_max_pool1d", return_indices, input, _output_size(input, output_size))


def adaptive_max_pool2d(
    input: Tensor, output_size: _OutputSize, return_indices: bool = False
) -> Any:
    return _max_pool("adaptive_max_pool2d", return_indices, input, _output_size(input, output_size))


def adaptive_max_pool3d(
    input: Tensor, output_size: _OutputSize, return_indices: bool = False
) -> Any:
    return _max_pool("adaptive_max_pool3d", return_indices, input, _output_size(input, output_size))
