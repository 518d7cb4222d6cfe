"""Threads, and what the compiler has done."""

from dataclasses import dataclass

from ._call import call, listing
from ._library import lib, text_of

__all__ = ["Counters", "counters", "get_num_threads", "set_num_threads", "system_text"]

VERSION = text_of(lib.tj_version())


@dataclass(frozen=True)
class Counters:
    kernels_compiled: int
    kernels_from_cache: int


def counters() -> Counters:
    """Counted over the whole process, eager ops included."""
    found = lib.tj_get_counters()
    return Counters(found.kernels_compiled, found.kernels_from_cache)


def set_num_threads(count: int) -> None:
    """For this thread's work on the CPU. 0 means one for each available core."""
    call("set_num_threads", count)


def get_num_threads() -> int:
    return int(call("get_num_threads"))


def system_text() -> str:
    """The compilers, the CPU, the GPUs and the disk cache, for people to read."""
    return listing("system_text")
