"""Random ops. Each draw advances a state that is itself a tensor, so every replay is fresh."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ._call import (
    Int,
    Shape,
    call,
    op,
    spread,
)
from ._dtypes import Device, DType, int64, options
from ._errors import ArgumentError
from ._factories import options_like

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "Generator", "bernoulli", "dropout", "get_rng_state", "manual_seed", "rand", "rand_like",
    "randint", "randint_like", "randn", "randn_like", "randperm", "set_rng_state",
]  # fmt: skip

_Source: TypeAlias = "Generator | Tensor | None"


class Generator:
    """Holds a state. An op's `generator` may also be such a state itself, an input for example."""

    def __init__(self, device: Device = "cpu") -> None:
        self.state = op("random_state", 0, device)

    def manual_seed(self, seed: int) -> Generator:
        return self.set_state(op("random_state", seed % 2**64, self.state.device))

    def get_state(self) -> Tensor:
        return self.state.clone()

    def set_state(self, new_state: Tensor) -> Generator:
        self.state.copy_(new_state)
        return self


def _state(generator: _Source) -> Tensor | None:
    return generator.state if isinstance(generator, Generator) else generator


def manual_seed(seed: int) -> None:
    call("manual_seed", seed % 2**64)


def get_rng_state(device: Device = "cpu") -> Tensor:
    return op("default_random_state", device).clone()


def set_rng_state(new_state: Tensor, device: Device = "cpu") -> None:
    op("default_random_state", device).copy_(new_state)


def rand(
    *sizes: Shape,
    size: Shape | None = None,
    generator: _Source = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    shape = spread(sizes) if size is None else size
    return op("rand", shape, _state(generator), options(dtype, device))


def randn(
    *sizes: Shape,
    size: Shape | None = None,
    generator: _Source = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    shape = spread(sizes) if size is None else size
    return op("randn", shape, _state(generator), options(dtype, device))


def _bounds(name: str, given: Sequence[Any], low: Int, high: Int | None) -> tuple[Any, Any]:
    bounds = [*given] if high is None else [*given, high]
    if len(bounds) not in (1, 2):
        raise ArgumentError(f"{name}: takes high, or low and high")
    return bounds[0] if len(bounds) == 2 else low, bounds[-1]


def randint(
    *arguments: Shape,
    low: Int = 0,
    high: Int | None = None,
    size: Shape | None = None,
    generator: _Source = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """randint([low,] high, size)"""
    if size is None and arguments:
        arguments, size = arguments[:-1], arguments[-1]
    bounds = _bounds("randint", arguments, low, high)
    return op("randint", *bounds, size, _state(generator), options(dtype or int64, device))


def randperm(
    n: Int, *, generator: _Source = None, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    return op("randperm", n, _state(generator), options(dtype or int64, device))


def rand_like(
    input: Tensor,
    *,
    generator: _Source = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("rand", input.shape, _state(generator), options_like(input, dtype, device))


def randn_like(
    input: Tensor,
    *,
    generator: _Source = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    return op("randn", input.shape, _state(generator), options_like(input, dtype, device))


def randint_like(
    input: Tensor,
    *arguments: Int,
    low: Int = 0,
    high: Int | None = None,
    generator: _Source = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """randint_like(input, [low,] high)"""
    bounds = _bounds("randint_like", arguments, low, high)
    return op(
        "randint", *bounds, input.shape, _state(generator), options_like(input, dtype, device)
    )


def bernoulli(input: Tensor, *, generator: _Source = None) -> Tensor:
    return op("bernoulli", input, _state(generator))


def dropout(
    input: Tensor,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    generator: _Source = None,
) -> Tensor:
    result = op("dropout", input, p, training, _state(generator))
    return input.copy_(result) if inplace else result
