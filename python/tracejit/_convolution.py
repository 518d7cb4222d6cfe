"""Convolution, padding and interpolation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._call import (
    Dims,
    Int,
    Operand,
    Shape,
    listed,
    op,
    refuse_unless,
)
from ._errors import Error
from ._library import lib

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d",
    "interpolate", "pad", "unfold",
]  # fmt: skip

# PyTorch's modes, with C's name for each and the ranks that it takes.
_INTERPOLATIONS = {
    "nearest": ("nearest", (3, 4, 5)),
    "nearest-exact": ("nearest_exact", (3, 4, 5)),
    "area": ("area", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
}


def _padding(padding: Dims | str) -> Any:
    return (
        {"valid": 0, "same": lib.TJ_PADDING_SAME}.get(padding, padding)
        if isinstance(padding, str)
        else padding
    )


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims | str = 0,
    dilation: Dims = 1,
    groups: int = 1,
) -> Tensor:
    return op("conv1d", input, weight, bias, stride, _padding(padding), dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims | str = 0,
    dilation: Dims = 1,
    groups: int = 1,
) -> Tensor:
    return op("conv2d", input, weight, bias, stride, _padding(padding), dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims | str = 0,
    dilation: Dims = 1,
    groups: int = 1,
) -> Tensor:
    return op("conv3d", input, weight, bias, stride, _padding(padding), dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims = 0,
    output_padding: Dims = 0,
    groups: int = 1,
    dilation: Dims = 1,
) -> Tensor:
    geometry = stride, padding, output_padding, groups, dilation
    return op("conv_transpose1d", input, weight, bias, *geometry)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims = 0,
    output_padding: Dims = 0,
    groups: int = 1,
    dilation: Dims = 1,
) -> Tensor:
    geometry = stride, padding, output_padding, groups, dilation
    return op("conv_transpose2d", input, weight, bias, *geometry)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims = 0,
    output_padding: Dims = 0,
    groups: int = 1,
    dilation: Dims = 1,
) -> Tensor:
    geometry = stride, padding, output_padding, groups, dilation
    return op("conv_transpose3d", input, weight, bias, *geometry)


def pad(
    input: Tensor, pad: Sequence[Int], mode: str = "constant", value: Operand | None = None
) -> Tensor:
    return op("pad", input, pad, mode, value)


def _pair(name: str, value: Dims, least: int) -> Sequence[int]:
    values = listed(value)
    if len(values) not in (1, 2) or min(values) < least:
        raise Error(f"unfold: {name} needs one or two numbers of at least {least}, not {value}")
    return values[0], values[-1]


def unfold(
    input: Tensor, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1
) -> Tensor:
    """The patches of an image, as columns."""
    refuse_unless(input.ndim in (3, 4), "unfold", f"a rank of {input.ndim}")
    taps, gaps = _pair("kernel_size", kernel_size, 1), _pair("dilation", dilation, 1)
    steps, (above, beside) = _pair("stride", stride, 1), _pair("padding", padding, 0)
    patches = pad(input, (beside, beside, above, above))
    channels = input.ndim - 3
    for i in range(2):
        reach = gaps[i] * (taps[i] - 1) + 1
        patches = patches.unfold(channels + 1 + i, reach, steps[i])
    patches = patches[..., :: gaps[0], :: gaps[1]].movedim((-4, -3), (-2, -1))
    return patches.flatten(-2).flatten(channels, -2).clone()


def _interpolation(mode: str, rank: int) -> str:
    if mode not in _INTERPOLATIONS:
        raise Error(f"interpolate: mode {mode!r} is none of {', '.join(_INTERPOLATIONS)}")
    name, ranks = _INTERPOLATIONS[mode]
    if rank not in ranks:
        raise Error(f"interpolate: mode {mode!r} takes no input of {rank} dimensions")
    return name


def interpolate(
    input: Tensor,
    size: Shape | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    refuse_unless(not antialias, "interpolate", "antialias")
    refuse_unless(not recompute_scale_factor, "interpolate", "recompute_scale_factor")
    if (size is None) == (scale_factor is None):
        raise Error("interpolate: takes either size or scale_factor")
    mode = _interpolation(mode, input.dim())
    if size is not None:
        return op("interpolate", input, size, mode, align_corners)
    factors = list(listed(scale_factor))
    return op("interpolate_by", input, factors, len(factors), mode, align_corners)
