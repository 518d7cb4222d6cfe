"""Window functions for spectral analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._call import Int, op
from ._dtypes import Device, DType, options

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window"]


def hann_window(
    window_length: Int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("hann_window", window_length, periodic, options(dtype, device))


def hamming_window(
    window_length: Int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("hamming_window_with", window_length, periodic, alpha, beta, options(dtype, device))


def blackman_window(
    window_length: Int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("blackman_window", window_length, periodic, options(dtype, device))


def bartlett_window(
    window_length: Int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("bartlett_window", window_length, periodic, options(dtype, device))
