"""Weights and inputs from the formula of networks/noise.c.

Tensors take their elements in turn from one stream, so the order of the calls matters.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

PERIOD = 1000003


class Noise:
    def __init__(self) -> None:
        bits = np.arange(PERIOD, dtype=np.uint32) * np.uint32(2654435761)
        bits = (bits ^ bits >> 15) * np.uint32(2246822519)
        bits = (bits ^ bits >> 13) * np.uint32(3266489917)
        self.bits = bits >> 8
        self.position = 0

    def take(self, count: int) -> Array:
        """The next `count` numbers of 24 bits, or one period of them."""
        places = np.arange(self.position, self.position + min(count, PERIOD))
        self.position = (self.position + count) % PERIOD
        return self.bits.take(places, mode="wrap")

    def tensor(self, shape: tuple[int, ...], centre: float, spread: float) -> Array:
        uniform = self.take(math.prod(shape)).astype(np.float32) * np.float32(2**-23) - 1
        return np.resize(uniform * np.float32(spread) + np.float32(centre), shape)

    def weight(self, shape: tuple[int, ...], fan_in: int) -> Array:
        return self.tensor(shape, 0, math.sqrt(3 / fan_in))

    def vector(self, count: int, centre: float) -> Array:
        return self.tensor((count,), centre, 0.1)

    def ids(self, shape: tuple[int, ...], limit: int) -> Array:
        return np.resize(self.take(math.prod(shape)).astype(np.int64) % limit, shape)
