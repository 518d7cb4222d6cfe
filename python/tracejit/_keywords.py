"""A call that does not fit its function's signature: NumPy's keywords, or an ArgumentError."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ._errors import ArgumentError

_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def _checked(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        try:
            return function(*args, **keywords)
        except TypeError as error:
            # A deeper traceback means that the call was bound, and the body raised.
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            renamed = {_NUMPY_KEYWORDS.get(key, key): value for key, value in keywords.items()}
            if renamed.keys() == keywords.keys() or len(renamed) < len(keywords):
                raise ArgumentError(str(error)) from None
        return checked(*args, **renamed)

    return checked


def check_calls_of(*owners: Any) -> None:
    """Wraps this package's public functions in each module or class."""
    for owner in owners:
        for name, value in list(vars(owner).items()):
            is_ours = isinstance(value, FunctionType) and value.__module__.startswith(__package__)
            if is_ours and not name.startswith("_"):
                setattr(owner, name, _checked(value))
