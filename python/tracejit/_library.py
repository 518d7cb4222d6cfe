"""The C library, its errors and its warnings."""

import atexit
import inspect
import threading
import warnings
from pathlib import Path
from typing import Any

import cffi

from ._errors import Error, GuardError, OutOfRangeError

FOLDER = Path(__file__).parent

ffi: Any = cffi.FFI()
ffi.cdef((FOLDER / "declarations.h").read_text() + "void free(void *);")
lib: Any = ffi.dlopen(str(FOLDER / "libtracejit.so"))

NONE = ffi.addressof(lib, "tj_none_object")

_ERRORS = {lib.TJ_GUARD_FAILED: GuardError, lib.TJ_OUT_OF_RANGE: OutOfRangeError}


def text_of(string: Any) -> str:
    return str(ffi.string(string), errors="replace")


def last_error() -> Error:
    return _ERRORS.get(lib.tj_error_status(), Error)(text_of(lib.tj_error_message()))


def warn(message: str) -> None:
    """Warns at the line of the nearest caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


# By thread. Warnings wait here for the C call to return, since a filter may make them exceptions.
held_warnings: dict[int, list[str]] = {}


def issue_held_warnings() -> None:
    for message in held_warnings.pop(threading.get_ident(), []):
        warn(message)


def _hold_warning(message: Any, user: Any) -> None:
    held_warnings.setdefault(threading.get_ident(), []).append(text_of(message))


_warning_handler = ffi.callback("void(const char *, void *)", _hold_warning)
lib.tj_set_warning_handler(_warning_handler, ffi.NULL)
atexit.register(lib.tj_set_warning_handler, ffi.NULL, ffi.NULL)


class _ThreadState(threading.local):
    is_tracing = False


this_thread = _ThreadState()
