"""The exceptions."""

__all__ = ["ArgumentError", "Error", "GuardError", "OutOfRangeError"]


class Error(RuntimeError):
    """The base of every error that TraceJIT raises."""


class GuardError(Error):
    """A replay's inputs break an assumption of the trace. Nothing has been written."""


class OutOfRangeError(Error, IndexError):
    """A bad index or dimension, an integer division by zero, or a number that overflows."""


class ArgumentError(Error, TypeError):
    """An argument has the wrong Python type."""
