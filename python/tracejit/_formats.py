"""Memory formats."""

from __future__ import annotations

from enum import Enum
from typing import TypeAlias

from ._library import lib

__all__ = [
    "channels_last", "channels_last_3d", "contiguous_format", "memory_format", "preserve_format",
]  # fmt: skip


class memory_format(Enum):
    """The order of a tensor's dimensions in memory."""

    contiguous_format = lib.TJ_CONTIGUOUS_FORMAT
    channels_last = lib.TJ_CHANNELS_LAST
    channels_last_3d = lib.TJ_CHANNELS_LAST_3D
    preserve_format = lib.TJ_PRESERVE_FORMAT

    def __repr__(self) -> str:
        return f"tracejit.{self.name}"

    __str__ = __repr__


MemoryFormat: TypeAlias = memory_format

contiguous_format = memory_format.contiguous_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d
preserve_format = memory_format.preserve_format


def format_to_c(value: MemoryFormat) -> int:
    if not isinstance(value, memory_format):
        raise TypeError(f"needs a memory format such as tracejit.channels_last, but got {value!r}")
    return int(value.value)
