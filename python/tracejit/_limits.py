"""Constants, and the ranges of dtypes."""

import math

from ._call import call
from ._defaults import get_default_dtype
from ._dtypes import DType
from ._library import ffi

__all__ = ["e", "finfo", "iinfo", "inf", "nan", "pi"]

e, inf, nan, pi = math.e, math.inf, math.nan, math.pi


class finfo:
    def __init__(self, type: DType | None = None) -> None:
        type = get_default_dtype() if type is None else type
        info = ffi.new("tj_float_info *")
        call("finfo", type, info)
        self.bits: int = info.bits
        self.eps: float = info.eps
        self.min: float = info.min
        self.max: float = info.max
        self.smallest_normal: float = info.smallest_normal
        self.tiny = self.smallest_normal
        self.resolution = 10.0 ** -int(-math.log10(self.eps))
        self.dtype = f"float{self.bits}" if type.is_complex else type.name


class iinfo:
    def __init__(self, type: DType) -> None:
        info = ffi.new("tj_integer_info *")
        call("iinfo", type, info)
        self.bits: int = info.bits
        self.min: int = info.min
        self.max: int = info.max
        self.dtype = type.name
