"""The part of `torch.fft` that TraceJIT has."""

from __future__ import annotations

from typing import Protocol

from ._call import Int, op
from ._errors import Error
from ._tensor import Tensor

__all__ = ["fft", "ifft", "irfft", "rfft"]


class _Transform(Protocol):
    def __call__(
        self,
        input: Tensor,
        n: Int | None = None,
        dim: int = -1,
        norm: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor: ...


def _transform(name: str) -> _Transform:
    def function(
        input: Tensor,
        n: Int | None = None,
        dim: int = -1,
        norm: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        if isinstance(n, int) and n < 0:
            raise Error(f"{name}: the signal's length must be positive, but is {n}")
        return op(name, input, -1 if n is None else n, dim, norm or "backward", out=out)

    function.__name__ = function.__qualname__ = name
    return function


fft = _transform("fft")
ifft = _transform("ifft")
rfft = _transform("rfft")
irfft = _transform("irfft")
