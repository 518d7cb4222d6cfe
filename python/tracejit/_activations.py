"""Activations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._call import (
    op,
    refuse_unless,
)
from ._dtypes import DType

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "celu", "elu", "gelu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu",
    "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6", "selu", "silu", "softmax",
    "softplus", "softshrink", "softsign",
]  # fmt: skip


def _activate(name: str, inplace: bool, input: Tensor, *parameters: float) -> Tensor:
    return op(f"{name}_" if inplace else name, input, *parameters)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate("relu", inplace, input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate("silu", inplace, input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate("mish", inplace, input)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate("hardsigmoid", inplace, input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate("hardswish", inplace, input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return _activate("leaky_relu", inplace, input, negative_slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _activate("elu", inplace, input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate("selu", inplace, input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return _activate("relu6", inplace, input)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _activate("celu", inplace, input, alpha)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    return _activate("hardtanh", inplace, input, min_val, max_val)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    return op("hardshrink", input, lambd)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    return op("softshrink", input, lambd)


def softsign(input: Tensor) -> Tensor:
    return op("softsign", input)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    return op("prelu", input, weight)


def logsigmoid(input: Tensor) -> Tensor:
    return op("logsigmoid", input)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    return op("softplus", input, beta, threshold)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    refuse_unless(approximate in ("none", "tanh"), "gelu", f"approximate={approximate!r}")
    return op("gelu_tanh" if approximate == "tanh" else "gelu", input)


def _softmax(name: str, input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return op(name, op("cast", input, dtype) if dtype else input, dim)


def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    return _softmax("softmax", input, dim, dtype)


def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    return _softmax("log_softmax", input, dim, dtype)
