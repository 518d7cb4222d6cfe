"""Sharing memory with other libraries through DLPack."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

from ._call import (
    call,
    op,
)
from ._errors import ArgumentError, Error
from ._library import FOLDER, ffi

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = ["from_dlpack"]

_VERSION = (1, 0)
_CPU, _CUDA, _CUDA_MANAGED = 1, 2, 13
_DEFAULT_STREAM, _NO_WAIT = 1, -1

_capsules = ctypes.PyDLL(str(FOLDER / "capsules.so"))
_capsules.capsule_new.restype = ctypes.py_object
_capsules.capsule_content.restype = ctypes.c_void_p


class _ExportError(Error, BufferError):
    """The protocol asks for a BufferError."""


def address_of(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _ask_for_capsule(producer: Any) -> Any:
    kind, index = producer.__dlpack_device__()
    stream = None
    if kind in (_CUDA, _CUDA_MANAGED):
        stream = address_of(call("get_stream", index)) or _DEFAULT_STREAM
    try:
        return producer.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        return producer.__dlpack__(stream=stream)


def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor on the memory of an object with `__dlpack__`, or of a capsule."""
    try:
        capsule = _ask_for_capsule(ext_tensor) if hasattr(ext_tensor, "__dlpack__") else ext_tensor
    except BufferError as error:
        raise Error(f"from_dlpack: {error}") from error
    for name, is_versioned in ("from_dlpack_versioned", True), ("from_dlpack", False):
        if managed := _capsules.capsule_content(ctypes.py_object(capsule), is_versioned):
            result = op(name, ffi.cast("void *", managed))
            _capsules.capsule_mark_used(ctypes.py_object(capsule), is_versioned)
            return result
    raise ArgumentError(
        f"from_dlpack: needs __dlpack__ or an unused capsule, but got {type(ext_tensor).__name__}"
    )


def dlpack_device(x: Tensor) -> tuple[int, int]:
    return _CUDA if x.is_cuda else _CPU, x.device.index or 0


def to_capsule(
    x: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    original = x
    if dl_device is not None and tuple(dl_device) != dlpack_device(x):
        if copy is False or dl_device[0] not in (_CPU, _CUDA):
            raise _ExportError(f"a tensor on {x.device} cannot be shared with device {dl_device}")
        x = x.cpu() if dl_device[0] == _CPU else x.cuda(dl_device[1])
    elif copy:
        x = x.clone()
    if stream == _NO_WAIT:
        consumer = call("get_stream", x.device)
    else:
        consumer = ffi.cast("void *", 0 if stream in (None, _DEFAULT_STREAM) else stream)
    is_versioned = max_version is not None and max_version >= _VERSION
    try:
        managed = call("to_dlpack_versioned" if is_versioned else "to_dlpack", x, consumer)
    except Error as error:
        raise _ExportError(str(error)) from None
    address = ctypes.c_void_p(address_of(managed))
    return _capsules.capsule_new(address, is_versioned, x is not original)
