"""Ops that make complex tensors, and those that take them apart."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._call import op

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "angle", "complex", "conj", "conj_physical", "imag", "is_complex", "polar", "real", "sgn",
    "view_as_complex", "view_as_real",
]  # fmt: skip


def complex(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("complex", real, imag, out=out)


def polar(abs: Tensor, angle: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("polar", abs, angle, out=out)


def is_complex(input: Tensor) -> bool:
    return input.is_complex()


def real(input: Tensor) -> Tensor:
    return op("real", input)


def imag(input: Tensor) -> Tensor:
    return op("imag", input)


def view_as_real(input: Tensor) -> Tensor:
    return op("view_as_real", input)


def view_as_complex(input: Tensor) -> Tensor:
    return op("view_as_complex", input)


def conj(input: Tensor) -> Tensor:
    """Of a complex tensor this is a copy, not a view."""
    return op("conj", input)


def conj_physical(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("conj", input, out=out)


def angle(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("angle", input, out=out)


def sgn(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    return op("sgn", input, out=out)
