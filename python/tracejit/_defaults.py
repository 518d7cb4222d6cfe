"""The default dtype and device. Each thread has its own, and starts with float32 on the CPU."""

from ._call import call
from ._dtypes import BY_CODE, Device, DType, device_from_c
from ._dtypes import device as device_type
from ._library import lib

__all__ = ["get_default_device", "get_default_dtype", "set_default_device", "set_default_dtype"]


def set_default_dtype(d: DType) -> None:
    call("set_default_dtype", d)


def get_default_dtype() -> DType:
    return BY_CODE[lib.tj_get_default_dtype()]


def set_default_device(device: Device | None) -> None:
    call("set_default_device", "cpu" if device is None else device)


def get_default_device() -> device_type:
    return device_from_c(lib.tj_get_default_device())
