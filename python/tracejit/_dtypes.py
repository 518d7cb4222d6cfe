"""Dtypes and devices."""

from __future__ import annotations

import builtins
import threading
from typing import Any, TypeAlias

from ._errors import ArgumentError
from ._library import ffi, last_error, lib, text_of

__all__ = [
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "device",
    "double",
    "dtype",
    "float",
    "float16",
    "float32",
    "float64",
    "half",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "short",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]  # fmt: skip


class dtype:
    """The type of a tensor's elements. There is one object for each."""

    def __init__(self, code: builtins.int) -> None:
        self._code = code
        self.name = text_of(lib.tj_dtype_name(code))
        self.itemsize: builtins.int = lib.tj_dtype_size(code)
        self.is_floating_point = "float" in self.name
        self.is_complex = "complex" in self.name
        self.is_signed = not self.name.startswith(("uint", "bool"))

    def __repr__(self) -> str:
        return f"tracejit.{self.name}"

    def __reduce__(self) -> str:
        return self.name


BY_CODE = {code: dtype(code) for code in ffi.typeof("tj_dtype").elements}
BY_NAME = {each.name: each for each in BY_CODE.values()}

float32 = float = BY_NAME["float32"]
float64 = double = BY_NAME["float64"]
float16 = half = BY_NAME["float16"]
bfloat16 = BY_NAME["bfloat16"]
complex64 = cfloat = BY_NAME["complex64"]
complex128 = cdouble = BY_NAME["complex128"]
int8 = BY_NAME["int8"]
int16 = short = BY_NAME["int16"]
int32 = int = BY_NAME["int32"]
int64 = long = BY_NAME["int64"]
uint8 = BY_NAME["uint8"]
uint16 = BY_NAME["uint16"]
uint32 = BY_NAME["uint32"]
uint64 = BY_NAME["uint64"]
bool = BY_NAME["bool"]


class device:
    """Where a tensor lives: "cpu", "cuda", "cuda:1" or "meta". "cuda" is "cuda:0"."""

    def __init__(self, type: Device, index: builtins.int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, builtins.int) else str(type)
        parsed = ffi.new("tj_device *")
        if lib.tj_device_parse((name if index is None else f"{name}:{index}").encode(), parsed):
            raise last_error()
        self._fields = (parsed.type, parsed.index)
        self.type = name.partition(":")[0]
        self.index: builtins.int | None = parsed.index if self.type == "cuda" else None

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"tracejit.device('{self}')"

    def __eq__(self, other: object) -> builtins.bool:
        return isinstance(other, device) and self._fields == other._fields

    def __hash__(self) -> builtins.int:
        return hash(self._fields)

    def __enter__(self) -> device:
        """Makes this the thread's default device, until the block ends."""
        _outer.devices.append(lib.tj_get_default_device())
        lib.tj_set_default_device(self._fields)
        return self

    def __exit__(self, *exception: object) -> None:
        lib.tj_set_default_device(_outer.devices.pop())


class _OuterDefaults(threading.local):
    def __init__(self) -> None:
        self.devices: list[Any] = []


_outer = _OuterDefaults()


DType: TypeAlias = dtype
Device: TypeAlias = device | str | builtins.int

_DEVICE_TYPES = {lib.TJ_CPU: "cpu", lib.TJ_CUDA: "cuda", lib.TJ_META: "meta"}


def device_from_c(place: Any) -> device:
    return device(_DEVICE_TYPES[place.type], place.index if place.type == lib.TJ_CUDA else None)


def device_to_c(place: Device) -> tuple[builtins.int, builtins.int]:
    return (place if isinstance(place, device) else device(place))._fields


def dtype_to_c(value: DType) -> builtins.int:
    if not isinstance(value, dtype):
        raise ArgumentError(f"needs a dtype such as tracejit.float32, but got {value!r}")
    return value._code


def options(dtype: DType | None, device: Device | None) -> Any:
    """A tj_options; what is left out is the thread's default."""
    made = lib.tj_default_options()
    if dtype is not None:
        made.dtype = dtype_to_c(dtype)
    if device is not None:
        made.device = device_to_c(device)
    return made
