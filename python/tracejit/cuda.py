"""GPUs and their streams, with the names of `torch.cuda`."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ._call import call, stream_to_c
from ._dlpack import address_of
from ._dtypes import Device

__all__ = [
    "current_stream", "device_count", "empty_cache", "is_available", "set_stream", "stream",
    "synchronize", "wait_stream",
]  # fmt: skip


def device_count() -> int:
    return int(call("cuda_device_count"))


def is_available() -> bool:
    return device_count() > 0


def synchronize(device: Device = "cuda") -> None:
    """Waits for this thread's stream, and raises the error of a bad index that a kernel met."""
    call("synchronize", device)


def empty_cache() -> None:
    """Hands the memory that is kept for reuse, the host's too, back to the system."""
    call("empty_cache")


def current_stream(device: Device = "cuda") -> int:
    """The handle of this thread's stream; 0 is the default stream."""
    return address_of(call("get_stream", device))


def set_stream(stream: Any, device: Device = "cuda") -> None:
    """A stream is a handle, or an object with one as `cuda_stream`, such as PyTorch's."""
    call("set_stream", device, stream_to_c(stream))


def wait_stream(stream: Any, device: Device = "cuda") -> None:
    """This thread's later work waits for what `stream` holds now. The host does not."""
    call("wait_stream", device, stream_to_c(stream))


@contextlib.contextmanager
def stream(stream: Any, device: Device = "cuda") -> Iterator[None]:
    previous = current_stream(device)
    set_stream(stream, device)
    try:
        yield
    finally:
        set_stream(previous, device)
