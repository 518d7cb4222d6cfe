"""Constants, and the ranges of dtypes."""

import math

import numpy as np

from ._dtypes import DType, bfloat16, float32
from ._errors import ArgumentError

__all__ = ["e", "finfo", "iinfo", "inf", "nan", "pi"]

e, inf, nan, pi = math.e, math.inf, math.nan, math.pi


class finfo:
    def __init__(self, type: DType = float32) -> None:
        if not type.is_floating_point:
            raise ArgumentError(f"finfo: needs a float dtype, but got {type.name}")
        # bfloat16 is float32 with a shorter significand.
        known = np.finfo("float32" if type is bfloat16 else type.name)
        self.bits = 8 * type.itemsize
        self.eps = 2.0**-7 if type is bfloat16 else float(known.eps)
        self.max = math.ldexp(2 - self.eps, known.maxexp - 1)
        self.min = -self.max
        self.tiny = self.smallest_normal = float(known.smallest_normal)


class iinfo:
    def __init__(self, type: DType) -> None:
        if "int" not in type.name:
            raise ArgumentError(f"iinfo: needs an integer dtype, but got {type.name}")
        known = np.iinfo(type.name)
        self.bits, self.min, self.max = known.bits, known.min, known.max
