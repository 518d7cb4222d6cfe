"""Arguments that do not fit a function: NumPy's keywords, or an ArgumentError."""

import functools
import sys
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ._errors import ArgumentError, Error

_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def _involves_callers_code(error: Exception) -> bool:
    """The exceptions of a traced function, or of an argument's methods, must come out unchanged."""
    modules = (
        each.f_globals.get("__name__", "") for each, _ in traceback.walk_tb(error.__traceback__)
    )
    packages = {name.partition(".")[0] for name in modules}
    return not packages <= {__package__, *sys.stdlib_module_names}


def _checked(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        try:
            return function(*args, **keywords)
        except (TypeError, AttributeError) as error:
            if isinstance(error, Error) or _involves_callers_code(error):
                raise
            # A deeper traceback means that the call was bound, and the body raised.
            if error.__traceback__ and error.__traceback__.tb_next:
                raise ArgumentError(f"{function.__name__}: {error}") from error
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
